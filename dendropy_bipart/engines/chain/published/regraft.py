"""The regraft move: prune and regraft a binary tree of the cells, with the columns summed out."""

from typing import NamedTuple

from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, below
from ....kernels.wide import Numbers, fill_from_logs, get_vector, ones, plus, put_vector, times
from ..resolving import NONE, Polytomies, insert_above, new_polytomies, resolve
from ..state import Tree, save_state
from .data import Data, DistinctColumns
from .proposal import Proposal, accept_or_restore, load_proposal, new_proposal
from .resolved_tree import (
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


class RegraftScratch(NamedTuple):
    """The first nodes of the binary tree are the cells."""

    resolved: ResolvedTree
    numbers: ResolvedNumbers
    proposal: Proposal
    polytomies: Polytomies
    path: Numbers
    """The total weight of each node and its ancestors."""
    beside: Numbers
    """The total weight of the sets that are neither on that path nor below the node."""


def new_regraft_scratch(tree: Tree, data: Data, *, wide: bool) -> RegraftScratch:
    n_nodes = 2 * tree.n_cells - 1
    return RegraftScratch(
        resolved=new_resolved_tree(n_nodes),
        numbers=new_resolved_numbers(data.columns, n_nodes, wide=wide),
        proposal=new_proposal(tree, n_nodes),
        polytomies=new_polytomies(tree),
        path=new_node_vectors(n_nodes, wide=wide),
        beside=new_node_vectors(n_nodes, wide=wide),
    )


@inline
def log_binary_trees(tree: Tree, data: Data) -> float:
    """log N(X), the number of binary trees that the matrix fits."""
    total = 0.0
    for node in tree.order[: tree.n_inner[0]]:
        total += data.log_resolutions[tree.n_children[node]]
    return total


@inline
def weigh_clades(
    resolved: ResolvedTree, count: int, n_cells: int, block: int, numbers: ResolvedNumbers
) -> None:
    """The weight of each listed node's clade, and the sum of those in its subtree."""
    weight, under = numbers.weight, numbers.below
    for position in range(count - 1, -1, -1):
        node = resolved.order[position]
        if node < n_cells:
            own = total = get_vector(numbers.odds, block * n_cells + node)
        else:
            first = resolved.first_child[node]
            second = resolved.next_sibling[first]
            own = times(get_vector(weight, first), get_vector(weight, second))
            total = plus(own, plus(get_vector(under, first), get_vector(under, second)))
        put_vector(weight, node, own)
        put_vector(under, node, total)


@inline
def _sibling(resolved: ResolvedTree, node: int) -> int:
    first = resolved.first_child[resolved.parent[node]]
    return first + resolved.next_sibling[first] - node


@inline
def _step(rng: Generator, root: int, columns: DistinctColumns, scratch: RegraftScratch) -> int:
    """Move a random subtree to a place drawn in proportion to CM; return the new root."""
    resolved, numbers = scratch.resolved, scratch.numbers
    parent, n_cells = resolved.parent, len(scratch.proposal.cell_node)
    pruned = below(rng, len(parent) - 1)
    pruned += pruned >= root
    fork, sibling = parent[pruned], 0
    while parent[sibling] != fork or sibling == pruned:
        sibling += 1
    parent[sibling], parent[fork], parent[pruned] = parent[fork], NONE, NONE
    root = sibling if fork == root else root
    n_places, count = list_nodes(resolved, root, pruned)
    # Above a place, the clades on the path gain the subtree's cells; those beside and below it do not.
    beside, path = scratch.beside, scratch.path
    for block in range(len(columns.logs)):
        weigh_clades(resolved, count, n_cells, block, numbers)
        gained = get_vector(numbers.weight, pruned)
        for position in range(n_places):
            node = resolved.order[position]
            on_path = get_vector(numbers.weight, node)
            if position:
                off_path = plus(
                    get_vector(beside, parent[node]), get_vector(numbers.below, _sibling(resolved, node))
                )
                on_path = plus(on_path, get_vector(path, parent[node]))
            else:
                off_path = plus(ones(path), get_vector(numbers.below, pruned))
            put_vector(beside, node, off_path)
            put_vector(path, node, on_path)
            total = plus(plus(off_path, get_vector(numbers.below, node)), times(gained, on_path))
            add_score(numbers, columns, block, position, total)
    target = resolved.order[draw_choice(rng, numbers, n_places)]
    insert_above(resolved.parent, target, fork, pruned)
    return fork if target == root else root


@kernel
def draw_matrix(
    rng: Generator,
    tree: Tree,
    resolved: ResolvedTree,
    root: int,
    columns: DistinctColumns,
    numbers: ResolvedNumbers,
    proposal: Proposal,
) -> None:
    """Draw every column on the binary tree, and load the result into `tree`."""
    count, _ = list_nodes(resolved, root, NONE)
    resolved.order[count] = NONE  # The last choice is the empty set, of weight 1.
    running = numbers.running
    for block in range(len(columns.logs)):
        weigh_clades(resolved, count, tree.n_cells, block, numbers)
        total = get_vector(numbers.weight, root)
        for position in range(1, count):
            put_vector(running, position - 1, total)
            total = plus(total, get_vector(numbers.weight, resolved.order[position]))
        put_vector(running, count - 1, total)
        put_vector(running, count, plus(total, ones(running)))
        draw_members(rng, columns, block, running, resolved.order[: count + 1], proposal.mutation_node)
    load_proposal(tree, resolved, proposal)


@kernel
def regraft(
    rng: Generator, tree: Tree, data: Data, inverse_temperature: float, steps: int, scratch: RegraftScratch
) -> bool:
    """Take `steps` steps on one binary tree, and return whether the result was accepted."""
    save_state(tree, scratch.proposal.before)
    log_trees = log_binary_trees(tree, data)
    fill_from_logs(scratch.numbers.odds, data.columns.logs, inverse_temperature)
    root = resolve(rng, tree, scratch.resolved.parent, scratch.polytomies)
    for _ in range(steps if tree.n_cells > 2 else 0):
        root = _step(rng, root, data.columns, scratch)
    draw_matrix(rng, tree, scratch.resolved, root, data.columns, scratch.numbers, scratch.proposal)
    return accept_or_restore(rng, tree, scratch.proposal, log_trees - log_binary_trees(tree, data))
