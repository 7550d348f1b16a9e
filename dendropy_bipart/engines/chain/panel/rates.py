"""Metropolis moves on a panel's error rates, given the genotypes.

Both rates move in one pass over the entries, each with its own test. The effects of strays are summed out. A move
on the cells' effects or on the levels is made without regard to the listing, and then tested on that as a whole.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, aligned_zeros
from ....kernels.jit import routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rng import Generator, accept, uniform
from ....kernels.rough import rough_log
from ....kernels.simd import filled, fma, load, store
from ..learned.effects import draw_step, propose_spread
from ..learned.priors import (
    CELL,
    FN,
    FP,
    MUTATION,
    log_logit_prior,
    log_spread_prior,
)
from ..learned.tumour import copy
from ..resolving import NONE
from .cell_effects import CellFit, fit_cells, fit_of, new_cell_fit, propose_effects
from .data import PanelData
from .entries import (
    Entries,
    fill_by_cell,
    fill_by_mutation,
    fill_cell_odds,
    fill_mutation_odds,
    n_blocks_of,
)
from .mutation_effects import Counts, count_errors, new_counts, propose_level
from .panel import Panel, new_panel
from .prior import Prior, hit_chance, log_leaf_listing, log_listing

_CELLS, _CELL_SPREAD, _TYPICAL, _MUTATION_SPREAD, _MUTATIONS, _LEVELS = range(6)
"""The moves, in their order."""
_LEVEL_STEPS = 12


class RateScratch(NamedTuple):
    saved: Panel
    """Its parameters are those from before the move."""
    fit: CellFit
    counts: Counts
    before: Floats
    after: Floats
    log_ratios: Floats
    """Rates by cells."""
    columns_before: Floats
    columns_after: Floats
    """Rates by mutations."""
    targets: Floats
    """By rate: the log posterior before a move, less the log of its Jacobian."""


def new_rate_scratch(data: PanelData) -> RateScratch:
    by_cell, by_mutation = aligned_zeros(3, 2, data.calls.shape[1]), np.zeros((2, 2, data.n_mutations))
    return RateScratch._make(
        [new_panel(data), new_cell_fit(data), new_counts(data), *by_cell, *by_mutation, np.zeros(2)]
    )


@routine
def log_likelihood(
    panel: Panel, data: PanelData, prior: Prior, entries: Entries, scratch: RateScratch
) -> float:
    """Of all entries, given that their sites are listed."""
    by_mutation, padding = scratch.columns_before, (data.calls.shape[1] - data.n_cells) * math.log(2)
    fill_by_mutation(data, entries, by_mutation)
    total = by_mutation.sum() + log_listing(panel, data, prior)
    for mutation in range(data.n_mutations):
        total += data.log_stray[mutation] if panel.clones.place[mutation] == NONE else padding
    return total


@routine
def moments(
    panel: Panel, data: PanelData, entries: Entries, rate: int, side: int
) -> tuple[int, float, float]:
    """How many effects there are, their sum, and the sum of their squares."""
    if side == MUTATION:
        total = square = 0.0
        for mutation in entries.on_tree[: entries.n_on_tree[0]]:
            total += panel.mutation_effects[rate, mutation]
            square += panel.mutation_effects[rate, mutation] ** 2
        return entries.n_on_tree[0], total, square
    totals = squares = filled(0.0, LANES)
    for block in range(n_blocks_of(data)):
        effects = load(panel.cell_effects[rate], block, LANES)
        totals, squares = totals + effects, fma(effects, effects, squares)
    return data.n_cells, lane_sum(totals), lane_sum(squares)


@routine
def _log_effects(spread: float, count: int, square: float) -> float:
    return log_spread_prior(spread) - count * math.log(spread) - square / (2 * spread**2)


@routine
def _log_target(panel: Panel, data: PanelData, entries: Entries, rate: int, by_mutation: Floats) -> float:
    total = by_mutation[rate].sum() + log_logit_prior(
        rate, panel.logits[rate], data.centres[rate], data.scales[rate]
    )
    for side in range(2):
        count, _, square = moments(panel, data, entries, rate, side)
        total += _log_effects(panel.spreads[rate, side], count, square)
    return total


@routine
def _move_cells(
    rng: Generator, panel: Panel, data: PanelData, prior: Prior, entries: Entries, scratch: RateScratch
) -> float:
    """Returns the change in the listing that the tests have taken in: of the cells that have private mutations."""
    clones, effects, old, log_ratios = (
        panel.clones,
        panel.cell_effects,
        scratch.saved.cell_effects,
        scratch.log_ratios,
    )
    fit_cells(panel, data, entries, scratch.fit)
    fill_by_cell(data, entries, scratch.before)
    for rate in range(2):
        propose_effects(rng, panel, data, rate, log_ratios[rate], fit_of(scratch.fit, rate))
    fill_cell_odds(panel, entries)
    fill_by_cell(data, entries, scratch.after)
    for block in range(log_ratios.size // LANES):
        gain = load(scratch.after, block, LANES) - load(scratch.before, block, LANES)
        store(log_ratios, block, load(log_ratios, block, LANES) + gain)
    for rate in range(2):
        for cell in range(data.n_cells):
            scratch.after[rate, cell] = 1 - uniform(rng)
        scratch.after[rate, data.n_cells :] = 1.0
    for block in range(log_ratios.size // LANES):
        store(
            log_ratios, block, load(log_ratios, block, LANES) - rough_log(load(scratch.after, block, LANES))
        )
    own, tested = scratch.before[FN], 0.0
    own[:] = 0.0
    for node in clones.order[: clones.n_nodes[0]]:
        if clones.size[node] == 1 and clones.n_mutations[node] and data.least_calls:
            cell = clones.cell_sum[node]
            hit = data.observed[cell] * hit_chance(prior, effects[FN, cell])
            change = log_leaf_listing(data, prior, hit) - log_leaf_listing(data, prior, prior.hits[cell])
            own[cell] += clones.n_mutations[node] * change
    for cell in range(data.n_cells):
        accepted = log_ratios[FN, cell] + own[cell] > 0
        effects[FN, cell], tested = (
            effects[FN, cell] if accepted else old[FN, cell],
            tested + accepted * own[cell],
        )
        effects[FP, cell] = effects[FP, cell] if log_ratios[FP, cell] > 0 else old[FP, cell]
    return tested


@routine
def _move_mutations(
    rng: Generator, panel: Panel, data: PanelData, entries: Entries, scratch: RateScratch
) -> None:
    effects, old = panel.mutation_effects, scratch.saved.mutation_effects
    for rate in range(2):
        for mutation in entries.on_tree[: entries.n_on_tree[0]]:
            effects[rate, mutation] += draw_step(
                rng, panel.spreads[rate, MUTATION], scratch.counts.errors[rate, mutation]
            )
    fill_mutation_odds(panel, data, entries)
    fill_by_mutation(data, entries, scratch.columns_after)
    for rate in range(2):
        for mutation in entries.on_tree[: entries.n_on_tree[0]]:
            log_ratio = (
                (old[rate, mutation] ** 2 - effects[rate, mutation] ** 2)
                / panel.spreads[rate, MUTATION] ** 2
                / 2
            )
            if not accept(
                rng,
                log_ratio + scratch.columns_after[rate, mutation] - scratch.columns_before[rate, mutation],
            ):
                effects[rate, mutation] = old[rate, mutation]


@routine
def _move_all(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    entries: Entries,
    move: int,
    listing: float,
    scratch: RateScratch,
) -> float:
    """Change every entry's rate at once. `columns_before` is kept up to date, and the new `listing` is returned."""
    saved, new_listing = scratch.saved, listing
    for rate in range(2):
        target = _log_target(panel, data, entries, rate, scratch.columns_before)
        if move == _CELL_SPREAD:
            effects, fit = panel.cell_effects[rate, : data.n_cells], fit_of(scratch.fit, rate)
            panel.spreads[rate, CELL], shift, log_jacobian = propose_spread(
                rng, effects, data.centres[rate], saved.spreads[rate, CELL], fit
            )
            panel.logits[rate] += shift
        else:
            moves_spread = move == _MUTATION_SPREAD
            log_jacobian = propose_level(rng, saved, panel, data, entries, rate, moves_spread, scratch.counts)
        scratch.targets[rate] = target - log_jacobian
        if rate == FN:  # It is tested first, so under the old fp.
            new_listing = log_listing(panel, data, prior)
    if move == _CELL_SPREAD:
        fill_cell_odds(panel, entries)
    fill_mutation_odds(panel, data, entries)
    fill_by_mutation(data, entries, scratch.columns_after)
    for rate in range(2):
        if rate == FP:
            new_listing = log_listing(panel, data, prior)
        proposed = _log_target(panel, data, entries, rate, scratch.columns_after) + new_listing
        if accept(rng, proposed - scratch.targets[rate] - listing):
            copy(scratch.columns_after[rate], scratch.columns_before[rate])
            listing = new_listing
        else:
            copy(saved.cell_effects[rate], panel.cell_effects[rate])
            copy(saved.mutation_effects[rate], panel.mutation_effects[rate])
            copy(saved.spreads[rate], panel.spreads[rate])
            panel.logits[rate] = saved.logits[rate]
    return listing


@routine
def _move_level(
    rng: Generator, panel: Panel, data: PanelData, entries: Entries, rate: int, side: int
) -> None:
    """Change a spread, and trade the typical logit against the effects. No entry's rate changes."""
    count, total, square = moments(panel, data, entries, rate, side)
    spread, shift, current = panel.spreads[rate, side], 0.0, -math.inf
    for step in range(_LEVEL_STEPS):
        new_spread, new_shift = spread, shift
        if step and uniform(rng) < 0.5:
            new_shift += draw_step(rng, 1.0, count / spread**2)
        elif step:
            new_spread *= math.exp(draw_step(rng, 1.0, 2.0 * count))
        proposed = log_logit_prior(
            rate, panel.logits[rate] + new_shift, data.centres[rate], data.scales[rate]
        )
        proposed += _log_effects(new_spread, count - 1, square + new_shift * (count * new_shift - 2 * total))
        if accept(rng, proposed - current):
            spread, shift, current = new_spread, new_shift, proposed
    panel.spreads[rate, side] = spread
    panel.logits[rate] += shift
    effects = panel.cell_effects[rate, : data.n_cells] if side == CELL else panel.mutation_effects[rate]
    for index in range(len(effects)):
        effects[index] -= shift


@routine
def move_rates(
    rng: Generator, panel: Panel, data: PanelData, prior: Prior, entries: Entries, scratch: RateScratch
) -> None:
    """The odds and the genotypes must be up to date. The effects of strays must be drawn anew afterwards."""
    listing = log_listing(panel, data, prior)
    count_errors(data, entries, scratch.counts)
    for move in range(_LEVELS + 2):
        copy(panel.parameters, scratch.saved.parameters)
        if move == _CELL_SPREAD:
            fill_by_mutation(data, entries, scratch.columns_before)
        if _CELL_SPREAD <= move < _MUTATIONS:
            listing = _move_all(rng, panel, data, prior, entries, move, listing, scratch)
        elif move == _MUTATIONS:
            _move_mutations(rng, panel, data, entries, scratch)
        else:
            tested = _move_cells(rng, panel, data, prior, entries, scratch) if move == _CELLS else 0.0
            for rate in range(2 * (move >= _LEVELS)):
                _move_level(rng, panel, data, entries, rate, move - _LEVELS)
            proposed = log_listing(panel, data, prior)
            if accept(rng, proposed - listing - tested):
                listing = proposed
            else:
                copy(scratch.saved.parameters, panel.parameters)
        if move <= _CELL_SPREAD or move == _LEVELS + CELL:
            fill_cell_odds(panel, entries)
        fill_mutation_odds(panel, data, entries)
