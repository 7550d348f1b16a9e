"""`Support`: a result as users hold it, which answers questions, saves, writes and plots."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import dendropy
import numpy as np
import pandas as pd

from ..errors import Unfinished
from ..io.files import PathLike
from ..io.hdf5.results import read_result
from ..io.trees.newick import parse_trees
from ..model.cell_sets import CellSets
from ..model.posterior import Estimate
from ..model.questions import Pair, Questions
from ..model.result import Result
from ..report import files
from ..trees.annotations import put_on_tree

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Support(Result):
    """Returned by `annotate` and `load`."""

    tree: dendropy.Tree
    """The annotated tree. Later changes to it do not touch the result."""

    @classmethod
    def on_tree(cls, result: Result, tree: dendropy.Tree) -> "Support":
        """Annotate the result's tree in place."""
        support = cls(**{field.name: getattr(result, field.name) for field in fields(Result)}, tree=tree)
        put_on_tree(support, tree)
        return support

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
                "clade": [self._cell_list(np.flatnonzero(members)) for members in questions.sets],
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
            else self.posterior.verdict()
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
        """Write the annotated tree, and beside it the two tables, the HDF5 file and perhaps the report.

        Clades with a support below `collapse` are contracted in the tree. Returns notes on what the
        tree file does not hold.
        """
        return files.write(self, path, force=force, collapse=collapse, report=report)

    def plot(self, *, colour: str | None = None) -> "Figure":
        """The tree, coloured by "support" or "transfer", beside the observed matrix."""
        from ..report.figure import draw

        return draw(self, colour)

    def __repr__(self) -> str:
        sizes = f"{len(self.nodes):,} nodes, {len(self.genotypes.mutations):,} mutations"
        return f"<Support ({self.model}, {self.method}): {sizes}>"


def load(path: PathLike) -> Support:
    """Read a result that `Support.save` or a command wrote."""
    result = read_result(path)
    return Support.on_tree(result, parse_trees(result.nexus, str(path))[0])
