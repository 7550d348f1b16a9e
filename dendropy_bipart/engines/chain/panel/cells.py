"""Placing every cell of a panel anew, and drawing which are doublets.

Cells are proposed given the weights of the nodes. What else a cell changes in the weight of the tree, as by
leaving a small node, goes into a Metropolis test.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES
from ....kernels.rng import Generator, accept, uniform
from ....kernels.rough import rough_log
from ....kernels.simd import prefetch, store
from ....kernels.variates import log_beta
from ..learned.concentrations import log_normaliser
from ..learned.listed import LARGE
from ..learned.priors import n_losing_branches
from ..resolving import NONE
from .clones import Clones, genotype_word
from .data import PanelData
from .entries import AHEAD, Entries, likelihoods_at, n_blocks_of
from .groups import Groups, clear_groups, group_of
from .panel import Panel
from .prior import Prior, log_branch
from .weighing import NEVER, Weighing, draw_positions, draw_weights, weigh_nodes


class CellScratch(NamedTuple):
    branch_logs: Floats
    log_growths: Floats
    """By the number of doublets: what one more does to the weight of any tree. NaN until it is needed."""


def new_cell_scratch(data: PanelData, clones: Clones) -> CellScratch:
    return CellScratch(np.zeros(len(clones.parent)), np.zeros(data.n_cells + 1))


@routine
def _log_growth(panel: Panel, data: PanelData, n_doublets: int, scratch: CellScratch) -> float:
    if math.isnan(scratch.log_growths[n_doublets]):
        n_leaves, n_used = data.n_cells + n_doublets, data.n_deletions - panel.clones.n_deletions[NONE]
        total = log_normaliser(panel.concentrations, n_leaves + 1, data.n_mutations)
        total -= log_normaliser(panel.concentrations, n_leaves, data.n_mutations) + math.log(n_leaves - 0.5)
        branches = n_losing_branches(data.leaves_lose, n_leaves)
        share = branches / n_losing_branches(data.leaves_lose, n_leaves + 1)
        scratch.log_growths[n_doublets] = total + n_used * math.log(share)
    return scratch.log_growths[n_doublets]


@routine
def _add(
    clones: Clones,
    data: PanelData,
    prior: Prior,
    node: int,
    cell: int,
    leaves: int,
    singles: int,
    logs: Floats,
) -> float:
    """Add leaves and single cells to a node. Returns the change in the log weights of the marks, in `logs`."""
    clones.n_halves[node] += leaves
    clones.n_single[node] += singles
    clones.cell_sum[node] += leaves * cell
    total, is_thin = 0.0, clones.n_halves[node] < 3
    while node != NONE:
        clones.size[node] += leaves
        clones.single_under[node] += singles
        if is_thin or clones.single_under[node] <= LARGE + 1:
            new = log_branch(clones, data, prior, node)
            total, logs[node] = total + new - logs[node], new
        node, is_thin = clones.parent[node], False
    return total


@routine
def _try(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    cell: int,
    half: int,
    new: int,
    log_ratio: float,
    logs: Floats,
) -> None:
    """Additions come first, so that no tree on the way is impossible unless the last is."""
    clones, old, other = panel.clones, panel.halves[half, cell], panel.halves[1 - half, cell]
    singles = 1 if other == NONE else 0
    if old == NONE:
        gainer, gained, gained_singles, loser, lost, lost_singles = new, 1, 0, other, 0, 1
    elif new == NONE:
        gainer, gained, gained_singles, loser, lost, lost_singles = other, 0, 1, old, 1, 0
    else:
        gainer, gained, gained_singles, loser, lost, lost_singles = new, 1, singles, old, 1, singles
    log_ratio += _add(clones, data, prior, gainer, cell, gained, gained_singles, logs)
    log_ratio += _add(clones, data, prior, loser, cell, -lost, -lost_singles, logs)
    if accept(rng, log_ratio):
        panel.halves[half, cell] = new
    else:
        _add(clones, data, prior, loser, cell, lost, lost_singles, logs)
        _add(clones, data, prior, gainer, cell, -gained, -gained_singles, logs)


@inline
def _n_doublets(clones: Clones, data: PanelData) -> int:
    return clones.size[clones.order[0]] - data.n_cells


@routine
def _place_block(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    block: int,
    toggles: bool,
    log_single: float,
    usual_growth: float,
    weighing: Weighing,
    scratch: CellScratch,
) -> None:
    """Draw the first half of each cell of a vector and, with `toggles`, its second or none."""
    clones, halves, n_nodes = panel.clones, panel.halves, panel.clones.n_nodes[0]
    first_cell, n_lanes = block * LANES, min(LANES, data.n_cells - block * LANES)
    for cell in range(first_cell, first_cell + n_lanes):
        if halves[1, cell] != NONE and uniform(rng) < 0.5:
            halves[0, cell], halves[1, cell] = halves[1, cell], halves[0, cell]
    for half in range(1 + toggles):
        for word in range(len(weighing.other_half)):
            for lane in range(n_lanes):
                weighing.other_half[word, lane] = genotype_word(
                    clones, halves[1 - half, first_cell + lane], word
                )
        weigh_nodes(clones, log_single if half else NEVER, weighing)
        draw_positions(rng, n_nodes, weighing)
        for lane in range(n_lanes):
            position, old = int(weighing.positions[lane]), halves[half, first_cell + lane]
            new, log_ratio = clones.order[position] if position < n_nodes else NONE, 0.0
            if new == old or (old == NONE and _n_doublets(clones, data) >= data.most_doublets):
                continue
            if old == NONE:
                log_ratio = _log_growth(panel, data, _n_doublets(clones, data), scratch) - usual_growth
            elif new == NONE:
                log_ratio = usual_growth - _log_growth(panel, data, _n_doublets(clones, data) - 1, scratch)
            _try(rng, panel, data, prior, first_cell + lane, half, new, log_ratio, scratch.branch_logs)


@routine
def move_cells(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    entries: Entries,
    n_rounds: int,
    toggles: bool,
    weighing: Weighing,
    scratch: CellScratch,
    groups: Groups,
) -> None:
    """Place each cell `n_rounds` times, which costs less than as many calls. Fills `groups`."""
    clones, halves = panel.clones, panel.halves
    for node in clones.order[: clones.n_nodes[0]]:
        scratch.branch_logs[node] = log_branch(clones, data, prior, node)
    draw_weights(rng, clones, weighing)
    clear_groups(groups)
    scratch.log_growths[:] = np.nan
    n_doublets = _n_doublets(clones, data)
    log_share, log_rest = log_beta(
        rng, data.doublet_prior[0] + n_doublets, data.doublet_prior[1] + data.n_cells - n_doublets
    )
    usual_growth = _log_growth(panel, data, int(data.n_cells * math.exp(log_share)), scratch)
    log_single = log_rest - log_share - usual_growth
    for block in range(n_blocks_of(data)):
        first_cell, n_lanes = block * LANES, min(LANES, data.n_cells - block * LANES)
        for mutation in range(data.n_mutations):
            prefetch(data.calls[mutation], block + AHEAD, LANES)
            present, absent, _ = likelihoods_at(data, entries, mutation, block)
            store(weighing.log_odds, mutation, rough_log(present / absent))
        for _ in range(n_rounds):
            _place_block(rng, panel, data, prior, block, toggles, log_single, usual_growth, weighing, scratch)
        for lane in range(n_lanes):
            sums = groups.log_odds[
                group_of(groups, halves[0, first_cell + lane], halves[1, first_cell + lane])
            ]
            for mutation in range(data.n_mutations):
                sums[mutation] += weighing.log_odds[mutation, lane]
