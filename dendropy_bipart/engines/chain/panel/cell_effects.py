"""Proposals for the cells' effects on the error rates, from a normal approximation to each one's posterior."""

import math
from typing import NamedTuple

from ....kernels.arrays import Floats, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES
from ....kernels.rng import Generator, uniform
from ....kernels.rough import rough_log, softplus
from ....kernels.simd import filled, fma, load, prefetch, store, where_bit
from ..learned.effects import Fit, approximate, new_fit, score_entries, usual_effect
from ..learned.priors import CELL, FN, FP, greatest_odds
from .data import PanelData
from .entries import AHEAD, Entries, logit_of, n_blocks_of
from .panel import Panel

_LOGISTIC_SCALE = 0.6


class CellFit(NamedTuple):
    fn: Fit
    fp: Fit
    chances: Floats
    """Rates by mutations, under the usual effect."""


def new_cell_fit(data: PanelData) -> CellFit:
    return CellFit(new_fit(data.n_cells), new_fit(data.n_cells), aligned_zeros(2, data.n_mutations))


@inline
def fit_of(fit: CellFit, rate: int) -> Fit:
    return fit.fn if rate == FN else fit.fp


@routine
def fit_cells(panel: Panel, data: PanelData, entries: Entries, fit: CellFit) -> None:
    for rate in range(2):
        usual = usual_effect(data.centres[rate], panel.spreads[rate, CELL])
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
            score, information = score_entries(where_bit(bits, mutation, call, 1.0 - call), chance)
            fn_score = where_bit(bits, mutation, fn_score + score, fn_score)
            fp_score = where_bit(bits, mutation, fp_score, fp_score + score)
            fn_information = where_bit(bits, mutation, fn_information + information, fn_information)
            fp_information = where_bit(bits, mutation, fp_information, fp_information + information)
        store(fit.fn.scores, block, fn_score)
        store(fit.fp.scores, block, fp_score)
        store(fit.fn.informations, block, fn_information)
        store(fit.fp.informations, block, fp_information)


@routine
def propose_effects(
    rng: Generator, panel: Panel, data: PanelData, rate: int, log_ratios: Floats, fit: Fit
) -> None:
    """Change every cell's effect. `log_ratios` gets each one's Metropolis ratio, but for the likelihood."""
    effects, spread, walks = panel.cell_effects[rate], panel.spreads[rate, CELL], uniform(rng) < 0.2
    approximate(data.centres[rate], spread, 0, fit)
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
