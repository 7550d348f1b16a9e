"""`Simulation`: simulated data beside the truth behind them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dendropy
import numpy as np
import pandas as pd

from ...io.matrices.reading import read_genotypes
from ...kernels.arrays import Bools, Ints
from ...model.clades import common_ancestors
from ...model.genotypes import Genotypes
from ...model.names import Names
from ...model.observations import MISSING
from ...model.reads import ReadModel
from ...trees.nodes import build_tree, clade_nodes
from .design import Design
from .sequencing import Sequenced
from .tumour import Tumour


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Returned by `simulate`. Every matrix is a DataFrame of cells by mutations."""

    design: Design
    tumour: Tumour
    sequenced: Sequenced
    listed: Bools
    """Which of the sites that were simulated had enough calls to be kept."""

    @cached_property
    def calls(self) -> pd.DataFrame:
        """What was observed: 0, 1, and 3 for missing."""
        return self._frame(self.sequenced.calls)

    @cached_property
    def mutant_reads(self) -> pd.DataFrame | None:
        return None if self.sequenced.mutant is None else self._frame(self.sequenced.mutant)

    @cached_property
    def depths(self) -> pd.DataFrame | None:
        return None if self.sequenced.depths is None else self._frame(self.sequenced.depths)

    @cached_property
    def genotypes(self) -> Genotypes:
        """The reads, or else the calls, under the stated rates."""
        fp, fn = map(self._of_listed, self.design.stated)
        names = tuple(self._cell_names), tuple(self._mutation_names)
        if self.sequenced.mutant is None or self.sequenced.depths is None:
            return Genotypes.from_calls(
                self.sequenced.calls, fp=fp, fn=fn, cells=names[0], mutations=names[1]
            )
        model = ReadModel(dropout=min(2 * float(np.mean(fn)), 0.99), read_error=self.design.read_error)
        return read_genotypes(self.mutant_reads, depths=self.depths, model=model)

    @cached_property
    def tree(self) -> dendropy.Tree:
        """The true tree, with a doublet at its first half. A branch's length is its number of mutations."""
        clades = self.tumour.genealogy.clades(len(self._cell_names))
        leaves = np.flatnonzero(clades.cell >= 0)
        under = self._under[0][clades.leaf_order]
        under = under[:, under.any(axis=0)]
        nodes = common_ancestors(
            clades.parent, leaves[under.argmax(axis=0)], leaves[::-1][under[::-1].argmax(axis=0)]
        )
        tree = build_tree(clades, list(self._cell_names))
        for node, count in zip(clade_nodes(tree), np.bincount(nodes, minlength=len(clades)), strict=True):
            node.edge.length = int(count)
        return tree

    @cached_property
    def truth(self) -> pd.DataFrame:
        """The true genotypes: 1 where the cell, or either half of a doublet, has the mutation."""
        return self._frame(self.tumour.carried.any(axis=0).astype(np.int8))

    @property
    def under_first(self) -> pd.DataFrame:
        """Whether the cell, or a doublet's first half, descends from the branch where the mutation arose."""
        return self._frame(self._under[0])

    @property
    def under_second(self) -> pd.DataFrame:
        """The same for a doublet's second half."""
        return self._frame(self._under[1])

    @cached_property
    def lost(self) -> pd.DataFrame:
        """Where a deletion took the mutation from the cell, or from either half of a doublet."""
        return self._frame((self._under & ~self.tumour.carried).any(axis=0))

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Each cell's `clone`, whether it is a `doublet`, its `second_clone` if so, and its mean `fn`.

        A clone goes by the number of the lowest branch above the cell that has a mutation, or -1.
        """
        parent = self.tumour.genealogy.parent
        clone = np.full(len(parent) + 1, -1)  # The last entry serves branch -1.
        clone[self.tumour.branch] = self.tumour.branch
        for branch in np.flatnonzero(clone[:-1] < 0):
            clone[branch] = clone[parent[branch]]
        first, second = clone[self.tumour.places]
        columns = {"clone": first, "doublet": self.tumour.is_doublet, "second_clone": second}
        return pd.DataFrame(columns | {"fn": self.sequenced.fn.mean(axis=1)}, self._cell_names)

    @cached_property
    def mutations(self) -> pd.DataFrame:
        """Each mutation's `branch`, whether it is a `stray`, whether any cell `lost` it, and its rates."""
        columns = {
            "branch": self.tumour.branch,
            "stray": self.tumour.branch < 0,
            "lost": self.lost.to_numpy().any(axis=0),
            "fp": self._of_listed(self.design.fp),
            "fn": self.sequenced.fn.mean(axis=0),
        }
        return pd.DataFrame(columns, self._mutation_names.rename("mutation"))

    @property
    def parents(self) -> Ints:
        """The branch above each branch; -1 for the trunk."""
        return self.tumour.genealogy.parent

    @cached_property
    def rates(self) -> pd.DataFrame:
        """For fp and fn: the rate `stated`, the `mean` true rate of an entry, and the share `counted`."""
        present, seen = self.truth.to_numpy() == 1, self.sequenced.calls != MISSING
        wrong = (self.sequenced.wrong[seen & state] for state in (~present, present))
        columns = {
            "stated": [np.mean(self._of_listed(rate)) for rate in self.design.stated],
            "mean": self.mutations[["fp", "fn"]].mean().to_numpy(),
            "counted": [errors.mean() if len(errors) else np.nan for errors in wrong],
        }
        return pd.DataFrame(columns, ["fp", "fn"])

    def seeding(self, clade: Iterable[object]) -> pd.Series:
        """Whether each mutation truly seeds these cells, whatever was lost later.

        It does if each of them is under its branch, by either half, and any other cell there is a doublet.
        """
        members = np.zeros(len(self._cell_names), dtype=bool)
        members[self._cell_finder.find(clade)] = True
        under = self._under[0] | self._under[1]
        exact = under[members].all(axis=0) & ~under[~members & ~self.tumour.is_doublet].any(axis=0)
        return pd.Series(exact & (self.tumour.branch >= 0), self._mutation_names)

    def is_seeded(self, clade: Iterable[object]) -> bool:
        """Whether some mutation truly seeds these cells: the event whose probability is their support."""
        return bool(self.seeding(clade).any())

    @cached_property
    def _under(self) -> Bools:
        return self.tumour.under()

    @cached_property
    def _cell_names(self) -> pd.Index:
        return pd.Index([f"cell_{row + 1}" for row in range(len(self.sequenced.calls))], name="cell")

    @cached_property
    def _cell_finder(self) -> Names:
        return Names(list(self._cell_names), "cell")

    @cached_property
    def _mutation_names(self) -> pd.Index:
        return pd.Index([f"mut_{column + 1}" for column in np.flatnonzero(self.listed)])

    def _of_listed(self, rate: Any) -> Any:
        return np.asarray(rate)[self.listed] if np.ndim(rate) else rate

    def _frame(self, values: Any) -> pd.DataFrame:
        return pd.DataFrame(values, self._cell_names, self._mutation_names)

    def __repr__(self) -> str:
        return f"<Simulation: {len(self._cell_names):,} cells by {len(self._mutation_names):,} mutations>"
