"""The relink move: rearrange a tree of the mutations, with the cells summed out.

The resolved tree has a node for each mutation, and a root for none. A cell sits on any node and carries the
mutations from there up. This is the counterpart of regrafting for data with more cells than mutations.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Ints
from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, below, uniform
from ....kernels.wide import Numbers, fill_from_logs, get_vector, ones, plus, put_vector, times
from ..state import Tree, save_state
from .data import Data, DistinctColumns
from .proposal import Proposal, accept_or_restore, load_proposal, new_proposal
from .resolved_tree import (
    NONE,
    ResolvedNumbers,
    ResolvedTree,
    add_score,
    draw_choice,
    draw_members,
    list_nodes,
    new_node_vectors,
    new_resolved_numbers,
    new_resolved_tree,
)


class _Chains(NamedTuple):
    """Working memory for stringing the mutations of each node of the state into a chain."""

    shuffled: Ints
    lowest: Ints
    highest: Ints
    """The ends of each chain."""
    rooted: Bools
    """Which mutations have a way to the root."""


class RelinkScratch(NamedTuple):
    """The nodes of the resolved tree are the mutations, and then the root."""

    resolved: ResolvedTree
    numbers: ResolvedNumbers
    proposal: Proposal
    chains: _Chains
    from_here: Numbers
    """The total weight of the nodes from each position of the order on."""
    stop: Ints
    """The position in the order that follows each node's subtree."""


def new_relink_scratch(tree: Tree, data: Data, *, wide: bool) -> RelinkScratch:
    n_nodes = len(tree.place) + 1
    lowest, highest = np.zeros((2, tree.nowhere + 1), np.int64)
    return RelinkScratch(
        resolved=new_resolved_tree(n_nodes),
        numbers=new_resolved_numbers(data.rows, n_nodes, wide=wide),
        proposal=new_proposal(tree, n_nodes),
        chains=_Chains(np.zeros(n_nodes, np.int64), lowest, highest, np.zeros(n_nodes, bool)),
        from_here=new_node_vectors(n_nodes, wide=wide),
        stop=np.zeros(n_nodes, np.int64),
    )


@inline
def _log_mutation_trees(tree: Tree, data: Data) -> float:
    """Equal columns can stand in any order, and the empty ones form any forest that hangs on the rest."""
    n_nodes, empty = len(tree.place) + 1, tree.n_mutations[tree.nowhere]
    total = math.log(n_nodes - empty) + (empty - 1) * math.log(n_nodes)
    for node in range(tree.nowhere):
        total += data.log_factorials[tree.n_mutations[node]]
    return total


@inline
def _resolve(rng: Generator, tree: Tree, resolved: ResolvedTree, chains: _Chains) -> None:
    root, parent = len(tree.place), resolved.parent
    shuffled, lowest, highest, rooted = chains
    for mutation in range(root):
        other = below(rng, mutation + 1)
        shuffled[mutation] = shuffled[other]
        shuffled[other] = mutation
    for node in range(tree.nowhere + 1):
        lowest[node] = NONE
    for mutation in shuffled[:root]:
        node = tree.place[mutation]
        parent[mutation], lowest[node] = lowest[node], mutation
        if parent[mutation] == NONE:
            highest[node] = mutation
        rooted[mutation] = node != tree.nowhere
    lowest[tree.root], parent[root], rooted[root] = root, NONE, True
    for node in range(tree.nowhere):
        if tree.n_mutations[node]:
            parent[highest[node]] = lowest[tree.parent[node]]
    for start in range(root):  # Wilson's loop-erased walks draw the forest uniformly.
        mutation = start
        while not rooted[mutation]:
            parent[mutation] = below(rng, root + 1)
            mutation = parent[mutation]
        mutation = start
        while not rooted[mutation]:
            rooted[mutation], mutation = True, parent[mutation]


@inline
def _weigh_nodes(resolved: ResolvedTree, count: int, block: int, numbers: ResolvedNumbers) -> None:
    """The product of the odds from each listed node up, and the running total of those products."""
    root, weight = len(resolved.parent) - 1, numbers.weight
    total = ones(weight)
    put_vector(weight, root, total)
    put_vector(numbers.running, 0, total)
    for position in range(1, count):
        node = resolved.order[position]
        own = get_vector(numbers.odds, block * root + node)
        if resolved.parent[node] == NONE:
            total = own
        else:
            own = times(own, get_vector(weight, resolved.parent[node]))
            total = plus(total, own)
        put_vector(weight, node, own)
        put_vector(numbers.running, position, total)


@inline
def _weigh_subtrees(count: int, scratch: RelinkScratch) -> None:
    """Fill `below`, `stop` and `from_here` for the first `count` listed nodes, but for the root."""
    resolved, numbers = scratch.resolved, scratch.numbers
    total = ones(numbers.weight)
    for position in range(count - 1, 0, -1):
        node = resolved.order[position]
        inside = get_vector(numbers.weight, node)
        total = plus(total, inside) if position < count - 1 else inside
        put_vector(scratch.from_here, position, total)
        stop, child = position + 1, resolved.first_child[node]
        while child != NONE:
            inside, stop = plus(inside, get_vector(numbers.below, child)), scratch.stop[child]
            child = resolved.next_sibling[child]
        put_vector(numbers.below, node, inside)
        scratch.stop[node] = stop


@inline
def _score_insertions(count: int, block: int, rows: DistinctColumns, scratch: RelinkScratch) -> None:
    """Score putting the one pruned mutation on the branch above each node.

    The node's subtree gains the mutation's odds, and so does the new place, just below the node's parent.
    The nodes before and after the subtree keep their weights. Those are added up, as subtracting the
    subtree from the total could lose every digit.
    """
    resolved, numbers = scratch.resolved, scratch.numbers
    _weigh_subtrees(count, scratch)
    gained = get_vector(numbers.weight, resolved.order[count])
    for position in range(1, count):
        node = resolved.order[position]
        outside = get_vector(numbers.running, position - 1)
        if scratch.stop[node] < count:
            outside = plus(outside, get_vector(scratch.from_here, scratch.stop[node]))
        inside = plus(get_vector(numbers.below, node), get_vector(numbers.weight, resolved.parent[node]))
        add_score(numbers, rows, block, count + position - 1, plus(outside, times(gained, inside)))


@inline
def _step(rng: Generator, rows: DistinctColumns, scratch: RelinkScratch) -> None:
    """Move a random mutation to a place drawn by weight: alone, or with all that hangs on it."""
    resolved, numbers = scratch.resolved, scratch.numbers
    parent, root = resolved.parent, len(resolved.parent) - 1
    pruned, alone = below(rng, root), uniform(rng) < 0.7
    if alone:
        n_children = child = 0
        for node in range(root):
            if parent[node] == pruned:
                n_children, child = n_children + 1, node
        if n_children > 1:  # No insertion could lead back.
            return
        if n_children:
            parent[child] = parent[pruned]
    parent[pruned] = NONE
    n_places, count = list_nodes(resolved, root, pruned)
    for block in range(len(rows.logs)):
        _weigh_nodes(resolved, count, block, numbers)
        staying, moving = get_vector(numbers.running, n_places - 1), get_vector(numbers.running, count - 1)
        for position in range(n_places):
            total = plus(staying, times(moving, get_vector(numbers.weight, resolved.order[position])))
            add_score(numbers, rows, block, position, total)
        if alone:
            _score_insertions(n_places, block, rows, scratch)
    choice = draw_choice(rng, numbers, 2 * n_places - 1 if alone else n_places)
    if choice < n_places:
        parent[pruned] = resolved.order[choice]
    else:
        target = resolved.order[choice - n_places + 1]
        parent[pruned], parent[target] = parent[target], pruned


@kernel
def relink(
    rng: Generator, tree: Tree, data: Data, inverse_temperature: float, steps: int, scratch: RelinkScratch
) -> bool:
    """Take `steps` steps on one tree of the mutations, and return whether the result was accepted."""
    resolved, numbers, proposal, rows = scratch.resolved, scratch.numbers, scratch.proposal, data.rows
    save_state(tree, proposal.before)
    log_trees = _log_mutation_trees(tree, data)
    fill_from_logs(numbers.odds, rows.logs, inverse_temperature)
    _resolve(rng, tree, resolved, scratch.chains)
    for _ in range(steps):
        _step(rng, rows, scratch)
    count, _ = list_nodes(resolved, len(tree.place), NONE)
    for block in range(len(rows.logs)):
        _weigh_nodes(resolved, count, block, numbers)
        draw_members(rng, rows, block, numbers.running, resolved.order[:count], proposal.cell_node)
    load_proposal(tree, resolved, proposal)
    return accept_or_restore(rng, tree, proposal, log_trees - _log_mutation_trees(tree, data))
