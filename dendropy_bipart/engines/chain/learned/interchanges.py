"""The interchange move: a light inner branch of a region gets a new weight and any of its three resolutions.

Where mutations are many, a doubtful branch has some dozens that could as well be its parent's. Drawing origins and
weights by turns changes their number by its square root, and a regraft takes the weight along as it is. Here the
origins are summed out, and the branch is one term of each column's sum, so many weights are tried in one pass.
"""

import math

from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, below, draw_from_logs, uniform
from ....kernels.variates import log_add, log_gamma
from ....kernels.wide import as_wide, get_vector, log_product, ones, plus, put_vector, scaled, times
from ..resolving import NONE
from .binary import LEAST_WEIGHT, list_nodes, listing_class, sibling
from .listing import Listing
from .region import AS_IT_IS, N_WEIGHTS, Region, RegionNumbers, odds_of_arising, replace_child, set_weight

_FROM_PRIOR = 1 / 3
"""The share of the new weights. The square roots of the others are uniform."""


@inline
def doubtful_weight(n_mutations: float) -> float:
    """That up to which a branch may be in doubt, among neighbours with so many mutations."""
    return 3 + 3 * math.sqrt(n_mutations)


@routine
def _score(
    region: Region, node: int, n_tips: int, n_blocks: int, listing: Listing, numbers: RegionNumbers
) -> None:
    """Add the log-likelihoods to `logs`, by the subtree that is left out and then by weight."""
    tree, odds, scores, weights = region.tree, numbers.odds, region.scores, region.candidates[1]
    subtrees, n_cells = (sibling(tree, node), tree.left[node], tree.right[node]), len(tree.parent) // 4
    size = n_cells + tree.size[tree.parent[node]]
    for choice in range(3 * N_WEIGHTS):
        put_vector(scores, choice, ones(scores))
    for block in range(n_blocks):
        others = get_vector(numbers.tips, block * (n_tips + 1) + n_tips)
        for position in range(2 * n_tips - 2, -1, -1):
            branch = tree.order[position]
            if tree.left[branch] == NONE:
                own = get_vector(numbers.tips, block * (n_tips + 1) + branch)
            else:
                own = times(get_vector(odds, tree.left[branch]), get_vector(odds, tree.right[branch]))
            put_vector(odds, branch, own)
            if branch != node:
                own = odds_of_arising(tree, odds, branch, block)
                others = plus(others, scaled(own, region.factors[branch, AS_IT_IS]))
        for left_out in range(3):
            joined = times(
                get_vector(odds, subtrees[(left_out + 1) % 3]), get_vector(odds, subtrees[(left_out + 2) % 3])
            )
            joined = scaled(joined, listing.factors[size - tree.size[subtrees[left_out]]])
            for index in range(N_WEIGHTS):
                choice, total = left_out * N_WEIGHTS + index, plus(others, scaled(joined, weights[index]))
                put_vector(scores, choice, times(get_vector(scores, choice), as_wide(total)))
    for choice in range(3 * N_WEIGHTS):
        region.logs[choice] += log_product(get_vector(scores, choice))


@routine
def _draw_weights(rng: Generator, node: int, heaviest: float, concentration: float, region: Region) -> None:
    """The first is the present one. `logs` gets each one's prior over its chance of proposal."""
    log_scale = math.lgamma(concentration) + math.log((1 / _FROM_PRIOR - 1) / (2 * math.sqrt(heaviest)))
    for index in range(N_WEIGHTS):
        log_weight = region.tree.log_weight[node]
        if index and uniform(rng) < _FROM_PRIOR:
            log_weight = log_gamma(rng, concentration)
        elif index:
            log_weight = math.log(heaviest * (1 - uniform(rng)) ** 2)
        weight = math.exp(log_weight)
        region.candidates[0, index], region.candidates[1, index] = log_weight, max(weight, LEAST_WEIGHT)
        log_ratio = -log_add(0.0, log_scale + (0.5 - concentration) * log_weight + weight)
        for left_out in range(3):
            region.logs[left_out * N_WEIGHTS + index] = log_ratio if weight <= heaviest else -math.inf


@routine
def interchange(
    rng: Generator,
    region: Region,
    root: int,
    n_tips: int,
    n_blocks: int,
    heaviest: float,
    is_wide: bool,
    concentration: float,
    listing: Listing,
) -> None:
    """Of a random inner branch, unless its weight is above `heaviest`."""
    tree, node = region.tree, n_tips + below(rng, n_tips - 2)
    node += node >= root
    if region.weight[node] > heaviest:
        return
    for branch in tree.order[: list_nodes(tree, root, 0)]:
        factor = listing.factors[listing_class(tree, branch)]
        region.factors[branch, AS_IT_IS] = max(region.weight[branch], LEAST_WEIGHT) * factor
    _draw_weights(rng, node, heaviest, concentration, region)
    if is_wide:
        _score(region, node, n_tips, n_blocks, listing, region.wide)
    else:
        _score(region, node, n_tips, n_blocks, listing, region.plain)
    left_out, index = divmod(draw_from_logs(rng, region.logs[: 3 * N_WEIGHTS]), N_WEIGHTS)
    set_weight(region, node, region.candidates[0, index])
    if left_out:
        aunt, niece, stays = sibling(tree, node), tree.left[node], tree.right[node]
        niece, stays = (niece, stays) if left_out == 1 else (stays, niece)
        replace_child(tree, aunt, niece)
        tree.left[node], tree.right[node], tree.parent[aunt] = stays, aunt, node
