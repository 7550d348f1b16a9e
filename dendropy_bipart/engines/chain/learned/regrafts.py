"""The regraft move: a subtree of a region goes to any of its branches, with the origins summed out."""

import math

from ....kernels.arrays import Floats
from ....kernels.jit import routine
from ....kernels.rng import Generator, below, draw_from_logs, uniform
from ....kernels.variates import log_add
from ....kernels.wide import as_wide, get_vector, log_product, ones, plus, put_vector, scaled, times, zeros
from ..resolving import NONE
from .binary import LEAST_WEIGHT, list_nodes, listing_class, sibling
from .listing import Listing
from .priors import INNER, LEAF
from .region import (
    AS_IT_IS,
    LOWER,
    ON_PATH,
    UPPER,
    Region,
    RegionNumbers,
    odds_of_arising,
    replace_child,
    set_weight,
)


@routine
def _score_places(
    region: Region, n_places: int, n_nodes: int, n_tips: int, n_blocks: int, numbers: RegionNumbers
) -> None:
    """Add the log-likelihood of each place to `logs`. The pruned subtree follows the places in the order."""
    tree, factors, scores = region.tree, region.factors, region.scores
    odds, beneath, beside, path = numbers.odds, numbers.beneath, numbers.beside, numbers.path
    pruned = tree.order[n_places]
    for position in range(n_places):
        put_vector(scores, position, ones(scores))
    for block in range(n_blocks):
        for position in range(n_nodes - 1, -1, -1):
            node = tree.order[position]
            left, right = tree.left[node], tree.right[node]
            if left == NONE:
                put_vector(odds, node, get_vector(numbers.tips, block * (n_tips + 1) + node))
                put_vector(beneath, node, zeros(odds))
                continue
            put_vector(odds, node, times(get_vector(odds, left), get_vector(odds, right)))
            first, second = (
                odds_of_arising(tree, odds, left, block),
                odds_of_arising(tree, odds, right, block),
            )
            under_left = plus(get_vector(beneath, left), scaled(first, factors[left, AS_IT_IS]))
            under_right = plus(get_vector(beneath, right), scaled(second, factors[right, AS_IT_IS]))
            put_vector(beneath, node, plus(under_left, under_right))
            put_vector(beside, left, under_right)
            put_vector(beside, right, under_left)
        gained = get_vector(odds, pruned)
        for position in range(n_places):
            node = tree.order[position]
            own = get_vector(odds, node)
            if position:
                off_path = plus(get_vector(beside, tree.parent[node]), get_vector(beside, node))
                on_path = get_vector(path, tree.parent[node])
            else:
                off_path = scaled(odds_of_arising(tree, odds, pruned, block), factors[pruned, AS_IT_IS])
                off_path = plus(get_vector(beneath, pruned), off_path)
                off_path = plus(off_path, get_vector(numbers.tips, block * (n_tips + 1) + n_tips))
                on_path = zeros(odds)
            put_vector(beside, node, off_path)
            put_vector(path, node, plus(on_path, scaled(own, factors[node, ON_PATH])))
            total = scaled(odds_of_arising(tree, odds, node, block), factors[node, LOWER])
            total = plus(plus(off_path, get_vector(beneath, node)), total)
            total = plus(total, times(gained, plus(on_path, scaled(own, factors[node, UPPER]))))
            put_vector(scores, position, times(get_vector(scores, position), as_wide(total)))
    for position in range(n_places):
        region.logs[position] += log_product(get_vector(scores, position))


@routine
def regraft(
    rng: Generator,
    region: Region,
    root: int,
    n_tips: int,
    n_blocks: int,
    is_wide: bool,
    concentrations: Floats,
    root_kind: int,
    listing: Listing,
) -> int:
    """Move a random subtree to a place drawn in proportion to the posterior, and return the new root.

    Either the branch that this frees takes its weight along, or the weights of the two branches that it
    joins are added, and that of the branch that it lands on is split in the same proportion.
    """
    tree, logs, n_cells = region.tree, region.tree.log_weight, len(region.tree.parent) // 4
    pruned = below(rng, 2 * n_tips - 2)
    pruned += pruned >= root
    fork, other, carries = tree.parent[pruned], sibling(tree, pruned), uniform(rng) < 0.5
    if fork == root and other < n_tips:
        return root
    joint = log_add(logs[fork], logs[other])
    above, beneath, carried = logs[fork] - joint, logs[other] - joint, logs[other if fork == root else fork]
    set_weight(region, other, logs[fork if fork == root else other] if carries else joint)
    replace_child(tree, fork, other)
    root = other if fork == root else root
    n_places = list_nodes(tree, root, 0)
    n_nodes = list_nodes(tree, pruned, n_places)
    upper_share, lower_share, carried_weight = math.exp(above), math.exp(beneath), math.exp(carried)
    for position in range(n_nodes):
        node = tree.order[position]
        weight, factor = region.weight[node], listing.factors[listing_class(tree, node)]
        region.factors[node, AS_IT_IS] = max(weight, LEAST_WEIGHT) * factor
        if position >= n_places:
            continue
        if carries:
            upper, lower = (carried_weight, weight) if position else (weight, carried_weight)
            region.logs[position] = 0.0
        else:
            upper, lower = weight * upper_share, weight * lower_share
            upper_kind, lower_kind = INNER if position else root_kind, LEAF if tree.size[node] == 1 else INNER
            region.logs[position] = concentrations[INNER] * logs[node] + concentrations[upper_kind] * above
            region.logs[position] += concentrations[lower_kind] * beneath
        grown = listing.factors[n_cells + tree.size[node] + tree.size[pruned]]
        region.factors[node, ON_PATH] = max(weight, LEAST_WEIGHT) * grown
        region.factors[node, UPPER] = max(upper, LEAST_WEIGHT) * grown
        region.factors[node, LOWER] = max(lower, LEAST_WEIGHT) * factor
    if is_wide:
        _score_places(region, n_places, n_nodes, n_tips, n_blocks, region.wide)
    else:
        _score_places(region, n_places, n_nodes, n_tips, n_blocks, region.plain)
    target = tree.order[draw_from_logs(rng, region.logs[:n_places])]
    if not carries:
        set_weight(region, fork, logs[target] + above)
        set_weight(region, target, logs[target] + beneath)
    elif target == root:
        set_weight(region, fork, logs[target])
        set_weight(region, target, carried)
    else:
        set_weight(region, fork, carried)
    replace_child(tree, target, fork)
    tree.left[fork], tree.right[fork], tree.parent[target] = target, pruned, fork
    return fork if target == root else root
