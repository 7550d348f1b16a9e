"""The move: let the ladder offer a tree, shares and rates, and then draw all cells.

The offer is tested on the likelihood of the cells, against that of the merged rows. A second test, once the cells
are drawn, puts the stand-in for the prior right.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, Records
from ....kernels.jit import routine
from ....kernels.rng import Generator, accept, below, uniform
from ....kernels.variates import log_beta, log_gamma
from ..learned.concentrations import log_normaliser
from ..learned.tumour import copy
from ..panel.clones import degree_of, refresh
from ..panel.data import PanelData
from ..panel.marks import MarkScratch
from ..panel.panel import Panel, copy_cells, recount
from ..panel.prior import Prior, fill_rising, log_branch, log_listing, log_off_nodes
from .ladder import Ladder, climb, exchange, new_ladder, start_ladder
from .mixture import DOUBLETS, fill_chances, fill_mixture
from .modes import Modes
from .restoring import Draws, draw_cells, new_draws
from .rows import Rows, log_rows
from .scouts import scout
from .signals import Signals, log_cells, new_signals
from .standin import log_stand_in
from .steps import StepScratch, new_step_scratch

_WARM_OFFERS = 0.05
"""The share that come from a heated level. The rows may overrate how poor a poor state is, so the coldest level
alone might never take one off the chain."""


class SummedScratch(NamedTuple):
    signals: Signals
    steps: StepScratch
    draws: Draws
    ladder: Ladder
    record: Ints
    tree: Ints
    numbers: Floats
    """From before the move: the record of the clones, and the replica that is offered, or else a scout."""


def new_summed_scratch(data: PanelData, rows: Rows, panel: Panel, n_visits: int) -> SummedScratch:
    ladder = new_ladder(data, rows, n_visits)
    steps = new_step_scratch(data, panel, len(rows.totals))
    return SummedScratch(
        signals=new_signals(data.calls[: len(rows.totals), : data.n_cells]),
        steps=steps,
        draws=new_draws(steps.mixture, data.n_cells),
        ladder=ladder,
        record=panel.clones.record.copy(),
        tree=np.zeros(ladder.trees.shape[1], np.int64),
        numbers=np.zeros(ladder.numbers.shape[1]),
    )


@routine
def _log_correction(panel: Panel, data: PanelData, prior: Prior, shares: Floats) -> float:
    """The true weight over the stand-in."""
    clones, n_nodes = panel.clones, panel.clones.n_nodes[0]
    n_leaves = clones.size[clones.order[0]]
    if n_leaves > data.n_cells + data.most_doublets:
        return -math.inf
    log_listing(panel, data, prior)
    total = log_off_nodes(clones, data, prior, n_leaves) - log_stand_in(panel, data, prior, shares)
    for node in clones.order[:n_nodes]:
        total += log_branch(clones, data, prior, node)
    total += math.lgamma(n_leaves + n_nodes / 2 - 1) - math.lgamma(n_leaves - 0.5)
    return total + log_normaliser(panel.concentrations, n_leaves, data.n_mutations)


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
def _log_excess(
    rng: Generator, panel: Panel, data: PanelData, power: float, draws: bool, scratch: SummedScratch
) -> float:
    """The likelihood of the cells over that of the rows, at an inverse temperature. It may draw the signals."""
    mixture = scratch.steps.mixture
    fill_mixture(panel, data, mixture)
    fill_chances(panel, draws, mixture)
    of_cells = log_cells(rng, mixture.chances, draws, scratch.signals)
    return of_cells - power * log_rows(scratch.ladder.rows, mixture.chances)


@routine
def move_summed(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    mix: Records,
    modes: Modes,
    saved: Panel,
    marks: MarkScratch,
    scratch: SummedScratch,
) -> None:
    """The odds and `prior` must be filled anew afterwards."""
    clones, mixture, ladder = panel.clones, scratch.steps.mixture, scratch.ladder
    if not ladder.numbers[0].any():
        _draw_shares(rng, panel, data, mix.doublets > 0, mixture.shares)
        start_ladder(panel, mixture.shares, ladder)
    climb(rng, data, prior, mix, modes, ladder, marks, scratch.steps)
    if uniform(rng) < mix.scouts and len(ladder.visits.rows):
        copy(ladder.trees[ladder.replica_at[0]], scratch.tree)
        copy(ladder.numbers[ladder.replica_at[0]], scratch.numbers)
        exchange(ladder.panel, mixture.shares, scratch.tree, scratch.numbers, prior)
        scout(rng, ladder.panel, data, prior, ladder.rows, mix, ladder.visits, marks, scratch.steps)
    level = 1 + below(rng, len(ladder.replica_at) - 1) if uniform(rng) < _WARM_OFFERS else 0
    replica, power = ladder.replica_at[level], ladder.inverse_temperatures[level]
    tree, numbers = ladder.trees[replica], ladder.numbers[replica]
    fill_rising(panel, prior)
    _draw_shares(rng, panel, data, mix.doublets > 0, mixture.shares)
    before = _log_correction(panel, data, prior, mixture.shares)
    excess = _log_excess(rng, panel, data, power, False, scratch)
    copy(panel.rates, saved.rates)
    copy(clones.record, scratch.record)
    copy(tree, scratch.tree)
    copy(numbers, scratch.numbers)
    exchange(panel, mixture.shares, tree, numbers, prior)
    if accept(rng, _log_excess(rng, panel, data, power, True, scratch) - excess):
        copy_cells(panel, saved)
        draw_cells(rng, panel, scratch.signals.patterns, mixture, scratch.draws)
        recount(panel)
        if accept(rng, _log_correction(panel, data, prior, mixture.shares) - before):
            return
        copy_cells(saved, panel)
    copy(saved.rates, panel.rates)
    copy(scratch.record, clones.record)
    copy(scratch.tree, tree)
    copy(scratch.numbers, numbers)
    refresh(clones)
