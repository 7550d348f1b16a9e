"""Holding each mutation's share of signals fixed while anything else changes.

Those shares are what the data know best. After a proposal, one rate of each mutation is solved for, so that the
chain moves along the ridges of the likelihood and not across them.
"""

import math

from ....kernels.arrays import Floats
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, uniform
from ....kernels.variates import log_beta, normal
from ..learned.priors import FN, FP, LEAST_SPREAD, MUTATION
from ..panel.data import PanelData
from ..panel.panel import Panel
from ..resolving import NONE
from .mixture import Mixture, fill_errors, signal_share
from .rows import Rows

FREE, EITHER = 2, 3
"""Beside a rate: nothing is held, or each mutation's rate is chosen at random."""


@inline
def log_effect_prior(panel: Panel, rate: int, mutation: int) -> float:
    spread = panel.spreads[rate, MUTATION]
    return -((panel.mutation_effects[rate, mutation] / spread) ** 2 + math.log(2 * math.pi * spread**2)) / 2


@inline
def _slope(mixture: Mixture, rate: int, mutation: int) -> float:
    """Of the share of signals by the effect, without its sign."""
    carriers = mixture.carriers[mutation]
    return mixture.slopes[rate, mutation] * (carriers if rate == FN else 1 - carriers)


@routine
def _solve(panel: Panel, data: PanelData, rate: int, mutation: int, share: float, mixture: Mixture) -> bool:
    """By Newton's method on the logit of the mean rate. Returns whether there is a solution."""
    carriers, change = mixture.carriers[mutation], share - signal_share(mixture, mutation)
    wanted = mixture.means[rate, mutation] + (-change / carriers if rate == FN else change / (1 - carriers))
    for _ in range(40 if 1e-12 < wanted < 1 - 1e-6 else 0):
        mean, slope = mixture.means[rate, mutation], mixture.slopes[rate, mutation]
        gap = math.log(wanted * (1 - mean) / (mean * (1 - wanted)))
        if abs(gap) < 1e-7 or not slope > 0:
            return slope > 0
        panel.mutation_effects[rate, mutation] += min(max(gap * mean * (1 - mean) / slope, -4.0), 4.0)
        fill_errors(panel, data, rate, mutation, mixture)
    return False


@routine
def _log_frequency_density(frequency: float, zeros: float, ones: float) -> float:
    scale = math.lgamma(zeros + ones + 2) - math.lgamma(zeros + 1) - math.lgamma(ones + 1)
    return scale + ones * math.log(frequency) + zeros * math.log1p(-frequency)


@routine
def hold_share(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    rows: Rows,
    power: float,
    mutation: int,
    was_stray: bool,
    rate: int,
    old: Mixture,
    new: Mixture,
) -> float:
    """Complete a proposal for one mutation, and return what that adds to the log of the Hastings ratio."""
    is_stray = panel.clones.place[mutation] == NONE
    if rate == FREE or (was_stray and is_stray):
        if is_stray == was_stray:
            return 0.0
        zeros, ones = power * rows.totals[mutation, 0], power * rows.totals[mutation, 1]
        if is_stray:
            panel.frequencies[mutation] = math.exp(log_beta(rng, ones + 1, zeros + 1)[0])
        return _log_frequency_density(panel.frequencies[mutation], zeros, ones) * (1 if was_stray else -1)
    if rate == EITHER:
        common = data.call_logits[mutation] > -1.5
        rate = FN if uniform(rng) < (0.8 if common else 0.35) else FP
    share = panel.frequencies[mutation] if was_stray else signal_share(old, mutation)
    if not (was_stray or is_stray) and abs(signal_share(new, mutation) - share) < 1e-13:
        return 0.0
    log_ratio = (
        log_effect_prior(panel, rate, mutation) if was_stray else math.log(_slope(old, rate, mutation))
    )
    if is_stray:
        panel.frequencies[mutation] = share
        panel.mutation_effects[rate, mutation] = normal(rng) * panel.spreads[rate, MUTATION]
        fill_errors(panel, data, rate, mutation, new)
        return log_ratio - log_effect_prior(panel, rate, mutation)
    if not _solve(panel, data, rate, mutation, share, new):
        return -math.inf
    return log_ratio - math.log(_slope(new, rate, mutation))


@routine
def _centre_and_scale(effects: Floats) -> tuple[float, float]:
    centre, squares = effects.sum() / len(effects), 0.0
    for effect in effects:
        squares += (effect - centre) ** 2
    return centre, math.sqrt(squares / len(effects) + LEAST_SPREAD**2)


@routine
def follow_effects(panel: Panel, rate: int, old_effects: Floats) -> float:
    """Move the typical logit and the spread as the mutations' logits have moved, lest they hold those back.

    Returns the log of the Jacobian.
    """
    effects = panel.mutation_effects[rate]
    (old_centre, old_scale), (centre, scale) = _centre_and_scale(old_effects), _centre_and_scale(effects)
    shift = centre - old_centre * scale / old_scale
    panel.logits[rate] += shift
    panel.spreads[rate, MUTATION] *= scale / old_scale
    for mutation in range(len(effects)):
        effects[mutation] -= shift
    return 2 * math.log(scale / old_scale)
