"""From cells and mutations placed on a resolved tree to the state that they spell, and its Metropolis test."""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Indices, Ints
from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, accept
from ..state import Tree, load_state
from .resolved_tree import NONE, ResolvedTree


class Proposal(NamedTuple):
    cell_node: Ints
    mutation_node: Ints
    """Nodes of the resolved tree; `NONE` for a mutation that is in no cell."""
    before: Indices
    """The state to go back to."""
    after: Indices
    size: Ints
    """This and the rest are by node of the resolved tree. How many cells are on or below it."""
    cell_sum: Ints
    """The sum of those cells' numbers, which names the cell if there is only one."""
    carries: Bools
    """Whether a mutation is on it."""
    label: Ints
    """The node of the state that takes its mutations."""
    holder: Ints
    """The lowest node on or above it that is an inner node of the state."""


def new_proposal(tree: Tree, n_nodes: int) -> Proposal:
    """At first each cell and each mutation is on the node of its own number."""
    n_mutations = len(tree.place)
    before, after = np.zeros((2, tree.nowhere + n_mutations), np.uint32)
    size, cell_sum, label, holder = np.zeros((4, n_nodes), np.int64)
    places = np.arange(tree.n_cells), np.arange(n_mutations)
    return Proposal(*places, before, after, size, cell_sum, np.zeros(n_nodes, bool), label, holder)


@inline
def _count_cells(resolved: ResolvedTree, proposal: Proposal) -> None:
    size, cell_sum = proposal.size, proposal.cell_sum
    for node in range(len(size)):
        size[node] = cell_sum[node] = 0
    for cell, node in enumerate(proposal.cell_node):
        size[node] += 1
        cell_sum[node] += cell
    for position in range(len(size) - 1, 0, -1):
        node = resolved.order[position]
        size[resolved.parent[node]] += size[node]
        cell_sum[resolved.parent[node]] += cell_sum[node]


@inline
def _mark_carriers(proposal: Proposal) -> None:
    for node in range(len(proposal.carries)):
        proposal.carries[node] = False
    for node in proposal.mutation_node:
        if node != NONE:
            proposal.carries[node] = True


@inline
def _write_inner_nodes(resolved: ResolvedTree, proposal: Proposal, root: int, nowhere: int) -> None:
    """Give the state one inner node for each different set of two or more cells that has a mutation."""
    size, label, holder, state = proposal.size, proposal.label, proposal.holder, proposal.after
    for node in range(root, nowhere):
        state[node] = nowhere
    newest = root
    for node in resolved.order[: len(size)]:
        above = NONE if resolved.parent[node] == NONE else holder[resolved.parent[node]]
        holder[node] = above
        if size[node] < 2:
            label[node] = proposal.cell_sum[node] if size[node] else nowhere
        elif proposal.carries[node]:
            if above != NONE and size[above] == size[node]:
                label[node] = label[above]
            else:
                newest += 1
                label[node], holder[node] = newest, node
                state[newest] = root if above == NONE else label[above]


@kernel
def load_proposal(tree: Tree, resolved: ResolvedTree, proposal: Proposal) -> None:
    """Load the matrix that the placements spell. All nodes of `resolved` must be listed."""
    _count_cells(resolved, proposal)
    _mark_carriers(proposal)
    _write_inner_nodes(resolved, proposal, tree.root, tree.nowhere)
    state, label, holder = proposal.after, proposal.label, proposal.holder
    for cell, node in enumerate(proposal.cell_node):
        state[cell] = tree.root if holder[node] == NONE else label[holder[node]]
    for mutation, node in enumerate(proposal.mutation_node):
        state[tree.nowhere + mutation] = tree.nowhere if node == NONE else label[node]
    load_state(tree, state)


@inline
def accept_or_restore(rng: Generator, tree: Tree, proposal: Proposal, log_ratio: float) -> bool:
    if accept(rng, log_ratio):
        return True
    load_state(tree, proposal.before)
    return False
