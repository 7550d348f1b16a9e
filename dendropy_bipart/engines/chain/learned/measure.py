"""What kept states of the learned model say about sets of cells, and about doublets, losses and strays.

A branch *matches* a set if every cell of the set lies under it, by either half, and every other cell under it
is a doublet. Their distance is the number of cells that stand in the way of that.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints
from ....kernels.bits import count_bits
from ....kernels.jit import inline, kernel, routine
from ..resolving import NONE


class Shape(NamedTuple):
    n_cells: int
    n_mutations: int
    nowhere: int


class Asked(NamedTuple):
    """Sets of cells. Those of two or more are `larger`, and are held as words of bits too."""

    size: Ints
    larger: Ints
    words: Ints
    of_cell: Ints
    """The set that is each cell alone, if any."""
    column: Ints
    """Each mutation's distinct column."""


class Counts(NamedTuple):
    """Sums over states."""

    probability: Floats
    """Sets by distinct columns."""
    expected: Floats
    """A branch's mutations count on the largest set that it matches."""
    support: Floats
    closeness: Floats
    """How far the distance to the nearest inner branch stays below its cap."""
    placed: Floats
    """By distinct column: on a branch that matches any of the sets."""


class Scratch(NamedTuple):
    under: Ints
    singlets: Ints
    """Inner nodes by words: the cells under each, and those of them that are no doublets."""
    n_singlets: Ints
    first_mutation: Ints
    next_mutation: Ints
    largest: Ints
    """The largest set that each branch matches."""
    branches: Ints


def new_scratch(shape: Shape) -> Scratch:
    under, singlets = np.zeros((2, shape.nowhere + 1 - 2 * shape.n_cells, -(-shape.n_cells // 64)), np.int64)
    n_singlets, first_mutation, largest, branches = np.zeros((4, shape.nowhere + 1), np.int64)
    return Scratch(
        under, singlets, n_singlets, first_mutation, np.zeros(shape.n_mutations, np.int64), largest, branches
    )


@routine
def _fill_members(state: Indices, shape: Shape, scratch: Scratch) -> None:
    root, under, singlets = 2 * shape.n_cells, scratch.under, scratch.singlets
    under[:] = 0
    singlets[:] = 0
    for cell in range(shape.n_cells):
        first, second = state[cell] - root, state[cell + shape.n_cells] - root
        bit = 1 << (cell & 63)
        under[first, cell >> 6] |= bit
        under[second, cell >> 6] |= bit
        singlets[first, cell >> 6] |= bit if second + root == shape.nowhere else 0
    for node in range(shape.nowhere - 1, root, -1):
        scratch.n_singlets[node] = 0
        for word in range(under.shape[1] if state[node] != shape.nowhere else 0):
            under[state[node] - root, word] |= under[node - root, word]
            singlets[state[node] - root, word] |= singlets[node - root, word]
            scratch.n_singlets[node] += count_bits(singlets[node - root, word])


@inline
def _match(node: int, which: int, asked: Asked, scratch: Scratch, counts: Counts) -> None:
    mutation = scratch.first_mutation[node]
    while mutation != NONE:
        counts.probability[which, asked.column[mutation]] += 1
        mutation = scratch.next_mutation[mutation]
    if scratch.largest[node] == NONE or asked.size[which] > asked.size[scratch.largest[node]]:
        scratch.largest[node] = which


@kernel
def count_matches(states: Indices, shape: Shape, asked: Asked, scratch: Scratch, counts: Counts) -> None:
    n_cells, root = shape.n_cells, 2 * shape.n_cells
    for state in states:
        _fill_members(state, shape, scratch)
        scratch.first_mutation[:] = NONE
        scratch.largest[:] = NONE
        for mutation in range(shape.n_mutations):
            node = state[shape.nowhere + mutation]
            scratch.next_mutation[mutation], scratch.first_mutation[node] = (
                scratch.first_mutation[node],
                mutation,
            )
        for leaf in range(root):
            if asked.of_cell[leaf % n_cells] != NONE:
                _match(leaf, asked.of_cell[leaf % n_cells], asked, scratch, counts)
        n_branches = 0
        for node in range(root + 1, shape.nowhere):
            if scratch.first_mutation[node] == NONE:
                continue
            scratch.branches[n_branches], n_branches = node, n_branches + 1
            held = scratch.singlets if scratch.n_singlets[node] else scratch.under
            for cell in range(n_cells if scratch.n_singlets[node] < 2 else 0):
                if held[node - root, cell >> 6] >> (cell & 63) & 1 and asked.of_cell[cell] != NONE:
                    _match(node, asked.of_cell[cell], asked, scratch, counts)
        for row, which in enumerate(asked.larger):
            size, nearest = asked.size[which], n_cells
            for node in scratch.branches[:n_branches]:
                distance = size + scratch.n_singlets[node]
                if scratch.n_singlets[node] - size >= max(nearest, 1):
                    continue
                for word in range(asked.words.shape[1]):
                    distance -= count_bits(asked.words[row, word] & scratch.under[node - root, word])
                    distance -= count_bits(asked.words[row, word] & scratch.singlets[node - root, word])
                nearest = min(nearest, distance)
                if not distance:
                    _match(node, which, asked, scratch, counts)
            counts.support[which] += nearest == 0
            counts.closeness[which] += max(min(size, n_cells + 1 - size) - 1 - nearest, 0)
        for mutation in range(shape.n_mutations):
            which = scratch.largest[state[shape.nowhere + mutation]]
            if which != NONE:
                counts.expected[which] += 1
                counts.placed[asked.column[mutation]] += 1


class Events(NamedTuple):
    """Sums over states by cell or by mutation, and counts in each state."""

    doublet: Floats
    loss: Floats
    stray: Floats
    by_state: Ints


@inline
def _is_under(state: Indices, node: int, ancestor: int, nowhere: int) -> bool:
    while node != ancestor and node != nowhere:
        node = state[node]
    return node != nowhere


@kernel
def count_events(states: Indices, shape: Shape, events: Events) -> None:
    """A doublet counts only if its halves are of separate lineages, and a loss only below its mutation."""
    n_cells, n_mutations, nowhere = shape
    for index, state in enumerate(states):
        for cell in range(n_cells):
            first, second = state[cell], state[cell + n_cells]
            if (
                second == nowhere
                or _is_under(state, first, second, nowhere)
                or _is_under(state, second, first, nowhere)
            ):
                continue
            events.doublet[cell] += 1
            events.by_state[index, 0] += 1
        for mutation in range(n_mutations):
            origin, place = (
                state[nowhere + mutation],
                nowhere + n_mutations + state[len(state) - n_mutations + mutation],
            )
            if origin == nowhere:
                events.stray[mutation] += 1
                events.by_state[index, 2] += 1
            elif place < len(state) - n_mutations and _is_under(state, state[place], origin, nowhere):
                events.loss[mutation] += 1
                events.by_state[index, 1] += 1
