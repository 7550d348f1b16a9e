"""What the regraft and relink moves share: a fully resolved tree that the matrix fits.

Both moves draw such a tree uniformly, change it with the columns or the cells summed out, draw those
anew, and correct by Metropolis for the number of resolved trees that each matrix fits.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, aligned_zeros
from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, draw_from_logs, uniform
from ....kernels.simd import filled, fma, load, store
from ....kernels.wide import WIDTH, Number, Numbers, lane_sum, log, new_numbers, search
from ..resolving import NONE
from .data import DistinctColumns


class ResolvedTree(NamedTuple):
    """Moves change `parent`, and `list_nodes` brings the rest up to date."""

    parent: Ints
    first_child: Ints
    next_sibling: Ints
    order: Ints


class ResolvedNumbers(NamedTuple):
    """Vectors for the block of columns or rows in hand."""

    odds: Numbers
    """The data's odds, for all blocks."""
    weight: Numbers
    """Of each node, as the place of a column or row."""
    below: Numbers
    """The total weight of each node's subtree."""
    running: Numbers
    """The running total of the weights, by position in the order."""
    scores: Floats
    """The log weight of each choice of a step, still spread over a vector."""
    logs: Floats
    """The same, summed."""


def new_resolved_tree(n_nodes: int) -> ResolvedTree:
    parent, first_child, next_sibling = np.zeros((3, n_nodes), np.int64)
    return ResolvedTree(parent, first_child, next_sibling, np.zeros(n_nodes + 1, np.int64))


def new_node_vectors(n_nodes: int, *, wide: bool) -> Numbers:
    return new_numbers((n_nodes + 1) * WIDTH, wide=wide)


def new_resolved_numbers(distinct: DistinctColumns, n_nodes: int, *, wide: bool) -> ResolvedNumbers:
    weight, below, running = (new_node_vectors(n_nodes, wide=wide) for _ in range(3))
    odds = new_numbers(distinct.logs.size, wide=wide)
    return ResolvedNumbers(
        odds, weight, below, running, aligned_zeros(2 * n_nodes, WIDTH), np.zeros(2 * n_nodes)
    )


@kernel
def list_nodes(resolved: ResolvedTree, root: int, other_root: int) -> tuple[int, int]:
    """List the nodes below `root` in preorder, then those below `other_root`; return where each ends."""
    parent, first_child, next_sibling = resolved.parent, resolved.first_child, resolved.next_sibling
    for node in range(len(parent)):
        first_child[node] = NONE
    for node in range(len(parent)):
        if parent[node] != NONE:
            next_sibling[node], first_child[parent[node]] = first_child[parent[node]], node
    count = middle = 0
    for start in (root, other_root):
        middle, node = count, start
        while node != NONE:
            resolved.order[count] = node
            count += 1
            if first_child[node] != NONE:
                node = first_child[node]
                continue
            while node != start and next_sibling[node] == NONE:
                node = parent[node]
            node = NONE if node == start else next_sibling[node]
    return middle, count


@inline
def add_score(
    numbers: ResolvedNumbers, distinct: DistinctColumns, block: int, choice: int, total: Number
) -> None:
    """Multiply a choice's weight by one block's sums, each as often as its column or row occurs."""
    so_far = load(numbers.scores, choice, WIDTH) if block else filled(0.0, WIDTH)
    store(numbers.scores, choice, fma(log(total), load(distinct.counts, block, WIDTH), so_far))


@inline
def draw_choice(rng: Generator, numbers: ResolvedNumbers, count: int) -> int:
    for choice in range(count):
        numbers.logs[choice] = lane_sum(load(numbers.scores, choice, WIDTH))
    return draw_from_logs(rng, numbers.logs[:count])


@inline
def draw_members(
    rng: Generator, distinct: DistinctColumns, block: int, running: Numbers, nodes: Ints, drawn: Ints
) -> None:
    """Give each column or row of a block one of `nodes`, by the running totals of their weights."""
    for lane in range(WIDTH):
        column = block * WIDTH + lane
        for member in distinct.members[distinct.starts[column] : distinct.starts[column + 1]]:
            drawn[member] = nodes[search(running, lane, WIDTH, len(nodes), uniform(rng))]
