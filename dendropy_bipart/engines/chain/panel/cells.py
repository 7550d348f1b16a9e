"""Placing every cell of a panel anew, and drawing which are doublets.

Gamma(d - 1/2) is the integral of w^(d - 3/2) exp(-w), so given a weight w for each node the cells choose their
nodes independently. What else a cell changes in the weight of the tree, as by leaving a small node, goes into
a Metropolis test.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, aligned_zeros
from ....kernels.bits import lowest_bit
from ....kernels.jit import inline, routine
from ....kernels.masks import exceeds, where_bit
from ....kernels.rng import Generator, accept, uniform
from ....kernels.rough import rough_exp, rough_log
from ....kernels.simd import filled, fma, load, maximum, prefetch, store
from ....kernels.variates import log_beta, log_gamma
from ..learned.concentrations import log_normaliser
from ..learned.listing import LARGE
from ..resolving import NONE
from .clones import Clones, degree_of, genotype_word
from .data import PanelData
from .entries import AHEAD, Entries, likelihoods_at, n_blocks_of
from .groups import Groups, clear_groups, group_of
from .lanes import LANES
from .panel import Panel
from .prior import Prior, log_branch, n_losing_branches


class CellScratch(NamedTuple):
    log_weights: Floats
    branch_logs: Floats
    changes_end: Ints
    changed: Ints
    signs: Floats
    """For the nodes in order, the mutations that each gains (1) or loses (-1)."""
    log_growths: Floats
    """By the number of doublets: what one more does to the weight of any tree. NaN until it is needed."""
    log_odds: Floats
    other_half: Ints
    other_lanes: Floats
    sums: Floats
    running: Floats
    draws: Floats
    """These six hold vectors for the cells in hand."""


def new_cell_scratch(data: PanelData, clones: Clones) -> CellScratch:
    room, n_words = clones.arisen.shape
    other_lanes = aligned_zeros(n_words, LANES)
    return CellScratch(
        log_weights=np.zeros(room),
        branch_logs=np.zeros(room),
        changes_end=np.zeros(room, np.int64),
        changed=np.zeros(2 * data.n_mutations, np.int64),
        signs=np.zeros(2 * data.n_mutations),
        log_growths=np.zeros(data.n_cells + 1),
        log_odds=aligned_zeros(data.n_mutations, LANES),
        other_half=other_lanes.view(np.int64),
        other_lanes=other_lanes,
        sums=aligned_zeros(room, LANES),
        running=aligned_zeros(room, LANES),
        draws=aligned_zeros(LANES),
    )


@routine
def _list_changes(clones: Clones, scratch: CellScratch) -> None:
    count = 0
    for position, node in enumerate(clones.order[: clones.n_nodes[0]]):
        for word in range(clones.arisen.shape[1]):
            own = genotype_word(clones, node, word)
            changed = own ^ genotype_word(clones, clones.parent[node], word)
            while changed:
                bit = changed & -changed
                scratch.changed[count], scratch.signs[count] = (
                    64 * word + lowest_bit(changed),
                    1.0 if own & bit else -1.0,
                )
                count, changed = count + 1, changed ^ bit
        scratch.changes_end[position] = count


@routine
def _log_growth(panel: Panel, data: PanelData, n_doublets: int, scratch: CellScratch) -> float:
    if math.isnan(scratch.log_growths[n_doublets]):
        n_leaves, n_used = data.n_cells + n_doublets, data.n_deletions - panel.clones.n_deletions[NONE]
        total = log_normaliser(panel.concentrations, n_leaves + 1, data.n_mutations)
        total -= log_normaliser(panel.concentrations, n_leaves, data.n_mutations) + math.log(n_leaves - 0.5)
        branches = n_losing_branches(data, n_leaves) / n_losing_branches(data, n_leaves + 1)
        scratch.log_growths[n_doublets] = total + n_used * math.log(branches)
    return scratch.log_growths[n_doublets]


@routine
def _draw_nodes(rng: Generator, clones: Clones, log_absent: float, scratch: CellScratch) -> None:
    """For each lane, a position in the order given the other half; the number of nodes for no half at all."""
    sums, running, n_nodes, change = scratch.sums, scratch.running, clones.n_nodes[0], 0
    for lane in range(LANES):
        scratch.draws[lane] = uniform(rng)
    greatest = filled(log_absent, LANES)
    store(running, n_nodes, greatest)
    for position in range(n_nodes):
        node = clones.order[position]
        total = load(sums, clones.parent[node], LANES) if position else filled(0.0, LANES)
        while change < scratch.changes_end[position]:
            mutation = scratch.changed[change]
            gained = fma(load(scratch.log_odds, mutation, LANES), scratch.signs[change], total)
            total = where_bit(load(scratch.other_lanes, mutation >> 6, LANES), mutation, total, gained)
            change += 1
        store(sums, node, total)
        total += scratch.log_weights[node]
        store(running, position, total)
        greatest = maximum(greatest, total)
    total = filled(0.0, LANES)
    for position in range(n_nodes + 1):
        total += rough_exp(load(running, position, LANES) - greatest)
        store(running, position, total)
    threshold, chosen = total * load(scratch.draws, 0, LANES), filled(0.0, LANES)
    for position in range(n_nodes):
        chosen += exceeds(threshold, load(running, position, LANES))
    store(scratch.draws, 0, chosen)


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
def move_cells(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    entries: Entries,
    toggles: bool,
    scratch: CellScratch,
    groups: Groups,
) -> None:
    """Draw each cell's first half and, with `toggles`, its second or none. Fills `groups`."""
    clones, halves, n_nodes = panel.clones, panel.halves, panel.clones.n_nodes[0]
    for node in clones.order[: clones.n_nodes[0]]:
        scratch.log_weights[node] = log_gamma(rng, degree_of(clones, node) - 0.5)
        scratch.branch_logs[node] = log_branch(clones, data, prior, node)
    _list_changes(clones, scratch)
    clear_groups(groups)
    scratch.log_growths[:] = np.nan
    n_doublets = _n_doublets(clones, data)
    log_share, log_rest = log_beta(
        rng, data.doublet_prior[0] + n_doublets, data.doublet_prior[1] + data.n_cells - n_doublets
    )
    usual_growth = _log_growth(panel, data, int(data.n_cells * math.exp(log_share)), scratch)
    for block in range(n_blocks_of(data)):
        first_cell, n_lanes = block * LANES, min(LANES, data.n_cells - block * LANES)
        for mutation in range(data.n_mutations):
            prefetch(data.calls[mutation], block + AHEAD, LANES)
            present, absent, _ = likelihoods_at(data, entries, mutation, block)
            store(scratch.log_odds, mutation, rough_log(present / absent))
        for cell in range(first_cell, first_cell + n_lanes):
            if halves[1, cell] != NONE and uniform(rng) < 0.5:
                halves[0, cell], halves[1, cell] = halves[1, cell], halves[0, cell]
        for half in range(1 + toggles):
            for word in range(len(scratch.other_half)):
                for lane in range(n_lanes):
                    scratch.other_half[word, lane] = genotype_word(
                        clones, halves[1 - half, first_cell + lane], word
                    )
            _draw_nodes(rng, clones, log_rest - log_share - usual_growth if half else -1e9, scratch)
            for lane in range(n_lanes):
                position, old = int(scratch.draws[lane]), halves[half, first_cell + lane]
                new, log_ratio = clones.order[position] if position < n_nodes else NONE, 0.0
                if new == old:
                    continue
                if old == NONE:
                    log_ratio = _log_growth(panel, data, _n_doublets(clones, data), scratch) - usual_growth
                elif new == NONE:
                    log_ratio = usual_growth - _log_growth(
                        panel, data, _n_doublets(clones, data) - 1, scratch
                    )
                _try(rng, panel, data, prior, first_cell + lane, half, new, log_ratio, scratch.branch_logs)
        for lane in range(n_lanes):
            sums = groups.log_odds[
                group_of(groups, halves[0, first_cell + lane], halves[1, first_cell + lane])
            ]
            for mutation in range(data.n_mutations):
                sums[mutation] += scratch.log_odds[mutation, lane]
