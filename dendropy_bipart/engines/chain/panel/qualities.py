"""Changing a cell's effect on an error rate together with its node.

A cell with few calls may be a poor cell of a late clone or a good one of an early clone, and neither the effect
nor the node can change alone. The move takes some of the single cells, among the nodes that have two others.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, aligned_zeros
from ....kernels.jit import routine
from ....kernels.lanes import LANES
from ....kernels.rng import Generator, accept, uniform
from ....kernels.rough import rough_exp, rough_log, softplus
from ....kernels.simd import filled, load, store
from ....kernels.wide import log, times
from ..learned.priors import CELL, FN, FP
from ..resolving import NONE
from .data import PanelData
from .entries import RUN, Entries, fill_cell_odds, likelihoods_at
from .panel import Panel, copy_cells, recount
from .prior import Prior, log_listing
from .weighing import NEVER, Weighing, draw_positions, draw_weights, weigh_nodes

_SCALE = 0.8
"""Of the logistic proposal, in spreads. It is wider than the prior, as the cells in question are in its tails."""


class QualityScratch(NamedTuple):
    rates: Ints
    """That which each vector of cells changes, if any."""
    n_others: Ints
    log_ratios: Floats
    draws: Floats


def new_quality_scratch(data: PanelData, panel: Panel) -> QualityScratch:
    n_blocks = data.calls.shape[1] // LANES
    return QualityScratch(np.zeros(n_blocks, np.int64), np.zeros_like(panel.label), *aligned_zeros(2, LANES))


@routine
def _add_log_target(
    panel: Panel,
    data: PanelData,
    entries: Entries,
    block: int,
    rate: int,
    sign: float,
    weighing: Weighing,
    logs: Floats,
) -> None:
    """Add the posterior of the cells' effects over their proposal, with the nodes summed out."""
    empty, n_on_tree = (filled(1.0, LANES), filled(0.0, LANES)), entries.n_on_tree[0]
    for start in range(0, n_on_tree, RUN):
        above = below = filled(1.0, LANES)
        for mutation in entries.on_tree[start : min(start + RUN, n_on_tree)]:
            present, absent, scale = likelihoods_at(data, entries, mutation, block)
            store(weighing.log_odds, mutation, rough_log(present / absent))
            above, below = above * absent, below * scale
        empty = times(empty, (above / below, filled(0.0, LANES)))
    weigh_nodes(panel.clones, NEVER, weighing)
    total = log(times(empty, (load(weighing.running, panel.clones.n_nodes[0], LANES), filled(0.0, LANES))))
    score = load(panel.cell_effects[rate], block, LANES) * (1 / panel.spreads[rate, CELL])
    total += 2.0 * softplus(score * (1 / _SCALE)) - score * (score * 0.5 + 1 / _SCALE)
    store(logs, 0, load(logs, 0, LANES) + (total + load(weighing.greatest, 0, LANES)) * sign)


@routine
def _choose_cells(rng: Generator, panel: Panel, share: float, scratch: QualityScratch) -> int:
    """The wider a rate's spread, the more are taken. Returns the number of vectors."""
    by_fn, by_fp = min(panel.spreads[FN, CELL] ** 2, 1.0), min(panel.spreads[FP, CELL] ** 2, 1.0)
    halves, n_blocks = panel.halves, 0
    for node in range(len(scratch.n_others)):
        scratch.n_others[node] = panel.clones.n_single[node]
    for block in range(len(scratch.rates)):
        draw = 2 * uniform(rng) / share
        scratch.rates[block] = FN if draw < by_fn else FP if draw < by_fn + by_fp else NONE
        if scratch.rates[block] != NONE:
            n_blocks += 1
            for cell in range(block * LANES, min((block + 1) * LANES, halves.shape[1])):
                scratch.n_others[halves[0, cell]] -= halves[1, cell] == NONE
    return n_blocks


@routine
def move_qualities(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    entries: Entries,
    share: float,
    saved: Panel,
    weighing: Weighing,
    scratch: QualityScratch,
) -> None:
    """It takes at most `share` of the cells, without regard to the listing, and is then tested on that."""
    clones, halves, logs = panel.clones, panel.halves, scratch.log_ratios
    if not _choose_cells(rng, panel, share, scratch):
        return
    listing = log_listing(panel, data, prior)
    copy_cells(panel, saved)
    draw_weights(rng, clones, weighing)
    weighing.other_half[:] = 0
    for node in clones.order[: clones.n_nodes[0]]:
        weighing.log_weights[node] = weighing.log_weights[node] if scratch.n_others[node] >= 2 else NEVER
    for block, rate in enumerate(scratch.rates):
        if rate == NONE:
            continue
        logs[:] = 0.0
        _add_log_target(panel, data, entries, block, rate, -1.0, weighing, logs)
        for lane in range(LANES):
            scratch.draws[lane] = uniform(rng) + 2.0**-54
        draws = load(scratch.draws, 0, LANES)
        effects = rough_log(draws / (1.0 + 2.0**-52 - draws)) * (_SCALE * panel.spreads[rate, CELL])
        store(panel.cell_effects[rate], block, effects)
        store(entries.cell_odds[rate], block, rough_exp(effects))
        _add_log_target(panel, data, entries, block, rate, 1.0, weighing, logs)
        draw_positions(rng, clones.n_nodes[0], weighing)
        for lane in range(LANES):
            cell = block * LANES + lane
            is_free = (
                cell < data.n_cells and halves[1, cell] == NONE and scratch.n_others[halves[0, cell]] >= 2
            )
            if is_free and accept(rng, logs[lane]):
                halves[0, cell] = clones.order[int(weighing.positions[lane])]
            else:
                panel.cell_effects[rate, cell] = saved.cell_effects[rate, cell]
    recount(panel)
    if not accept(rng, log_listing(panel, data, prior) - listing):
        copy_cells(saved, panel)
        recount(panel)
    fill_cell_odds(panel, entries)
