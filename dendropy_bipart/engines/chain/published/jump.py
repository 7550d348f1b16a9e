"""The jump move: replace a disputed region of the tree by a version that some run found in warm-up.

It is a Metropolis-Hastings move on the regraft move's binary tree, with the columns summed out. The
proposal picks one of the region's versions and resolves its polytomies uniformly, so its density is known.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Ints
from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, below
from ....kernels.simd import load
from ....kernels.wide import WIDTH, fill_from_logs, get_vector, lane_sum, ones, plus
from ..resolving import join_at_random, resolve
from ..state import Tree, save_state
from .data import Data, DistinctColumns
from .proposal import accept_or_restore
from .regraft import RegraftScratch, draw_matrix, log_binary_trees, weigh_clades
from .resolved_tree import NONE, ResolvedNumbers, ResolvedTree, add_score, list_nodes
from .rivals import Rivals


class JumpScratch(NamedTuple):
    hashes: Ints
    forks: Ints
    stack: Ints
    held: Bools
    """Which of the rivals' clades the binary tree has."""


def new_jump_scratch(rivals: Rivals) -> JumpScratch:
    hashes, forks, stack = np.zeros((3, 2 * len(rivals.keys)), np.int64)
    return JumpScratch(hashes, forks, stack, np.zeros(len(rivals.clades), bool))


@kernel
def _find_clades(
    resolved: ResolvedTree, root: int, rivals: Rivals, scratch: JumpScratch, region_hash: int
) -> int:
    """List the nodes and mark their clades as held. Returns the node with `region_hash`, if any."""
    count, _ = list_nodes(resolved, root, NONE)
    scratch.held[:] = False
    found = NONE
    for position in range(count - 1, -1, -1):
        node = resolved.order[position]
        if node < len(rivals.keys):
            scratch.hashes[node] = rivals.keys[node]
            continue
        first = resolved.first_child[node]
        clade = scratch.hashes[node] = scratch.hashes[first] + scratch.hashes[resolved.next_sibling[first]]
        place = np.searchsorted(rivals.clades, clade)
        if place < len(rivals.clades) and rivals.clades[place] == clade:
            scratch.held[place] = True
        if clade == region_hash:
            found = node
    return found


@kernel
def _log_density(rivals: Rivals, region: int, held: Bools) -> float:
    total = -np.inf
    for version in range(rivals.region_starts[region], rivals.region_starts[region + 1]):
        for node in range(rivals.version_starts[version], rivals.version_starts[version + 1]):
            if rivals.n_children[node] and not held[rivals.members[node]]:
                break
        else:
            density = rivals.densities[version]
            total = max(total, density) + math.log1p(math.exp(-abs(total - density)))
    return total


@kernel
def _log_cm(
    resolved: ResolvedTree, n_cells: int, columns: DistinctColumns, numbers: ResolvedNumbers
) -> float:
    for block in range(len(columns.logs)):
        weigh_clades(resolved, len(resolved.parent), n_cells, block, numbers)
        add_score(
            numbers,
            columns,
            block,
            0,
            plus(ones(numbers.below), get_vector(numbers.below, resolved.order[0])),
        )
    return lane_sum(load(numbers.scores, 0, WIDTH))


@inline
def _rebuild(
    rng: Generator, resolved: ResolvedTree, old: int, rivals: Rivals, version: int, scratch: JumpScratch
) -> int:
    """Replace the subtree of `old` by a resolution of `version`, and return its root."""
    above, forks, stack = resolved.parent[old], scratch.forks, scratch.stack
    count, _ = list_nodes(resolved, old, NONE)
    n_forks = 0
    for node in resolved.order[:count]:
        forks[n_forks] = node
        n_forks += node >= len(rivals.keys)
    depth = 0
    for node in range(rivals.version_starts[version], rivals.version_starts[version + 1]):
        n_children = rivals.n_children[node]
        if n_children:
            depth, n_forks = depth - n_children, n_forks - (n_children - 1)
            stack[depth] = join_at_random(
                rng, resolved.parent, stack[depth : depth + n_children], forks[n_forks:]
            )
        else:
            stack[depth] = rivals.members[node]
        depth += 1
    resolved.parent[stack[0]] = above
    return stack[0]


@kernel
def jump(
    rng: Generator,
    tree: Tree,
    data: Data,
    inverse_temperature: float,
    rivals: Rivals,
    regrafting: RegraftScratch,
    scratch: JumpScratch,
) -> bool:
    """Try one region, and return whether the proposal was accepted."""
    region = below(rng, len(rivals.region_starts) - 1)
    first, stop = rivals.region_starts[region], rivals.region_starts[region + 1]
    region_hash = rivals.clades[rivals.members[rivals.version_starts[first + 1] - 1]]
    resolved, numbers, proposal = regrafting.resolved, regrafting.numbers, regrafting.proposal
    root = resolve(rng, tree, resolved.parent, regrafting.polytomies)
    old = _find_clades(resolved, root, rivals, scratch, region_hash)
    if old == NONE:
        return False
    fill_from_logs(numbers.odds, data.columns.logs, inverse_temperature)
    log_ratio = log_binary_trees(tree, data) + _log_density(rivals, region, scratch.held)
    log_ratio -= _log_cm(resolved, tree.n_cells, data.columns, numbers)
    new = _rebuild(rng, resolved, old, rivals, first + below(rng, stop - first), scratch)
    root = new if old == root else root
    _find_clades(resolved, root, rivals, scratch, region_hash)
    log_ratio += _log_cm(resolved, tree.n_cells, data.columns, numbers) - _log_density(
        rivals, region, scratch.held
    )
    if log_ratio < -40.0:  # The last term of the ratio can only lower it.
        return False
    save_state(tree, proposal.before)
    draw_matrix(rng, tree, resolved, root, data.columns, numbers, proposal)
    return accept_or_restore(rng, tree, proposal, log_ratio - log_binary_trees(tree, data))
