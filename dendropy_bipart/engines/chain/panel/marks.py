"""Drawing the place of some marks anew: on any node, or on a new node under any, with its cells summed out.

The marks are one mutation, which may also become stray; or several that share a node; or the loss of one site,
which may also be spared.

The calls of one mutation may all be false, or show a clone, and each reading needs other error rates. So a mutation is
at times *refitted*: all places are weighed again under new effects, and the two totals are tested against each other.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES
from ....kernels.rng import Generator, accept, below, draw_from_logs, uniform
from ..learned.priors import FN, FP, INNER, LEAF, STRAY, n_losing_branches
from ..resolving import NONE
from .clones import (
    FREE,
    Clones,
    degree_of,
    free_deletion,
    free_node,
    has_bit,
    kind_of,
    refresh,
    remember,
    restore,
)
from .data import PanelData
from .entries import Entries, fill_column_odds
from .gains import Gains, fill_gains, new_gains, sort_cells
from .panel import Panel, recount
from .prior import Prior, can_lose, log_leaf_listing, log_listing_of
from .splits import Splits, draw_members, new_splits, weigh_split
from .strays import draw_stray_effects, log_stray_proposal

ORIGIN, COMPANY, SITE = range(3)
_REFITS = 0.9
"""The share of the moves on a common mutation that refit it."""
_FIRM = 15.0
"""A mutation whose log weight on the tree is so far above that of a stray is not refitted."""
_HOPELESS = 35.0
"""A proposal whose log weight cannot come within this of the best is passed over."""


class MarkScratch(NamedTuple):
    gains: Gains
    splits: Splits
    taken: Bools
    is_too_low: Bools
    is_too_high: Bools
    """By node: whether the marks would put a mutation under its deletion there, or a deletion above its mutation."""
    choices: Floats
    """By position in the order: on the node, and on a new one under it. Last comes being on none."""


def new_mark_scratch(data: PanelData, clones: Clones) -> MarkScratch:
    gains, taken, room = new_gains(data, clones), np.zeros(len(clones.place), bool), len(clones.parent)
    is_too_low, is_too_high = np.zeros((2, room), bool)
    return MarkScratch(gains, new_splits(gains), taken, is_too_low, is_too_high, np.zeros(2 * room))


@inline
def draw_share(rng: Generator, kind: int) -> float:
    """Of a mark's company that goes with it."""
    return 0.0 if kind != COMPANY else 0.9 if uniform(rng) < 0.4 else 0.7 * uniform(rng)


@routine
def is_bare(clones: Clones, node: int) -> bool:
    """Whether a node below the root has lost its last mark."""
    bare = node != NONE and clones.parent[node] != NONE
    for place in clones.place:
        bare &= place != node
    return bare


@routine
def take(rng: Generator, clones: Clones, kind: int, mutation: int, share: float, scratch: MarkScratch) -> int:
    """Take marks off the tree, and return where they were. Each of a mark's company goes with chance `share`."""
    gains, taken, n_mutations = scratch.gains, scratch.taken, len(clones.deletion)
    pivot, spared = n_mutations + clones.deletion[mutation], len(clones.n_sites) - 1
    taken[:] = False
    if kind == SITE:
        node = NONE if pivot == len(taken) else clones.place[pivot]
        if node != NONE and clones.n_sites[pivot - n_mutations] == 1:
            clones.place[pivot] = NONE
        clones.deletion[mutation] = spared
    else:
        pivot = pivot if kind == COMPANY and pivot < len(taken) and uniform(rng) < 0.5 else mutation
        node = clones.place[pivot]
        for mark in range(len(taken)):
            if mark == pivot or (share and clones.place[mark] == node and uniform(rng) < share):
                taken[mark], clones.place[mark] = True, NONE
    for other in range(n_mutations):
        deletion = clones.deletion[other]
        gains.arises[other] = taken[other]
        gains.is_erased[other] = (
            other == mutation if kind == SITE else deletion < spared and taken[n_mutations + deletion]
        )
    return node


@routine
def dissolve(clones: Clones, node: int, splits: Splits) -> None:
    parent = clones.parent[node]
    for other in clones.order[: clones.n_nodes[0]]:
        splits.joins[other] = clones.parent[other] == node
        clones.parent[other] = parent if splits.joins[other] else clones.parent[other]
    clones.n_halves[parent] += clones.n_halves[node]
    clones.n_single[parent] += clones.n_single[node]
    clones.cell_sum[parent] += clones.cell_sum[node]
    clones.parent[node] = FREE


@routine
def _bar_nodes(clones: Clones, scratch: MarkScratch) -> None:
    nodes = clones.order[: clones.n_nodes[0]]
    for node in nodes:
        scratch.is_too_low[node] = scratch.is_too_high[node] = False
    for mutation in range(len(clones.deletion)):
        for node in nodes[: len(nodes) * scratch.gains.arises[mutation]]:
            scratch.is_too_low[node] |= has_bit(clones.erased, node, mutation)
        node = clones.place[mutation] if scratch.gains.is_erased[mutation] else NONE
        while node != NONE:
            scratch.is_too_high[node], node = True, clones.parent[node]


@routine
def _joins_too_high(clones: Clones, node: int, scratch: MarkScratch) -> bool:
    """Whether the proposal for a new node under this one is too high."""
    child = clones.first_child[node]
    while child != NONE and not (scratch.splits.joins[child] and scratch.is_too_high[child]):
        child = clones.next_sibling[child]
    return child != NONE


@inline
def _founding_weight(clones: Clones, data: PanelData) -> float:
    """Of a site being taken by any deletion that has none, on one branch."""
    return (
        clones.n_deletions[NONE]
        * data.deletion_prior[0]
        / n_losing_branches(data.leaves_lose, clones.size[clones.order[0]])
    )


@routine
def _log_marks(
    clones: Clones,
    data: PanelData,
    prior: Prior,
    node: int,
    kind: int,
    count: int,
    loses: bool,
    log_left: float,
) -> float:
    """The prior weight of putting the marks, with `count` mutations, on a node.

    It includes the chance of leaving the node's other marks behind on the way back, exp(log_left) for each.
    """
    if loses and not can_lose(clones, data, node):
        return -math.inf
    if kind == SITE:
        total = _founding_weight(clones, data)
        for deletion in range(data.n_deletions if clones.n_deletions[node] else 0):
            if clones.place[data.n_mutations + deletion] == node:
                total += clones.n_sites[deletion] + data.deletion_prior[0]
        return math.log(total)
    rising, held = prior.log_rising[kind_of(clones, node)], clones.n_mutations[node]
    total = rising[held + count] - rising[held] + count * log_listing_of(clones, data, prior, node)
    return total + (held + clones.n_deletions[node]) * log_left


@routine
def _found(panel: Panel, parent: int, scratch: MarkScratch) -> int:
    """Make a node's proposal a node."""
    clones, gains, splits, node = panel.clones, scratch.gains, scratch.splits, free_node(panel.clones)
    for child in clones.order[: clones.n_nodes[0]]:
        if clones.parent[child] == parent and splits.joins[child]:
            clones.parent[child] = node
    clones.parent[node] = parent
    for slot in range(gains.first_block[parent] * LANES, gains.filled_to[parent]):
        if splits.slot_joins[slot]:
            panel.halves[0, gains.cell_at[slot]] = node
    for doublet in range(gains.n_doublets[0]):
        for half in range(2):
            if gains.nodes[doublet, half] == parent and splits.half_joins[doublet, half]:
                panel.halves[half, gains.doublets[doublet]] = node
    return node


@routine
def _delete_site(rng: Generator, clones: Clones, data: PanelData, mutation: int, node: int) -> None:
    """By one of the node's deletions, or by a new one."""
    places, total = clones.place[data.n_mutations :], _founding_weight(clones, data)
    chosen = free_deletion(clones, below(rng, clones.n_deletions[NONE])) if total else NONE
    for deletion in range(data.n_deletions):
        if places[deletion] == node:
            weight = clones.n_sites[deletion] + data.deletion_prior[0]
            total += weight
            chosen = deletion if uniform(rng) * total < weight else chosen
    clones.deletion[mutation], places[chosen] = chosen, node


@routine
def _weigh_places(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    entries: Entries,
    marks: tuple[int, int, float],
    bare: tuple[int, int, int],
    scratch: MarkScratch,
) -> float:
    """Fill `choices`, and return the greatest. `bare` is the dissolved node, its parent and its degree.

    That node is one of the proposals, unless its degree is given as 0.
    """
    clones, gains, splits, choices = panel.clones, scratch.gains, scratch.splits, scratch.choices
    (kind, mutation, share), (dissolved, into, taken), spare = marks, bare, len(clones.parent) - 2
    count, loses = gains.arises.sum(), kind == SITE or bool(scratch.taken[data.n_mutations :].any())
    log_empty, n_nodes = fill_gains(panel, data, entries, dissolved, into, gains), clones.n_nodes[0]

    _bar_nodes(clones, scratch)
    best, log_left = -math.inf, math.log1p(-share)
    if kind == SITE:
        best = math.log(clones.n_sites[-1] - 1 + data.deletion_prior[1])
    elif kind == ORIGIN:
        best = math.log(panel.concentrations[STRAY] + clones.n_mutations[NONE] - 1)
        best += data.log_stray[mutation] - log_empty
        best += log_stray_proposal(panel, data, mutation) if data.learns_rates else 0.0
    choices[2 * n_nodes] = best
    for position, node in enumerate(clones.order[: clones.n_nodes[0]]):
        choices[2 * position] = choices[2 * position + 1] = -math.inf
        if scratch.is_too_low[node] or scratch.is_too_high[node]:
            continue
        choices[2 * position] = gains.of_node[node] + _log_marks(
            clones, data, prior, node, kind, count, loses, log_left
        )
        best = max(best, choices[2 * position])
    most = max(prior.log_rising[LEAF, count], prior.log_rising[INNER, count]) + count * log_leaf_listing(
        data, prior, 0.0
    )
    clones.n_mutations[spare] = clones.n_deletions[spare] = clones.n_mutations[
        dissolved
    ] = clones.n_deletions[dissolved] = 0
    for position in range(n_nodes - 1, -1, -1):
        node = clones.order[position]
        degree, is_old = degree_of(clones, node), node == into and taken > 0
        if scratch.is_too_low[node] or degree < 2:
            continue
        if gains.at_best[node] + most + math.log(2 * degree) < best - _HOPELESS:
            continue
        weight = weigh_split(rng, clones, gains, node, taken * is_old, splits)
        if weight + most <= best - _HOPELESS or _joins_too_high(clones, node, scratch):
            continue
        if is_old or draw_members(rng, clones, gains, node, spare, splits):
            weight += _log_marks(
                clones, data, prior, dissolved if is_old else spare, kind, count, loses, log_left
            )
            choices[2 * position + 1], best = weight, max(best, weight)
    return best


@routine
def _log_fit(choices: Floats) -> float:
    """The weight of all choices over that of being stray. It is exact below `_FIRM`."""
    total = 0.0
    for weight in choices:
        total += math.exp(min(weight - choices[-1], _FIRM))
    return math.log(total)


@routine
def move_marks(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    entries: Entries,
    kind: int,
    mutation: int,
    scratch: MarkScratch,
) -> None:
    """The cells must be sorted, and stay so."""
    clones, gains, splits, effects = panel.clones, scratch.gains, scratch.splits, panel.mutation_effects
    if kind == COMPANY and clones.place[mutation] == NONE:
        return
    share = draw_share(rng, kind)
    remember(clones)
    old = take(rng, clones, kind, mutation, share, scratch)
    dissolved, into, taken, marks = FREE, NONE, 0, (kind, mutation, share)
    if is_bare(clones, old):
        dissolved, into, taken = old, clones.parent[old], degree_of(clones, old)
        dissolve(clones, old, splits)
    refresh(clones)
    fn, fp = effects[FN, mutation], effects[FP, mutation]
    if kind == ORIGIN and old == NONE:
        draw_stray_effects(rng, panel, data, mutation, below(rng, 3), entries)
    n_nodes = clones.n_nodes[0]
    choices, refits = scratch.choices[: 2 * n_nodes + 1], False
    if _weigh_places(rng, panel, data, prior, entries, marks, (dissolved, into, taken), scratch) == -math.inf:
        restore(clones)  # A checkpoint before format 6 may hold a mutation under its deletion.
        return
    if kind == ORIGIN and data.learns_rates and uniform(rng) < _REFITS * data.commonness[mutation] ** 2:
        before = _log_fit(choices)
        refits = before < _FIRM
    if refits:
        draw_stray_effects(rng, panel, data, mutation, below(rng, 3), entries)
        _weigh_places(rng, panel, data, prior, entries, marks, (dissolved, into, 0), scratch)
        after = _log_fit(choices)
        if after >= _FIRM or not accept(rng, after - before):
            effects[FN, mutation], effects[FP, mutation] = fn, fp
            fill_column_odds(panel, data, mutation, entries)
            restore(clones)
            return
    choice = draw_from_logs(rng, choices)
    node, founds = clones.order[choice >> 1] if choice < 2 * n_nodes else NONE, choice & 1
    if kind == ORIGIN and node == NONE:
        draw_stray_effects(rng, panel, data, mutation, NONE, entries)
    if founds and node == into and not refits:
        restore(clones)
        return
    for half in range(2 * (taken > 0)):
        labels = panel.halves[half]
        for cell in range(data.n_cells):
            labels[cell] = into if labels[cell] == dissolved else labels[cell]
    node = _found(panel, node, scratch) if founds else node
    if kind == SITE and node != NONE:
        _delete_site(rng, clones, data, mutation, node)
    for mark in range(len(clones.place)):
        clones.place[mark] = node if scratch.taken[mark] else clones.place[mark]
    if founds:
        recount(panel)
    else:
        refresh(clones)
    if founds or taken:
        sort_cells(panel, gains)
