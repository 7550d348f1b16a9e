"""The move: merge the rows, make many Metropolis steps with the cells summed out, and draw the cells.

Given the nodes' shares of the leaves and the share of doublets, cells are independent, but for what depends on the
exact counts: that no node is empty, that one cell makes a leaf, and the listing. The steps take a smooth stand-in
for that, and one test at the end puts it right.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints
from ....kernels.jit import routine
from ....kernels.rng import Generator, accept, below, uniform
from ....kernels.variates import log_beta, log_gamma
from ..learned.concentrations import log_normaliser
from ..learned.priors import CELL, INNER, MUTATION, TRUNK, log_logit_prior, log_spread_prior
from ..learned.tumour import copy
from ..panel.clones import Clones, degree_of, refresh, remember, restore
from ..panel.data import PanelData
from ..panel.entries import Entries
from ..panel.marks import COMPANY, ORIGIN, SITE, MarkScratch
from ..panel.panel import Panel, copy_cells, new_panel, recount
from ..panel.prior import Prior, log_branch, log_listing, log_off_nodes
from ..panel.rewiring import propose_nodes
from ..resolving import NONE
from .holding import EITHER, FREE, draw_frequency, follow_effects, hold_share, log_effect_prior
from .mixture import (
    DOUBLETS,
    MOST_MUTATIONS,
    Mixture,
    fill_carriers,
    fill_class_odds,
    fill_errors,
    log_likelihood,
    new_mixture,
)
from .proposals import (
    shift_cell_spread,
    shift_doublets,
    shift_effect,
    shift_level,
    shift_marks,
    shift_share,
    swap_stray,
)
from .restoring import Draws, draw_cells, new_draws
from .rows import Rows, draw_rows, new_rows

_SHARE, _DOUBLETS, _NODES, _STRAY, _ORIGIN, _COMPANY, _SITE = range(7)
_EFFECT, _CELL_SPREAD, _LEVEL, _SILENT_LEVEL = range(7, 11)
_KINDS = np.repeat(np.arange(11), [8, 1, 6, 4, 14, 2, 4, 4, 2, 2, 8])
"""One is drawn for each step. Those from `_EFFECT` on change rates."""
_N_WITHOUT_RATES = int(np.count_nonzero(_KINDS < _EFFECT))
_FIRST_TEST = 6.0
"""What the prior's log ratio exceeds this by is tested first, which spares most hopeless steps the likelihood."""


class SummedScratch(NamedTuple):
    rows: Rows
    mixture: Mixture
    before: Mixture
    saved: Panel
    """These two hold the shares and the rates before a step,"""
    record: Ints
    """and this the tree before the move."""
    draws: Draws


def new_summed_scratch(data: PanelData, panel: Panel) -> SummedScratch:
    rows = new_rows(*((data.n_cells, data.n_mutations) if data.n_mutations <= MOST_MUTATIONS else (0, 0)))
    mixture, before = new_mixture(panel.clones, rows), new_mixture(panel.clones, rows)
    return SummedScratch(
        rows, mixture, before, new_panel(data), panel.clones.record.copy(), new_draws(mixture)
    )


@routine
def _log_stand_in(panel: Panel, data: PanelData, prior: Prior, shares: Floats) -> float:
    clones, n_leaves = panel.clones, int(data.n_cells * (1 + shares[DOUBLETS]))
    total = log_off_nodes(clones, data, prior, n_leaves) + (clones.n_nodes[0] - 1) / 2 * math.log(n_leaves)
    for node in clones.order[: clones.n_nodes[0]]:
        is_root, size = clones.parent[node] == NONE, data.n_cells * shares[node]
        if not (size > 0 and (is_root or clones.n_mutations[node] or clones.n_deletions[node])):
            return -math.inf
        total += prior.log_rising[TRUNK if is_root else INNER, clones.n_mutations[node]]
        total -= 0.0 if clones.n_children[node] else 2 * math.log1p(0.5 / size)
    return total + log_normaliser(panel.concentrations, n_leaves, data.n_mutations)


@routine
def _log_correction(panel: Panel, data: PanelData, prior: Prior, shares: Floats) -> float:
    """The true weight over the stand-in."""
    clones, n_nodes = panel.clones, panel.clones.n_nodes[0]
    n_leaves = clones.size[clones.order[0]]
    log_listing(panel, data, prior)
    total = log_off_nodes(clones, data, prior, n_leaves) - _log_stand_in(panel, data, prior, shares)
    for node in clones.order[:n_nodes]:
        total += log_branch(clones, data, prior, node)
    total += math.lgamma(n_leaves + n_nodes / 2 - 1) - math.lgamma(n_leaves - 0.5)
    return total + log_normaliser(panel.concentrations, n_leaves, data.n_mutations)


@routine
def _log_prior(panel: Panel, data: PanelData, prior: Prior, shares: Floats) -> float:
    clones, total = panel.clones, _log_stand_in(panel, data, prior, shares)
    if total == -math.inf:
        return total
    for node in clones.order[: clones.n_nodes[0]]:
        total += (clones.n_children[node] - 1.5) * math.log(shares[node]) - math.log(math.pi) / 2
    if shares[DOUBLETS]:
        total += (data.doublet_prior[0] - 1) * math.log(shares[DOUBLETS])
        total += (data.doublet_prior[1] - 1) * math.log1p(-shares[DOUBLETS])
    for mutation in range(data.n_mutations):
        total += data.stray_listing[mutation] if clones.place[mutation] == NONE else 0.0
    for rate in range(2 * data.learns_rates):
        total += log_logit_prior(rate, panel.logits[rate], data.centres[rate], data.scales[rate])
        total += log_spread_prior(panel.spreads[rate, CELL]) + log_spread_prior(panel.spreads[rate, MUTATION])
        for mutation in range(data.n_mutations):
            total += log_effect_prior(panel, rate, mutation)
    return total


@routine
def _fill_all_errors(panel: Panel, data: PanelData, mixture: Mixture) -> None:
    for rate in range(2):
        for mutation in range(data.n_mutations):
            fill_errors(panel, data, rate, mutation, mixture)


@routine
def _strays(clones: Clones) -> int:
    bits = 0
    for mutation in range(len(clones.deletion)):
        bits |= (clones.place[mutation] == NONE) << mutation
    return bits


@routine
def _propose(
    rng: Generator, panel: Panel, data: PanelData, kind: int, marks: MarkScratch, scratch: SummedScratch
) -> float:
    clones, mixture, rate, held = panel.clones, scratch.mixture, below(rng, 2), EITHER
    strays, old_effects = _strays(clones), scratch.saved.mutation_effects
    if kind == _SILENT_LEVEL:
        return shift_level(rng, panel, rate, True)
    if kind == _SHARE:
        log_ratio = shift_share(rng, clones, mixture.shares)
    elif kind == _DOUBLETS:
        log_ratio = shift_doublets(rng, clones, mixture.shares) if mixture.shares[DOUBLETS] else -math.inf
    elif kind == _NODES:
        log_ratio = propose_nodes(rng, clones, data.n_deletions > 0)
    elif kind == _STRAY:
        log_ratio = swap_stray(rng, clones)
    elif kind < _EFFECT:
        what = ORIGIN if kind == _ORIGIN else COMPANY if kind == _COMPANY else SITE
        log_ratio = shift_marks(rng, clones, what, mixture.shares, marks)
    elif kind == _CELL_SPREAD:
        log_ratio, held = shift_cell_spread(rng, panel, rate), rate
        fill_class_odds(panel, mixture)
    else:
        log_ratio = (
            shift_effect(rng, panel, rate) if kind == _EFFECT else shift_level(rng, panel, rate, False)
        )
        held = 1 - rate
    if log_ratio == -math.inf:
        return log_ratio
    if _NODES <= kind < _EFFECT:
        refresh(clones)
    fill_carriers(clones, mixture)
    _fill_all_errors(panel, data, mixture)
    if not data.learns_rates or uniform(rng) < (0.6 if kind in (_EFFECT, _LEVEL) else 0.2):
        held = FREE
    for mutation in range(data.n_mutations):
        was_stray = strays >> mutation & 1 == 1
        if log_ratio > -math.inf:
            log_ratio += hold_share(
                rng, panel, data, scratch.rows, mutation, was_stray, held, scratch.before, mixture
            )
    if held != FREE and kind != _LEVEL and log_ratio > -math.inf and _strays(clones) == strays:
        for rate in range(2):
            log_ratio += follow_effects(panel, rate, old_effects[rate]) if uniform(rng) < 0.5 else 0.0
    return log_ratio


@routine
def _make_steps(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    count: int,
    marks: MarkScratch,
    scratch: SummedScratch,
) -> None:
    mixture, n_kinds = scratch.mixture, len(_KINDS) if data.learns_rates else _N_WITHOUT_RATES
    fill_class_odds(panel, mixture)
    fill_carriers(panel.clones, mixture)
    _fill_all_errors(panel, data, mixture)
    log_prior, entries = (
        _log_prior(panel, data, prior, mixture.shares),
        log_likelihood(panel, scratch.rows, False, mixture),
    )
    for _ in range(count):
        kind = _KINDS[below(rng, n_kinds)]
        changes_tree = _NODES <= kind < _EFFECT
        if changes_tree:
            remember(panel.clones)
        copy(mixture.state, scratch.before.state)
        copy(panel.rates, scratch.saved.rates)
        log_ratio = _propose(rng, panel, data, kind, marks, scratch)
        if log_ratio > -math.inf:
            new_prior = _log_prior(panel, data, prior, mixture.shares)
            log_ratio += new_prior - log_prior
            rest = min(max(log_ratio, -_FIRST_TEST), _FIRST_TEST)
            if accept(rng, log_ratio - rest):
                new_entries = (
                    entries if kind == _SILENT_LEVEL else log_likelihood(panel, scratch.rows, False, mixture)
                )
                if accept(rng, rest + new_entries - entries):
                    log_prior, entries = new_prior, new_entries
                    continue
        if changes_tree:
            restore(panel.clones)
        copy(scratch.before.state, mixture.state)
        copy(scratch.saved.rates, panel.rates)


@routine
def _draw_shares(rng: Generator, panel: Panel, data: PanelData, has_doublets: bool, shares: Floats) -> None:
    clones, total = panel.clones, 0.0
    for node in clones.order[: clones.n_nodes[0]]:
        shares[node] = math.exp(log_gamma(rng, degree_of(clones, node) - 0.5))
        total += shares[node]
    for node in clones.order[: clones.n_nodes[0]]:
        shares[node] /= total
    n_doublets, weights = clones.size[clones.order[0]] - data.n_cells, data.doublet_prior
    log_share = log_beta(rng, weights[0] + n_doublets, weights[1] + data.n_cells - n_doublets)[0]
    shares[DOUBLETS] = math.exp(log_share) * has_doublets


@routine
def move_summed(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    entries: Entries,
    count: int,
    has_doublets: bool,
    saved: Panel,
    marks: MarkScratch,
    scratch: SummedScratch,
) -> None:
    """Make `count` steps. The odds and the genotypes must be up to date before, and are not after."""
    clones, mixture = panel.clones, scratch.mixture
    draw_rows(rng, panel, data, entries, scratch.rows)
    for mutation in range(data.n_mutations):
        if clones.place[mutation] == NONE:
            draw_frequency(rng, panel, scratch.rows, mutation)
    _draw_shares(rng, panel, data, has_doublets, mixture.shares)
    before = _log_correction(panel, data, prior, mixture.shares)
    copy_cells(panel, saved)
    copy(panel.rates, saved.rates)
    for index in range(len(clones.record)):
        scratch.record[index] = clones.record[index]
    _make_steps(rng, panel, data, prior, count, marks, scratch)
    _fill_all_errors(panel, data, mixture)
    log_likelihood(panel, scratch.rows, True, mixture)
    draw_cells(rng, panel, scratch.rows, mixture, scratch.draws)
    recount(panel)
    if not accept(rng, _log_correction(panel, data, prior, mixture.shares) - before):
        copy_cells(saved, panel)
        copy(saved.rates, panel.rates)
        for index in range(len(clones.record)):
            clones.record[index] = scratch.record[index]
        refresh(clones)
