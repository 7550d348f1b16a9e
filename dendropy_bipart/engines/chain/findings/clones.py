"""Choosing the clones to report, and measuring them.

They start as the branches of the state that disagrees least with the order of the mutations. Each mutation then
goes to the clone on whose branch it most often is, and doubtful clones are contracted, until nothing changes.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints
from ..kept import KeptStates, Shape
from ..resolving import NONE
from ..summaries import Average
from .matching import Matches, Outline, count_matches
from .order import count_order

_CANDIDATES, _SURVEYED = 32, 128
"""States of each run from which the first outline is chosen, and on which it is refined."""
_MOST_REASSIGNMENTS = 12


class Measured(NamedTuple):
    outline: Outline
    support: Average
    cells: Average
    mutations: Average
    n_cells: Ints
    """States by clones."""


def find_clones(kept: KeptStates, mutations: Ints, before: Floats, together: Floats) -> Measured:
    """`before` and `together` are the order of `mutations`."""
    outline = _refine(
        kept.thinned(_SURVEYED), _outline_of(kept.thinned(_CANDIDATES), mutations, before, together)
    )
    while True:
        measured = _measure(kept, outline)
        doubtful = _doubtful(outline, measured.support.mean, measured.cells.mean)
        if not doubtful.any():
            return measured
        outline = _without(outline, doubtful)


def _outline_of(candidates: KeptStates, mutations: Ints, before: Floats, together: Floats) -> Outline:
    """The state with the least expected number of pairs in a wrong relation."""
    n_cells, n_mutations, nowhere = shape = candidates.shape
    apart = 1 - before - before.T - together
    # Whole numbers sum alike in any order, so no BLAS can break a tie differently.
    gains = np.round(1e6 * np.array([2 * (before - apart), together - apart])).ravel()
    scores = [
        gains @ count_order(candidates[index][None], shape, mutations).ravel()
        for index in range(len(candidates))
    ]
    state = candidates[int(np.argmax(scores))].astype(np.int64)
    places = state[nowhere : nowhere + n_mutations]
    marked = np.unique(places[places != nowhere])
    nodes = np.concatenate([[2 * n_cells], marked[marked > 2 * n_cells], marked[marked < 2 * n_cells]])
    clone, size = np.full(nowhere + 1, NONE), np.bincount(state[:n_cells], minlength=nowhere + 1)
    clone[nodes], size[: 2 * n_cells] = np.arange(len(nodes)), 1
    holder = clone.copy()
    for node in range(2 * n_cells + 1, nowhere):
        holder[node] = holder[state[node]] if clone[node] == NONE else clone[node]
    for node in range(nowhere - 1, 2 * n_cells, -1):
        size[state[node]] += size[node]
    return Outline(holder[state[nodes]], size[nodes], clone[places])


def _refine(survey: KeptStates, outline: Outline) -> Outline:
    n_cells, n_mutations, _ = survey.shape
    rounds = 0
    while True:
        n_clones = len(outline.parent)

        def count(states: Indices, which: slice, sums: list[Floats], outline: Outline = outline) -> None:
            _tally(survey.shape, outline, states, sums)

        support, cells, places = survey.sums(
            [(n_clones,), (n_cells, n_clones), (n_mutations, n_clones + 1)], count
        )
        likeliest, rounds = places.argmax(axis=1), rounds + 1
        likeliest[likeliest == n_clones] = NONE
        doubtful = _doubtful(outline, support / len(survey), cells / len(survey))
        settled = rounds > _MOST_REASSIGNMENTS or np.array_equal(likeliest, outline.of_mutation)
        if settled and not doubtful.any():
            return _in_preorder(outline)
        sizes = np.round(_under(outline.parent, cells.sum(axis=0)) / len(survey)).astype(np.int64)
        outline = _without(
            Outline(outline.parent, sizes, outline.of_mutation if settled else likeliest), doubtful
        )


def _under(parent: Ints, own: Floats) -> Floats:
    """Sum the last axis over each clone and its descendants."""
    total = own.T.copy()
    for clone in range(len(parent) - 1, 0, -1):
        total[parent[clone]] += total[clone]
    return total.T


def _doubtful(outline: Outline, support: Floats, cells: Floats) -> Bools:
    """A clone must hold in most states, and so must one cell under it. It is spared while its parent does worse."""
    score = np.minimum(support, _under(outline.parent, cells).max(axis=0))
    score[0] = 1.0
    return (score <= 0.5) & (score <= score[outline.parent])


def _without(outline: Outline, dropped: Bools) -> Outline:
    number = np.append(np.where(dropped, NONE, np.cumsum(~dropped) - 1), NONE)
    parent = outline.parent.copy()
    for clone in range(1, len(parent)):
        parent[clone] = parent[parent[clone]] if dropped[parent[clone]] else parent[clone]
    return Outline(number[parent[~dropped]], outline.size[~dropped], number[outline.of_mutation])


def _in_preorder(outline: Outline) -> Outline:
    """Among siblings, the larger come first."""
    children: list[list[int]] = [[] for _ in outline.parent]
    for clone in 1 + np.argsort(outline.size[1:], kind="stable"):
        children[outline.parent[clone]].append(clone)
    order, pending = [], [0]
    while pending:
        order.append(pending.pop())
        pending += children[order[-1]]
    number = np.append(np.argsort(order), NONE)
    return Outline(number[outline.parent[order]], outline.size[order], number[outline.of_mutation])


def _tally(shape: Shape, outline: Outline, states: Indices, sums: list[Floats]) -> Ints:
    """Returns the clones' sizes."""
    sizes = np.zeros((len(states), len(outline.parent)), np.int64)
    count_matches(states, shape, outline, Matches(sums[0], sums[1], sums[2], sizes))
    return sizes


def _measure(kept: KeptStates, outline: Outline) -> Measured:
    (n_cells, n_mutations, _), n_clones = kept.shape, len(outline.parent)
    (support, cells, mutations), sizes = kept.averages_and_rows(
        [(n_clones,), (n_cells, n_clones), (n_mutations, 1)], partial(_tally, kept.shape, outline)
    )
    return Measured(outline, support, cells, mutations.at(np.s_[:, 0]), sizes)
