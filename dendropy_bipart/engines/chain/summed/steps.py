"""Metropolis steps on a panel's tree, shares and rates, with the cells summed out."""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Records
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept, below, uniform
from ..learned.concentrations import Occupancy, new_occupancy, scale_concentrations
from ..learned.priors import FN, INNER, STRAY, TRUNK
from ..learned.tumour import copy
from ..panel.clones import has_changed, only_difference, refresh, remember, restore
from ..panel.data import PanelData
from ..panel.marks import COMPANY, ORIGIN, SITE, MarkScratch
from ..panel.panel import Panel, new_panel
from ..panel.prior import Prior, fill_rising
from ..panel.rewiring import propose_nodes
from ..resolving import NONE
from .holding import EITHER, FREE, choose_rate, hold_share, settle_mutation
from .levels import Levels, new_levels
from .marks import chance_of_trying, shift_marks
from .mixture import (
    DOUBLETS,
    Mixture,
    fill_carriers,
    fill_chances,
    fill_class_odds,
    fill_mixture,
    new_mixture,
    update_errors,
)
from .proposals import (
    shift_cell_spread,
    shift_doublets,
    shift_effect,
    shift_frequency,
    shift_level,
    shift_share,
    swap_stray,
)
from .rows import Rows, log_rows
from .standin import log_prior_of, n_leaves_of

_CONCENTRATIONS, _SHARE, _DOUBLETS, _FREQUENCY, _NODES, _STRAY, _ORIGIN, _COMPANY, _SITE = range(9)
_SIZED_ORIGIN, _SIZED_SITE, _RIDGE, _EFFECT, _LEVEL, _CELL_SPREAD = range(9, 15)
_KINDS = np.repeat(np.arange(15), [6, 6, 1, 3, 8, 12, 27, 3, 12, 24, 8, 4, 4, 2, 5])
"""One is drawn for each step. Those from `_SIZED_ORIGIN` on change rates."""
_N_WITHOUT_RATES, _N_WITHOUT_SPREADS = np.searchsorted(_KINDS, [_SIZED_ORIGIN, _CELL_SPREAD]).tolist()
_FREE_SHARE, _FREE_RATES = 0.1, 0.6
"""Of the proposals, and of those for effects, that hold no share of signals."""
_FIRST_TEST = 6.0
"""What the prior's log ratio exceeds this by is tested first, which spares most hopeless steps the likelihood."""


class StepScratch(NamedTuple):
    mixture: Mixture
    before: Mixture
    saved: Panel
    """These two hold the shares and the rates before a step."""
    levels: Levels
    occupancy: Occupancy


def new_step_scratch(data: PanelData, panel: Panel, n_mutations: int) -> StepScratch:
    return StepScratch(
        new_mixture(panel.clones, n_mutations),
        new_mixture(panel.clones, n_mutations),
        new_panel(data),
        new_levels(),
        new_occupancy(len(panel.clones.parent)),
    )


@routine
def keep_numbers(panel: Panel, scratch: StepScratch) -> None:
    copy(scratch.mixture.state, scratch.before.state)
    copy(panel.rates, scratch.saved.rates)


@routine
def restore_numbers(panel: Panel, scratch: StepScratch) -> None:
    copy(scratch.before.state, scratch.mixture.state)
    copy(scratch.saved.rates, panel.rates)


@routine
def _move_concentrations(rng: Generator, panel: Panel, n_leaves: int, occupancy: Occupancy) -> None:
    clones, count = panel.clones, 0
    for position in range(clones.n_nodes[0] + 1):
        node = clones.order[position - 1] if position else NONE
        occupancy.kinds[count] = INNER if position > 1 else TRUNK if position else STRAY
        occupancy.counts[count] = clones.n_mutations[node]
        count += clones.n_mutations[node] > 0
    scale_concentrations(rng, panel.concentrations, n_leaves, occupancy, count)


@routine
def _hold_shares(
    rng: Generator, panel: Panel, data: PanelData, held: int, left_out: int, scratch: StepScratch
) -> float:
    """Of all mutations on the tree but one."""
    log_ratio = 0.0
    update_errors(panel, data, scratch.mixture)
    for mutation in range(data.n_mutations):
        if log_ratio > -math.inf and panel.clones.place[mutation] != NONE and mutation != left_out:
            rate = choose_rate(rng, data, mutation, held)
            log_ratio += hold_share(panel, data, mutation, rate, scratch.before, scratch.mixture)
    return log_ratio


@inline
def _unless_free(rng: Generator, data: PanelData, held: int, share: float) -> int:
    return FREE if not data.learns_rates or uniform(rng) < share else held


@routine
def _propose_for_all(
    rng: Generator, panel: Panel, data: PanelData, kind: int, mutation: int, scratch: StepScratch
) -> float:
    """The kinds after which every mutation is held alike."""
    clones, mixture, rate = panel.clones, scratch.mixture, below(rng, 2)
    held, free = EITHER, _FREE_SHARE
    if kind == _SHARE:
        log_ratio = shift_share(rng, clones, mixture.shares)
    elif kind == _DOUBLETS:
        log_ratio = shift_doublets(rng, clones, mixture.shares) if mixture.shares[DOUBLETS] else -math.inf
    elif kind == _NODES:
        log_ratio = propose_nodes(rng, clones, data.n_deletions > 0)
    elif kind == _CELL_SPREAD:
        log_ratio, held = shift_cell_spread(rng, panel, rate), rate
        fill_class_odds(panel, rate, mixture)
    elif kind == _EFFECT:
        log_ratio, held, free = shift_effect(rng, panel, rate, mutation), 1 - rate, _FREE_RATES
    else:
        log_ratio, held, free = shift_level(rng, panel, rate), 1 - rate, _FREE_RATES
    if log_ratio == -math.inf:
        return log_ratio
    if kind <= _NODES:
        fill_carriers(clones, mixture)
    return log_ratio + _hold_shares(rng, panel, data, _unless_free(rng, data, held, free), NONE, scratch)


@inline
def _marks_of(kind: int) -> int:
    return SITE if kind in (_SITE, _SIZED_SITE) else ORIGIN if kind in (_ORIGIN, _SIZED_ORIGIN) else COMPANY


@routine
def _propose_for_one(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    rows: Rows,
    power: float,
    kind: int,
    mutation: int,
    marks: MarkScratch,
    scratch: StepScratch,
) -> float:
    """The kinds in which one mutation may enter or leave the tree, or size a node."""
    clones, mixture, sizes = panel.clones, scratch.mixture, kind >= _SIZED_ORIGIN
    was_stray, was_sized, sized = clones.place[mutation] == NONE, False, NONE
    if kind == _STRAY:
        log_ratio = swap_stray(clones, mutation)
    elif kind == _RIDGE:
        sized, was_stray, was_sized = clones.order[below(rng, clones.n_nodes[0])], False, True
        mutation = only_difference(clones, sized)
        log_ratio = -math.inf if mutation == NONE or sized == clones.order[0] else 0.0
    else:
        log_ratio, was_sized, sized = shift_marks(
            rng, clones, _marks_of(kind), mutation, sizes, mixture.shares, marks
        )
    if log_ratio == -math.inf or not (was_sized or has_changed(clones)):
        return -math.inf
    if kind != _RIDGE:
        refresh(clones)
        fill_carriers(clones, mixture)
    held = EITHER if sizes else _unless_free(rng, data, FN if kind == _STRAY else EITHER, _FREE_SHARE)
    settles = was_sized or sized != NONE or was_stray != (clones.place[mutation] == NONE)
    log_ratio += _hold_shares(rng, panel, data, held, mutation if settles else NONE, scratch)
    if log_ratio == -math.inf or not settles:
        return log_ratio
    rate, effects = choose_rate(rng, data, mutation, held), scratch.saved.mutation_effects
    return log_ratio + settle_mutation(
        rng,
        panel,
        data,
        rows,
        power,
        mutation,
        rate,
        was_stray,
        was_sized,
        sized,
        effects,
        scratch.before,
        mixture,
    )


@routine
def make_steps(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    rows: Rows,
    power: float,
    mix: Records,
    fixes_spreads: bool,
    marks: MarkScratch,
    scratch: StepScratch,
) -> float:
    """`power` is the inverse temperature, and the levels must be summed out. Returns the log-likelihood of the rows."""
    mixture, n_kinds = scratch.mixture, _N_WITHOUT_SPREADS if fixes_spreads else len(_KINDS)
    n_kinds = n_kinds if data.learns_rates else _N_WITHOUT_RATES
    fill_mixture(panel, data, mixture)
    fill_chances(panel, False, mixture)
    log_prior, entries = (
        log_prior_of(panel, data, prior, mixture.shares, scratch.levels),
        log_rows(rows, mixture.chances),
    )
    keep_numbers(panel, scratch)
    for _ in range(int(mix.summed)):
        kind = _KINDS[below(rng, n_kinds)]
        if kind == _CONCENTRATIONS:
            if mix.concentrations:
                _move_concentrations(rng, panel, n_leaves_of(data, mixture.shares), scratch.occupancy)
                fill_rising(panel, prior)
                keep_numbers(panel, scratch)
                log_prior = log_prior_of(panel, data, prior, mixture.shares, scratch.levels)
            continue
        mutation, changes_tree = below(rng, data.n_mutations), _NODES <= kind < _RIDGE
        tried = chance_of_trying(panel.clones, _marks_of(kind), mutation, mixture.shares)
        if uniform(rng) >= tried:
            continue
        if changes_tree:
            remember(panel.clones)
        if kind == _FREQUENCY:
            log_ratio = shift_frequency(rng, panel, mutation)
        elif _STRAY <= kind <= _RIDGE:
            log_ratio = _propose_for_one(rng, panel, data, rows, power, kind, mutation, marks, scratch)
        else:
            log_ratio = _propose_for_all(rng, panel, data, kind, mutation, scratch)
        if log_ratio > -math.inf:
            log_ratio += math.log(
                chance_of_trying(panel.clones, _marks_of(kind), mutation, mixture.shares) / tried
            )
            new_prior = log_prior_of(panel, data, prior, mixture.shares, scratch.levels)
            log_ratio += new_prior - log_prior
            rest = min(max(log_ratio, -_FIRST_TEST), _FIRST_TEST)
            if accept(rng, log_ratio - rest):
                fill_chances(panel, False, mixture)
                new_entries = log_rows(rows, mixture.chances)
                if accept(rng, rest + power * (new_entries - entries)):
                    log_prior, entries = new_prior, new_entries
                    keep_numbers(panel, scratch)
                    continue
        if changes_tree:
            restore(panel.clones)
        restore_numbers(panel, scratch)
    return entries
