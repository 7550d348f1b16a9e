"""The weight of a panel's tree apart from its entries: the prior, and the conditioning on what is listed.

Summed over the binary trees that it fits and over the branch weights, the prior is a product over nodes of
Gamma(d - 1/2) / Gamma(1/2) for d children, times a (a + 1) ... (a + k - 1) for k mutations.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.rough import rough_exp
from ....kernels.simd import filled, fma, load, store
from ..learned.listing import LARGE, POINTS, WEIGHTS, log_factor, log_leaf_factor
from ..learned.priors import FN, FP, MUTATION, STRAY
from ..resolving import NONE
from .clones import Clones, degree_of, kind_of
from .data import PanelData
from .lanes import LANES, lane_sum
from .panel import Panel


class Prior(NamedTuple):
    log_rising: Floats
    """Kinds of origin by k."""
    called: Floats
    """Rates by cells, as in `Listing`."""
    mean_called: Floats
    false_calls: Floats
    """Among all cells but one: the chance of no false call, and the sum of the odds of one."""
    listing_logs: Floats
    """For a branch of each size, minus the log of the chance of being listed."""
    multipliers: Floats


def new_prior(data: PanelData) -> Prior:
    return Prior(
        np.zeros((4, data.n_mutations + 1)),
        aligned_zeros(2, data.calls.shape[1]),
        np.zeros(2),
        np.zeros(2),
        np.zeros(LARGE + 2),
        np.zeros((2, len(POINTS))),
    )


@routine
def fill_rising(panel: Panel, prior: Prior) -> None:
    for kind in range(4):
        for count in range(1, prior.log_rising.shape[1]):
            step = math.log(panel.concentrations[kind] + count - 1)
            prior.log_rising[kind, count] = prior.log_rising[kind, count - 1] + step


@inline
def mean_rate(prior: Prior, rate: int, effect: float) -> float:
    """In cells with this effect, over the mutations that could have been. Takes a vector too."""
    odds = rough_exp(effect)
    above, below = odds * 0.0, fma(odds, 0.0, 1.0)
    for index in range(len(POINTS)):
        product = odds * prior.multipliers[rate, index]
        above = fma(above, product + 1.0, below * product * (WEIGHTS[index] / math.sqrt(2 * math.pi)))
        below = fma(below, product, below)
    return above / below


@routine
def fill_listing(panel: Panel, data: PanelData, prior: Prior) -> None:
    if not data.least_calls:
        return
    n_cells = data.n_cells
    for rate in range(2):
        spread = math.sqrt(data.offset_variances[rate] + panel.spreads[rate, MUTATION] ** 2)
        for index in range(len(POINTS)):
            prior.multipliers[rate, index] = math.exp(panel.logits[rate] + spread * POINTS[index])
        total = filled(0.0, LANES)
        for block in range(len(data.observed) // LANES):
            mean = mean_rate(prior, rate, load(panel.cell_effects[rate], block, LANES))
            called = load(data.observed, block, LANES) * (1 - 1e-9 - mean if rate == FN else mean)
            store(prior.called[rate], block, called)
            total += called
        prior.mean_called[rate] = lane_sum(total) / n_cells
    hit, false = prior.mean_called[FN], prior.mean_called[FP]
    silent, odds = math.exp((n_cells - 1) * math.log1p(-false)), (n_cells - 1) * false / (1 - false)
    prior.false_calls[0], prior.false_calls[1] = silent, odds
    silent, odds = silent * (1 - hit), odds + hit / (1 - hit)
    for size in range(2, LARGE + 1):
        if size <= n_cells:
            silent, odds = silent * (1 - hit) / (1 - false), odds + hit / (1 - hit) - false / (1 - false)
        prior.listing_logs[size] = log_factor(data.least_calls, silent, odds)


@inline
def log_leaf_listing(data: PanelData, prior: Prior, hit: float) -> float:
    return log_leaf_factor(data.least_calls, max(hit, 0.0), prior.false_calls[0], prior.false_calls[1])


@routine
def log_listing_of(clones: Clones, data: PanelData, prior: Prior, node: int) -> float:
    """What the conditioning adds for each mutation of a node."""
    if clones.size[node] == 1:
        return log_leaf_listing(data, prior, prior.called[FN, clones.cell_sum[node]])
    return prior.listing_logs[min(clones.size[node], LARGE + 1)]


@routine
def log_listing(panel: Panel, data: PanelData, prior: Prior) -> float:
    """Under the present rates. The tables are brought up to date only if some mutation needs them."""
    clones, total, stale = panel.clones, 0.0, True
    for node in clones.order[: clones.n_nodes[0]]:
        if clones.n_mutations[node] and clones.size[node] <= LARGE:
            if stale:
                fill_listing(panel, data, prior)
            total, stale = total + clones.n_mutations[node] * log_listing_of(clones, data, prior, node), False
    return total


@inline
def can_lose(clones: Clones, data: PanelData, node: int) -> bool:
    return data.leaves_lose or clones.single_under[node] >= 2


@inline
def n_losing_branches(data: PanelData, n_leaves: int) -> int:
    return (1 + data.leaves_lose) * n_leaves - 1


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
def log_tree(clones: Clones, data: PanelData, prior: Prior) -> float:
    """Up to a factor that depends only on the number of leaves and on the parameters."""
    total = prior.log_rising[STRAY, clones.n_mutations[NONE]] + data.log_sites[1, clones.n_sites[-1]]
    for node in clones.order[: clones.n_nodes[0]]:
        total += data.log_resolutions[degree_of(clones, node)] + log_branch(clones, data, prior, node)
    for n_sites in clones.n_sites[:-1]:
        total += data.log_sites[0, n_sites]
    n_used = data.n_deletions - clones.n_deletions[NONE]
    return total - n_used * math.log(n_losing_branches(data, clones.size[clones.order[0]]))
