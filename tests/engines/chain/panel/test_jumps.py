"""Jumps between the modes that runs have visited, against steps alone where those mix well."""

from types import SimpleNamespace

import numpy as np
import pytest

import dendropy_bipart as bp
from dendropy_bipart.engines.chain import engine
from dendropy_bipart.engines.chain.panel.model import PanelModel
from dendropy_bipart.engines.chain.verdict import drift
from dendropy_bipart.model.soft_calls import SoftCalls

from ..learned.running import run_moves
from .comparing import batch_means, largest_gap, lossy_model, mix_with

STEPS = {"ladder": 2, "summed": 48, "heated": 0.2, "jumps": 0, "scouts": 0}
JUMPS = {"ladder": 1, "summed": 6, "heated": 0.2, "jumps": 24, "scouts": 0}


@pytest.fixture(scope="module")
def model():
    """Two mutations that each fit the trunk, a clone, a loss and the strays."""
    calls = np.repeat([[1.0, 1], [1, 0], [0, 1], [0, 0]], [290, 140, 40, 30], axis=0)
    return lossy_model(PanelModel, SoftCalls(calls, np.full(2, 0.02), np.full(2, 0.15)))


@pytest.fixture(scope="module")
def modes(model):
    mix = mix_with(model, STEPS | {"scouts": 0.02})
    return model.modes(
        np.array([run_moves(model, model.first_replica(), mix, 600, seed=seed)[1] for seed in range(4)])
    )


@pytest.fixture(scope="module")
def stepped(model):
    return batch_means(model, 30_000, STEPS)


def test_jumps_leave_the_posterior_as_it_is(model, modes, stepped):
    assert len(modes) > 5
    assert largest_gap(stepped, batch_means(model, 30_000, JUMPS, modes=modes)) < 4.5


def test_a_density_that_is_twice_too_high_for_trees_with_a_loss_shows(model, modes, stepped):
    wrong = modes.copy()
    wrong["log_height"] += np.log(2) * (modes["centre"][:, :4].max(axis=1) > 2**2)
    assert largest_gap(stepped, batch_means(model, 30_000, JUMPS, modes=wrong)) > 6


def test_scouts_alone_visit_several_trees(model):
    mix = mix_with(model, {"ladder": 0, "scouts": 1})
    replica = run_moves(model, model.first_replica(), mix, 100, seed=1)[1]
    assert len(np.unique(model.modes(np.array([replica]))["centre"][:, :4], axis=0)) >= 3


def drift_of(trace):
    return drift(SimpleNamespace(shared_traces=lambda: [trace]))


def test_a_shift_that_all_runs_share_is_drift_and_one_of_a_single_run_is_not():
    noise, early = np.random.default_rng(1).normal(size=(8, 800)), np.arange(800) < 100
    assert drift_of(noise) < 1 < drift_of(noise + 0.4 * early)
    assert drift_of(noise + 5 * np.outer(np.arange(8) == 0, early)) < 1


def test_after_drift_the_states_so_far_are_dropped(monkeypatch):
    calls = np.repeat([[1, 1], [1, 0], [0, 0]], [290, 140, 70], axis=0)
    lengths, judge = [], engine.judge

    def fail_twice(posterior, *given, **named):
        lengths.append(posterior.sweeps)
        judge(posterior, *given, **named)
        return 2.0 * (len(lengths) < 3)

    monkeypatch.setattr(engine, "judge", fail_twice)
    monkeypatch.setattr(engine, "drift", lambda posterior: 2.0 * (len(lengths) == 2))
    bp.annotate(None, bp.Genotypes.from_calls(calls), seed=1, runs=4)
    assert lengths[0] == lengths[2] < lengths[1]
