"""Finding given clones in states.

A clone's branch is the one with most of its mutations; of several, the one whose number of cells is nearest the
clone's. If clones share a branch, only the one with most cells of its own, and then most mutations, is *distinct*.
A cell is in the last clone whose branch is above it, unless it has lost most of that clone's mutations.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints, signed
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
    """The clone is distinct, and of the others that are, the right one is next above it."""
    cells: Floats
    """Cells by clones."""
    mutations: Floats
    """Being on its clone's branch; or with more than one column, on each distinct clone's and last on none."""
    n_cells: Ints
    """Not summed: states by clones."""


class _Scratch(NamedTuple):
    size: Ints
    votes: Ints
    distinct: Ints
    last: Ints
    """By node: of the clones whose branch it is, the distinct one and the last one."""
    nearest: Ints
    holder: Ints
    """The nearest distinct clone at or above it, and the clone of its cells."""
    branch: Ints
    previous: Ints
    """By clone: the one before it along its lineage."""
    precedence: Ints
    n_lost: Ints
    """Deletions by clones."""


def count_matches(states: Indices, shape: Shape, outline: Outline, matches: Matches) -> None:
    n_clones, n_deletions = len(outline.parent), states.shape[1] - shape.nowhere - 2 * shape.n_mutations
    by_clone = np.argsort(outline.of_mutation, kind="stable")
    starts = np.searchsorted(outline.of_mutation[by_clone], np.arange(n_clones + 1))
    by_node, n_lost = (
        np.zeros((6, shape.nowhere + 1), np.int64),
        np.zeros((n_deletions + 1, n_clones + 1), np.int64),
    )
    by_node[2:4] = NONE
    own = outline.size - np.bincount(outline.parent[1:], outline.size[1:], n_clones).astype(np.int64)
    precedence = own * shape.n_mutations + np.diff(starts)
    scratch = _Scratch._make([*by_node, *np.full((2, n_clones), NONE), precedence, n_lost])
    _count(states, shape, outline, by_clone, starts, scratch, matches)


@routine
def _fill_sizes(state: Indices, shape: Shape, size: Ints) -> None:
    """The cells under each inner node. A doublet counts by its first half."""
    size[2 * shape.n_cells :] = 0
    for cell in range(shape.n_cells):
        size[state[cell]] += 1
    for node in range(shape.nowhere - 1, 2 * shape.n_cells, -1):
        size[state[node]] += size[node]


@routine
def _claim(
    state: Indices, shape: Shape, outline: Outline, clone: int, mutations: Ints, scratch: _Scratch
) -> None:
    best, most, least_gap = NONE, 0, 0
    for mutation in mutations:
        scratch.votes[state[shape.nowhere + mutation]] += 1
    for mutation in mutations:
        node = signed(state[shape.nowhere + mutation])
        votes = scratch.votes[node] * (node != shape.nowhere)
        gap = abs((scratch.size[node] if node > 2 * shape.n_cells else 1) - outline.size[clone])
        if votes > most or (votes == most and gap < least_gap):
            best, most, least_gap = node, votes, gap
        scratch.votes[node] = 0
    scratch.branch[clone] = best
    if best != NONE:
        rival = scratch.distinct[best]
        if rival == NONE or scratch.precedence[clone] > scratch.precedence[rival]:
            scratch.distinct[best] = clone
        scratch.previous[clone], scratch.last[best] = scratch.last[best], clone


@routine
def _holder(state: Indices, node: int, deleted: Indices, starts: Ints, scratch: _Scratch) -> int:
    """That of the parent must be known. `deleted` has the places of the deletions."""
    inherited = scratch.holder[state[node]]
    clone = inherited if scratch.last[node] == NONE else scratch.last[node]
    while clone:
        n_lost = 0
        for deletion, place in enumerate(deleted):
            n_lost += scratch.n_lost[deletion, clone] * (place == node)
        if 2 * n_lost <= starts[clone + 1] - starts[clone]:
            break
        earlier = scratch.previous[clone]
        clone = scratch.holder[state[scratch.branch[clone]]] if earlier == NONE else earlier
    return clone


@inline
def _descends(clone: int, ancestor: int, parent: Ints) -> bool:
    while clone > ancestor:
        clone = parent[clone]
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
    root, distinct, nearest, holder, branch = (
        2 * n_cells,
        scratch.distinct,
        scratch.nearest,
        scratch.holder,
        scratch.branch,
    )
    for index, state in enumerate(states):
        deleted = state[nowhere + n_mutations : -n_mutations]
        _fill_sizes(state, shape, scratch.size)
        for clone in range(1, len(branch)):
            _claim(state, shape, outline, clone, by_clone[starts[clone] : starts[clone + 1]], scratch)
        scratch.n_lost[:] = 0
        for mutation, own in enumerate(outline.of_mutation):
            node = state[nowhere + mutation]
            scratch.n_lost[state[mutation - n_mutations], own] += 1
            if matches.mutations.shape[1] > 1:
                matches.mutations[mutation, distinct[node]] += 1
            else:
                matches.mutations[mutation, 0] += node == branch[own]
        for node in range(root + 1, nowhere):
            if state[node] != nowhere:
                nearest[node] = nearest[state[node]] if distinct[node] == NONE else distinct[node]
                holder[node] = _holder(state, node, deleted, starts, scratch)
        for clone in range(1, len(branch)):
            if distinct[branch[clone]] == clone:
                expected = outline.parent[clone]
                while expected and distinct[branch[expected]] != expected:
                    expected = outline.parent[expected]
                matches.support[clone] += nearest[state[branch[clone]]] == expected
        for leaf in range(root):
            holder[leaf] = holder[state[leaf]]
        for node in branch:
            if 0 <= node < root:
                holder[node] = _holder(state, node, deleted, starts, scratch)
        for node in deleted:
            if node < root:
                holder[node] = _holder(state, node, deleted, starts, scratch)
        for cell in range(n_cells):
            first, second = holder[cell], holder[n_cells + cell]
            clone = max(first, second)
            if not second or _descends(clone, min(first, second), outline.parent):
                matches.cells[cell, clone] += 1
                matches.n_cells[index, clone] += 1
        for node in branch:
            distinct[node] = scratch.last[node] = NONE
