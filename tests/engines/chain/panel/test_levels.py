"""The prior of the mutations' logits with their typical value and spread summed out, against the double integral."""

import numba
import numpy as np
import pytest
from scipy import integrate, stats

from dendropy_bipart.engines.chain.learned import priors
from dendropy_bipart.engines.chain.learned.data import new_data
from dendropy_bipart.engines.chain.panel.data import new_panel_data
from dendropy_bipart.engines.chain.panel.panel import new_panel
from dendropy_bipart.engines.chain.resolving import NONE
from dendropy_bipart.engines.chain.summed.levels import log_levels, new_levels
from dendropy_bipart.model.soft_calls import SoftCalls

DATA = new_panel_data(new_data(SoftCalls(np.ones((8, 4)), np.full(4, 0.01), np.full(4, 0.2)), ()))
GAP = np.log(priors.GREATEST_SPREAD / priors.LEAST_SPREAD) / 8


@numba.njit
def over_grids_and_scores(panel, data, rate, levels):
    total = 0.0
    for offset in (np.arange(20) + 0.5) / 20 * GAP:
        for score in np.arange(-9, 9, 0.01):
            levels.offsets[rate], levels.scores[rate] = offset, score
            total += np.exp(log_levels(panel, data, rate, levels))
    return total


def fast(rate, logits):
    """NaN stands for a stray."""
    panel = new_panel(DATA)
    panel.clones.place[:4], panel.logits[rate] = np.where(np.isnan(logits), NONE, 0), -3.0
    panel.mutation_effects[rate] = np.nan_to_num(logits, nan=5.0) + 3.0
    return over_grids_and_scores(panel, DATA, rate, new_levels())


def literal(rate, logits):
    typical = np.linspace(priors.LEAST_LOGIT, priors.GREATEST_LOGITS[rate], 3000)[:, None]
    spreads = np.geomspace(priors.LEAST_SPREAD, priors.GREATEST_SPREAD, 300)
    density = stats.t.pdf(typical, priors.DEGREES, DATA.centres[rate], DATA.scales[rate])
    density = density * stats.halfnorm.pdf(spreads, scale=priors.SPREAD_SCALE)
    for logit in np.array(logits)[~np.isnan(logits)]:
        density = density * stats.norm.pdf(logit, typical, spreads)
    return integrate.trapezoid(density, spreads).sum()


@pytest.mark.parametrize("rate", [priors.FN, priors.FP])
@pytest.mark.parametrize(
    "logits",
    [(-2, -2.05, -1.9, -2), (-6, -1, -3, 0), (-1.2, np.nan, -0.5, np.nan), (np.nan, np.nan, -9, np.nan)],
)
def test_it_is_the_integral(rate, logits):
    strays = [np.nan] * 4
    assert fast(rate, logits) / fast(rate, strays) == pytest.approx(
        literal(rate, logits) / literal(rate, strays), rel=0.01
    )
