"""The quality move alone, for one cell that is a poor cell of a clone or a normal one with false calls."""

import numpy as np
import pytest
from scipy.special import expit

from dendropy_bipart.engines.chain.learned.priors import GREATEST_FP_ODDS
from dendropy_bipart.engines.chain.panel.model import PanelModel
from dendropy_bipart.engines.chain.panel.records import MIX
from dendropy_bipart.model.soft_calls import SoftCalls

from ..learned.running import run_moves

SURE, MUTATIONS, CALLS = 45, 20, 5
FN, FP, FN_SPREAD, FP_SPREAD = 0.1, 0.01, 1.2, 1.5
SCORES = 0.9 * np.arange(-2, 6)
"""The grid through an effect of 0, which the move never leaves."""


def literal_posterior():
    """By whether the cell is in the clone, its score on fn, and that on fp."""
    fn = expit(np.log(FN / (1 - FN)) + FN_SPREAD * SCORES)[:, None]
    fp = expit(np.minimum(np.log(FP / (1 - FP)) + FP_SPREAD * SCORES, np.log(GREATEST_FP_ODDS)))
    prior = np.exp(-(SCORES[:, None] ** 2 + SCORES**2) / 2)
    # A node with d children weighs Gamma(d - 1/2), and the clone is one of the root's.
    outside = (SURE + 0.5) * fp**CALLS * (1 - fp) ** (MUTATIONS - CALLS)
    inside = (SURE - 0.5) * (1 - fn) ** CALLS * fn ** (MUTATIONS - CALLS)
    weights = np.array([prior * outside, prior * inside])
    return weights / weights.sum()


def test_the_node_and_the_effects_follow_their_literal_posterior():
    truth = np.repeat([[True], [False]], [SURE + 1, SURE], axis=0).repeat(MUTATIONS, axis=1)
    calls = truth.astype(float)
    calls[0, CALLS:] = 0
    model = PanelModel(SoftCalls(calls, np.full(MUTATIONS, FP), np.full(MUTATIONS, FN)))
    replica, mix = model.replica_of(truth), np.zeros(1, MIX)
    replica["parameters"][[-8, -6]] = FN_SPREAD, FP_SPREAD
    mix["in_place"], mix["qualities"], found = 1, 1.5, np.zeros((2, len(SCORES), len(SCORES)))
    for seed in range(4000):
        replica = run_moves(model, replica, mix, 6, seed=seed, thinning=6)[1]
        points = np.rint((replica["cell_effects"][:, 0] / (FN_SPREAD, FP_SPREAD) - SCORES[0]) / 0.9)
        found[replica["state"][0], *points.astype(int)] += 1 / 4000
    wanted = literal_posterior()
    assert 0.2 < wanted[1].sum() < 0.8
    for axes in ((1, 2), (0, 1), (0, 2)):
        assert found.sum(axis=axes) == pytest.approx(wanted.sum(axis=axes), abs=0.03)
