"""Metropolis steps on a panel's tree, shares and rates, with the cells summed out.

Given the nodes' shares of the leaves and the share of doublets, cells are independent, but for what depends on the
exact counts: that no node is empty, that one cell makes a leaf, and the listing. The steps take a smooth *stand-in*
for that.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept, below, uniform
from ..learned.concentrations import log_normaliser
from ..learned.priors import CELL, FN, INNER, TRUNK, log_spread_prior
from ..learned.tumour import copy
from ..panel.clones import Clones, refresh, remember, restore
from ..panel.data import PanelData
from ..panel.marks import COMPANY, ORIGIN, SITE, MarkScratch
from ..panel.panel import Panel, new_panel
from ..panel.prior import Prior, log_off_nodes
from ..panel.rewiring import propose_nodes
from ..resolving import NONE
from .holding import EITHER, FREE, follow_effects, hold_share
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
    log_level_prior,
    move_level,
    shift_cell_spread,
    shift_doublets,
    shift_effect,
    shift_frequency,
    shift_level,
    shift_marks,
    shift_share,
    swap_stray,
)
from .rows import Rows, log_rows

_SHARE, _DOUBLETS, _FREQUENCY, _NODES, _STRAY, _ORIGIN, _COMPANY, _SITE = range(8)
_EFFECT, _CELL_SPREAD, _LEVEL, _SILENT_LEVEL = range(8, 12)
_KINDS = np.repeat(np.arange(12), [8, 1, 3, 8, 12, 18, 2, 7, 4, 2, 2, 4])
"""One is drawn for each step. Those from `_EFFECT` on change rates."""
_N_WITHOUT_RATES = int(np.count_nonzero(_KINDS < _EFFECT))
_FIRST_TEST = 6.0
"""What the prior's log ratio exceeds this by is tested first, which spares most hopeless steps the likelihood."""


class StepScratch(NamedTuple):
    mixture: Mixture
    before: Mixture
    saved: Panel
    """These two hold the shares and the rates before a step."""


def new_step_scratch(data: PanelData, panel: Panel, n_mutations: int) -> StepScratch:
    return StepScratch(
        new_mixture(panel.clones, n_mutations),
        new_mixture(panel.clones, n_mutations),
        new_panel(data),
    )


@inline
def n_leaves_of(data: PanelData, shares: Floats) -> int:
    return int(data.n_cells * (1 + shares[DOUBLETS]))


@routine
def log_stand_in(panel: Panel, data: PanelData, prior: Prior, shares: Floats) -> float:
    clones, n_leaves = panel.clones, n_leaves_of(data, shares)
    if n_leaves > data.n_cells + data.most_doublets:
        return -math.inf
    total = log_off_nodes(clones, data, prior, n_leaves) + (clones.n_nodes[0] - 1) / 2 * math.log(n_leaves)
    for node in clones.order[: clones.n_nodes[0]]:
        is_root, size = clones.parent[node] == NONE, data.n_cells * shares[node]
        if not (size > 0 and (is_root or clones.n_mutations[node] or clones.n_deletions[node])):
            return -math.inf
        total += prior.log_rising[TRUNK if is_root else INNER, clones.n_mutations[node]]
        total -= 0.0 if clones.n_children[node] else 2 * math.log1p(0.5 / size)
    return total + log_normaliser(panel.concentrations, n_leaves, data.n_mutations)


@routine
def _log_prior(panel: Panel, data: PanelData, prior: Prior, shares: Floats) -> float:
    clones, total = panel.clones, log_stand_in(panel, data, prior, shares)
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
        total += log_spread_prior(panel.spreads[rate, CELL]) + log_level_prior(panel, data, rate, 0.0, 1.0)
    return total


@routine
def _strays(clones: Clones) -> int:
    bits = 0
    for mutation in range(len(clones.deletion)):
        bits |= (clones.place[mutation] == NONE) << mutation
    return bits


@routine
def _propose(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    rows: Rows,
    power: float,
    kind: int,
    marks: MarkScratch,
    scratch: StepScratch,
) -> float:
    clones, mixture, rate, held = panel.clones, scratch.mixture, below(rng, 2), EITHER
    strays, old_effects = _strays(clones), scratch.saved.mutation_effects
    if kind == _FREQUENCY:
        return shift_frequency(rng, panel)
    if kind == _SHARE:
        log_ratio = shift_share(rng, clones, mixture.shares)
    elif kind == _DOUBLETS:
        log_ratio = shift_doublets(rng, clones, mixture.shares) if mixture.shares[DOUBLETS] else -math.inf
    elif kind == _NODES:
        log_ratio = propose_nodes(rng, clones, data.n_deletions > 0)
    elif kind == _STRAY:
        log_ratio, held = swap_stray(rng, clones), FN
    elif kind < _EFFECT:
        what = ORIGIN if kind == _ORIGIN else COMPANY if kind == _COMPANY else SITE
        log_ratio = shift_marks(rng, clones, what, mixture.shares, marks)
    elif kind == _CELL_SPREAD:
        log_ratio, held = shift_cell_spread(rng, panel, rate), rate
        fill_class_odds(panel, rate, mixture)
    else:
        log_ratio = shift_effect(rng, panel, rate) if kind == _EFFECT else shift_level(rng, panel, rate)
        held = 1 - rate
    if log_ratio == -math.inf:
        return log_ratio
    if _NODES < kind < _EFFECT:
        refresh(clones)
    if kind < _EFFECT:
        fill_carriers(clones, mixture)
    update_errors(panel, data, mixture)
    if not data.learns_rates or uniform(rng) < (0.6 if kind in (_EFFECT, _LEVEL) else 0.2):
        held = FREE
    for mutation in range(data.n_mutations):
        was_stray = strays >> mutation & 1 == 1
        if log_ratio > -math.inf:
            log_ratio += hold_share(
                rng, panel, data, rows, power, mutation, was_stray, held, scratch.before, mixture
            )
    if held != FREE and kind != _LEVEL and log_ratio > -math.inf and _strays(clones) == strays:
        for rate in range(2):
            log_ratio += follow_effects(panel, rate, old_effects[rate]) if uniform(rng) < 0.5 else 0.0
    return log_ratio


@routine
def make_steps(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    rows: Rows,
    power: float,
    count: int,
    marks: MarkScratch,
    scratch: StepScratch,
) -> float:
    """`power` is the inverse temperature. Returns the log-likelihood of the rows."""
    mixture, n_kinds = scratch.mixture, len(_KINDS) if data.learns_rates else _N_WITHOUT_RATES
    fill_mixture(panel, data, mixture)
    fill_chances(panel, False, mixture)
    log_prior, entries = _log_prior(panel, data, prior, mixture.shares), log_rows(rows, mixture.chances)
    copy(mixture.state, scratch.before.state)
    for _ in range(count):
        kind = _KINDS[below(rng, n_kinds)]
        if kind == _SILENT_LEVEL:
            log_prior += move_level(rng, panel, data, below(rng, 2))
            continue
        changes_tree = _NODES <= kind < _EFFECT
        if changes_tree:
            remember(panel.clones)
        copy(panel.rates, scratch.saved.rates)
        log_ratio = _propose(rng, panel, data, rows, power, kind, marks, scratch)
        if log_ratio > -math.inf:
            new_prior = _log_prior(panel, data, prior, mixture.shares)
            log_ratio += new_prior - log_prior
            rest = min(max(log_ratio, -_FIRST_TEST), _FIRST_TEST)
            if accept(rng, log_ratio - rest):
                fill_chances(panel, False, mixture)
                new_entries = log_rows(rows, mixture.chances)
                if accept(rng, rest + power * (new_entries - entries)):
                    log_prior, entries = new_prior, new_entries
                    copy(mixture.state, scratch.before.state)
                    continue
        if changes_tree:
            restore(panel.clones)
        copy(scratch.before.state, mixture.state)
        copy(scratch.saved.rates, panel.rates)
    return entries
