"""Which mutations arose above which."""

from functools import partial

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints
from ....kernels.jit import kernel, routine
from ..kept import KeptStates, Shape
from ..summaries import Average


@routine
def _fill_spans(state: Indices, shape: Shape, mutations: Ints, by_node: Ints, spans: Indices) -> None:
    """Give each mutation a position, and the two between which those of later mutations lie."""
    root, nowhere = 2 * shape.n_cells, shape.nowhere
    length, start, free = by_node[0], by_node[1], by_node[2]
    length[:] = 2
    for node in range(nowhere - 1, root, -1):
        length[state[node] - root] += length[node - root]
    start[0], free[0] = 0, 2
    for node in range(root + 1, nowhere):
        start[node - root] = free[state[node] - root]
        free[node - root] = start[node - root] + 2
        free[state[node] - root] += length[node - root]
    for index, mutation in enumerate(mutations):
        node = state[nowhere + mutation]
        spans[0, index] = (
            0 if node == nowhere else start[state[node] - root] + 1 if node < root else start[node - root]
        )
        spans[1, index] = spans[0, index] + (length[node - root] if root < node < nowhere else 0)
        spans[2, index] = node


@kernel
def _count(
    states: Indices, shape: Shape, mutations: Ints, by_node: Ints, spans: Indices, counts: Indices
) -> None:
    for state in states:
        _fill_spans(state, shape, mutations, by_node, spans)
        positions, nodes = spans[0], spans[2]
        for first in range(len(mutations)):
            low, high, node, before, together = (
                positions[first],
                spans[1, first],
                nodes[first],
                counts[0, first],
                counts[1, first],
            )
            for second in range(len(mutations) if node != shape.nowhere else 0):
                before[second] += (low < positions[second]) & (positions[second] < high)
                together[second] += node == nodes[second]


def count_order(states: Indices, shape: Shape, mutations: Ints) -> Indices:
    """In how many states each mutation is before each other, and in how many together with it."""
    counts = np.zeros((2, len(mutations), len(mutations)), np.uint32)
    by_node = np.zeros((3, shape.nowhere + 1 - 2 * shape.n_cells), np.int64)
    _count(states, shape, mutations, by_node, np.zeros((3, len(mutations)), np.uint32), counts)
    return counts


def _tally(shape: Shape, mutations: Ints, states: Indices, sums: list[Floats]) -> None:
    before, together = count_order(states, shape, mutations)
    for total, counts in zip(
        sums, (before, together, len(states) - before - before.T - together), strict=True
    ):
        total += counts


def average_order(kept: KeptStates, mutations: Ints) -> list[Average]:
    """Before, together and apart."""
    return kept.averages([(len(mutations),) * 2] * 3, partial(_tally, kept.shape, mutations))
