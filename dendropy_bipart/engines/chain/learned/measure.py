"""What kept states of the learned model say about sets of cells, and about doublets, losses and strays.

A branch *matches* a set if every cell of the set lies under it, by either half, and every other cell under it
is a doublet. Their distance is the number of cells that stand in the way of that.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints, Singles, aligned_zeros
from ....kernels.jit import inline, kernel, routine
from ....kernels.simd import Vector, load, maximum, store
from ....kernels.wide import WIDTH, lane_max
from ....model.cell_sets import CellSets
from ..kept import Shape
from ..resolving import NONE

_TILE = 256


class Asked(NamedTuple):
    """Sets of cells. Those of two or more are runs of `cells`, which their ends cut into *stretches*."""

    size: Ints
    of_cell: Ints
    """The set that is each cell alone, if any."""
    larger: Ints
    cells: Indices
    cuts: Indices
    """From 0 on, each stretch's end."""
    runs: Indices
    """For each of the `larger` sets, its first cut and its last."""
    caps: Floats
    """On their distances."""
    column: Ints
    """Each mutation's distinct column; empty if nothing is counted by mutation."""


def new_asked(sets: CellSets, column: Ints) -> Asked:
    of_cell, single, larger = np.full(sets.n_cells, NONE), sets.size == 1, np.flatnonzero(sets.size > 1)
    of_cell[sets.cells[sets.start[single]]] = np.flatnonzero(single)
    ends = np.column_stack([sets.start, sets.start + sets.size])[larger]
    cuts = np.union1d(0, ends)
    indices = (array.astype(np.uint32) for array in (sets.cells, cuts, np.searchsorted(cuts, ends)))
    return Asked._make(
        [sets.size.astype(np.int64), of_cell, larger, *indices, distance_caps(sets)[larger], column]
    )


def distance_caps(sets: CellSets) -> Floats:
    return np.maximum(np.minimum(sets.size, sets.n_cells + 1 - sets.size) - 1, 1.0)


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

    under: Singles
    """By inner node: 1 if it lies under the branch."""
    running: Singles
    """By cut: how many of the cells before it are under the branch, single ones counting twice."""
    distances: Singles
    nearest: Floats
    """For each of the `larger` sets."""
    n_singlets: Indices
    is_origin: Bools
    largest: Ints
    """The largest set that each branch matches."""
    branches: Ints
    seeded: Indices
    """States by mutations: that set for the mutation's branch."""


def new_scratch(shape: Shape, asked: Asked, n_states: int) -> Scratch:
    n_inner = shape.nowhere + 1 - 2 * shape.n_cells
    return Scratch(
        under=aligned_zeros(n_inner, WIDTH, dtype=np.float32),
        running=aligned_zeros(len(asked.cuts), WIDTH, dtype=np.float32),
        distances=aligned_zeros(WIDTH, dtype=np.float32),
        nearest=np.zeros(len(asked.larger)),
        n_singlets=np.zeros(shape.nowhere + 1, np.uint32),
        is_origin=np.zeros(shape.nowhere + 1, bool),
        largest=np.full(shape.nowhere + 1, NONE),
        branches=np.zeros(n_inner, np.int64),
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


@inline
def _shared(state: Indices, shape: Shape, cell: int, under: Singles) -> Vector:
    """2 if a single cell is under the branch, and 1 if a doublet is."""
    root, second = 2 * shape.n_cells, state[np.uint32(shape.n_cells + cell)]
    first = load(under, state[np.uint32(cell)] - root, WIDTH)
    return first + first if second == shape.nowhere else maximum(first, load(under, second - root, WIDTH))


@routine
def _compare(
    state: Indices, shape: Shape, branches: Ints, asked: Asked, scratch: Scratch, counts: Counts
) -> None:
    """Compare all sets with at most a vector of branches."""
    root, under, running, places = 2 * shape.n_cells, scratch.under, scratch.running, state[shape.nowhere :]
    under[:] = 0.0
    scratch.distances[:] = 2.0 * shape.n_cells
    for lane, node in enumerate(branches):
        under[node - root, lane], scratch.distances[lane] = 1.0, scratch.n_singlets[node]
    for node in range(branches[0] + 1, shape.nowhere):
        store(under, node - root, load(under, node - root, WIDTH) + load(under, state[node] - root, WIDTH))
    n_singlets, total, position = load(scratch.distances, 0, WIDTH), load(running, 0, WIDTH), np.uint32(0)
    for cut, stop in enumerate(asked.cuts):
        for cell in asked.cells[position:stop]:
            total += _shared(state, shape, cell, under)
        store(running, cut, total)
        position = stop
    for index, which in enumerate(asked.larger):
        shared = load(running, asked.runs[index, 1], WIDTH) - load(running, asked.runs[index, 0], WIDTH)
        distances = n_singlets + asked.size[which] - shared
        least = 0.0 - lane_max(0.0 - distances)
        scratch.nearest[index] = min(scratch.nearest[index], least)
        if not least:
            _match_lanes(places, branches, distances, which, asked, scratch, counts)
    for cell, which in enumerate(asked.of_cell[: shape.n_cells * (lane_max(2.0 - n_singlets) > 0)]):
        distances = n_singlets + 1.0 - _shared(state, shape, cell, under)
        if which != NONE and not lane_max(0.0 - distances):
            _match_lanes(places, branches, distances, which, asked, scratch, counts)


@inline
def _match_lanes(
    places: Indices,
    branches: Ints,
    distances: Vector,
    which: int,
    asked: Asked,
    scratch: Scratch,
    counts: Counts,
) -> None:
    store(scratch.distances, 0, distances)
    for lane, node in enumerate(branches):
        if not scratch.distances[lane]:
            _match(places, node, which, asked, scratch, counts)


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
    """Support and closeness are counted for the `larger` sets only."""
    n_cells, n_mutations, nowhere = shape
    root, is_origin, n_singlets = 2 * n_cells, scratch.is_origin, scratch.n_singlets
    for index, state in enumerate(states):
        places = state[nowhere : nowhere + n_mutations]
        for node in places:
            if not is_origin[node] and node < root and asked.of_cell[node % n_cells] != NONE:
                _match(places, node, asked.of_cell[node % n_cells], asked, scratch, counts)
            is_origin[node] = True
        n_singlets[root:], seconds = 0, state[n_cells:root]
        for cell in range(n_cells):
            n_singlets[state[cell]] += seconds[cell] == nowhere
        for node in range(nowhere - 1, root, -1):
            n_singlets[state[node]] += n_singlets[node]
        n_branches = 0
        for node in range(root + 1, nowhere):
            scratch.branches[n_branches], n_branches = node, n_branches + is_origin[node]
        for larger, cap in enumerate(asked.caps):
            scratch.nearest[larger] = cap
        for first in range(0, n_branches, WIDTH):
            branches = scratch.branches[first : min(first + WIDTH, n_branches)]
            _compare(state, shape, branches, asked, scratch, counts)
        for larger, which in enumerate(asked.larger):
            counts.support[which] += scratch.nearest[larger] == 0
            counts.closeness[which] += asked.caps[larger] - scratch.nearest[larger]
        for mutation, node in enumerate(places[: len(asked.column)]):
            scratch.seeded[index, mutation] = scratch.largest[node]
        for node in places:
            is_origin[node], scratch.largest[node] = False, NONE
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
