"""The learned model's estimates against their definitions, state by state."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import integrate

import dendropy_bipart as bp
from dendropy_bipart.engines.chain.kept import KeptStates, Shape
from dendropy_bipart.engines.chain.learned.data import log_stray_likelihoods
from dendropy_bipart.engines.chain.learned.estimator import Estimator
from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.learned.priors import N_DELETIONS
from dendropy_bipart.engines.chain.state import node_limit
from dendropy_bipart.model.cell_sets import CellSets
from dendropy_bipart.model.soft_calls import soft_calls

from .running import run_moves


def sampled_states(n_cells, n_states):
    """Four runs, under priors that make doublets and losses common."""
    calls = np.random.default_rng(n_cells).random((n_cells, 7)) < 0.5
    model = LearnedModel(
        soft_calls(
            bp.Genotypes.from_calls(
                calls | np.eye(n_cells, 7, dtype=bool)[::-1] | (np.arange(n_cells) == 0)[:, None]
            )
        )
    )
    model._data.doublet_prior[:], model._data.deletion_prior[:] = (20, 40), (0.3, 5)
    mix = model.mixes(None, annealing=False)
    mix["concentrations"] = 0
    runs = (
        run_moves(model, model.first_replica(), mix, 4 * n_states, seed=run, power=0.2, thinning=4)
        for run in range(4)
    )
    return np.array([kept["state"] for kept, _ in runs])


def unpack(state, n):
    """The leaves under each mutation and under the deletion of its site, the doublets, and the nodes' leaves."""
    nowhere, under = node_limit(2 * n, 7 + N_DELETIONS), {}
    for leaf in range(2 * n):
        node = leaf if state[leaf] != nowhere else nowhere
        while node != nowhere:
            under.setdefault(node, set()).add(leaf)
            node = int(state[node])
    places = [under.get(int(node), set()) for node in state[nowhere:-7]]
    deleted = [places[7 + deletion] if deletion < N_DELETIONS else set() for deletion in state[-7:]]
    return places[:7], deleted, {cell for cell in range(n) if state[n + cell] != nowhere}, under


def distance(members, leaves, doublets, n):
    cells = {leaf % n for leaf in leaves}
    return len(members - cells) + len(cells - members - doublets)


def literal_values(state, sets, n):
    origins, _, doublets, _ = unpack(state, n)
    matches = np.array(
        [
            [bool(members and leaves) and not distance(members, leaves, doublets, n) for leaves in origins]
            for members in sets
        ]
    )
    sizes = np.array([len(members) for members in sets])
    largest = np.where(matches, sizes[:, None], 0).max(axis=0)
    transfer = []
    for members in sets:
        cap = min(len(members), n + 1 - len(members)) - 1
        nearest = min(
            [distance(members, leaves, doublets, n) for leaves in origins if len(leaves) > 1], default=n
        )
        transfer.append(max(cap - nearest, 0) / max(cap, 1))
    return matches, matches.any(axis=1), np.array(transfer), np.bincount(largest, minlength=n + 1)


@pytest.mark.parametrize("n", [4, 70])
def test_every_estimate_is_the_average_of_its_definition(n):
    states = sampled_states(n, 24)
    sets = [set(cells) for size in range(5) for cells in itertools.combinations(range(4), size)]
    seen = [*unpack(states[0, -1], n)[3].values()]
    for origins, _, doublets, _ in (unpack(state, n) for state in states[:, -1]):
        seen += [*origins, *({leaf for leaf in leaves if leaf % n not in doublets} for leaves in origins)]
    sets = [
        set(cells)
        for cells in {*map(frozenset, sets), *(frozenset(leaf % n for leaf in leaves) for leaves in seen)}
    ]
    asked = CellSets.from_rows(np.array([np.isin(range(n), list(members)) for members in sets]))
    estimator = Estimator(KeptStates(states, Shape.of(n, 7, N_DELETIONS), 2), np.arange(7))
    found, real = estimator.summaries(asked), ~asked.trivial
    f, support, transfer, largest = (
        np.reshape(part, (4, 8, 3, *part[0].shape))
        for part in zip(*(literal_values(state, sets, n) for state in np.concatenate(states)), strict=True)
    )
    assert (f.sum(axis=3) > 1).any(), "no branch matched two sets through a doublet"
    pairs = (
        (found.probability.at(np.s_[:, :7]), f),
        (found.support.at(real), support[..., real]),
        (found.transfer.at(real), transfer[..., real]),
    )
    for average, values in pairs:
        batches = values.mean(axis=2)
        np.testing.assert_allclose(average.mean, batches.mean(axis=(0, 1)), atol=1e-12)
        np.testing.assert_allclose(average.between, batches.mean(axis=1).std(axis=0, ddof=1) / 2, atol=1e-7)
        np.testing.assert_allclose(
            average.within**2, batches.var(axis=1, ddof=1).mean(axis=0) / 32, atol=1e-12
        )
    by_size = np.bincount(asked.size, found.expected.mean, n + 1)
    np.testing.assert_allclose(by_size[1:], largest.mean(axis=(0, 1, 2))[1:], atol=1e-12)
    np.testing.assert_allclose(estimator.placed(asked)[:7], f.any(axis=3).mean(axis=(0, 1, 2)))


def test_doublets_losses_and_strays_are_counted_as_defined():
    n, states = 6, sampled_states(6, 64)
    doublet, loss, stray = [], [], []
    for state in np.concatenate(states):
        origins, deleted, doublets, under = unpack(state, n)
        clones = [under.get(int(parent)) for parent in state[: 2 * n]]
        doublet.append([cell in doublets and not clones[cell] & clones[cell + n] for cell in range(n)])
        loss.append([bool(gone) and gone <= leaves for leaves, gone in zip(origins, deleted, strict=True)])
        stray.append([not leaves for leaves in origins])
    events = Estimator(KeptStates(states, Shape.of(n, 7, N_DELETIONS), 1), np.arange(7)).events
    for found, counts, values in zip(events[:3], events.by_state.T, (doublet, loss, stray), strict=True):
        assert np.any(values)
        np.testing.assert_allclose(found, np.mean(values, axis=0))
        np.testing.assert_array_equal(counts, np.sum(values, axis=1))


@given(
    arrays(float, (9, 2), elements=st.sampled_from([0.0, 1.0, 0.5]) | st.floats(0, 1)),
    st.sampled_from([1, 300]),
)
def test_the_likelihood_of_a_stray_is_its_integral(soft, copies):
    for column, found in zip(soft.T, log_stray_likelihoods(np.tile(soft, (copies, 1))), strict=True):
        grid = np.linspace(1e-12, 1 - 1e-12, 40_001)
        logs = copies * np.log(grid[:, None] * column + (1 - grid[:, None]) * (1 - column)).sum(axis=1)
        assert found == pytest.approx(
            np.log(integrate.simpson(np.exp(logs - logs.max()), x=grid)) + logs.max(), abs=1e-3
        )
