"""Rearranging regions of the binary tree with the origins summed out.

The tree is cut at random inner nodes, and at every deletion. A *region* is what hangs together between the
cuts: a small tree whose tips are leaves or cut nodes. Rearranging it changes only the likelihood of the
mutations that arose in it, so a pass costs the same for each mutation however large the tree is.
"""

import math

from ....kernels.jit import routine
from ....kernels.rng import Generator, below, uniform
from ....kernels.simd import doubled, filled, load, maximum, store
from ....kernels.wide import PLAIN_RANGE, WIDTH, Numbers, from_logs, lane_sum, put_vector
from ..resolving import NONE
from ..tempering import rounded
from .binary import BinaryTree, list_nodes, sibling
from .interchanges import doubtful_weight, interchange
from .listing import Listing
from .origins import draw_branches, draw_strays
from .priors import INNER, TRUNK
from .region import Region, set_weight
from .regrafts import regraft
from .tumour import Tumour

_NEVER = -1e4
"""The log-odds of what cannot be."""
_MOST_STEPS = 16
_INTERCHANGES, _DEPTH = 4.0, 6
"""For each regraft: at most so many, and one for every so many mutations to a tip."""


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
        set_weight(region, local, whole.log_weight[node])
        tree.left[local], tree.last_deletion[local] = NONE, whole.last_deletion[node]
        parent = tree.parent[local] = number[whole.parent[node]] if position else NONE
        if position:
            tree.right[parent], tree.left[parent] = tree.left[parent], local
    return n_tips


@routine
def _gather_columns(whole: BinaryTree, n_tips: int, with_strays: bool, region: Region) -> int:
    """Take the columns of the region's branches off their lists, and perhaps the strays that could arise there.

    Returns how many.
    """
    sums, n_columns, deletion = region.tree.sums, 0, region.tree.last_deletion[n_tips]
    region.nodes[2 * n_tips - 1] = NONE
    for node in region.nodes[: 2 * n_tips - 1 + with_strays]:
        column, region.first_column[node] = region.first_column[node], NONE
        while column != NONE:
            following, barred = region.next_column[column], whole.barred[column]
            if deletion != NONE and barred >> deletion & 1:
                region.next_column[column], region.first_column[node] = region.first_column[node], column
            else:
                region.columns[n_columns], region.tree.barred[n_columns], n_columns = (
                    column,
                    barred,
                    n_columns + 1,
                )
            column = following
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
            logs = doubled(load(tree.sums[tip], block, WIDTH))
            put_vector(tips, block * (n_tips + 1) + tip, from_logs(tips, logs))
        stray = doubled(load(tree.sums[NONE], block, WIDTH)) + tree.log_weight[NONE]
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
def _write_back(
    rng: Generator,
    region: Region,
    root: int,
    n_tips: int,
    n_columns: int,
    listing: Listing,
    whole: BinaryTree,
) -> None:
    """With origins that are drawn anew."""
    tree, nodes = region.tree, region.nodes
    draw_branches(rng, tree, list_nodes(tree, root, 0), n_columns, listing)
    draw_strays(rng, tree, n_columns)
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
def _list_columns(whole: BinaryTree, n_mutations: int, region: Region) -> None:
    region.first_column[:] = NONE
    for column in range(n_mutations):
        node = whole.origin[column]
        region.next_column[column], region.first_column[node] = region.first_column[node], column


@routine
def _fill_odds(region: Region, n_tips: int, n_blocks: int) -> bool:
    """Of the tips. Returns whether they are wide numbers."""
    is_wide = _needs_wide(region.tree, n_tips, n_blocks)
    if is_wide:
        _fill_tips(region.tree, n_tips, n_blocks, region.wide.tips)
    else:
        _fill_tips(region.tree, n_tips, n_blocks, region.plain.tips)
    return is_wide


@routine
def interchange_branches(
    rng: Generator,
    tumour: Tumour,
    whole: BinaryTree,
    n_nodes: int,
    count: int,
    listing: Listing,
    region: Region,
) -> None:
    """Try `count` random branches, each in the least region that holds it. The sums must be filled, and stay so.

    Where mutations are many, few branches are in doubt, and the others' columns are not touched.
    """
    n_mutations, sums = len(tumour.deletion), whole.sums
    _list_columns(whole, n_mutations, region)
    region.cut[:] = True
    for _ in range(count):
        node, around = whole.order[1 + below(rng, n_nodes - 1)], 0.0
        if whole.left[node] == NONE or node in whole.origin[n_mutations:]:
            continue
        for neighbour in (whole.parent[node], sibling(whole, node), whole.left[node], whole.right[node]):
            around += math.exp(whole.log_weight[neighbour])
        if math.exp(whole.log_weight[node]) > doubtful_weight(around):
            continue
        region.cut[node] = False
        n_tips = _copy_region(whole, whole.parent[node], region)
        region.cut[node], n_columns = True, _gather_columns(whole, n_tips, False, region)
        n_blocks = -(-n_columns // WIDTH)
        is_wide, concentration = _fill_odds(region, n_tips, n_blocks), tumour.concentrations[INNER]
        interchange(
            rng, region, n_tips, n_tips, n_blocks, doubtful_weight(around), is_wide, concentration, listing
        )
        _write_back(rng, region, n_tips, n_tips, n_columns, listing, whole)
        left, right = whole.left[node], whole.right[node]
        whole.size[node] = whole.size[left] + whole.size[right]
        for block in range(sums.shape[1] // WIDTH):
            store(sums[node], block, load(sums[left], block, WIDTH) + load(sums[right], block, WIDTH))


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
    n_mutations, concentrations = len(tumour.deletion), tumour.concentrations
    _list_columns(whole, n_mutations, region)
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
        is_wide, heaviest = _fill_odds(region, n_tips, n_blocks), doubtful_weight(float(n_columns))
        kind = TRUNK if top == whole.order[0] else INNER
        for _ in range(n_steps):
            root = regraft(rng, region, root, n_tips, n_blocks, is_wide, concentrations, kind, listing)
        for _ in range(rounded(rng, n_steps * min(_INTERCHANGES, n_columns / (_DEPTH * n_tips)))):
            interchange(
                rng, region, root, n_tips, n_blocks, heaviest, is_wide, concentrations[INNER], listing
            )
        _write_back(rng, region, root, n_tips, n_columns, listing, whole)
