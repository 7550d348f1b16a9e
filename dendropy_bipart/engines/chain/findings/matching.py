"""Finding given clones in states.

A clone's branch is the one with most of its mutations; of several, the one whose number of cells is nearest the
clone's. If clones claim one branch, the one that is nearest in that number has it, and the others are absent.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints
from ....kernels.jit import inline, kernel, routine
from ..kept import Shape
from ..resolving import NONE


class Outline(NamedTuple):
    """Clones, each after its parent, from the root at 0."""

    parent: Ints
    size: Ints
    """The cells under each one's branch."""
    of_mutation: Ints


class Matches(NamedTuple):
    """Sums over states."""

    support: Floats
    """The clone is there, and of the others that are, the right one is next above it."""
    cells: Floats
    """Cells by clones."""
    mutations: Floats
    """Being on its clone's branch; or with more than one column, on each clone's and last on none."""
    n_cells: Ints
    """Not summed: states by clones."""


class _Scratch(NamedTuple):
    size: Ints
    votes: Ints
    owner: Ints
    holder: Ints
    """By node: the clone whose branch it is, and the nearest at or above it."""
    branch: Ints
    above: Ints
    """By clone."""


def count_matches(states: Indices, shape: Shape, outline: Outline, matches: Matches) -> None:
    by_clone = np.argsort(outline.of_mutation, kind="stable")
    starts = np.searchsorted(outline.of_mutation[by_clone], np.arange(len(outline.parent) + 1))
    scratch = _Scratch(
        *np.zeros((4, shape.nowhere + 1), np.int64), *np.zeros((2, len(outline.parent)), np.int64)
    )
    scratch.owner[:] = NONE
    _count(states, shape, outline, by_clone, starts, scratch, matches)


@routine
def _fill_sizes(state: Indices, shape: Shape, size: Ints) -> None:
    """The cells under each inner node. A doublet counts by its first half."""
    size[2 * shape.n_cells :] = 0
    for cell in range(shape.n_cells):
        size[state[cell]] += 1
    for node in range(shape.nowhere - 1, 2 * shape.n_cells, -1):
        size[state[node]] += size[node]


@inline
def _gap(shape: Shape, outline: Outline, clone: int, node: int, scratch: _Scratch) -> int:
    return abs((scratch.size[node] if node > 2 * shape.n_cells else 1) - outline.size[clone])


@routine
def _claim(
    state: Indices, shape: Shape, outline: Outline, clone: int, mutations: Ints, scratch: _Scratch
) -> None:
    best, most = NONE, 0
    for mutation in mutations:
        scratch.votes[state[shape.nowhere + mutation]] += 1
    for mutation in mutations:
        node = np.int64(state[shape.nowhere + mutation])
        votes, scratch.votes[node] = scratch.votes[node] * (node != shape.nowhere), 0
        if votes > most or (
            votes == most > 0
            and _gap(shape, outline, clone, node, scratch) < _gap(shape, outline, clone, best, scratch)
        ):
            best, most = node, votes
    rival = scratch.owner[best]
    if rival != NONE and _gap(shape, outline, rival, best, scratch) <= _gap(
        shape, outline, clone, best, scratch
    ):
        best = NONE
    scratch.branch[clone] = best
    if best != NONE:
        scratch.owner[best] = clone
        if rival != NONE:
            scratch.branch[rival] = NONE


@inline
def _clone_of(state: Indices, leaf: int, scratch: _Scratch) -> int:
    return scratch.holder[state[leaf]] if scratch.owner[leaf] == NONE else scratch.owner[leaf]


@routine
def _descends(clone: int, ancestor: int, above: Ints) -> bool:
    while clone != ancestor and clone:
        clone = above[clone]
    return clone == ancestor


@kernel
def _count(
    states: Indices,
    shape: Shape,
    outline: Outline,
    by_clone: Ints,
    starts: Ints,
    scratch: _Scratch,
    matches: Matches,
) -> None:
    n_cells, n_mutations, nowhere = shape
    owner, holder, branch, above = scratch.owner, scratch.holder, scratch.branch, scratch.above
    for index, state in enumerate(states):
        _fill_sizes(state, shape, scratch.size)
        for clone in range(1, len(branch)):
            _claim(state, shape, outline, clone, by_clone[starts[clone] : starts[clone + 1]], scratch)
        for node in range(2 * n_cells + 1, nowhere):
            holder[node] = _clone_of(state, node, scratch)
        for clone in range(1, len(branch)):
            if branch[clone] != NONE:
                above[clone], expected = holder[state[branch[clone]]], outline.parent[clone]
                while expected and branch[expected] == NONE:
                    expected = outline.parent[expected]
                matches.support[clone] += above[clone] == expected
        for cell in range(n_cells):
            clone = _clone_of(state, cell, scratch)
            if state[n_cells + cell] != nowhere:
                other = _clone_of(state, n_cells + cell, scratch)
                if _descends(other, clone, above):
                    clone = other
                elif not _descends(clone, other, above):
                    continue
            matches.cells[cell, clone] += 1
            matches.n_cells[index, clone] += 1
        for mutation in range(n_mutations):
            clone = owner[state[nowhere + mutation]]
            if matches.mutations.shape[1] > 1:
                matches.mutations[mutation, clone] += 1
            else:
                matches.mutations[mutation, 0] += clone == outline.of_mutation[mutation]
        for node in branch:
            owner[node] = NONE
