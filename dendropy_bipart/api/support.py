"""`Support`: a result as users hold it, which answers questions, saves, writes and plots."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import dendropy
import numpy as np
import pandas as pd

from ..errors import InputError, Unfinished, listing, naming
from ..io.files import PathLike
from ..io.hdf5.results import plain_tree, read_result
from ..io.labels import read_labels
from ..io.trees.any_tree import read_inferred
from ..io.trees.writing import format_trees
from ..model.cell_sets import CellSets
from ..model.comparison import comparison_table
from ..model.denoising import denoised_table
from ..model.labels import Labels
from ..model.names import repeated
from ..model.nearest import named_cells, support_table
from ..model.order import order_table
from ..model.posterior import Estimate
from ..model.questions import Pair, Questions
from ..model.result import Result
from ..report import files
from ..trees.annotations import put_on_tree
from ..trees.nodes import match_tree
from .other_trees import GivenTree, fit_to_result, named_trees

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Support(Result):
    """Returned by `annotate` and `load`."""

    @classmethod
    def on_tree(cls, result: Result, tree: dendropy.Tree | None) -> "Support":
        """Annotate the result's tree in place, if there is one yet."""
        support = cls(**{field.name: getattr(result, field.name) for field in fields(Result)})
        if tree is not None:
            put_on_tree(support, tree)
            vars(support)["tree"] = tree
        return support

    @cached_property
    def tree(self) -> dendropy.Tree:
        """The annotated tree. Later changes to it do not touch the result."""
        tree = plain_tree(self)
        put_on_tree(self, tree)
        return tree

    def for_tree(self, tree: GivenTree) -> "Support":
        """The result on another tree of the same cells, with no new sampling. The tree is annotated in place."""
        path = tree if isinstance(tree, str | os.PathLike) else None
        given = tree if path is None else read_inferred(path)
        with naming(path):
            fitted, notes = fit_to_result(given, self.genotypes)
            nodes = match_tree(fitted, self.genotypes)
        moved = replace(
            self,
            nexus=format_trees([fitted], "nexus"),
            nodes=nodes,
            values=self.posterior.values(nodes.sets()),
            provenance={"run_converged": self.converged}
            | self.provenance
            | {"tree_given": True, "notes": notes},
        )
        return self.on_tree(moved, fitted)

    def with_labels(self, labels: PathLike | Mapping[Any, Any] | pd.Series) -> "Support":
        """The result with each cell's tissue, time point or sample, from a table, a dict or a Series."""
        if isinstance(labels, str | os.PathLike):
            return replace(self, labels=read_labels(labels, self.genotypes))
        return replace(self, labels=Labels.matched(labels.items(), self.genotypes))

    def order(self, *mutations: object) -> pd.DataFrame:
        """For each pair of these mutations, or of all: that the first arose before or after the second, and so on."""
        names = self.genotypes.mutations
        columns = self.genotypes.mutation_names.find(mutations) if mutations else range(len(names))
        if len(mutations) == 1 or repeated(names[column] for column in columns):
            raise InputError(
                f"there is no order of {listing(map(str, mutations))}. Name different mutations, or none for all pairs."
            )
        return order_table(self, np.array(columns))

    def denoised(self) -> pd.DataFrame:
        """The probability that each cell has each mutation.

        If any is short of the accuracy asked for, a last column `converged` marks the cells.
        """
        return denoised_table(self)

    def compare(self, trees: GivenTree | Iterable[GivenTree] | Mapping[str, GivenTree]) -> pd.DataFrame:
        """Each clade of each tree: its support, the trees that share it, and its best-supported rival."""
        return comparison_table(self, named_trees(trees, self.genotypes))

    def cells_of(self, name: str) -> list[str]:
        """The cells of a node, or of a clone and its descendants; "clone:c1" where a cell is named c1 too."""
        return [self.genotypes.cells[row] for row in np.flatnonzero(named_cells(self, name))]

    def nearest(self, clade: Iterable[object]) -> pd.DataFrame:
        """One row: these cells' support, and if it is low, how the nearest well-supported set and clone differ."""
        return support_table(self, self.genotypes.members(clade))

    def probability(self, clade: Iterable[object], mutation: object) -> float:
        """The probability that `mutation` seeds exactly the cells of `clade`, on the tree or not.

        It is NaN for a mutation that takes no part. Raises `Unfinished` if the value is short of the
        accuracy asked for.
        """
        asked = Questions.resolve([(clade, mutation)], self.genotypes)
        return self._converged_value(self._pairs(asked), "probability")

    def query(self, pairs: Iterable[Pair]) -> pd.DataFrame:
        """A row of mutation, clade, probability, se and converged for each (clade, mutation)."""
        return self.answer(Questions.resolve(pairs, self.genotypes))

    def answer(self, questions: Questions) -> pd.DataFrame:
        estimate = self._pairs(questions)
        return pd.DataFrame(
            {
                "mutation": [self.genotypes.mutations[column] for column in questions.mutations],
                "clade": [self.cell_list(np.flatnonzero(members)) for members in questions.sets],
                "probability": estimate.value,
                "se": estimate.se,
                "converged": estimate.converged,
            }
        )

    def _pairs(self, questions: Questions) -> Estimate:
        estimate = self.posterior.pairs(questions.sets, questions.mutations)
        return estimate.without(~self.called[questions.mutations])

    def clade_support(self, clade: Iterable[object]) -> float:
        """The probability that some mutation seeds exactly these cells; NaN for a trivial clade.

        Raises `Unfinished` if the value is short of the accuracy asked for.
        """
        values = self.posterior.values(CellSets.from_rows(self.genotypes.members(clade)[None]))
        return self._converged_value(values.support, "support")

    def _converged_value(self, estimate: Estimate, what: str) -> float:
        if estimate.converged[0]:
            return float(estimate.value[0])
        cause = (
            "The run stopped once the clades of its tree were accurate. Annotate a tree that has this clade."
            if self.converged
            else self.verdict
        )
        raise Unfinished(
            f"This {what} is short of the accuracy asked for. {cause} "
            "`query`, `clades` and `mutations` give such estimates, marked under `converged`."
        )

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Store the result as HDF5, for `load` and the `query` command."""
        files.save(self, path, force=force)

    def write(
        self, path: PathLike, *, force: bool = False, collapse: float | None = None, report: bool = False
    ) -> list[str]:
        """Write the annotated tree, and beside it the tables, the summary, the HDF5 file and perhaps the report.

        Clades with a support below `collapse` are contracted in the tree. Returns notes on what the
        tree file does not hold.
        """
        return files.write(self, path, force=force, collapse=collapse, report=report)

    def plot(
        self, *, view: str | None = None, colour: str | None = None, collapse: float | None = None
    ) -> "Figure":
        """The "clones", or the "clades" coloured by "support" or "transfer", beside the observed matrix."""
        from ..report.figures.drawing import draw

        files.check_threshold(collapse)
        return draw(self, view, colour, collapse)

    def __repr__(self) -> str:
        sizes = f"{len(self.nodes):,} nodes, {len(self.genotypes.mutations):,} mutations"
        return f"<Support ({self.model}, {self.method}): {sizes}>"


def load(path: PathLike) -> Support:
    """Read a result that `Support.save` or a command wrote."""
    return Support.on_tree(read_result(path), None)
