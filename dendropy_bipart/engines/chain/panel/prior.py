"""The weight of a panel's tree apart from its entries: the prior, and the conditioning on what is listed.

Summed over the binary trees that it fits and over the branch weights, the prior is a product over nodes of
Gamma(d - 1/2) / Gamma(1/2) for d children, times a (a + 1) ... (a + k - 1) for k mutations.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, aligned_zeros, signed
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rough import rough_exp
from ....kernels.simd import filled, fma, load, minimum, store
from ..learned.listed import LARGE, WEIGHTS, fill_clade_factors, fill_multipliers, log_leaf_factor
from ..learned.priors import FN, FP, MUTATION, STRAY, greatest_odds, n_losing_branches
from ..resolving import NONE
from .clones import Clones, degree_of, has_bit, kind_of
from .data import PanelData
from .panel import Panel


class Prior(NamedTuple):
    log_rising: Floats
    """Kinds of origin by k."""
    hits: Floats
    mean_false: Floats
    """As in `Listing`."""
    false_calls: Floats
    """In all cells but one."""
    listing_logs: Floats
    """For a branch of each size, minus the log of the chance of being listed."""
    multipliers: Floats


def new_prior(data: PanelData) -> Prior:
    return Prior(
        log_rising=np.zeros((4, data.n_mutations + 1)),
        hits=aligned_zeros(data.calls.shape[1]),
        mean_false=np.zeros(LANES),
        false_calls=np.zeros(2),
        listing_logs=np.zeros(LARGE + 2),
        multipliers=np.zeros((2, LANES)),
    )


@routine
def fill_rising(panel: Panel, prior: Prior) -> None:
    for kind in range(4):
        for count in range(1, prior.log_rising.shape[1]):
            step = math.log(panel.concentrations[kind] + count - 1)
            prior.log_rising[kind, count] = prior.log_rising[kind, count - 1] + step


@inline
def hit_chance(prior: Prior, effect: float) -> float:
    """In a cell with this effect on fn, over the mutations that could have been. Takes a vector too."""
    odds = rough_exp(effect)
    above, below = odds * 0.0, fma(odds, 0.0, 1.0)
    for index in range(LANES - 1):
        scale = fma(odds, prior.multipliers[FN, index], 1.0)
        above, below = fma(above, scale, below * WEIGHTS[index]), below * scale
    return above / below * (1 - 1e-9)


@routine
def _fill_mean_false(panel: Panel, data: PanelData, prior: Prior) -> None:
    """`hits` is overwritten."""
    n_blocks = len(data.observed) // LANES
    for block in range(n_blocks):
        store(prior.hits, block, rough_exp(load(panel.cell_effects[FP], block, LANES)))
    for index, multiplier in enumerate(prior.multipliers[FP, :-1]):
        total = filled(0.0, LANES)
        for block in range(n_blocks):
            odds = minimum(load(prior.hits, block, LANES) * multiplier, greatest_odds(FP, data.learns_rates))
            total = fma(load(data.observed, block, LANES), odds / (odds + 1.0), total)
        prior.mean_false[index] = data.miscalls[0] + (1 - data.miscalls[0]) * lane_sum(total) / data.n_cells


@routine
def fill_listing(panel: Panel, data: PanelData, prior: Prior, every_size: bool) -> None:
    if not data.least_calls:
        return
    for rate in range(2):
        variance = data.offset_variances[rate] + panel.spreads[rate, MUTATION] ** 2
        fill_multipliers(panel.logits[rate], variance, prior.multipliers[rate])
    _fill_mean_false(panel, data, prior)
    total, clones = filled(0.0, LANES), panel.clones
    for block in range(len(data.observed) // LANES):
        hits = load(data.observed, block, LANES) * hit_chance(
            prior, load(panel.cell_effects[FN], block, LANES)
        )
        store(prior.hits, block, hits)
        total += hits
    wanted = -1 if every_size else 0
    for node in clones.order[: clones.n_nodes[0]]:
        wanted |= signed(clones.n_mutations[node] > 0) << min(clones.size[node], LARGE + 1)
    prior.false_calls[0], prior.false_calls[1] = fill_clade_factors(
        data.least_calls,
        data.n_cells,
        lane_sum(total) / data.n_cells,
        prior.mean_false,
        wanted,
        prior.listing_logs[:-1],
    )


@inline
def log_leaf_listing(data: PanelData, prior: Prior, hit: float) -> float:
    return log_leaf_factor(data.least_calls, hit, prior.false_calls[0], prior.false_calls[1])


@routine
def log_listing_of(clones: Clones, data: PanelData, prior: Prior, node: int) -> float:
    """What the conditioning adds for each mutation of a node."""
    if clones.size[node] == 1:
        return log_leaf_listing(data, prior, prior.hits[clones.cell_sum[node]])
    return prior.listing_logs[min(clones.size[node], LARGE + 1)]


@routine
def log_listing(panel: Panel, data: PanelData, prior: Prior) -> float:
    """Under the present rates. The tables are brought up to date only if some mutation needs them."""
    clones, total, stale = panel.clones, 0.0, True
    for node in clones.order[: clones.n_nodes[0]]:
        if clones.n_mutations[node] and clones.size[node] <= LARGE:
            if stale:
                fill_listing(panel, data, prior, False)
            total, stale = total + clones.n_mutations[node] * log_listing_of(clones, data, prior, node), False
    return total


@inline
def can_lose(clones: Clones, data: PanelData, node: int) -> bool:
    return data.leaves_lose or clones.single_under[node] >= 2


@routine
def log_branch(clones: Clones, data: PanelData, prior: Prior, node: int) -> float:
    """The weight of a node's marks; 0 if there can be no such node."""
    count = clones.n_mutations[node]
    if (
        degree_of(clones, node) < 1 + (clones.n_children[node] > 0)
        or (clones.n_deletions[node] and not can_lose(clones, data, node))
        or not (count or clones.n_deletions[node] or clones.parent[node] == NONE)
    ):
        return -math.inf
    listing = log_listing_of(clones, data, prior, node) if count else 0.0
    return prior.log_rising[kind_of(clones, node), count] + count * listing


@routine
def log_off_nodes(clones: Clones, data: PanelData, prior: Prior, n_leaves: int) -> float:
    """The weight of the strays and of the deletions; 0 if a mutation is on or under the deletion of its site."""
    for mutation in range(data.n_mutations if clones.n_sites[-1] < data.n_mutations else 0):
        if has_bit(clones.erased, clones.place[mutation], mutation):
            return -math.inf
    total = prior.log_rising[STRAY, clones.n_mutations[NONE]] + data.log_sites[1, clones.n_sites[-1]]
    for n_sites in clones.n_sites[:-1]:
        total += data.log_sites[0, n_sites]
    n_used = data.n_deletions - clones.n_deletions[NONE]
    return total - n_used * math.log(n_losing_branches(data.leaves_lose, n_leaves)) if n_used else total


@routine
def log_tree(clones: Clones, data: PanelData, prior: Prior) -> float:
    """Up to a factor that depends only on the number of leaves and on the parameters."""
    total = log_off_nodes(clones, data, prior, clones.size[clones.order[0]])
    for node in clones.order[: clones.n_nodes[0]]:
        total += data.log_resolutions[degree_of(clones, node)] + log_branch(clones, data, prior, node)
    return total
