"""Proposals for the cells' effects on the error rates, from a normal approximation to each one's posterior.

A cell has few entries, so its effect mostly follows the prior, and thousands of such effects would hold their
spread fast. The spread therefore moves together with all effects, each of which keeps its standard score.
"""

import math
from typing import NamedTuple

from ....kernels.arrays import Floats, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, uniform
from ....kernels.rough import rough_log, softplus
from ....kernels.simd import filled, fma, load, prefetch, store, where_bit
from ..learned.priors import CELL, FN, FP, LEAST_SPREAD, greatest_odds
from ..learned.rates import draw_step
from .data import PanelData
from .entries import AHEAD, Entries, logit_of, n_blocks_of
from .lanes import LANES, lane_sum
from .panel import Panel

_LOGISTIC_SCALE = 0.6


class CellFit(NamedTuple):
    scores: Floats
    informations: Floats
    """Rates by cells: the slope of the log-likelihood at the *usual* effect, and about its curvature."""
    centres: Floats
    deviations: Floats
    """Two rows, for two approximations of one rate."""
    chances: Floats
    """Rates by mutations, under the usual effect."""


def new_cell_fit(data: PanelData) -> CellFit:
    return CellFit._make([*aligned_zeros(4, 2, data.calls.shape[1]), aligned_zeros(2, data.n_mutations)])


@inline
def _usual_effect(data: PanelData, rate: int, spread: float) -> float:
    """About that of a cell with the mean rate."""
    return -math.tanh(data.centres[rate] / 2) * spread**2 / 2


@routine
def fit_cells(panel: Panel, data: PanelData, entries: Entries, fit: CellFit) -> None:
    for rate in range(2):
        usual = _usual_effect(data, rate, panel.spreads[rate, CELL])
        for mutation in entries.on_tree[: entries.n_on_tree[0]]:
            odds = math.exp(usual + logit_of(panel, data, rate, mutation))
            fit.chances[rate, mutation] = 1 - 1 / (1 + min(odds, greatest_odds(rate, True)))
    for block in range(n_blocks_of(data)):
        fn_score = fp_score = fn_information = fp_information = filled(0.0, LANES)
        for mutation in entries.on_tree[: entries.n_on_tree[0]]:
            prefetch(data.calls[mutation], block + AHEAD, LANES)
            call, bits = (
                load(data.calls[mutation], block, LANES),
                load(entries.lanes[mutation >> 6], block, LANES),
            )
            chance = where_bit(bits, mutation, fit.chances[FN, mutation], fit.chances[FP, mutation])
            agreement = where_bit(bits, mutation, call, 1.0 - call)
            wrong, clarity = chance * (1.0 - agreement), fma(call, 2.0, -1.0)
            score = wrong / fma(1.0 - chance, agreement, wrong) - chance
            information = clarity * clarity * chance * (1.0 - chance)
            fn_score = where_bit(bits, mutation, fn_score + score, fn_score)
            fp_score = where_bit(bits, mutation, fp_score, fp_score + score)
            fn_information = where_bit(bits, mutation, fn_information + information, fn_information)
            fp_information = where_bit(bits, mutation, fp_information, fp_information + information)
        store(fit.scores[FN], block, fn_score)
        store(fit.scores[FP], block, fp_score)
        store(fit.informations[FN], block, fn_information)
        store(fit.informations[FP], block, fp_information)


@routine
def approximate(data: PanelData, rate: int, spread: float, row: int, fit: CellFit) -> None:
    """One step of Newton's method, damped upwards, where the curvature grows."""
    usual, scores, informations = _usual_effect(data, rate, spread), fit.scores[rate], fit.informations[rate]
    centres, deviations, precision = fit.centres[row], fit.deviations[row], 1 / spread**2
    for cell in range(len(scores)):
        variance = 1 / (precision + informations[cell])
        step = (scores[cell] - usual * precision) * variance
        centres[cell] = usual + step / (1 + 0.2 * (step + abs(step)) * informations[cell] * variance)
        deviations[cell] = math.sqrt(variance)


@routine
def propose_effects(
    rng: Generator, panel: Panel, data: PanelData, rate: int, log_ratios: Floats, fit: CellFit
) -> None:
    """Change every cell's effect. `log_ratios` gets each one's Metropolis ratio, but for the likelihood."""
    effects, spread, walks = panel.cell_effects[rate], panel.spreads[rate, CELL], uniform(rng) < 0.2
    approximate(data, rate, spread, 0, fit)
    for cell in range(len(effects)):
        log_ratios[cell] = uniform(rng) + 2.0**-54
    for block in range(n_blocks_of(data)):
        old, draw = load(effects, block, LANES), load(log_ratios, block, LANES)
        centre = old if walks else load(fit.centres, block, LANES)
        scale = load(fit.deviations, block, LANES) * (_LOGISTIC_SCALE * (1 + walks))
        score, old_score = rough_log(draw / (1.0 + 2.0**-52 - draw)), (old - centre) / scale
        new = fma(score, scale, centre)
        log_ratio = (old * old - new * new) * (0.5 / spread**2)
        if not walks:
            log_ratio += old_score - score + 2.0 * (softplus(score) - softplus(old_score))
        store(effects, block, new)
        store(log_ratios, block, log_ratio)
    effects[data.n_cells :] = 0.0


@routine
def carry_effects(panel: Panel, data: PanelData, rate: int, fit: CellFit) -> float:
    """From the first approximation to the second. Returns the log of the Jacobian."""
    effects = panel.cell_effects[rate]
    fit.deviations[:, data.n_cells :] = 1.0
    log_jacobian = filled(0.0, LANES)
    for block in range(n_blocks_of(data)):
        stretch = load(fit.deviations[1], block, LANES) / load(fit.deviations[0], block, LANES)
        gap = load(effects, block, LANES) - load(fit.centres[0], block, LANES)
        store(effects, block, fma(gap, stretch, load(fit.centres[1], block, LANES)))
        log_jacobian += rough_log(stretch)
    effects[data.n_cells :] = 0.0
    return lane_sum(log_jacobian)


@routine
def propose_spread(rng: Generator, panel: Panel, data: PanelData, rate: int, fit: CellFit) -> float:
    """The logit of the usual cell stays as it is, and so does the fit. Returns the log of the Jacobian."""
    old, squares = panel.spreads[rate, CELL], filled(0.0, LANES)
    for block in range(n_blocks_of(data)):
        information = load(fit.informations[rate], block, LANES)
        squares = fma(information, information, squares)
    variance = old**2 + draw_step(rng, 0.5, lane_sum(squares) / 2) * (0.2 + uniform(rng))
    new = panel.spreads[rate, CELL] = math.sqrt(max(variance, LEAST_SPREAD**2 / 2))
    panel.logits[rate] += _usual_effect(data, rate, old) - _usual_effect(data, rate, new)
    approximate(data, rate, old, 0, fit)
    approximate(data, rate, new, 1, fit)
    return carry_effects(panel, data, rate, fit) + math.log(old / new)
