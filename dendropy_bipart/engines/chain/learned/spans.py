"""Which leaves have which mutations. The leaves stand in a row, so that those under a node are a run."""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Ints, Singles, aligned_zeros, signed
from ....kernels.jit import inline, routine
from ....kernels.simd import Vector, exceeds, load, maximum
from ....kernels.wide import WIDTH
from ..resolving import NONE
from .tumour import Tumour, count_leaves, deletion_node


class Spans(NamedTuple):
    positions: Ints
    """Each node's first, and the first that its children have not taken."""
    leaves: Ints
    """By position."""
    ends: Singles
    """For each mutation, the start and the end of its origin's run, and of its deletion's."""
    on_tree: Singles
    """1 for each mutation that is no stray."""


def new_spans(n_cells: int, width: int) -> Spans:
    by_mutation = aligned_zeros(5, width, dtype=np.float32)
    positions, leaves = np.zeros((2, 4 * n_cells + 1), np.int64), np.zeros(2 * n_cells, np.int64)
    return Spans(positions, leaves, by_mutation[:4], by_mutation[4])


@routine
def fill_spans(tumour: Tumour, spans: Spans) -> None:
    tree, size, ends, n_mutations = tumour.tree, tumour.size, spans.ends, len(tumour.deletion)
    first, free = spans.positions[0], spans.positions[1]
    count_leaves(tree, tree.n_inner[0], size)
    first[tree.root] = free[tree.root] = 0
    first[tree.nowhere] = -2
    for position in range(1, tree.n_inner[0] + tree.root):
        node = signed(tree.order[position]) if position < tree.n_inner[0] else position - tree.n_inner[0]
        first[node] = free[node] = -1 if tree.parent[node] == tree.nowhere else free[tree.parent[node]]
        free[tree.parent[node]] += size[node]
        if node < tree.root and first[node] >= 0:
            spans.leaves[first[node]] = node
    for mutation in range(n_mutations):
        origin, deleted = tree.place[mutation], deletion_node(tumour, mutation)
        ends[0, mutation], ends[1, mutation] = first[origin], first[origin] + size[origin]
        ends[2, mutation], ends[3, mutation] = first[deleted], first[deleted] + size[deleted]
        spans.on_tree[mutation] = origin != tree.nowhere


@inline
def _is_in_runs(spans: Spans, block: int, position: float) -> Vector:
    ends = spans.ends
    arisen = exceeds(load(ends[1], block, WIDTH), position) - exceeds(load(ends[0], block, WIDTH), position)
    erased = exceeds(load(ends[3], block, WIDTH), position) - exceeds(load(ends[2], block, WIDTH), position)
    return maximum(arisen - erased, 0.0)


@inline
def has_mutations(spans: Spans, block: int, cell: int) -> Vector:
    """1 for each mutation of a vector that either half of the cell has."""
    first = spans.positions[0]
    present, second = _is_in_runs(spans, block, first[cell] + 0.5), first[cell + len(first) // 4]
    return present if second < 0 else maximum(present, _is_in_runs(spans, block, second + 0.5))


@inline
def _has(spans: Spans, mutation: int, position: int) -> bool:
    arisen = spans.ends[0, mutation] <= position < spans.ends[1, mutation]
    return bool(arisen and not spans.ends[2, mutation] <= position < spans.ends[3, mutation])


@inline
def positions_under(spans: Spans, mutation: int) -> tuple[int, int]:
    return max(int(spans.ends[0, mutation]), 0), int(spans.ends[1, mutation])


@inline
def carrier_at(spans: Spans, mutation: int, position: int) -> int:
    """The cell at a position, or `NONE` if it lacks the mutation there or its first half has it too."""
    cell, n_cells = spans.leaves[position], len(spans.leaves) // 2
    if cell >= n_cells:
        cell -= n_cells
        if _has(spans, mutation, spans.positions[0, cell]):
            return NONE
    return int(cell) if _has(spans, mutation, position) else NONE
