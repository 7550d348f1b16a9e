"""Drawing a cell's node together with its effects on both error rates.

A cell with few calls may be a poor cell of a late clone or a good one of an early clone, and neither the effects
nor the node can change alone. Given the node, the two effects act on different entries. So each is summed out on
its own, over an even *grid* of standard scores through its present one, a point to a lane.

Such cells have a large effect under either reading, and are chosen more often for it. They move among the nodes that
hold two single cells which were not chosen, where no cell's choice bears on another's.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES, lane_max, lane_sum
from ....kernels.rng import Generator, accept, below, draw_from_logs, uniform
from ....kernels.rough import rough_exp, rough_log
from ....kernels.simd import fma, load, minimum, store
from ..learned.priors import CELL, FN, FP, greatest_odds
from ..resolving import NONE
from .clones import has_mutation
from .data import PanelData
from .entries import Entries, fill_cell_odds
from .panel import Panel, copy_cells, recount
from .prior import Prior, log_listing
from .weighing import NEVER, Weighing, draw_weights

_LEAST_SCORE, _GAP = -2.4, 0.9
"""A grid starts within one gap above the least score."""
_STEPS = _GAP * np.arange(LANES)
_USUAL = 0.1
"""The chance of being chosen for a cell with no effects, over that for one with a standard score of about 2."""


class QualityScratch(NamedTuple):
    cells: Ints
    n_others: Ints
    starts: Floats
    """By rate, of the grids."""
    entry_logs: Floats
    """Rates by mutations by points: the log-likelihood with the mutation, and without it."""
    node_logs: Floats
    """Rates by nodes by points: the log prior and the sum of those. `NONE` is above the root."""
    choices: Floats


def new_quality_scratch(data: PanelData, panel: Panel) -> QualityScratch:
    room = len(panel.label)
    return QualityScratch(
        cells=np.zeros(data.n_cells, np.int64),
        n_others=np.zeros(room, np.int64),
        starts=np.zeros(2),
        entry_logs=aligned_zeros(2, data.n_mutations, LANES),
        node_logs=aligned_zeros(2, room, LANES),
        choices=np.zeros(room),
    )


@inline
def _chance(panel: Panel, share: float, fn_effect: float, fp_effect: float) -> float:
    """Of choosing a cell with these effects. Under narrow spreads they hold no cell fast."""
    fn_spread, fp_spread = panel.spreads[FN, CELL], panel.spreads[FP, CELL]
    square = (max(fn_effect / fn_spread, fp_effect / fp_spread, 0.0) / 2) ** 2
    return min(share * min(max(fn_spread, fp_spread) ** 2, 1.0) * (_USUAL + square * square), 0.95)


@routine
def _choose_cells(rng: Generator, panel: Panel, share: float, scratch: QualityScratch) -> int:
    halves, effects, count = panel.halves, panel.cell_effects, 0
    for node in range(len(scratch.n_others)):
        scratch.n_others[node] = panel.clones.n_single[node]
    for cell in range(halves.shape[1]):
        if uniform(rng) < _chance(panel, share, effects[FN, cell], effects[FP, cell]):
            scratch.cells[count], count = cell, count + 1
            scratch.n_others[halves[0, cell]] -= halves[1, cell] == NONE
    return count


@routine
def _lay_grids(panel: Panel, cell: int, starts: Floats) -> bool:
    """Returns whether the cell's scores are on them."""
    for rate in range(2):
        steps = (panel.cell_effects[rate, cell] / panel.spreads[rate, CELL] - _LEAST_SCORE) / _GAP
        if not 0 <= steps < LANES:
            return False
        starts[rate] = _LEAST_SCORE + _GAP * (steps - math.floor(steps))
    return True


@routine
def _weigh_entries(
    panel: Panel, data: PanelData, entries: Entries, cell: int, other: int, scratch: QualityScratch
) -> None:
    """What the half on the node `other` shows counts above the root, and nothing changes it below."""
    fn_scores = load(_STEPS, 0, LANES) + scratch.starts[FN]
    fp_scores = load(_STEPS, 0, LANES) + scratch.starts[FP]
    fn_factors = rough_exp(fn_scores * panel.spreads[FN, CELL])
    fp_factors = rough_exp(fp_scores * panel.spreads[FP, CELL])
    by_fn, by_fp = fn_scores * fn_scores * -0.5, fp_scores * fp_scores * -0.5
    for mutation in entries.on_tree[: entries.n_on_tree[0]]:
        call, fn = data.calls[mutation, cell], fn_factors * entries.mutation_odds[FN, mutation]
        fp = minimum(fp_factors * entries.mutation_odds[FP, mutation], greatest_odds(FP, True))
        present = rough_log(fma(fn, 1 - call, call) / (fn + 1.0))
        absent = rough_log(fma(fp, call, 1 - call) / (fp + 1.0))
        shown = 1.0 * has_mutation(panel.clones, other, mutation)
        by_fn, by_fp = fma(present, shown, by_fn), fma(absent, 1 - shown, by_fp)
        store(scratch.entry_logs[FN], mutation, present * (1 - shown))
        store(scratch.entry_logs[FP], mutation, absent * (1 - shown))
    store(scratch.node_logs[FN, NONE], 0, by_fn)
    store(scratch.node_logs[FP, NONE], 0, by_fp)


@routine
def _weigh_nodes(panel: Panel, weighing: Weighing, scratch: QualityScratch) -> None:
    clones, logs, change = panel.clones, scratch.node_logs, 0
    for position, node in enumerate(clones.order[: clones.n_nodes[0]]):
        by_fn = load(logs[FN, clones.parent[node]], 0, LANES)
        by_fp = load(logs[FP, clones.parent[node]], 0, LANES)
        while change < weighing.changes_end[position]:
            mutation, sign = weighing.changed[change], weighing.signs[change]
            by_fn = fma(load(scratch.entry_logs[FN], mutation, LANES), sign, by_fn)
            by_fp = fma(load(scratch.entry_logs[FP], mutation, LANES), -sign, by_fp)
            change += 1
        store(logs[FN], node, by_fn)
        store(logs[FP], node, by_fp)
        scratch.choices[position] = NEVER
        if scratch.n_others[node] >= 2:
            best_fn, best_fp = lane_max(by_fn), lane_max(by_fp)
            sums = lane_sum(rough_exp(by_fn - best_fn)) * lane_sum(rough_exp(by_fp - best_fp))
            scratch.choices[position] = weighing.log_weights[node] + best_fn + best_fp + math.log(sums)


@inline
def _draw_effect(rng: Generator, panel: Panel, rate: int, node: int, scratch: QualityScratch) -> float:
    point = draw_from_logs(rng, scratch.node_logs[rate, node])
    return (scratch.starts[rate] + _GAP * point) * panel.spreads[rate, CELL]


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
    """Of a doublet it takes one half. It is made without regard to the listing, and then tested on that."""
    clones, halves, effects = panel.clones, panel.halves, panel.cell_effects
    count = _choose_cells(rng, panel, share, scratch)
    if not count:
        return
    listing = log_listing(panel, data, prior)
    copy_cells(panel, saved)
    draw_weights(rng, clones, weighing)
    for cell in scratch.cells[:count]:
        half = below(rng, 1 + (halves[1, cell] != NONE))
        if scratch.n_others[halves[half, cell]] < 2 or not _lay_grids(panel, cell, scratch.starts):
            continue
        _weigh_entries(panel, data, entries, cell, halves[1 - half, cell], scratch)
        _weigh_nodes(panel, weighing, scratch)
        node = clones.order[draw_from_logs(rng, scratch.choices[: clones.n_nodes[0]])]
        fn, fp = _draw_effect(rng, panel, FN, node, scratch), _draw_effect(rng, panel, FP, node, scratch)
        chance = _chance(panel, share, effects[FN, cell], effects[FP, cell])
        if uniform(rng) * chance < _chance(panel, share, fn, fp):
            halves[half, cell], effects[FN, cell], effects[FP, cell] = node, fn, fp
    recount(panel)
    if not accept(rng, log_listing(panel, data, prior) - listing):
        copy_cells(saved, panel)
        recount(panel)
    fill_cell_odds(panel, entries)
