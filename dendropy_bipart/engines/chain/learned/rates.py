"""Metropolis moves on the error rates, given the genotypes."""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, aligned_zeros
from ....kernels.jit import routine
from ....kernels.rng import Generator, accept
from ....kernels.rough import rough_exp
from ....kernels.simd import filled, fma, load
from ....kernels.wide import WIDTH, lane_sum
from .data import Data
from .effects import Fit, draw_step, new_fit, propose_effect, propose_spread, usual_effect
from .errors import Errors, fill_odds, fit_cells, fit_mutations, log_cell_likelihoods, log_likelihood
from .listed import log_leaf_factor
from .listing import (
    Listing,
    log_listing,
    refresh_called,
    set_called,
    set_spread,
)
from .priors import CELL, FN, LEAST_SPREAD, MUTATION, log_logit_prior, log_spread_prior
from .tumour import Tumour, copy

_CELL_BATCHES, _DEEP = 4, 20
"""With this many mutations to a cell, a batch is one cell."""
_SHIFT, _CARRY, _STRETCH, _RECENTRE, _RESPREAD = range(5)
"""Moves on all effects at once. The last two leave every entry's rate as it is."""
_MOVES = (
    (_SHIFT, CELL),
    *((move, side) for move in (_CARRY, _STRETCH, _RECENTRE, _RESPREAD) for side in (CELL, MUTATION)),
)


class RateScratch(NamedTuple):
    saved: Floats
    before: Floats
    after: Floats
    by_cell: Floats
    """Rows for the log-likelihood before and after, and the new effect."""
    cell_fit: Fit
    mutation_fit: Fit


def new_rate_scratch(tumour: Tumour) -> RateScratch:
    n_cells, width = tumour.cell_effects.shape[1], tumour.mutation_effects.shape[1]
    return RateScratch(
        np.zeros_like(tumour.parameters),
        aligned_zeros(width),
        aligned_zeros(width),
        np.zeros((3, n_cells)),
        new_fit(n_cells),
        new_fit(width),
    )


@routine
def _move_mutations(
    rng: Generator, tumour: Tumour, data: Data, rate: int, power: float, errors: Errors, scratch: RateScratch
) -> None:
    effects, old, spread = tumour.mutation_effects[rate], scratch.saved, tumour.spreads[rate, MUTATION]
    log_likelihood(errors, rate, scratch.before)
    for mutation in range(data.n_mutations):
        old[mutation] = effects[mutation]
        information = power * errors.mutation_errors[rate, mutation]
        effects[mutation], log_ratio = propose_effect(rng, old[mutation], spread, information)
        scratch.before[mutation] = power * scratch.before[mutation] - log_ratio
    fill_odds(tumour, data, rate, errors)
    log_likelihood(errors, rate, scratch.after)
    for mutation in range(data.n_mutations):
        if not accept(rng, power * scratch.after[mutation] - scratch.before[mutation]):
            effects[mutation] = old[mutation]
    fill_odds(tumour, data, rate, errors)


@routine
def _move_cells(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    rate: int,
    power: float,
    errors: Errors,
    listing: Listing,
    scratch: RateScratch,
) -> None:
    """Each cell is tested on its own. A batch is then tested on what it does to the others' listing.

    Among thousands of mutations those two tests would pull against each other, and no step would pass both.
    """
    effects, old, spread = tumour.cell_effects[rate], scratch.saved, tumour.spreads[rate, CELL]
    before, after, new = scratch.by_cell[0], scratch.by_cell[1], scratch.by_cell[2]
    log_cell_likelihoods(errors, rate, before)
    for cell in range(data.n_cells):
        old[cell] = effects[cell]
        new[cell], log_ratio = propose_effect(rng, old[cell], spread, power * errors.cell_errors[rate, cell])
        errors.cell_odds[rate, cell] = rough_exp(tumour.logits[rate] + new[cell])
        before[cell] = power * before[cell] - log_ratio
    log_cell_likelihoods(errors, rate, after)
    set_spread(tumour, data, rate, listing)
    current = log_listing(data, listing, False)
    is_deep = data.n_mutations >= _DEEP * data.n_cells
    n_batches = data.n_cells if is_deep else _CELL_BATCHES
    for batch in range(n_batches):
        tested, silent, odds = current, listing.in_others[0], listing.in_others[1]
        for cell in range(batch, data.n_cells, n_batches):
            effects[cell], hit, own = new[cell], listing.hits[cell], 0.0
            set_called(tumour, data, rate, cell, listing)
            if is_deep:
                own = log_listing(data, listing, False) - current
            elif listing.n_mutations[cell] and rate == FN:
                own = log_leaf_factor(data.least_calls, listing.hits[cell], silent, odds)
                own = listing.n_mutations[cell] * (own - log_leaf_factor(data.least_calls, hit, silent, odds))
            if accept(rng, power * (after[cell] + own) - before[cell]):
                tested += own
            else:
                effects[cell] = old[cell]
                set_called(tumour, data, rate, cell, listing)
        current = log_listing(data, listing, False)
        if not accept(rng, power * (current - tested)):
            for cell in range(batch, data.n_cells, n_batches):
                effects[cell] = old[cell]
                set_called(tumour, data, rate, cell, listing)
            current = log_listing(data, listing, False)
    fill_odds(tumour, data, rate, errors)


@routine
def _sum_squares(effects: Floats) -> float:
    n_blocks, squares = len(effects) // WIDTH, filled(0.0, WIDTH)
    for block in range(n_blocks):
        squares = fma(load(effects, block, WIDTH), load(effects, block, WIDTH), squares)
    total = lane_sum(squares)
    for effect in effects[n_blocks * WIDTH :]:
        total += effect * effect
    return total


@routine
def _log_prior(tumour: Tumour, data: Data, rate: int) -> float:
    total = log_logit_prior(rate, tumour.logits[rate], data.centres[rate], data.scales[rate])
    for side in range(2):
        effects = tumour.mutation_effects[rate, : data.n_mutations] if side else tumour.cell_effects[rate]
        spread, squares = tumour.spreads[rate, side], _sum_squares(effects)
        total += log_spread_prior(spread) - len(effects) * math.log(spread) - squares / (2 * spread**2)
    return total


@routine
def _propose(
    rng: Generator, tumour: Tumour, data: Data, rate: int, move: int, side: int, errors: Errors, fit: Fit
) -> float:
    """Change the parameters, and return the log of the Jacobian."""
    effects = tumour.mutation_effects[rate, : len(tumour.deletion)] if side else tumour.cell_effects[rate]
    spread, information = tumour.spreads[rate, side], errors.cell_errors[rate].sum()
    if move == _CARRY:
        usual = usual_effect(data.centres[rate], spread)
        if side == MUTATION:
            fit_mutations(tumour, data, rate, usual, errors, fit)
        else:
            fill_odds(tumour, data, rate, errors)
            fit_cells(tumour, rate, usual, errors, fit)
        tumour.spreads[rate, side], shift, log_jacobian = propose_spread(
            rng, effects, data.centres[rate], spread, fit
        )
        tumour.logits[rate] += shift
        return log_jacobian
    if move == _SHIFT:
        tumour.logits[rate] += draw_step(rng, 1.0, information)
    elif move == _RECENTRE:
        shift = draw_step(rng, 1.0, len(effects) / spread**2)
        tumour.logits[rate] += shift
        for index in range(len(effects)):
            effects[index] -= shift
    elif move == _RESPREAD:
        log_factor = draw_step(rng, 1.0, 2.0 * len(effects))
        tumour.spreads[rate, side] *= math.exp(log_factor)
        return log_factor
    else:
        tumour.spreads[rate, side] = max(spread + draw_step(rng, 0.4, information), LEAST_SPREAD / 2)
        factor = tumour.spreads[rate, side] / spread
        for index in range(len(effects)):
            effects[index] *= factor
        return len(effects) * math.log(factor)
    return 0.0


@routine
def move_effects(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    power: float,
    errors: Errors,
    listing: Listing,
    scratch: RateScratch,
) -> None:
    """One by one. `power` is the inverse temperature. The odds, the agreement and the listing must be up to date."""
    for rate in range(2):
        _move_mutations(rng, tumour, data, rate, power, errors, scratch)
        _move_cells(rng, tumour, data, rate, power, errors, listing, scratch)


@routine
def move_rates(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    power: float,
    errors: Errors,
    listing: Listing,
    scratch: RateScratch,
) -> None:
    """The typical values and the spreads. Needs up to date what `move_effects` does."""
    for rate in range(2):
        entries = power * log_likelihood(errors, rate, scratch.before)
        prior, listed = _log_prior(tumour, data, rate), power * log_listing(data, listing, False)
        for move, side in _MOVES:
            copy(tumour.parameters, scratch.saved)
            fit = scratch.mutation_fit if side == MUTATION else scratch.cell_fit
            log_jacobian = _propose(rng, tumour, data, rate, move, side, errors, fit)
            new_entries, new_prior, new_listed = entries, _log_prior(tumour, data, rate), listed
            if move < _RECENTRE or side == MUTATION:
                refresh_called(tumour, data, rate, listing)
                new_listed = power * log_listing(data, listing, False)
            if move < _RECENTRE:
                fill_odds(tumour, data, rate, errors)
                new_entries = power * log_likelihood(errors, rate, scratch.before)
            if accept(rng, new_entries + new_prior + new_listed + log_jacobian - entries - prior - listed):
                entries, prior, listed = new_entries, new_prior, new_listed
            else:
                copy(scratch.saved, tumour.parameters)
        fill_odds(tumour, data, rate, errors)
        refresh_called(tumour, data, rate, listing)
