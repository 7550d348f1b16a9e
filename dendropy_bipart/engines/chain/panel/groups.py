"""Moves on the tree of nodes while every cell stays with its node. Their cost does not depend on the cells.

A *group* is the single cells of one node, or the doublets of one pair of nodes.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints
from ....kernels.bits import lowest_bit
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept
from ..resolving import NONE
from .clones import Clones, genotype_word, has_changed, remember, restore
from .data import PanelData
from .prior import Prior, log_tree
from .rewiring import propose_nodes, redraw_idle_sites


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
def move_nodes(
    rng: Generator, clones: Clones, data: PanelData, prior: Prior, most: int, losses: bool, groups: Groups
) -> None:
    """At most `most` Metropolis steps."""
    n_nodes, current = clones.n_nodes[0], log_tree(clones, data, prior)
    _log_gain(clones, groups, True)
    for step in range(min(most, 4 * n_nodes * (n_nodes - 1))):
        if losses and step % (2 * n_nodes) == 0 and clones.n_sites[-1] < data.n_mutations:
            redraw_idle_sites(rng, clones, data.deletion_prior)
            current = log_tree(clones, data, prior)
        remember(clones)
        log_ratio = propose_nodes(rng, clones, losses)
        if log_ratio > -math.inf:
            proposed = log_tree(clones, data, prior)
            if accept(rng, log_ratio + proposed - current + _log_gain(clones, groups, False)):
                current = proposed
                _log_gain(clones, groups, True)
                continue
        if has_changed(clones):
            restore(clones)
