"""Summing out the typical logit of a rate and its spread among mutations, and with them the effects of strays.

Among a few mutations these follow the effects closely, and would hold each effect near the others. The spread is
summed over an even *grid* of logs through its present value, a point to a lane. At each point the typical logit
keeps its standard score. Meanwhile the effects count from the typical logit that the panel had.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES, lane_max, lane_sum
from ....kernels.rng import Generator, accept, draw_from_logs, uniform
from ....kernels.rough import rough_exp, rough_log
from ....kernels.simd import Vector, exceeds, fma, load, store
from ....kernels.variates import normal
from ..learned.priors import (
    DEGREES,
    GREATEST_LOGITS,
    GREATEST_SPREAD,
    LEAST_LOGIT,
    LEAST_SPREAD,
    MUTATION,
    SPREAD_SCALE,
)
from ..panel.data import PanelData
from ..panel.panel import Panel
from ..resolving import NONE

_GAP = math.log(GREATEST_SPREAD / LEAST_SPREAD) / LANES
_LOG_SPREADS = math.log(LEAST_SPREAD) + _GAP * np.arange(LANES)
_SCORE_DEVIATION = 1.1
_NEVER = -1e9


class Levels(NamedTuple):
    offsets: Floats
    scores: Floats
    """By rate: how far the grid starts above the least spread, and the typical logit's standard score."""
    logs: Floats
    logits: Floats
    """By point, as of the last weighing."""


def new_levels() -> Levels:
    return Levels._make([*np.zeros((2, 2)), *aligned_zeros(2, LANES)])


@inline
def moments_on_tree(effects: Floats, places: Ints, left_out: int) -> tuple[int, float, float]:
    """Of the mutations on the tree: their number, their mean effect, and the sum of squares about it."""
    count, total, squares = 0, 0.0, 0.0
    for mutation, effect in enumerate(effects):
        if places[mutation] != NONE and mutation != left_out:
            count, total, squares = count + 1, total + effect, squares + effect * effect
    mean = total / max(count, 1)
    return count, mean, max(squares - total * mean, 0.0)


@inline
def _fit(data: PanelData, rate: int, count: int, mean: float, precision: Vector) -> tuple[Vector, Vector]:
    """About the mean and the log standard deviation of the typical logit, given the precision of an effect."""
    prior = data.scales[rate] ** -2
    total = fma(precision, count, prior)
    return fma(precision, count * mean, prior * data.centres[rate]) / total, rough_log(total) * -0.5


@routine
def log_levels(panel: Panel, data: PanelData, rate: int, levels: Levels) -> float:
    """The prior of the logits of the mutations on the tree."""
    count, mean, squares = moments_on_tree(panel.mutation_effects[rate], panel.clones.place, NONE)
    mean, log_spreads = mean + panel.logits[rate], load(_LOG_SPREADS, 0, LANES) + levels.offsets[rate]
    precisions = rough_exp(log_spreads * -2.0)
    centres, log_deviations = _fit(data, rate, count, mean, precisions)
    logits = fma(rough_exp(log_deviations), levels.scores[rate], centres)
    gaps, scores = logits - mean, (logits - data.centres[rate]) / data.scales[rate]
    logs = fma(log_spreads, 1.0 - count, log_deviations) - 0.5 / SPREAD_SCALE**2 / precisions
    logs -= fma(gaps * gaps, count, squares) * precisions * 0.5
    logs -= rough_log(fma(scores * scores, 1 / DEGREES, 1.0)) * ((DEGREES + 1) / 2)
    logs += (exceeds(LEAST_LOGIT, logits) + exceeds(logits, GREATEST_LOGITS[rate])) * _NEVER
    store(levels.logs, 0, logs)
    store(levels.logits, 0, logits)
    greatest = lane_max(logs)
    return greatest + math.log(lane_sum(rough_exp(logs - greatest))) - count * math.log(2 * math.pi) / 2


@routine
def sum_levels(rng: Generator, panel: Panel, data: PanelData, levels: Levels) -> None:
    """Lay the grids, and make a Metropolis step on each with its score."""
    for rate in range(2 * data.learns_rates):
        count, mean, _ = moments_on_tree(panel.mutation_effects[rate], panel.clones.place, NONE)
        logit, spread = panel.logits[rate], panel.spreads[rate, MUTATION]
        centre, log_deviation = _fit(data, rate, count, mean + logit, spread**-2)
        offset = levels.offsets[rate] = math.log(spread / LEAST_SPREAD) % _GAP
        score = levels.scores[rate] = (logit - centre) * math.exp(-log_deviation)
        current = log_levels(panel, data, rate, levels) + (score / _SCORE_DEVIATION) ** 2 / 2
        draw = normal(rng)
        levels.offsets[rate], levels.scores[rate] = _GAP * uniform(rng), _SCORE_DEVIATION * draw
        if not accept(rng, log_levels(panel, data, rate, levels) + draw**2 / 2 - current):
            levels.offsets[rate], levels.scores[rate] = offset, score


@routine
def draw_levels(rng: Generator, panel: Panel, data: PanelData, levels: Levels) -> None:
    """All that was summed out."""
    for rate in range(2 * data.learns_rates):
        log_levels(panel, data, rate, levels)
        point, effects = draw_from_logs(rng, levels.logs), panel.mutation_effects[rate]
        shift, spread = (
            levels.logits[point] - panel.logits[rate],
            math.exp(_LOG_SPREADS[point] + levels.offsets[rate]),
        )
        panel.logits[rate], panel.spreads[rate, MUTATION] = levels.logits[point], spread
        for mutation, effect in enumerate(effects):
            effects[mutation] = (
                spread * normal(rng) if panel.clones.place[mutation] == NONE else effect - shift
            )


@routine
def _predict(panel: Panel, data: PanelData, rate: int, effects: Floats, mutation: int) -> tuple[float, float]:
    """The centre and the scale of a mutation's effect, from these `effects` of the others on the tree."""
    count, mean, squares = moments_on_tree(effects, panel.clones.place, mutation)
    if not count:
        return data.centres[rate] - panel.logits[rate], data.scales[rate]
    return mean, math.sqrt((squares + 0.25 / count) / max(count - 1, 1) * (1 + 1 / count))


@routine
def draw_effect(
    rng: Generator, panel: Panel, data: PanelData, rate: int, effects: Floats, mutation: int
) -> float:
    """From Student's t with two degrees of freedom, as the other mutations' `effects` suggest."""
    (centre, scale), share = _predict(panel, data, rate, effects, mutation), uniform(rng) + 2.0**-54
    return centre + scale * (2 * share - 1) / math.sqrt(2 * share * (1 + 2.0**-52 - share))


@routine
def log_effect_density(
    panel: Panel, data: PanelData, rate: int, effects: Floats, mutation: int, effect: float
) -> float:
    """That of `draw_effect`."""
    centre, scale = _predict(panel, data, rate, effects, mutation)
    square = 2 + ((effect - centre) / scale) ** 2
    return -math.log(scale * square * math.sqrt(square))
