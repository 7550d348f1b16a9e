"""`Clades`: the nodes of a tree as sets of cells, in arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kernels.arrays import Bools, Ints
from .cell_sets import CellSets


@dataclass(frozen=True, eq=False)
class Clades:
    """A rooted tree with no one-child node, in preorder; node 0 is the root."""

    parent: Ints
    """-1 for the root."""
    cell: Ints
    """A leaf's row of the matrix, and -1 for an inner node."""

    @classmethod
    def from_sets(cls, sets: CellSets) -> "Clades":
        """Build the tree with these non-trivial clades, which nest or are disjoint."""
        n_cells = sets.n_cells
        inner = [np.arange(n_cells)] if n_cells > 1 else []
        inner += [sets.cells_of(index) for index in np.argsort(-sets.size, kind="stable")]
        children: list[list[tuple[int, int]]] = [[] for _ in range(len(inner) + 1)]
        holder = np.full(n_cells, -1)
        for index, cells in enumerate(inner):
            children[holder[cells[0]]].append((cells.min(), index))
            holder[cells] = index
        for cell in range(n_cells):
            children[holder[cell]].append((cell, -1))
        return cls._from_children(children)

    @classmethod
    def from_columns(cls, matrix: Bools) -> "Clades":
        """The tree that a conflict-free matrix of cells by mutations yields."""
        sets = CellSets.from_rows(np.unique(matrix.T, axis=0))
        return cls.from_sets(sets[~sets.trivial])

    @classmethod
    def from_places(cls, parent: Ints, places: Ints) -> "Clades":
        """Hang each cell from a node of a tree in preorder, and drop the nodes that add no clade."""
        # A subtree is known by its earliest cell and its root: a node, or -1 where it is that cell alone.
        below: list[list[tuple[int, int]]] = [[] for _ in range(len(parent) + 1)]
        for cell, place in enumerate(places.tolist()):
            below[place].append((cell, -1))
        for node in range(len(parent) - 1, -1, -1):
            if len(below[node]) > 1:
                below[parent[node]].append((min(below[node])[0], node))
            else:
                below[parent[node]] += below[node]
        return cls._from_children(below)

    @classmethod
    def _from_children(cls, children: list[list[tuple[int, int]]]) -> "Clades":
        """Each child is its earliest cell and its index, or -1 for a leaf. The last list holds the root."""
        parents: list[int] = []
        cells: list[int] = []
        pending = [(-1, *children[-1][0])]
        while pending:
            parent, first_cell, index = pending.pop()
            if index >= 0:
                pending += [(len(parents), *child) for child in sorted(children[index], reverse=True)]
            parents.append(parent)
            cells.append(first_cell if index < 0 else -1)
        return cls(np.array(parents), np.array(cells))

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def leaf_order(self) -> Ints:
        """The cells from left to right, in which order every clade is a run."""
        return self.cell[self.cell >= 0]

    @cached_property
    def start(self) -> Ints:
        """Where each node's run starts."""
        is_leaf = self.cell >= 0
        return np.cumsum(is_leaf) - is_leaf

    @cached_property
    def size(self) -> Ints:
        size = (self.cell >= 0).astype(np.int64)
        for node in range(len(self) - 1, 0, -1):
            size[self.parent[node]] += size[node]
        return size

    @property
    def non_trivial(self) -> Bools:
        """Which nodes have a support: inner nodes below the root."""
        return (self.cell < 0) & (self.parent >= 0)

    def cells_of(self, node: int) -> Ints:
        return self.sets().cells_of(node)

    def sets(self) -> CellSets:
        """The cells below each node."""
        return CellSets(self.leaf_order, self.start, self.size, len(self.leaf_order))


def common_ancestors(parent: Ints, first: Ints, last: Ints) -> Ints:
    """The lowest common ancestors of sets of nodes, each given by its first and last in preorder."""
    ancestors = last.copy()
    climbing = np.flatnonzero(ancestors > first)
    while len(climbing):
        ancestors[climbing] = parent[ancestors[climbing]]
        climbing = climbing[ancestors[climbing] > first[climbing]]
    return ancestors
