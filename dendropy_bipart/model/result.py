"""`Result`: all that was found for one tree and one matrix, as data."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, Unfinished
from ..kernels.arrays import Bools, Floats, Ints
from .cell_sets import CellSets
from .clades import Clades
from .clone_tables import clone_table, unknown_clones, with_cells_clones, with_mutations_clones
from .findings import CloneTree, Findings
from .genotypes import Genotypes
from .labels import Labels
from .learned import Learned
from .names import joined
from .posterior import FAIR_PROBABILITY, CladeValues, Posterior

MOST_LISTED = 1000
"""The cells of a larger clade are not listed, as in a ladder the lists would grow with the square of the cells."""
NEEDS_CHAIN = (
    "Clones and the order of mutations come from the Markov chain: annotate the matrix with --method mcmc."
)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What is stored, and the tables that follow from it."""

    genotypes: Genotypes
    nexus: str
    """The tree as it stood before annotation."""
    nodes: Clades
    values: CladeValues
    """One row for each of `nodes`."""
    posterior: Posterior
    provenance: dict[str, Any]
    labels: Labels | None = None

    @property
    def method(self) -> str:
        return self.posterior.method

    @cached_property
    def learned(self) -> Learned | None:
        """What was learned beside the clades; None under the published model."""
        return self.posterior.learned() if hasattr(self.posterior, "learned") else None

    @property
    def model(self) -> str:
        return "learned" if hasattr(self.posterior, "learned") else "published"

    @property
    def assumptions(self) -> tuple[str, ...]:
        """The parts of the learned model that were switched off."""
        return tuple(self.provenance["settings"].get("assume", ()))

    @cached_property
    def called(self) -> Bools:
        """Which mutations take part: under the learned model, only those with a call."""
        return ~np.isnan(self.learned.stray) if self.learned else np.ones(len(self.genotypes.mutations), bool)

    @cached_property
    def rates(self) -> pd.DataFrame:
        """The estimate and the 95% interval of each rate, spread and count that was learned."""
        names, estimates = (
            (self.learned.names, self.learned.estimates) if self.learned else ((), np.zeros((0, 3)))
        )
        return pd.DataFrame(
            self._finding(estimates), pd.Index(names, name="name"), ["estimate", "low", "high"]
        )

    @cached_property
    def cells(self) -> pd.DataFrame:
        """One row for each cell, as in the `.cells.tsv` file. Only the chain knows its clone."""
        genotypes, learned = self.genotypes, self.learned
        stated = np.full(len(genotypes.cells), np.mean(self._stated_fn))
        table = pd.DataFrame(
            {
                "cell": genotypes.cells,
                "doublet_probability": self._finding(learned.doublet) if learned else 0.0,
                "fn": self._rate(learned.cell_rates[0] if learned else stated),
                "missing": np.mean(genotypes.log_odds == 0, axis=1),
            }
        )
        return with_cells_clones(table, self.clone_tree) if self.clone_tree else table

    @property
    def _stated_fn(self) -> float | Floats:
        return np.nan if self.genotypes.fn is None else self.genotypes.fn

    def _finding(self, values: Floats) -> Floats:
        return values + np.nan if self.learned and self.learned.warming_up else values

    def _rate(self, values: Floats) -> Floats:
        """Probabilities and clusters have no rate: their entries already allow for all error."""
        genotypes = self.genotypes
        has_rates = genotypes.cluster_of is None and (genotypes.are_calls or genotypes.read_model)
        return self._finding(values) if has_rates else values + np.nan

    @property
    def log_z(self) -> float | None:
        """The log probability that the matrix is conflict-free. Only the exact method knows it."""
        return getattr(self.posterior, "log_z", None)

    @property
    def error_bound(self) -> float | None:
        """The exact method's bound on the absolute error of every probability and support."""
        return getattr(self.posterior, "error_bound", None)

    @property
    def converged(self) -> bool:
        """Whether every value meets the accuracy asked for."""
        return bool(self._settled.all()) and not getattr(self.posterior, "more_seconds", 0.0) > 0

    @property
    def verdict(self) -> str:
        """How accurate the values are, in one line."""
        text = self.posterior.verdict()
        if self.provenance.get("run_converged") and not self.converged:
            return f"Not converged on this tree. The run itself said: {text}"
        return text

    @cached_property
    def _settled(self) -> Bools:
        values = self.values
        return values.support.converged & values.transfer.converged & values.probability.converged.all(axis=1)

    @property
    def findings(self) -> Findings | None:
        """Clones and the order of mutations, which only the chain's states hold."""
        return getattr(self.posterior, "findings", None)

    @property
    def warming_up(self) -> bool:
        """Whether the chain stopped before it kept any state, and so has found nothing."""
        return bool(np.isnan(getattr(self.posterior, "log_weights", 0.0)).any())

    def require_findings(self) -> Findings:
        if self.findings is None:
            raise InputError(f"this is a result of --method {self.method}. {NEEDS_CHAIN}")
        if self.warming_up:
            raise Unfinished(self.verdict)
        return self.findings

    @cached_property
    def clone_tree(self) -> CloneTree | None:
        """None for the methods that know no clones."""
        if self.warming_up:
            return unknown_clones(*self.genotypes.log_odds.shape)
        return self.findings.clones if self.findings else None

    def require_clones(self) -> CloneTree:
        return self.clone_tree or self.require_findings().clones

    @cached_property
    def clones(self) -> pd.DataFrame:
        """One row for each clone, as in the `.clones.tsv` file."""
        return clone_table(self.require_clones(), self.genotypes.mutations)

    @cached_property
    def label_counts(self) -> pd.DataFrame:
        """One row for each clone and label, as in the `.counts.tsv` file."""
        return self._require_labels().count_table(self.require_clones())

    @cached_property
    def lineages(self) -> pd.DataFrame:
        """For each label, the fewest separate lineages that hold its cells, as in the `.lineages.tsv` file."""
        labels = self._require_labels()
        shares = np.zeros((0, 0)) if self.warming_up else self.require_findings().lineages(labels.numbers)
        return labels.lineage_table(shares, self.converged)

    def _require_labels(self) -> Labels:
        if self.labels is None:
            raise InputError("the cells have no labels. Give them with `with_labels`.")
        return self.labels

    @cached_property
    def node_names(self) -> list[str]:
        """Leaves go by their cells, and inner nodes are root, n1, n2, ... in preorder."""
        cells, taken = self.genotypes.cells, set(self.genotypes.cells)
        names = []
        for cell, number in zip(self.nodes.cell, np.cumsum(self.nodes.non_trivial), strict=True):
            name = cells[cell] if cell >= 0 else f"n{number}" if number else "root"
            while cell < 0 and name in taken:
                name += "_"
            names.append(name)
        return names

    @cached_property
    def expected_mutations(self) -> Floats:
        values = self.values
        return values.probability.value.sum(axis=1) if values.expected is None else values.expected

    @cached_property
    def clades(self) -> pd.DataFrame:
        """One row for each node, as in the `.clades.tsv` file."""
        values = self.values
        return pd.DataFrame(
            {
                "node": self.node_names,
                "n_cells": self.nodes.size,
                "cells": self.cell_lists(self.nodes.sets()),
                "support": values.support.value,
                "support_se": values.support.se,
                "transfer_support": values.transfer.value,
                "expected_mutations": self.expected_mutations,
                "converged": self._settled,
                "transfer_se": values.transfer.se,
                "expected_mutations_se": values.expected_se,
                "parent": np.array([*self.node_names, None], object)[self.nodes.parent],
            }
        )

    @cached_property
    def mutations(self) -> pd.DataFrame:
        """One row for each mutation, as in the `.mutations.tsv` file.

        `node` and `runner_up` are None where their f is below `FAIR_PROBABILITY`. A mutation that takes no
        part has NaN for every number.
        """
        estimate, names = self.values.probability, np.array(self.node_names, dtype=object)
        columns = np.arange(len(self.genotypes.mutations))
        placed = estimate.value.sum(axis=0) if self.values.placed is None else self.values.placed
        best = estimate.value.argmax(axis=0)
        others = estimate.value.copy()
        others[best, columns] = 0.0
        second = others.argmax(axis=0)
        table = pd.DataFrame(
            {
                "mutation": self.genotypes.mutations,
                "node": np.where(estimate.value[best, columns] >= FAIR_PROBABILITY, names[best], None),
                "probability": estimate.value[best, columns],
                "probability_se": estimate.se[best, columns],
                "converged": estimate.converged.all(axis=0),
                "runner_up": np.where(others[second, columns] >= FAIR_PROBABILITY, names[second], None),
                "runner_up_probability": others[second, columns],
                "runner_up_se": np.where(others[second, columns] > 0, estimate.se[second, columns], 0.0),
                "no_node_probability": np.maximum(1 - placed, 0.0),
            }
        )
        if learned := self.learned:
            table["loss_probability"], table["stray_probability"] = map(
                self._finding, (learned.loss, learned.stray)
            )
            table["fn"] = self._rate(learned.mutation_rates[0])
            table.loc[~self.called, table.select_dtypes(float).columns] = np.nan
        elif self.findings:
            table = table.assign(
                loss_probability=0.0,
                stray_probability=0.0,
                fn=self._rate(np.broadcast_to(self._stated_fn, len(table))),
            )
        return with_mutations_clones(table, self.clone_tree) if self.clone_tree else table

    def leading_mutations(self, node: int) -> Ints:
        """The mutations whose f on a node is converged and fair, the most probable first."""
        probability, converged = self.values.probability.value[node], self.values.probability.converged[node]
        candidates = np.flatnonzero(converged & (probability >= FAIR_PROBABILITY))
        return candidates[np.argsort(-probability[candidates], kind="stable")]

    def weakest_nodes(self) -> Ints:
        """The nodes that have a support, by rising support and then transfer support."""
        order = np.lexsort((self.values.transfer.value, self.values.support.value.round(3)))
        return order[self.nodes.non_trivial[order]]

    def cell_list(self, rows: Iterable[int]) -> str:
        return joined(self.genotypes.cells[row] for row in rows)

    def cell_lists(self, sets: CellSets) -> list[str]:
        return [
            self.cell_list(sorted(sets.cells_of(index).tolist())) if size <= MOST_LISTED else ""
            for index, size in enumerate(sets.size.tolist())
        ]
