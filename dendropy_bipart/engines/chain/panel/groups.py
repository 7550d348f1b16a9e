"""Moves on the tree of nodes while every cell stays with its node. Their cost does not depend on the cells.

A *group* is the single cells of one node, or the doublets of one pair of nodes.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints
from ....kernels.bits import lowest_bit
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept, below, uniform
from ..resolving import NONE
from .clones import Clones, free_deletion, genotype_word, has_mutation, is_under, refresh, remember, restore
from .data import PanelData
from .prior import Prior, log_tree


class Groups(NamedTuple):
    n_groups: Ints
    number: Ints
    """Nodes by nodes or `NONE`: their group, if it has cells."""
    nodes: Ints
    log_odds: Floats
    """Groups by mutations, summed over the cells."""
    genotypes: Ints


def new_groups(data: PanelData, clones: Clones) -> Groups:
    room, n_words = clones.arisen.shape
    most = min(data.n_cells, room * (room + 1) // 2)
    return Groups(
        n_groups=np.zeros(1, np.int64),
        number=np.full((room, room), NONE),
        nodes=np.zeros((most, 2), np.int64),
        log_odds=np.zeros((most, data.n_mutations)),
        genotypes=np.zeros((most, n_words), np.int64),
    )


@routine
def clear_groups(groups: Groups) -> None:
    for group in range(groups.n_groups[0]):
        groups.number[groups.nodes[group, 0], groups.nodes[group, 1]] = NONE
    groups.n_groups[0] = 0


@inline
def group_of(groups: Groups, first: int, second: int) -> int:
    first, second = max(first, second), min(first, second)
    if groups.number[first, second] == NONE:
        group = groups.number[first, second] = groups.n_groups[0]
        groups.nodes[group, 0], groups.nodes[group, 1], groups.n_groups[0] = first, second, group + 1
        groups.log_odds[group, :] = 0.0
    return groups.number[first, second]


@routine
def _log_gain(clones: Clones, groups: Groups, adopt: bool) -> float:
    """What the log-likelihood gains if the groups take the genotypes of their nodes, as they do with `adopt`."""
    total = 0.0
    for group in range(groups.n_groups[0]):
        first, second = groups.nodes[group, 0], groups.nodes[group, 1]
        for word in range(groups.genotypes.shape[1]):
            new = genotype_word(clones, first, word) | genotype_word(clones, second, word)
            changed = 0 if adopt else new ^ groups.genotypes[group, word]
            while changed:
                bit = changed & -changed
                log_odds = groups.log_odds[group, 64 * word + lowest_bit(changed)]
                total, changed = total + (log_odds if new & bit else -log_odds), changed ^ bit
            if adopt:
                groups.genotypes[group, word] = new
    return total


@routine
def _only_deletion(clones: Clones, node: int) -> int:
    """Of a node that has at most one; the number of deletions if it has none."""
    deletion, n_mutations = 0, len(clones.deletion)
    while n_mutations + deletion < len(clones.place) and clones.place[n_mutations + deletion] != node:
        deletion += 1
    return deletion


@routine
def _regraft_alike(rng: Generator, clones: Clones, node: int, target: int) -> float:
    """Regraft with a new deletion of all that the node would gain, or without the deletion that this would undo.

    Returns the log of the Hastings ratio.
    """
    n_mutations, spared, parent = len(clones.deletion), len(clones.n_sites) - 1, clones.parent[node]
    n_free, old, n_gained = clones.n_deletions[NONE], _only_deletion(clones, node), 0
    if clones.n_deletions[node] > 1 or (old == spared and not n_free):
        return -math.inf
    clones.parent[node] = target
    if old != spared:
        for mutation in range(n_mutations):
            shed = has_mutation(clones, parent, mutation) and not has_mutation(clones, target, mutation)
            if shed != (clones.deletion[mutation] == old):
                return -math.inf
            clones.deletion[mutation] = spared if shed else clones.deletion[mutation]
        clones.place[n_mutations + old] = NONE
        return -math.log(n_free + 1)
    new = free_deletion(clones, below(rng, n_free))
    for mutation in range(n_mutations):
        if has_mutation(clones, target, mutation) and not has_mutation(clones, parent, mutation):
            if clones.deletion[mutation] != spared:
                return -math.inf
            clones.deletion[mutation], n_gained = new, n_gained + 1
    clones.place[n_mutations + new] = node
    return math.log(n_free) if n_gained else -math.inf


@routine
def _reverse(rng: Generator, clones: Clones, node: int) -> float:
    """Put a node above its parent. Gains between the two become losses and losses gains, so no genotype changes."""
    n_mutations, spared, parent = len(clones.deletion), len(clones.n_sites) - 1, clones.parent[node]
    n_free, old, gains = clones.n_deletions[NONE], _only_deletion(clones, node), clones.n_mutations[node] > 0
    if clones.n_deletions[node] > 1 or (old == spared and not n_free):
        return -math.inf
    new = old if old != spared else free_deletion(clones, below(rng, n_free))
    for mutation in range(n_mutations):
        origin, deletion = clones.place[mutation], clones.deletion[mutation]
        if deletion == new:
            if origin != parent:
                return -math.inf
            clones.deletion[mutation] = spared
        elif origin == node:
            if deletion != spared:
                return -math.inf
            clones.deletion[mutation] = new
        elif origin == parent:
            clones.place[mutation] = node
    for mark in range(n_mutations, len(clones.place)):
        clones.place[mark] = node if clones.place[mark] == parent else clones.place[mark]
    clones.place[n_mutations + new] = parent if gains else NONE
    clones.parent[node], clones.parent[parent] = clones.parent[parent], node
    return math.log(n_free) if old == spared else 0.0 if gains else -math.log(n_free + 1)


@routine
def propose_nodes(rng: Generator, clones: Clones, losses: bool) -> float:
    """Returns the log of the Hastings ratio. With `losses`, a proposal may make or unmake a deletion."""
    n_nodes = clones.n_nodes[0]
    if n_nodes < 2:
        return -math.inf
    node, target = clones.order[1 + below(rng, n_nodes - 1)], clones.order[below(rng, n_nodes)]
    if target == clones.parent[node]:
        return _reverse(rng, clones, node) if losses else -math.inf
    if is_under(clones, target, node):
        return -math.inf
    if losses and uniform(rng) < 0.3:
        return _regraft_alike(rng, clones, node, target)
    clones.parent[node] = target
    return 0.0


@routine
def move_nodes(
    rng: Generator, clones: Clones, data: PanelData, prior: Prior, most: int, losses: bool, groups: Groups
) -> None:
    """At most `most` Metropolis steps."""
    n_nodes, current = clones.n_nodes[0], log_tree(clones, data, prior)
    _log_gain(clones, groups, True)
    for _ in range(min(most, 4 * n_nodes * (n_nodes - 1))):
        remember(clones)
        log_ratio = propose_nodes(rng, clones, losses)
        if log_ratio > -math.inf:
            refresh(clones)
            proposed = log_tree(clones, data, prior)
            if accept(rng, log_ratio + proposed - current + _log_gain(clones, groups, False)):
                current = proposed
                _log_gain(clones, groups, True)
                continue
        restore(clones)
