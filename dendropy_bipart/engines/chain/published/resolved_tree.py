"""What the regraft and relink moves share: a fully resolved tree that the matrix fits.

Both moves draw such a *frame* uniformly, change it with the columns or the cells summed out, draw those
anew, and correct by Metropolis for the number of frames that each matrix fits.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints, aligned_zeros
from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, draw_from_logs, uniform
from ....kernels.simd import filled, fma, load, store
from ....kernels.wide import WIDTH, Number, Numbers, lane_sum, log, new_numbers, search
from .data import DistinctColumns
from .state import Tree

NONE = -1


class ResolvedTree(NamedTuple):
    parent: Ints
    first_child: Ints
    next_sibling: Ints
    order: Ints
    size: Ints
    label: Ints
    cell_node: Ints
    mutation_node: Ints
    before: Indices
    after: Indices


class ResolvedNumbers(NamedTuple):
    """One vector for each node, for the block of columns or rows in hand."""

    odds: Numbers
    """The data's odds, for all blocks."""
    weight: Numbers
    below: Numbers
    left: Numbers
    right: Numbers
    scores: Floats
    logs: Floats


def new_frame(tree: Tree, n_nodes: int) -> ResolvedTree:
    n_cells, n_mutations = tree.top, len(tree.place)
    size = max(n_nodes, tree.nowhere) + 1
    return ResolvedTree(
        *(
            np.zeros(count, np.int64)
            for count in (n_nodes, size, size, size, size, size, n_cells, n_mutations)
        ),
        *(np.zeros(tree.nowhere + n_mutations, np.uint32) for _ in range(2)),
    )


def new_frame_numbers(groups: DistinctColumns, n_nodes: int, *, wide: bool) -> ResolvedNumbers:
    weight, below, left, right = (new_numbers((n_nodes + 1) * WIDTH, wide=wide) for _ in range(4))
    odds = new_numbers(groups.logs.size, wide=wide)
    return ResolvedNumbers(
        odds, weight, below, left, right, aligned_zeros(2 * n_nodes, WIDTH), np.zeros(2 * n_nodes)
    )


@kernel
def list_nodes(frame: ResolvedTree, root: int, other_root: int) -> tuple[int, int]:
    """List the nodes below `root` in preorder, then those below `other_root`; return where each ends."""
    parent, first_child, next_sibling = frame.parent, frame.first_child, frame.next_sibling
    for node in range(len(parent)):
        first_child[node] = NONE
    for node in range(len(parent)):
        if parent[node] != NONE:
            next_sibling[node], first_child[parent[node]] = first_child[parent[node]], node
    count = middle = 0
    for start in (root, other_root):
        middle, node = count, start
        while node != NONE:
            frame.order[count] = node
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
    numbers: ResolvedNumbers, groups: DistinctColumns, block: int, choice: int, total: Number
) -> None:
    """Multiply a choice's weight by one block's sums, each as often as its column or row occurs."""
    so_far = load(numbers.scores, choice, WIDTH) if block else filled(0.0, WIDTH)
    store(numbers.scores, choice, fma(log(total), load(groups.counts, block, WIDTH), so_far))


@inline
def draw_choice(rng: Generator, numbers: ResolvedNumbers, count: int) -> int:
    for choice in range(count):
        numbers.logs[choice] = lane_sum(load(numbers.scores, choice, WIDTH))
    return draw_from_logs(rng, numbers.logs[:count])


@inline
def draw_members(
    rng: Generator, groups: DistinctColumns, block: int, running: Numbers, nodes: Ints, drawn: Ints
) -> None:
    """Give each column or row of a block one of `nodes`, by the running totals of their weights."""
    for lane in range(WIDTH):
        group = block * WIDTH + lane
        for member in groups.members[groups.starts[group] : groups.starts[group + 1]]:
            drawn[member] = nodes[search(running, lane, WIDTH, len(nodes), uniform(rng))]


@kernel
def condense(frame: ResolvedTree, top: int, nowhere: int) -> None:
    """Write to `frame.after` the state of the matrix that the listed frame's placements spell."""
    n_nodes, size, label, state = len(frame.parent), frame.size, frame.label, frame.after
    carries, holder = frame.first_child, frame.next_sibling  # Free now that the nodes are listed.
    for node in range(n_nodes):
        size[node] = label[node] = carries[node] = 0
    for cell, node in enumerate(frame.cell_node):
        size[node] += 1
        label[node] += cell
    for node in frame.mutation_node:
        if node != NONE:
            carries[node] = 1
    for position in range(n_nodes - 1, 0, -1):
        node = frame.order[position]
        size[frame.parent[node]] += size[node]
        label[frame.parent[node]] += label[node]  # Names the cell, if there is only one.
    for node in range(top, nowhere):
        state[node] = nowhere
    newest = top
    for node in frame.order[:n_nodes]:
        above = NONE if frame.parent[node] == NONE else holder[frame.parent[node]]
        holder[node] = above
        if size[node] == 0:
            label[node] = nowhere
        elif size[node] > 1 and carries[node]:
            if above != NONE and size[above] == size[node]:
                label[node] = label[above]
            else:
                newest += 1
                label[node], holder[node] = newest, node
                state[newest] = top if above == NONE else label[above]
    for cell, node in enumerate(frame.cell_node):
        state[cell] = top if holder[node] == NONE else label[holder[node]]
    for mutation, node in enumerate(frame.mutation_node):
        state[nowhere + mutation] = nowhere if node == NONE else label[node]
