"""The subclone move: draw one mutation's origin among all sets of leaves that fit the other marks.

A new branch may take any s of a node's d children, from 2 to d - 1. Its prior weight is the inner
concentration times the share of the binary trees that have it,

    Gamma(d) / (Gamma(d - 1/2) sqrt(pi))  times the integral of  x^(s - 3/2) (1 - x)^(d - s - 1/2) dx.

So given an auxiliary x for each node, its children join independently. Where cells outnumber mutations, this
lets a mutation found a clone in one step.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, Singles, aligned_zeros, round_up, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept, below, draw_from_logs, uniform
from ....kernels.rough import rough_exp, softplus
from ....kernels.simd import load, store
from ....kernels.variates import log_beta
from ....kernels.wide import WIDTH, Numbers, fill_from_logs, new_numbers
from ..resolving import NONE
from ..state import Tree, add_node, attach, detach, drop_node, move_mutation
from ..subsets import Subset, draw_subset, new_subset
from .listing import Listing, class_of
from .priors import INNER, LEAF, STRAY, TRUNK
from .tumour import Tumour, count_leaves, deletion_node, is_under, kind_of


class SubcloneScratch(NamedTuple):
    """By node."""

    log_odds: Floats
    logits: Floats
    """Of joining a new branch in the parent."""
    softened: Floats
    joins: Floats
    stays: Floats
    """The chances of joining and of not."""
    fraction_logit: Floats
    log_total: Floats
    none: Floats
    one: Floats
    several: Floats
    """The chances that so many of the node's children join."""
    n_deletions: Ints
    nodes: Ints
    choices: Floats
    odds: Numbers
    subset: Subset


def new_subclone_scratch(tree: Tree) -> SubcloneScratch:
    n_nodes = round_up(tree.nowhere + 1, WIDTH)
    others: dict[str, Any] = {
        "n_deletions": np.zeros(n_nodes, np.int64),
        "nodes": np.zeros(n_nodes, np.int64),
        "choices": np.zeros(2 * n_nodes),
        "odds": new_numbers(n_nodes, wide=True),
        "subset": new_subset(tree.n_cells, wide=True),
    }
    by_node: dict[str, Any] = {name: aligned_zeros(n_nodes) for name in SubcloneScratch._fields}
    return SubcloneScratch(**by_node | others)


@inline
def _parent(tree: Tree, node: int, dissolved: int) -> int:
    return signed(tree.parent[dissolved if tree.parent[node] == dissolved else node])


@inline
def _degree(tree: Tree, node: int, dissolved: int) -> int:
    gained = dissolved != NONE and tree.parent[dissolved] == node
    return signed(tree.n_children[node]) + gained * (signed(tree.n_children[dissolved]) - 1)


@routine
def _draw_arcsine(rng: Generator) -> float:
    """The logit of the squared sine of a uniform angle."""
    while True:
        first, second = (1 - uniform(rng)) ** 2, (1 - uniform(rng)) ** 2
        if first + second < 1:
            return math.log(first / second)


@routine
def _weigh_subsets(tree: Tree, n_nodes: int, dissolved: int, scratch: SubcloneScratch) -> None:
    for node in scratch.nodes[:n_nodes]:
        scratch.logits[node] = scratch.log_odds[node] + scratch.fraction_logit[_parent(tree, node, dissolved)]
    for block in range((tree.root + len(tree.order) - 1) // WIDTH + 1):
        logits = load(scratch.logits, block, WIDTH)
        softened = softplus(logits)
        store(scratch.softened, block, softened)
        store(scratch.joins, block, rough_exp(logits - softened))
        store(scratch.stays, block, rough_exp(0.0 - softened))
    for node in scratch.nodes[:n_nodes]:
        parent, joins, stays = _parent(tree, node, dissolved), scratch.joins[node], scratch.stays[node]
        scratch.log_total[parent] += scratch.softened[node]
        scratch.several[parent] += scratch.one[parent] * joins
        scratch.one[parent] = scratch.one[parent] * stays + scratch.none[parent] * joins
        scratch.none[parent] *= stays


@routine
def _redraw(
    rng: Generator, tumour: Tumour, mutation: int, sums: Singles, listing: Listing, scratch: SubcloneScratch
) -> None:
    tree, size, concentrations, choices = tumour.tree, tumour.size, tumour.concentrations, scratch.choices
    old, n_cells, log_odds = signed(tree.place[mutation]), tree.root // 2, scratch.log_odds
    # The node that only this mutation upholds is passed over, but left standing in case the move fails.
    alone = tree.root < old < tree.nowhere and tree.n_mutations[old] == 1
    dissolved = old if alone else NONE
    n_nodes = 0
    for inner in tree.order[: tree.n_inner[0]]:
        log_odds[inner] = scratch.log_total[inner] = scratch.one[inner] = scratch.several[inner] = 0.0
        scratch.none[inner] = 1.0
        scratch.fraction_logit[inner] = _draw_arcsine(rng) if _degree(tree, inner, dissolved) > 2 else 0.0
    for leaf in range(tree.root):
        if tree.parent[leaf] != tree.nowhere:
            log_odds[leaf] = sums[leaf, mutation]
            log_odds[tree.parent[leaf]] += log_odds[leaf]
            scratch.nodes[n_nodes], n_nodes = leaf, n_nodes + 1
    for position in range(tree.n_inner[0] - 1, 0, -1):
        inner = tree.order[position]
        log_odds[tree.parent[inner]] += log_odds[inner]
        scratch.nodes[n_nodes], n_nodes = inner, n_nodes + (inner != dissolved)
    log_old_factor = 0.0
    if alone and size[old] < size[tree.root]:
        taken, left = signed(tree.n_children[old]), signed(tree.n_children[tree.parent[old]]) - 1
        above, beneath = log_beta(rng, taken - 0.5, left + 0.5)
        scratch.fraction_logit[tree.parent[old]] = above - beneath
        log_old_factor = listing.factor_logs[n_cells + size[old]]
    _weigh_subsets(tree, n_nodes, dissolved, scratch)

    log_leaf = math.log(concentrations[LEAF])
    for index, node in enumerate(scratch.nodes[:n_nodes]):
        count = signed(tree.n_mutations[node]) - scratch.n_deletions[node] - (node == old)
        kind = kind_of(tree, size, node)
        choices[index] = log_leaf if kind == LEAF and not count else math.log(concentrations[kind] + count)
        choices[index] += log_odds[node] + listing.factor_logs[class_of(n_cells, node, size[node])]
    for position in range(tree.n_inner[0]):
        inner, weight = signed(tree.order[position]), -math.inf
        degree, logit = _degree(tree, inner, dissolved), scratch.fraction_logit[inner]
        if degree > 2 and inner != dissolved:
            beneath = -math.log1p(math.exp(logit))
            weight = math.lgamma(degree) - math.lgamma(degree - 0.5) + (degree - 1) * beneath - logit
            weight += math.log(concentrations[INNER] * math.sqrt(math.pi) * scratch.several[inner])
        choices[n_nodes + position] = weight + scratch.log_total[inner]
    trunk = n_nodes + tree.n_inner[0]
    choices[trunk] = -math.inf
    if _degree(tree, tree.root, dissolved) > 1:
        choices[trunk] = math.log(concentrations[TRUNK]) + log_odds[tree.root]
        choices[trunk] += listing.factor_logs[n_cells + size[tree.root]]
    n_strays = (
        signed(tree.n_mutations[tree.nowhere]) - scratch.n_deletions[tree.nowhere] - (old == tree.nowhere)
    )
    choices[trunk + 1] = math.log(concentrations[STRAY] + n_strays) + sums[NONE, mutation]
    deleted = deletion_node(tumour, mutation)
    for index in range(trunk if deleted != tree.nowhere else 0):
        if is_under(
            tree, scratch.nodes[index] if index < n_nodes else signed(tree.order[index - n_nodes]), deleted
        ):
            choices[index] = -math.inf
    choice = draw_from_logs(rng, choices[: trunk + 2])

    new, founded = tree.nowhere if choice > trunk else tree.root, n_nodes <= choice <= trunk
    n_children = n_left_out = new_size = 0
    if choice < n_nodes:
        new = scratch.nodes[choice]
    elif founded:
        new = signed(tree.order[choice - n_nodes]) if choice < trunk else tree.root
        for node in scratch.nodes[:n_nodes]:
            scratch.subset.items[n_children] = node
            n_children += _parent(tree, node, dissolved) == new
    if n_nodes <= choice < trunk:
        fill_from_logs(scratch.odds, scratch.logits, 1.0)
        n_left_out = draw_subset(rng, scratch.subset, n_children, scratch.odds, 2)
        if not n_left_out:
            return  # All the children together are a branch that has been weighed already.
        for child in scratch.subset.items[n_left_out:n_children]:
            new_size += size[child]
    if not accept(rng, listing.factor_logs[n_cells + new_size] - log_old_factor):
        return
    move_mutation(tree, mutation, tree.nowhere)
    if alone:
        for node in scratch.nodes[:n_nodes]:
            if tree.parent[node] == old:
                attach(tree, node, tree.parent[old])
        drop_node(tree, old)
    if founded:
        new = signed(add_node(tree, new))
        for child in scratch.subset.items[n_left_out:n_children]:
            detach(tree, child)
            attach(tree, child, new)
        count_leaves(tree, tree.n_inner[0], size)
    move_mutation(tree, mutation, new)


@routine
def move_subclones(
    rng: Generator, tumour: Tumour, sums: Singles, count: int, listing: Listing, scratch: SubcloneScratch
) -> None:
    """Redraw `count` mutations in turn, from a random one on. `sums` is as in `BinaryTree`."""
    tree, n_mutations = tumour.tree, len(tumour.deletion)
    count_leaves(tree, tree.n_inner[0], tumour.size)
    scratch.n_deletions[:] = 0
    for node in tree.place[n_mutations:]:
        scratch.n_deletions[node] += 1
    first = below(rng, n_mutations)
    for step in range(count):
        _redraw(rng, tumour, (first + step) % n_mutations, sums, listing, scratch)
