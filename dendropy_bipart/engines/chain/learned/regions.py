"""The regraft move of the learned model: rearranging regions of the binary tree with the origins summed out.

The tree is cut at random inner nodes, and at every deletion. A *region* is what hangs together between the
cuts: a small tree whose tips are leaves or cut nodes. Rearranging it changes only the likelihood of the
mutations that arose in it, so a pass costs the same for each mutation however large the tree is.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Ints
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, below, draw_from_logs, uniform
from ....kernels.simd import filled, load, maximum
from ....kernels.variates import log_add
from ....kernels.wide import (
    PLAIN_RANGE,
    WIDTH,
    Numbers,
    as_wide,
    from_logs,
    get_vector,
    lane_sum,
    log,
    new_numbers,
    ones,
    plus,
    put_vector,
    scaled,
    times,
    zeros,
)
from ..resolving import NONE
from ..tempering import rounded
from .binary import (
    LEAST_WEIGHT,
    BinaryTree,
    list_nodes,
    listing_class,
    new_binary_tree,
    sibling,
)
from .listing import Listing
from .origins import draw_branches, draw_strays
from .priors import INNER, LEAF, TRUNK
from .tumour import Tumour

_NEVER = -1e4
"""The log-odds of what cannot be."""
_MOST_STEPS = 16


class RegionNumbers(NamedTuple):
    """One vector for each node, for the block of columns in hand."""

    tips: Numbers
    """The odds of the tips and then of the stray, for all blocks."""
    odds: Numbers
    beneath: Numbers
    """The weight of the origins below a node."""
    beside: Numbers
    path: Numbers


class Region(NamedTuple):
    tree: BinaryTree
    """Its tips come first."""
    nodes: Ints
    columns: Ints
    """What its nodes and columns are in the whole tree."""
    cut: Bools
    first_column: Ints
    next_column: Ints
    """The mutations of each branch of the whole tree, as linked lists."""
    weight: Floats
    factors: Floats
    """A branch's weight times its listing factor: as it is, on the path, and as the parts of a split."""
    logs: Floats
    scores: Numbers
    plain: RegionNumbers
    wide: RegionNumbers


_AS_IT_IS, _ON_PATH, _UPPER, _LOWER = range(4)


def new_region(tumour: Tumour) -> Region:
    tree = new_binary_tree(tumour)
    n_nodes, width = tree.sums.shape
    counts = ((n_nodes // 2 + 1) * width, *[n_nodes * WIDTH] * 4)
    return Region(
        tree=tree,
        nodes=np.zeros(n_nodes, np.int64),
        columns=np.zeros(width, np.int64),
        cut=np.zeros(n_nodes, bool),
        first_column=np.zeros(n_nodes, np.int64),
        next_column=np.zeros(width, np.int64),
        weight=np.zeros(n_nodes),
        factors=np.zeros((n_nodes, 4)),
        logs=np.zeros(n_nodes),
        scores=new_numbers(n_nodes * WIDTH, wide=True),
        plain=RegionNumbers(*(new_numbers(count, wide=False) for count in counts)),
        wide=RegionNumbers(*(new_numbers(count, wide=True) for count in counts)),
    )


@inline
def _replace_child(tree: BinaryTree, old: int, new: int) -> None:
    parent = tree.parent[new] = tree.parent[old]
    if parent != NONE and tree.left[parent] == old:
        tree.left[parent] = new
    elif parent != NONE:
        tree.right[parent] = new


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
            first, second = get_vector(odds, left), get_vector(odds, right)
            under_left = plus(get_vector(beneath, left), scaled(first, factors[left, _AS_IT_IS]))
            under_right = plus(get_vector(beneath, right), scaled(second, factors[right, _AS_IT_IS]))
            put_vector(odds, node, times(first, second))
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
                off_path = plus(get_vector(beneath, pruned), scaled(gained, factors[pruned, _AS_IT_IS]))
                off_path = plus(off_path, get_vector(numbers.tips, block * (n_tips + 1) + n_tips))
                on_path = zeros(odds)
            put_vector(beside, node, off_path)
            put_vector(path, node, plus(on_path, scaled(own, factors[node, _ON_PATH])))
            total = plus(plus(off_path, get_vector(beneath, node)), scaled(own, factors[node, _LOWER]))
            total = plus(total, times(gained, plus(on_path, scaled(own, factors[node, _UPPER]))))
            put_vector(scores, position, times(get_vector(scores, position), as_wide(total)))
    for position in range(n_places):
        region.logs[position] += lane_sum(log(get_vector(scores, position)))


@inline
def _set_weight(region: Region, node: int, log_weight: float) -> None:
    region.tree.log_weight[node], region.weight[node] = log_weight, math.exp(log_weight)


@routine
def _regraft(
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
    _set_weight(region, other, logs[fork if fork == root else other] if carries else joint)
    _replace_child(tree, fork, other)
    root = other if fork == root else root
    n_places = list_nodes(tree, root, 0)
    n_nodes = list_nodes(tree, pruned, n_places)
    upper_share, lower_share, carried_weight = math.exp(above), math.exp(beneath), math.exp(carried)
    for position in range(n_nodes):
        node = tree.order[position]
        weight, factor = region.weight[node], listing.factors[listing_class(tree, node)]
        region.factors[node, _AS_IT_IS] = max(weight, LEAST_WEIGHT) * factor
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
        region.factors[node, _ON_PATH] = max(weight, LEAST_WEIGHT) * grown
        region.factors[node, _UPPER] = max(upper, LEAST_WEIGHT) * grown
        region.factors[node, _LOWER] = max(lower, LEAST_WEIGHT) * factor
    if is_wide:
        _score_places(region, n_places, n_nodes, n_tips, n_blocks, region.wide)
    else:
        _score_places(region, n_places, n_nodes, n_tips, n_blocks, region.plain)
    target = tree.order[draw_from_logs(rng, region.logs[:n_places])]
    if not carries:
        _set_weight(region, fork, logs[target] + above)
        _set_weight(region, target, logs[target] + beneath)
    elif target == root:
        _set_weight(region, fork, logs[target])
        _set_weight(region, target, carried)
    else:
        _set_weight(region, fork, carried)
    _replace_child(tree, target, fork)
    tree.left[fork], tree.right[fork], tree.parent[target] = target, pruned, fork
    return fork if target == root else root


@routine
def _copy_region(whole: BinaryTree, root: int, region: Region) -> int:
    """Copy the region under `root`, and return its number of tips. Its root gets the first inner number."""
    tree, found, number = region.tree, region.tree.spare[1], region.tree.spare[2]
    found[0], n_found, position = root, 1, 0
    while position < n_found:
        node = found[position]
        if position == 0 or not region.cut[node]:
            found[n_found], found[n_found + 1], n_found = whole.left[node], whole.right[node], n_found + 2
        position += 1
    n_tips, tip = (n_found + 1) // 2, 0
    for position in range(n_found):
        node = found[position]
        is_tip = position > 0 and region.cut[node]
        local = number[node] = tip if is_tip else n_tips + position - tip
        tip += is_tip
        region.nodes[local], tree.size[local], tree.leaf[local] = node, whole.size[node], node
        _set_weight(region, local, whole.log_weight[node])
        tree.left[local] = NONE
        parent = tree.parent[local] = number[whole.parent[node]] if position else NONE
        if position:
            tree.right[parent], tree.left[parent] = tree.left[parent], local
    return n_tips


@routine
def _gather_columns(whole: BinaryTree, n_tips: int, with_strays: bool, region: Region) -> int:
    """Take the columns of the region's branches, and perhaps the strays, off their lists; return how many."""
    sums, n_columns = region.tree.sums, 0
    region.nodes[2 * n_tips - 1] = NONE
    for node in region.nodes[: 2 * n_tips - 1 + with_strays]:
        column, region.first_column[node] = region.first_column[node], NONE
        while column != NONE:
            region.columns[n_columns], column, n_columns = column, region.next_column[column], n_columns + 1
    region.tree.log_weight[NONE] = whole.log_weight[NONE]
    for tip in range(NONE, n_tips):
        source, target = whole.sums[NONE if tip == NONE else region.nodes[tip]], sums[tip]
        for index in range(n_columns):
            target[index] = source[region.columns[index]] if with_strays or tip != NONE else -1e9
        for index in range(n_columns, -(-n_columns // WIDTH) * WIDTH):
            target[index] = -whole.log_weight[NONE] if tip == NONE else _NEVER
    return n_columns


@routine
def _fill_tips(tree: BinaryTree, n_tips: int, n_blocks: int, tips: Numbers) -> None:
    for block in range(n_blocks):
        for tip in range(n_tips):
            put_vector(tips, block * (n_tips + 1) + tip, from_logs(tips, load(tree.sums[tip], block, WIDTH)))
        stray = load(tree.sums[NONE], block, WIDTH) + tree.log_weight[NONE]
        put_vector(tips, block * (n_tips + 1) + n_tips, from_logs(tips, stray))


@routine
def _needs_wide(tree: BinaryTree, n_tips: int, n_blocks: int) -> bool:
    excess = filled(0.0, WIDTH)
    for block in range(n_blocks):
        total = filled(0.0, WIDTH)
        for tip in range(n_tips):
            total += maximum(load(tree.sums[tip], block, WIDTH), 0.0)
        total = maximum(total, load(tree.sums[NONE], block, WIDTH) + tree.log_weight[NONE])
        excess = maximum(excess, total - (PLAIN_RANGE - 30))
    return lane_sum(excess) > 0


@routine
def _write_back(region: Region, root: int, n_tips: int, n_columns: int, whole: BinaryTree) -> None:
    tree, nodes = region.tree, region.nodes
    nodes[root], nodes[n_tips], nodes[NONE] = nodes[n_tips], nodes[root], NONE
    for local in range(2 * n_tips - 1):
        whole.log_weight[nodes[local]] = tree.log_weight[local]
        if local >= n_tips:
            left, right = nodes[tree.left[local]], nodes[tree.right[local]]
            whole.left[nodes[local]], whole.right[nodes[local]] = left, right
            whole.parent[left] = whole.parent[right] = nodes[local]
    for index in range(n_columns):
        column, node = region.columns[index], nodes[tree.origin[index]]
        whole.origin[column] = node
        region.next_column[column], region.first_column[node] = region.first_column[node], column


@routine
def rearrange_regions(
    rng: Generator,
    tumour: Tumour,
    whole: BinaryTree,
    n_nodes: int,
    cut_share: float,
    effort: float,
    listing: Listing,
    region: Region,
) -> None:
    """Cut the tree, and make about `effort` regrafts for each tip of each region. The sums must be filled."""
    n_mutations, tree = len(tumour.deletion), region.tree
    region.first_column[:] = NONE
    for column in range(n_mutations):
        node = whole.origin[column]
        region.next_column[column], region.first_column[node] = region.first_column[node], column
    for node in whole.order[:n_nodes]:
        region.cut[node] = whole.left[node] == NONE or node == whole.order[0] or uniform(rng) < cut_share
    for node in whole.origin[n_mutations:]:
        region.cut[node] = True
    for top in whole.order[:n_nodes]:
        if not region.cut[top] or whole.left[top] == NONE:
            continue
        n_tips = _copy_region(whole, top, region)
        n_steps = rounded(rng, effort * min(n_tips - 1, _MOST_STEPS))
        if n_tips < 3 or not n_steps:
            continue
        n_columns = _gather_columns(whole, n_tips, uniform(rng) * n_nodes < 6 * n_tips, region)
        if not n_columns:
            continue
        n_blocks, root = -(-n_columns // WIDTH), n_tips
        is_wide = _needs_wide(tree, n_tips, n_blocks)
        if is_wide:
            _fill_tips(tree, n_tips, n_blocks, region.wide.tips)
        else:
            _fill_tips(tree, n_tips, n_blocks, region.plain.tips)
        kind = TRUNK if top == whole.order[0] else INNER
        for _ in range(n_steps):
            root = _regraft(
                rng, region, root, n_tips, n_blocks, is_wide, tumour.concentrations, kind, listing
            )
        draw_branches(rng, tree, list_nodes(tree, root, 0), n_columns, listing)
        draw_strays(rng, tree, n_columns)
        _write_back(region, root, n_tips, n_columns, whole)
