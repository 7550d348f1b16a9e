"""The chance of each pattern of signals, against the sum over nodes, second halves and classes."""

import itertools

import numba
import numpy as np
import pytest
from scipy.special import expit

from dendropy_bipart.engines.chain.learned.data import new_data
from dendropy_bipart.engines.chain.learned.priors import CELL, FN, FP, GREATEST_FP_ODDS
from dendropy_bipart.engines.chain.panel.clones import FREE, refresh
from dendropy_bipart.engines.chain.panel.data import new_panel_data
from dendropy_bipart.engines.chain.panel.panel import new_panel
from dendropy_bipart.engines.chain.resolving import NONE
from dendropy_bipart.engines.chain.summed.mixture import (
    CLASS_SHARES,
    DOUBLETS,
    SCORES,
    fill_chances,
    fill_mixture,
    new_mixture,
)
from dendropy_bipart.model.soft_calls import SoftCalls

PARENTS, SHARES, DOUBLET_SHARE = [NONE, 0, 0, 1], np.array([0.1, 0.2, 0.3, 0.4]), 0.15
PATHS = [{0}, {0, 1}, {0, 2}, {0, 1, 3}]


@numba.njit
def fill(panel, data, mixture):
    refresh(panel.clones)
    fill_mixture(panel, data, mixture)
    fill_chances(panel, False, mixture)


def literal_chances(panel, places):
    """Each cell has one class for fn and another for fp."""
    logits = panel.mutation_effects[:, None] + np.outer(panel.spreads[:, CELL], SCORES)[..., None]
    missed, false = expit(logits[FN]), expit(np.minimum(logits[FP], np.log(GREATEST_FP_ODDS)))
    bits = np.arange(2 ** len(places))[:, None] >> np.arange(len(places)) & 1
    cells = [(PATHS[node], SHARES[node] * (1 - DOUBLET_SHARE)) for node in range(4)]
    for first, second in itertools.product(range(4), repeat=2):
        cells.append((PATHS[first] | PATHS[second], SHARES[first] * SHARES[second] * DOUBLET_SHARE))
    chances = 0
    for path, share in cells:
        signals = np.where(np.isin(places, list(path)), 1 - missed[:, None], false)
        signals = np.where(places == NONE, panel.frequencies, signals)[..., None, :]
        by_class = np.where(bits, signals, 1 - signals).prod(axis=-1)
        chances += share * np.einsum("i,j,ijp->p", CLASS_SHARES, CLASS_SHARES, by_class)
    return chances


@pytest.mark.parametrize("m", range(1, 11))
def test_the_chances_are_the_literal_sum(m):
    rng = np.random.default_rng(m)
    data = new_panel_data(new_data(SoftCalls(np.ones((9, m)), np.full(m, 0.01), np.full(m, 0.2)), ()))
    panel, places = new_panel(data), rng.integers(NONE, 4, m)
    clones, mixture = panel.clones, new_mixture(panel.clones, m)
    clones.parent[:], clones.place[:], clones.deletion[:] = FREE, NONE, data.n_deletions
    clones.parent[:4], clones.place[:m] = PARENTS, places
    panel.mutation_effects[:], panel.frequencies[:] = rng.normal(-2, 1, (2, m)), rng.random(m)
    panel.spreads[:, CELL], mixture.shares[:4], mixture.shares[DOUBLETS] = (0.7, 1.5), SHARES, DOUBLET_SHARE
    fill(panel, data, mixture)
    np.testing.assert_allclose(mixture.chances, literal_chances(panel, places), rtol=1e-10)
