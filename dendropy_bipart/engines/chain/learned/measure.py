"""What kept states of the learned model say about sets of cells, and about doublets, losses and strays.

A branch *matches* a set if every cell of the set lies under it, by either half, and every other cell under it
is a doublet. Their distance is the number of cells that stand in the way of that.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints, aligned_zeros
from ....kernels.jit import inline, kernel, routine
from ....kernels.simd import exceeds, filled, load, maximum, store
from ....kernels.wide import WIDTH, lane_sum
from ..kept import Shape
from ..resolving import NONE

_TILE = 256


class Asked(NamedTuple):
    """Sets of cells, as in `CellSets`."""

    cells: Ints
    start: Ints
    size: Ints
    of_cell: Ints
    """The set that is each cell alone, if any."""
    column: Ints
    """Each mutation's distinct column; empty if nothing is counted by mutation."""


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
    """A vector has a lane for each of the branches in hand."""

    under: Floats
    """By inner node: 1 if it lies under the branch."""
    running: Floats
    """Along the cells that were asked about: how many are under it, single ones counting twice."""
    distances: Floats
    nearest: Floats
    n_singlets: Floats
    is_origin: Bools
    largest: Ints
    """The largest set that each branch matches."""
    branches: Ints
    seeded: Indices
    """States by mutations: that set for the mutation's branch."""


def new_scratch(shape: Shape, asked: Asked, n_states: int) -> Scratch:
    largest, branches = np.full((2, shape.nowhere + 1), NONE)
    return Scratch(
        under=aligned_zeros(shape.nowhere + 1 - 2 * shape.n_cells, WIDTH),
        running=aligned_zeros(len(asked.cells) + 1, WIDTH),
        distances=aligned_zeros(WIDTH),
        nearest=np.zeros(len(asked.size)),
        n_singlets=np.zeros(shape.nowhere + 1 - 2 * shape.n_cells),
        is_origin=np.zeros(shape.nowhere + 1, bool),
        largest=largest,
        branches=branches,
        seeded=np.empty((n_states, len(asked.column)), np.int32),
    )


@routine
def _match(places: Indices, node: int, which: int, asked: Asked, scratch: Scratch, counts: Counts) -> None:
    """The mutations are counted later on the largest set, and here on any other."""
    other = scratch.largest[node]
    if other == NONE or asked.size[which] > asked.size[other]:
        scratch.largest[node], which = which, other
    for mutation in range(len(asked.column) if which != NONE else 0):
        if places[mutation] == node:
            counts.probability[which, asked.column[mutation]] += 1


@routine
def _compare(
    state: Indices, shape: Shape, branches: Ints, asked: Asked, scratch: Scratch, counts: Counts
) -> None:
    """Compare all sets with at most a vector of branches."""
    n_cells, root, under, running = shape.n_cells, 2 * shape.n_cells, scratch.under, scratch.running
    under[:] = 0.0
    scratch.distances[:] = 2.0 * n_cells
    for lane, node in enumerate(branches):
        under[node - root, lane], scratch.distances[lane] = 1.0, scratch.n_singlets[node - root]
    for node in range(branches[0] + 1, shape.nowhere):
        store(under, node - root, load(under, node - root, WIDTH) + load(under, state[node] - root, WIDTH))
    n_singlets, total = load(scratch.distances, 0, WIDTH), filled(0.0, WIDTH)
    for position, cell in enumerate(asked.cells):
        first, second = load(under, state[cell] - root, WIDTH), state[n_cells + cell]
        total += (
            first + first if second == shape.nowhere else maximum(first, load(under, second - root, WIDTH))
        )
        store(running, position + 1, total)
    for which, size in enumerate(asked.size):
        shared = load(running, asked.start[which] + size, WIDTH) - load(running, asked.start[which], WIDTH)
        distances = n_singlets + float(size) - shared
        if size and lane_sum(exceeds(max(scratch.nearest[which], 1.0), distances)):
            store(scratch.distances, 0, distances)
            for lane, node in enumerate(branches):
                scratch.nearest[which] = min(scratch.nearest[which], scratch.distances[lane])
                if not scratch.distances[lane]:
                    _match(state[shape.nowhere :], node, which, asked, scratch, counts)


@routine
def _count_seeded(seeded: Indices, column: Ints, counts: Counts) -> None:
    """Some mutations at a time through all states, so that their counts stay in the cache."""
    for first in range(0, len(column), _TILE):
        for sets in seeded:
            for mutation in range(first, min(first + _TILE, len(column))):
                if sets[mutation] != NONE:
                    which, own = np.uint64(sets[mutation]), np.uint64(column[mutation])
                    counts.probability[which, own] += 1
                    counts.expected[which] += 1
                    counts.placed[own] += 1


@kernel
def count_matches(states: Indices, shape: Shape, asked: Asked, scratch: Scratch, counts: Counts) -> None:
    n_cells, n_mutations, nowhere = shape
    root, is_origin = 2 * n_cells, scratch.is_origin
    for index, state in enumerate(states):
        places = state[nowhere : nowhere + n_mutations]
        for node in places:
            is_origin[node] = True
        for leaf in range(root):
            if is_origin[leaf] and asked.of_cell[leaf % n_cells] != NONE:
                _match(places, leaf, asked.of_cell[leaf % n_cells], asked, scratch, counts)
        scratch.n_singlets[:] = 0.0
        for cell in range(n_cells):
            scratch.n_singlets[state[cell] - root] += state[n_cells + cell] == nowhere
        for node in range(nowhere - 1, root, -1):
            scratch.n_singlets[state[node] - root] += scratch.n_singlets[node - root]
        n_branches = 0
        for node in range(root + 1, nowhere):
            scratch.branches[n_branches], n_branches = node, n_branches + is_origin[node]
        for which, size in enumerate(asked.size):
            scratch.nearest[which] = max(min(size, n_cells + 1 - size) - 1, 1)
        for first in range(0, n_branches, WIDTH):
            _compare(
                state, shape, scratch.branches[first : min(first + WIDTH, n_branches)], asked, scratch, counts
            )
        for which, size in enumerate(asked.size):
            counts.support[which] += scratch.nearest[which] == 0
            counts.closeness[which] += max(min(size, n_cells + 1 - size) - 1 - scratch.nearest[which], 0.0)
        for mutation, node in enumerate(places[: len(asked.column)]):
            scratch.seeded[index, mutation] = scratch.largest[node]
        is_origin[:] = False
        scratch.largest[:] = NONE
    _count_seeded(scratch.seeded, asked.column, counts)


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
