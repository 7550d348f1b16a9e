"""Trees as merge arrays.

A tree on n cells is n - 1 rows of two 32-bit node numbers. Cells are nodes 0 to n - 1, and row k joins
two nodes into node n + k. A polytomy is a chain of rows; all but its last hold the second number
complemented (~number), which marks them as no clade.

Rows stand in *stack order*: postorder, with the larger child first and of equal ones that with the
lowest cell. So equal binary trees have equal arrays, and a tree is evaluated on a stack of log2(n).
"""

from typing import NamedTuple

import numpy as np

from ..kernels.arrays import Indices, Ints
from ..kernels.jit import inline, kernel
from ..model.cell_sets import CellSets, cell_keys
from ..model.clades import Clades

Merges = Indices
"""Trees by n - 1 by 2."""

STACK_DEPTH = 24


class OrderScratch(NamedTuple):
    downward: Ints
    """The rows, each after the one that uses it."""
    size: Ints
    lowest: Ints
    """How many cells each node has, and the lowest of them."""
    place: Ints
    """The row that each inner node gets in stack order."""


def new_order_scratch(n_cells: int) -> OrderScratch:
    downward, size, lowest, place = np.zeros((4, 2 * n_cells), np.int64)
    size[:n_cells], lowest[:n_cells] = 1, np.arange(n_cells)
    return OrderScratch(downward, size, lowest, place)


@inline
def _first(merge: Indices) -> int:
    return merge[0] + 0  # The sum has 64 bits, like every other index.


@inline
def _second(merge: Indices) -> int:
    return max(merge[1], ~merge[1]) + 0


@inline
def _list_downward(rows: Indices, downward: Ints) -> None:
    """Breadth first from the root. A cell is written too, to spare a branch, and then overwritten."""
    n_cells = len(rows) + 1
    downward[0], count = len(rows) - 1, min(1, len(rows))
    for position in range(len(rows)):
        for child in (_first(rows[downward[position]]), _second(rows[downward[position]])):
            downward[count] = child - n_cells
            count += child >= n_cells


@inline
def _measure_subtrees(rows: Indices, scratch: OrderScratch) -> None:
    n_cells, size, lowest = len(rows) + 1, scratch.size, scratch.lowest
    for position in range(len(rows) - 1, -1, -1):
        row = scratch.downward[position]
        first, second = _first(rows[row]), _second(rows[row])
        size[n_cells + row] = size[first] + size[second]
        lowest[n_cells + row] = min(lowest[first], lowest[second])


@kernel
def put_in_stack_order(rows: Indices, scratch: OrderScratch, ordered: Indices) -> None:
    """Copy one tree, whose rows may stand in any order so long as the root's is last."""
    n_cells, size, lowest, place = len(rows) + 1, scratch.size, scratch.lowest, scratch.place
    _list_downward(rows, scratch.downward)
    _measure_subtrees(rows, scratch)
    place[n_cells + len(rows) - 1] = len(rows) - 1
    for row in scratch.downward[: len(rows)]:
        first, second, here = _first(rows[row]), _second(rows[row]), place[n_cells + row]
        if size[first] < size[second] or (size[first] == size[second] and lowest[first] > lowest[second]):
            first, second = second, first
        # The second child's subtree fills the rows just before this one: one fewer than it has cells.
        place[second], place[first] = here - 1, here - size[second]
        first = first if first < n_cells else n_cells + place[first]
        second = second if second < n_cells else n_cells + place[second]
        ordered[here, 0], ordered[here, 1] = first, second if rows[row, 1] >= 0 else ~second


def sets_of_merges(rows: Indices) -> CellSets:
    """The cells below each node of a binary tree, and last the empty set."""
    n_cells = len(rows) + 1
    parent = np.zeros(2 * n_cells, np.int64)
    parent[rows] = n_cells + np.arange(len(rows))[:, None]
    return CellSets.of_nodes(parent.tolist(), range(2 * len(rows)), n_cells)


def merges_of(clades: Clades) -> Indices:
    n_cells = len(clades.leaf_order)
    rows: list[list[int]] = []
    joined: dict[int, int] = {}
    for node, cell, parent in zip(
        range(len(clades) - 1, -1, -1), clades.cell[::-1].tolist(), clades.parent[::-1].tolist(), strict=True
    ):
        number = cell
        if cell < 0:
            number = joined[node]
            rows[number - n_cells][1] = ~rows[number - n_cells][1]
        if parent in joined:
            rows.append([joined[parent], ~number])
            number = n_cells + len(rows) - 1
        joined[parent] = number
    ordered = np.zeros((n_cells - 1, 2), np.int32)
    put_in_stack_order(np.array(rows, np.int32).reshape(-1, 2), new_order_scratch(n_cells), ordered)
    return ordered


@kernel
def _fill_clade_hashes(trees: Merges, keys: Ints, hashes: Ints) -> None:
    n_cells = len(keys)
    for index, rows in enumerate(trees):
        for row, merge in enumerate(rows):
            for child in (_first(merge), _second(merge)):
                hashes[index, row] += keys[child] if child < n_cells else hashes[index, child - n_cells]


def clade_hashes(trees: Merges) -> Ints:
    """For each row of each tree, the sum of its cells' keys."""
    hashes = np.zeros(trees.shape[:2], np.int64)
    _fill_clade_hashes(trees, cell_keys(trees.shape[1] + 1), hashes)
    return hashes


def scrambled(hashes: Ints) -> Indices:
    """A plain sum of clades' hashes would lose the grouping of the cells."""
    mixed = hashes.astype(np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(29)
        mixed *= np.uint64(multiplier)
    return mixed


def tree_hashes(trees: Merges) -> Indices:
    """64 bits that identify each binary tree."""
    return scrambled(clade_hashes(trees)).sum(axis=1, dtype=np.uint64)
