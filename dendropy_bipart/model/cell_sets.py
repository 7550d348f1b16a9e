"""`CellSets`: many sets of cells, held as runs of one array."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.arrays import Bools, Ints, round_up

_CHUNK_ENTRIES = 4_000_000


def cell_keys(n_cells: int) -> Ints:
    """Random numbers whose sum, wrapping around, identifies a set of cells."""
    return np.random.default_rng(0).integers(2**63, size=n_cells)


@dataclass(frozen=True, eq=False)
class CellSets:
    """Set k is `cells[start[k] : start[k] + size[k]]`.

    Runs may overlap, so all clades of a tree share its cells from left to right.

    >>> sets = CellSets(np.array([2, 0, 1]), np.array([0, 0, 2]), np.array([3, 2, 1]), n_cells=3)
    >>> sets.rows().astype(int).tolist()
    [[1, 1, 1], [1, 0, 1], [0, 1, 0]]
    """

    cells: Ints
    start: Ints
    size: Ints
    n_cells: int

    @classmethod
    def from_rows(cls, rows: Bools) -> "CellSets":
        """From a matrix of sets by cells."""
        size = np.count_nonzero(rows, axis=1)
        return cls(np.nonzero(rows)[1], np.cumsum(size) - size, size, rows.shape[1])

    @classmethod
    def none(cls, n_cells: int) -> "CellSets":
        return cls.from_rows(np.zeros((0, n_cells), bool))

    @classmethod
    def of_star(cls, n_cells: int) -> "CellSets":
        """The clades that every tree has: each cell alone, and then all together."""
        cells = np.arange(n_cells)
        return cls(cells, np.append(cells, 0), np.append(np.ones_like(cells), n_cells), n_cells)

    @classmethod
    def of_nodes(cls, parent: Sequence[int], upward: Sequence[int], n_cells: int) -> "CellSets":
        """The cells below each node of a tree whose first nodes are the cells.

        `upward` lists the nodes below the root, each before its parent. A node outside the tree is empty.
        """
        size = [1] * n_cells + [0] * (len(parent) - n_cells)
        for node in upward:
            size[parent[node]] += size[node]
        start, free = [0] * len(parent), [0] * len(parent)
        for node in reversed(upward):
            start[node] = free[node] = free[parent[node]]
            free[parent[node]] += size[node]
        return cls(np.argsort(start[:n_cells]), np.array(start), np.array(size), n_cells)

    @classmethod
    def concatenate(cls, parts: Sequence["CellSets"]) -> "CellSets":
        """The sets of one or more parts, in turn."""
        parts = [part._compact() for part in parts]
        offsets = np.cumsum([0, *(len(part.cells) for part in parts[:-1])])
        return cls(
            np.concatenate([part.cells for part in parts]),
            np.concatenate([part.start + offset for part, offset in zip(parts, offsets, strict=True)]),
            np.concatenate([part.size for part in parts]),
            parts[0].n_cells,
        )

    def _compact(self) -> "CellSets":
        """Give each set a run of its own, if that takes less room."""
        if self.size.sum() >= len(self.cells):
            return self
        start = np.cumsum(self.size) - self.size
        places = np.repeat(self.start - start, self.size) + np.arange(self.size.sum())
        return CellSets(self.cells[places], start, self.size, self.n_cells)

    def __len__(self) -> int:
        return len(self.size)

    def __getitem__(self, which: Any) -> "CellSets":
        """Some of the sets, chosen by a slice, indices or a mask."""
        return CellSets(self.cells, self.start[which], self.size[which], self.n_cells)

    def cells_of(self, index: int) -> Ints:
        return self.cells[self.start[index] : self.start[index] + self.size[index]]

    @property
    def trivial(self) -> Bools:
        """Which sets fit every tree, and so have no support: no cell, one cell, or all."""
        return (self.size < 2) | (self.size == self.n_cells)

    def sums(self, of_cell: Ints) -> Ints:
        """For each set, the sum of its cells' whole numbers, wrapping around."""
        running = np.append(0, np.cumsum(of_cell[self.cells]))
        return running[self.start + self.size] - running[self.start]

    def hashes(self) -> Ints:
        return self.sums(cell_keys(self.n_cells))

    def rows(self) -> Bools:
        """Sets by cells. For many sets, take `chunks` first."""
        rows = np.zeros((len(self), self.n_cells), bool)
        for index, row in enumerate(rows):
            row[self.cells_of(index)] = True
        return rows

    def words(self) -> Ints:
        """Sets by 64-bit words: cell i is bit i % 64 of word i // 64."""
        words = np.zeros((len(self), round_up(self.n_cells, 64) // 8), np.uint8)
        for chunk in self.chunks():
            packed = np.packbits(self[chunk].rows(), axis=1, bitorder="little")
            words[chunk, : packed.shape[1]] = packed
        return words.view("<i8")

    def chunks(self, most: int = _CHUNK_ENTRIES) -> Iterator[slice]:
        """Slices that cover the sets, each of at most `most` sets and small enough for `rows`."""
        step = max(1, min(most, _CHUNK_ENTRIES // self.n_cells))
        return (slice(first, first + step) for first in range(0, len(self), step))
