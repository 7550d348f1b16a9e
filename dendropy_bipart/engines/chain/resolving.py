"""Resolving the polytomies of a state into a uniformly drawn binary tree."""

from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Ints
from ...kernels.jit import inline, routine
from ...kernels.rng import Generator, below
from .state import Tree

NONE = -1


class Polytomies(NamedTuple):
    """Working memory for resolving them."""

    waiting: Ints
    """For each inner node of the state, the first of the resolved subtrees that are its children."""
    behind: Ints
    """For each such subtree, the next."""
    subtrees: Ints
    forks: Ints
    """The inner nodes of the binary tree, in the order in which they are used."""
    resolved: Ints
    """The node of the binary tree that has the clade of each node of the state."""


def new_polytomies(tree: Tree) -> Polytomies:
    n_nodes = 2 * tree.n_cells + 1
    waiting, behind, subtrees = np.zeros((3, n_nodes), np.int64)
    resolved = np.arange(tree.nowhere + 1)
    resolved[tree.nowhere] = NONE
    return Polytomies(waiting, behind, subtrees, np.arange(tree.n_cells, n_nodes), resolved)


@inline
def insert_above(parent: Ints, target: int, fork: int, newcomer: int) -> None:
    parent[fork] = parent[target]
    parent[target] = parent[newcomer] = fork


@inline
def join_at_random(rng: Generator, parent: Ints, subtrees: Ints, forks: Ints) -> int:
    """Join subtrees into a uniform binary tree, by adding each on a random branch; return its root."""
    root = subtrees[0]
    parent[root] = NONE
    for count in range(1, len(subtrees)):
        branch = below(rng, 2 * count - 1)
        target = subtrees[branch] if branch < count else forks[branch - count]
        insert_above(parent, target, forks[count - 1], subtrees[count])
        root = forks[count - 1] if target == root else root
    return root


@routine
def resolve(rng: Generator, tree: Tree, parent: Ints, polytomies: Polytomies) -> int:
    """Write the binary tree to `parent`, and return its root. Leaves that are `nowhere` are passed over."""
    waiting, behind, subtrees = polytomies.waiting, polytomies.behind, polytomies.subtrees
    forks, resolved = polytomies.forks, polytomies.resolved
    for node in tree.order[: tree.n_inner[0]]:
        waiting[node] = NONE
    for cell in range(tree.n_cells):
        behind[cell], waiting[tree.parent[cell]] = waiting[tree.parent[cell]], cell
    n_forks = root = 0
    for position in range(tree.n_inner[0] - 1, -1, -1):
        node = tree.order[position]
        child, count = waiting[node], 0
        while child != NONE:
            subtrees[count] = child
            child, count = behind[child], count + 1
        root = resolved[node] = join_at_random(rng, parent, subtrees[:count], forks[n_forks:])
        n_forks += count - 1
        if position:
            behind[root], waiting[tree.parent[node]] = waiting[tree.parent[node]], root
    return root
