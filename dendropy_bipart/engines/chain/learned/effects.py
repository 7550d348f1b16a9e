"""A normal approximation to the posterior of each of many effects on an error rate: of cells, or of mutations.

An effect with few entries mostly follows the prior, and thousands of such effects would hold their spread fast. The
spread therefore moves together with all effects, each of which keeps its standard score.
"""

import math
from typing import NamedTuple

from ....kernels.arrays import Floats, aligned_zeros, round_up
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, uniform
from ....kernels.rough import rough_log
from ....kernels.simd import Vector, filled, fma, load
from ....kernels.variates import normal
from ....kernels.wide import WIDTH, lane_sum
from .priors import LEAST_SPREAD

_STEP = 2.0
"""The mean length of a step, in standard deviations of its target."""
_LEAPS = 0.15
_MOST_INFORMATION = 4.0
"""An effect known more closely says little more about the spread."""
_FRESH, _FRESH_SPREAD = 0.7, 1.2
"""Where the data say little, this share of the proposals ignores the present value. A spread is then half-normal."""


class Fit(NamedTuple):
    scores: Floats
    informations: Floats
    """The slope of each effect's log-likelihood at the *usual* effect, and about its curvature."""
    centres: Floats
    deviations: Floats
    """Two rows, for two approximations."""


def new_fit(count: int) -> Fit:
    scores, informations, centres, deviations = aligned_zeros(4, 2, round_up(count, WIDTH))
    return Fit(scores[0], informations[0], centres, deviations)


@inline
def draw_step(rng: Generator, spread: float, information: float) -> float:
    """Never near 0: such steps would be accepted and achieve nothing.

    Some are longer, up to the width of the prior. With millions of entries a run would else creep to its rates.
    """
    step, narrowing, share = (
        2 * uniform(rng) - 1,
        math.sqrt(1 + information * spread**2),
        uniform(rng) / _LEAPS,
    )
    return _STEP * (step + math.copysign(0.5, step)) * spread / (narrowing**share if share < 1 else narrowing)


@inline
def propose_effect(rng: Generator, old: float, spread: float, information: float) -> tuple[float, float]:
    """A new effect, and what the prior and the proposal add to the log ratio."""
    if uniform(rng) * (1 + information * spread**2) < _FRESH:
        return spread * normal(rng), 0.0
    new = old + draw_step(rng, spread, information)
    return new, (old**2 - new**2) / (2 * spread**2)


@inline
def usual_effect(centre: float, spread: float) -> float:
    """About that which gives the mean rate. `centre` is that of the prior of the typical logit."""
    return -math.tanh(centre / 2) * spread**2 / 2


@inline
def score_entries(agreement: Vector, chance: Vector) -> tuple[Vector, Vector]:
    """What entries add to the score and to the information, given their likelihood with no error and the rate."""
    wrong, clarity = chance * (1.0 - agreement), fma(agreement, 2.0, -1.0)
    return wrong / fma(1.0 - chance, agreement, wrong) - chance, clarity * clarity * chance * (1.0 - chance)


@routine
def approximate(centre: float, spread: float, row: int, fit: Fit) -> None:
    """One step of Newton's method, damped upwards, where the curvature grows."""
    usual, scores, informations = usual_effect(centre, spread), fit.scores, fit.informations
    centres, deviations, precision = fit.centres[row], fit.deviations[row], 1 / spread**2
    for index in range(len(scores)):
        variance = 1 / (precision + informations[index])
        step = (scores[index] - usual * precision) * variance
        centres[index] = usual + step / (1 + 0.2 * (step + abs(step)) * informations[index] * variance)
        deviations[index] = math.sqrt(variance)


@routine
def carry_effects(effects: Floats, fit: Fit) -> float:
    """From the first approximation to the second. Returns the log of the Jacobian."""
    centres, deviations, log_jacobian = fit.centres, fit.deviations, filled(0.0, WIDTH)
    for index in range(len(effects)):
        gap = (effects[index] - centres[0, index]) / deviations[0, index]
        effects[index] = centres[1, index] + gap * deviations[1, index]
    deviations[:, len(effects) :] = 1.0
    for block in range(len(fit.scores) // WIDTH):
        log_jacobian += rough_log(load(deviations[1], block, WIDTH) / load(deviations[0], block, WIDTH))
    return lane_sum(log_jacobian)


@routine
def propose_spread(
    rng: Generator, effects: Floats, centre: float, old: float, fit: Fit
) -> tuple[float, float, float]:
    """Change the effects to suit a new spread. Returns that, what to add to the typical logit so that the fit
    stays as it is, and the log of the Jacobian times the Hastings ratio."""
    squares = 0.0
    for index in range(len(effects)):
        squares += min(fit.informations[index], _MOST_INFORMATION) ** 2
    if uniform(rng) * (1 + squares / 4) < _FRESH:
        new = max(abs(normal(rng)) * _FRESH_SPREAD, LEAST_SPREAD / 2)
        log_ratio = (new**2 - old**2) / (2 * _FRESH_SPREAD**2)
    else:
        variance = old**2 + draw_step(rng, 0.5, squares / 2) * (0.2 + uniform(rng))
        new = math.sqrt(max(variance, LEAST_SPREAD**2 / 2))
        log_ratio = math.log(old / new)
    approximate(centre, old, 0, fit)
    approximate(centre, new, 1, fit)
    shift = usual_effect(centre, old) - usual_effect(centre, new)
    return new, shift, carry_effects(effects, fit) + log_ratio
