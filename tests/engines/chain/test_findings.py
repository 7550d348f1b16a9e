"""Order, clones, genotypes and lineages against their definitions, state by state."""

import itertools
from collections import Counter

import numpy as np
import pytest

from dendropy_bipart.engines.chain.findings.finder import Finder
from dendropy_bipart.engines.chain.findings.matching import Matches, Outline, count_matches
from dendropy_bipart.engines.chain.kept import KeptStates, Shape
from dendropy_bipart.engines.chain.summaries import Average
from dendropy_bipart.model.posterior import Estimate

N, M, DELETIONS = 9, 6, 2
SHAPE = Shape.of(N, M, DELETIONS)
ROOT, NOWHERE = 2 * N, SHAPE.nowhere


def random_state(rng):
    """Any tree whose inner nodes each have a mark and two cells of their own; with doublets, losses and strays."""
    state, n_inner = np.full(NOWHERE + 2 * M + DELETIONS, NOWHERE), rng.integers(5)
    inner = ROOT + 1 + np.arange(n_inner)
    state[inner] = [rng.integers(ROOT, node) for node in inner]
    state[:N] = rng.permutation([*inner, *inner, *rng.integers(ROOT, ROOT + n_inner + 1, N - 2 * n_inner)])
    doublets = np.flatnonzero(rng.random(N) < 0.25)
    state[N + doublets] = rng.integers(ROOT, ROOT + n_inner + 1, len(doublets))
    places = [*inner, *inner, *inner, *rng.choice([*range(N), *(N + doublets)], 2)]
    marks = rng.permutation([*inner, *rng.choice([*places, NOWHERE], M + DELETIONS - n_inner)])
    state[NOWHERE:-M] = marks
    state[-M:] = rng.choice([*np.flatnonzero(marks[M:] != NOWHERE), DELETIONS], M)
    return state


@pytest.fixture(scope="module")
def states():
    rng = np.random.default_rng(0)
    return np.array([random_state(rng) for _ in range(4 * 64)], np.uint32)


def finder_of(states, called=(True,) * M):
    kept = KeptStates(states.reshape(4, -1, states.shape[1]), SHAPE, 2)
    return Finder(kept, np.array(called), lambda average: Estimate(average.mean, average.se, average.se < 1))


def path(state, node):
    """From the node up, without the root."""
    return [] if node in (ROOT, NOWHERE) else [int(node), *path(state, state[node])]


def halves(state, cell):
    return [leaf for leaf in (cell, N + cell) if state[leaf] != NOWHERE]


def deleted_at(state, mutation):
    return [*state[NOWHERE + M : -M], NOWHERE][state[mutation - M]]


def test_order_is_as_defined(states):
    origins = states[:, NOWHERE : NOWHERE + M]
    before = np.array(
        [[[a in path(s, b)[1:] for b in at] for a in at] for s, at in zip(states, origins, strict=True)]
    )
    together = (origins[:, :, None] == origins[:, None]) & (origins[:, None] != NOWHERE)
    order = finder_of(states).order(np.arange(M))
    apart = ~(before | before.transpose(0, 2, 1) | together)
    for found, values in ((order.before, before), (order.together, together), (order.apart, apart)):
        assert values.any()
        np.testing.assert_allclose(found.value, values.mean(axis=0))
    some = finder_of(states, [True, False, *[True] * (M - 1)]).order(np.array([4, 1, 0]))
    np.testing.assert_allclose(some.before.value[[0, 2], [2, 0]], order.before.value[[3, 0], [0, 3]])
    assert some.apart.value[1].tolist() == [1, 1, 1]


def test_genotypes_are_as_defined(states):
    def has(state, cell, mutation):
        paths = (path(state, leaf) for leaf in halves(state, cell))
        return any(state[NOWHERE + mutation] in up and deleted_at(state, mutation) not in up for up in paths)

    expected = np.mean([[[has(s, cell, j) for j in range(M)] for cell in range(N)] for s in states], axis=0)
    np.testing.assert_allclose(finder_of(states).carried().value, expected)


def fewest_lineages(state, labels, label):
    """The least number of groups, each of which is made of whole children of one node and has no other label."""
    cells = [
        cell
        for cell in range(N)
        if labels[cell] >= 0
        and state[N + cell] == NOWHERE
        and set(path(state, cell)) & {*state[NOWHERE : NOWHERE + M]}
    ]
    under = {node: {cell for cell in cells if node in path(state, cell)} for node in range(NOWHERE)}
    groups = []
    for node in range(ROOT, NOWHERE):
        children = [under[child] for child in np.flatnonzero(state[:NOWHERE] == node)]
        groups.append(set().union(*(own for own in children if {labels[cell] for cell in own} == {label})))
    wanted = {cell for cell in cells if labels[cell] == label}
    covers = (
        size
        for size in range(N)
        for some in itertools.combinations(groups, size)
        if set().union(*some) == wanted
    )
    return next(covers)


def test_lineages_are_as_defined(states):
    labels = np.array([0, 0, 0, 0, 1, 1, 1, 2, -1])
    found = finder_of(states).lineages(labels)
    assert found.shape[1] > 3
    for label, shares in enumerate(found):
        counts = [fewest_lineages(state, labels, label) for state in states]
        np.testing.assert_allclose(shares, np.bincount(counts, minlength=len(shares)) / len(states))


def literal_match(state, outline):
    """Which clones hold, each cell's clone or None, and which mutations are on their clone's branch."""
    origins, clones = state[NOWHERE : NOWHERE + M].tolist(), range(1, len(outline.parent))

    def gap(clone, node):
        size = sum(node in path(state, cell) for cell in range(N)) if node > ROOT else 1
        return abs(size - outline.size[clone])

    def ancestors(clone):
        return [*ancestors(outline.parent[clone]), clone] if clone else [0]

    branch = {}
    for clone in clones:
        votes = Counter(
            origins[j] for j in np.flatnonzero(outline.of_mutation == clone) if origins[j] != NOWHERE
        )
        if votes:
            branch[clone] = min(votes, key=lambda node: (-votes[node], gap(clone, node)))

    def precedence(clone):
        own = outline.size[clone] - outline.size[outline.parent == clone].sum()
        return own, np.sum(outline.of_mutation == clone)

    distinct = {
        node: max((clone for clone in branch if branch[clone] == node), key=precedence)
        for node in branch.values()
    }
    holds = [False] * len(outline.parent)
    for node, clone in distinct.items():
        expected = [other for other in ancestors(clone)[:-1] if not other or other in distinct.values()][-1]
        holds[clone] = next((distinct[up] for up in path(state, node)[1:] if up in distinct), 0) == expected

    def clone_of(leaf):
        held = [0]
        for node in path(state, leaf)[::-1]:
            held += [clone for clone in branch if branch[clone] == node]
            while (
                held[-1]
                and np.mean(
                    [deleted_at(state, j) == node for j in np.flatnonzero(outline.of_mutation == held[-1])]
                )
                > 0.5
            ):
                held.pop()
        return held[-1]

    pairs = (sorted(clone_of(leaf) for leaf in halves(state, cell)) for cell in range(N))
    cells = [pair[-1] if pair[0] in ancestors(pair[-1]) else None for pair in pairs]
    return holds, cells, [origins[j] == branch.get(clone) for j, clone in enumerate(outline.of_mutation)]


def test_clones_are_matched_as_defined(states):
    outline = Outline(np.array([-1, 0, 1, 1]), np.array([9, 7, 3, 2]), np.array([1, 1, 1, 2, 3, 3]))
    for state in states:
        found = Matches(np.zeros(4), np.zeros((N, 4)), np.zeros((M, 1)), np.zeros((1, 4), np.int64))
        count_matches(state[None], SHAPE, outline, found)
        holds, cells, mutations = literal_match(state, outline)
        assert found.support.tolist() == holds
        assert [row.argmax() if row.any() else None for row in found.cells] == cells
        assert found.mutations[:, 0].tolist() == mutations
        assert found.n_cells[0].tolist() == [cells.count(clone) for clone in range(4)]


@pytest.mark.parametrize(("n_split", "parents"), [(6, [-1, 0, 1, 2]), (2, [-1, 0, 1])])
def test_a_clone_is_reported_if_most_states_have_it(n_split, parents):
    #  root - 0,1 - 2,3 - 4      or      root - 0,1,2,3 - 4,      and mutation 5 is on any one cell.
    split, merged = np.full((2, NOWHERE + 2 * M + DELETIONS), NOWHERE)
    first, second, third = ROOT + 1, ROOT + 2, ROOT + 3
    split[:N], merged[:N] = [first, *[second] * 5, *[third] * 3], [*[first] * 6, *[second] * 3]
    split[[first, second, third]], merged[[first, second]] = [ROOT, first, second], [ROOT, first]
    split[NOWHERE : NOWHERE + 5], merged[NOWHERE : NOWHERE + 5] = (
        [first, first, second, second, third],
        [*[first] * 4, second],
    )
    states = np.array(([split] * n_split + [merged] * (8 - n_split)) * 8, np.uint32)
    states[:, NOWHERE + 5], states[:, -M:] = 1 + np.arange(len(states)) % 5, DELETIONS
    clones = finder_of(states).clones
    assert clones.parent.tolist() == parents
    assert clones.of_mutation.tolist() == ([1, 1, 2, 2, 3, -1] if n_split > 4 else [1, 1, 1, 1, 2, -1])
    assert clones.support.value[1:].tolist() == ([0.75, 1, 1] if n_split > 4 else [1, 1])
    assert clones.n_cells[-1].tolist() == [3, 3, 3]


def test_pooled_errors_give_way_where_the_runs_disagree():
    pooled = Average(np.zeros(2), np.array([0.02, 0.04]), np.array([0.01, 0.01])).pooled(8)
    np.testing.assert_allclose(pooled.se, [np.sqrt((7 * 0.02**2 + 56 * 0.01**2) / 63), 0.04])
