"""What the chain's states say beyond clades: clones, their cells, and the order of mutations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ..kernels.arrays import Floats, Ints
from .clades import Clades
from .posterior import Estimate

NO_CLONE = -1


@dataclass(frozen=True, eq=False)
class CloneTree:
    """Clones in preorder. Clone 0 is the root, which has no mutation."""

    parent: Ints
    """-1 for the root."""
    support: Estimate
    """NaN for the root."""
    n_cells: Ints
    """For each clone: the median number of its own cells, and the ends of the 95% interval."""
    of_mutation: Ints
    """Each mutation's clone, or `NO_CLONE`."""
    mutation_probability: Estimate
    """That it arose on the branch of that clone; NaN if it has none."""
    cell_probability: Estimate
    """Cells by clones. What a row lacks of 1 is the chance of a doublet of clones on separate lineages."""

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def of_cell(self) -> Ints:
        """Each cell's likeliest clone, or `NO_CLONE` if it is probably a doublet of separate clones."""
        probability = self.cell_probability.value
        return np.where(probability.sum(axis=1) >= 0.5, probability.argmax(axis=1), NO_CLONE)

    def clades(self) -> Clades:
        """The tree of cells in which each hangs from its clone, or else from the root."""
        return Clades.from_places(self.parent, np.maximum(self.of_cell, 0))


@dataclass(frozen=True, eq=False)
class Order:
    """Square tables for some mutations. A pair's `before` both ways, `together` and `apart` sum to 1."""

    before: Estimate
    """That the row's mutation arose on a branch above the column's."""
    together: Estimate
    apart: Estimate


class Findings(Protocol):
    """Mutations are columns of the matrix. One that takes no part is on no branch, and in no cell."""

    @property
    def clones(self) -> CloneTree: ...

    def order(self, mutations: Ints) -> Order: ...

    def carried(self) -> Estimate:
        """Cells by mutations: that the mutation is on the tree, and that the cell has it."""

    def lineages(self, labels: Ints) -> Floats:
        """Labels by 0, 1, 2, ...: that the fewest separate lineages which hold the label's cells are so many.

        `labels` numbers each cell's from 0, and has -1 for none.
        """
