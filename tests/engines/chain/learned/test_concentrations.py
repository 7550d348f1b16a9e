"""The move on the concentrations, with few and with many mutations to an origin."""

import numpy as np
import pytest
from scipy.special import gammaln

from dendropy_bipart.engines.chain.learned.concentrations import new_occupancy, scale_concentrations
from dendropy_bipart.engines.chain.learned.priors import INNER, LEAF, STRAY, TRUNK
from dendropy_bipart.kernels.jit import kernel
from dendropy_bipart.kernels.rng import new_generator

LEAVES = 12
ORIGINS = [(LEAF, 1), (LEAF, 3), (TRUNK, 500), (STRAY, 2), *((INNER, count) for count in (19, 20, 21) * 3)]


@kernel
def run(rng, concentrations, occupancy, draws):
    for step in range(len(draws)):
        scale_concentrations(rng, concentrations, LEAVES, occupancy, len(occupancy.kinds))
        for kind in range(4):
            draws[step, kind] = concentrations[kind]


def literal_means():
    """Of the logs, by the midpoint rule."""
    bounds = [(-7, 3), (-4, 4), (-2, 7), (np.log(0.5), 4)]
    logs = np.meshgrid(
        *(low + (np.arange(40) + 0.5) * (high - low) / 40 for low, high in bounds), sparse=True
    )
    alphas = [np.exp(log) for log in logs]
    total = LEAVES * alphas[LEAF] + (LEAVES - 2) * alphas[INNER] + alphas[TRUNK] + alphas[STRAY]
    target = gammaln(total) - gammaln(total + sum(count for _, count in ORIGINS))
    for kind, count in ORIGINS:
        target += gammaln(alphas[kind] + count) - gammaln(alphas[kind])
    for log, centre, scale in zip(logs, (-1, -1, 0, -0.7), (2.5, 2.5, 1.5, 1.5), strict=True):
        target -= ((log - centre) / scale) ** 2 / 2
    weights = np.exp(target - target.max())
    return [(weights * log).sum() / weights.sum() for log in logs]


def test_it_samples_their_literal_posterior():
    occupancy, draws = new_occupancy(len(ORIGINS)), np.zeros((100_000, 4))
    occupancy.kinds[:], occupancy.counts[:] = np.transpose(ORIGINS)
    run(new_generator(1), np.ones(4), occupancy, draws)
    assert np.log(draws).mean(axis=0) == pytest.approx(literal_means(), abs=0.03)
