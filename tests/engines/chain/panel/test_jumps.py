"""Jumps between the modes that runs have visited, against steps alone where those mix well."""

import numpy as np
import pytest

from dendropy_bipart.engines.chain.panel.model import PanelModel
from dendropy_bipart.model.soft_calls import SoftCalls

from ..learned.running import run_moves
from .comparing import batch_means, largest_gap, lossy_model, mix_with

STEPS = {"ladder": 2, "summed": 48, "heated": 0.2, "jumps": 0}
JUMPS = {"ladder": 1, "summed": 6, "heated": 0.2, "jumps": 24}


@pytest.fixture(scope="module")
def model():
    """Two mutations that each fit the trunk, a clone, a loss and the strays."""
    calls = np.repeat([[1.0, 1], [1, 0], [0, 1], [0, 0]], [290, 140, 40, 30], axis=0)
    return lossy_model(PanelModel, SoftCalls(calls, np.full(2, 0.02), np.full(2, 0.15)))


@pytest.fixture(scope="module")
def modes(model):
    mix = mix_with(model, STEPS | {"jumps": 1})
    return model.modes(
        np.array([run_moves(model, model.first_replica(), mix, 600, seed=seed)[1] for seed in range(4)])
    )


@pytest.fixture(scope="module")
def stepped(model):
    return batch_means(model, 20_000, STEPS)


def test_jumps_leave_the_posterior_as_it_is(model, modes, stepped):
    assert len(modes) > 5
    assert largest_gap(stepped, batch_means(model, 20_000, JUMPS, modes=modes)) < 4.5


def test_a_density_that_is_half_too_high_for_trees_with_a_loss_shows(model, modes, stepped):
    wrong = modes.copy()
    wrong["log_height"] += np.log(1.5) * (modes["centre"][:, :4].max(axis=1) > 2**2)
    assert largest_gap(stepped, batch_means(model, 20_000, JUMPS, modes=wrong)) > 6
