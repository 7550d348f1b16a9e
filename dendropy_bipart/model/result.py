"""`Result`: all that was found for one tree and one matrix, as data."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..kernels.arrays import Bools, Floats, Ints
from .clades import Clades
from .findings import Findings
from .genotypes import Genotypes
from .learned import Learned
from .posterior import CladeValues, Posterior

FAIR_PROBABILITY = 0.05
"""The least f at which a node is named as a mutation's place. The best of many hopeless nodes is arbitrary."""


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
        """One row for each cell: the probability that it is a doublet, its mean fn, and its share missing."""
        genotypes, learned = self.genotypes, self.learned
        stated = np.full(len(genotypes.cells), np.nan if genotypes.fn is None else np.mean(genotypes.fn))
        return pd.DataFrame(
            {
                "cell": genotypes.cells,
                "doublet_probability": self._finding(learned.doublet) if learned else 0.0,
                "fn": self._rate(learned.cell_rates[0] if learned else stated),
                "missing": np.mean(genotypes.log_odds == 0, axis=1),
            }
        )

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

    @cached_property
    def _settled(self) -> Bools:
        values = self.values
        return values.support.converged & values.transfer.converged & values.probability.converged.all(axis=1)

    @property
    def findings(self) -> Findings | None:
        """Clones and the order of mutations, which only the chain's states hold."""
        return getattr(self.posterior, "findings", None)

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
                "cells": [
                    self._cell_list(np.sort(self.nodes.cells_of(node))) for node in range(len(self.nodes))
                ],
                "support": values.support.value,
                "support_se": values.support.se,
                "transfer_support": values.transfer.value,
                "expected_mutations": self.expected_mutations,
                "converged": self._settled,
                "transfer_se": values.transfer.se,
                "expected_mutations_se": values.expected_se,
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
        return table

    def leading_mutations(self, node: int) -> Ints:
        """The mutations whose f on a node is converged and fair, the most probable first."""
        probability, converged = self.values.probability.value[node], self.values.probability.converged[node]
        candidates = np.flatnonzero(converged & (probability >= FAIR_PROBABILITY))
        return candidates[np.argsort(-probability[candidates], kind="stable")]

    def weakest_nodes(self) -> Ints:
        """The nodes that have a support, by rising support and then transfer support."""
        order = np.lexsort((self.values.transfer.value, self.values.support.value.round(3)))
        return order[self.nodes.non_trivial[order]]

    def _cell_list(self, rows: Iterable[int]) -> str:
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(self.genotypes.cells[row] for row in rows)
        return line.getvalue()
