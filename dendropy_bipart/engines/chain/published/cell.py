"""The cell and clade moves: draw anew which mutations one cell, or one clade as a whole, carries."""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, aligned_zeros, round_up
from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, below, uniform
from ....kernels.wide import (
    WIDTH,
    Numbers,
    fill_from_logs,
    get,
    new_numbers,
    one,
    plus,
    put,
    search,
    times,
    zero,
)
from ..state import Tree, add_node, attach, detach, drop_node, move_mutation
from ..subsets import Subset, draw_subset, new_subset
from .data import Data


class CellScratch(NamedTuple):
    odds: Numbers
    """Of each mutation."""
    own: Numbers
    """The product of the odds on each node."""
    path: Numbers
    """The product of the odds on and above each node."""
    some: Numbers
    """The total weight of the non-empty subsets of each node's mutations."""
    running: Numbers
    targets: Indices
    """The nodes that the newcomer could join."""
    listed: Bools
    moving: Bools
    """The nodes that move together; none for a single cell."""
    leaving: Indices
    """The inner ones among them, in order."""
    summed: Floats
    """The log-odds of the moving cells together."""
    subset: Subset


def new_cell_scratch(tree: Tree, *, wide: bool) -> CellScratch:
    nodes, n_mutations = tree.nowhere + 1, len(tree.place)
    return CellScratch(
        odds=new_numbers(n_mutations, wide=wide),
        own=new_numbers(nodes, wide=wide),
        path=new_numbers(nodes, wide=wide),
        some=new_numbers(nodes, wide=wide),
        running=new_numbers(nodes, wide=wide),
        targets=np.zeros(nodes, np.uint32),
        listed=np.zeros(nodes, bool),
        moving=np.zeros(nodes, bool),
        leaving=np.zeros(nodes, np.uint32),
        summed=aligned_zeros(round_up(n_mutations, WIDTH)),
        subset=new_subset(n_mutations, wide=wide),
    )


@inline
def _take_out(tree: Tree, node: int, held: int) -> None:
    """Detach a node. Its mutations but `held` become empty, and a parent left with one child goes."""
    parent = tree.parent[node]
    detach(tree, node)
    merging = parent != tree.root and tree.n_children[parent] == 1
    if merging or tree.n_mutations[node]:
        sibling = tree.child_xor[parent]
        for mutation in range(len(tree.place)):
            if tree.place[mutation] == node and mutation != held:
                move_mutation(tree, mutation, tree.nowhere)
            elif merging and tree.place[mutation] == parent:
                move_mutation(tree, mutation, sibling)
        if merging:
            attach(tree, sibling, tree.parent[parent])
            drop_node(tree, parent)


@inline
def _draw_target(rng: Generator, tree: Tree, scratch: CellScratch) -> int:
    """Draw the lowest node with a mutation that the newcomer shares; the root if it shares none."""
    odds, own, path, some, targets = scratch.odds, scratch.own, scratch.path, scratch.some, scratch.targets
    unit, count = one(odds), 0
    for node in tree.order[: tree.n_inner[0]]:
        targets[count] = node
        count += not scratch.moving[node]
        put(own, node, unit)
        put(some, node, zero(odds))
    for mutation in range(len(tree.place)):
        node = tree.place[mutation]
        if node == tree.nowhere or scratch.moving[node]:
            continue
        if node < tree.n_cells and not scratch.listed[node]:
            scratch.listed[node], targets[count] = True, node
            count += 1
            put(own, node, unit)
            put(some, node, zero(odds))
        weight, before = get(odds, mutation), get(some, node)
        put(own, node, times(get(own, node), weight))
        put(some, node, plus(times(before, plus(unit, weight)), weight))
    total = unit
    put(path, tree.root, unit)
    put(scratch.running, 0, total)
    for position in range(1, count):
        node = targets[position]
        scratch.listed[node] = False
        above = get(path, tree.parent[node])
        put(path, node, times(above, get(own, node)))
        total = plus(total, times(above, get(some, node)))
        put(scratch.running, position, total)
    return targets[search(scratch.running, 0, 1, count, uniform(rng))]


@inline
def _list_mutations(tree: Tree, node: int, subset: Subset) -> int:
    count = 0
    for mutation in range(len(tree.place)):
        subset.items[count] = mutation
        count += tree.place[mutation] == node
    return count


@inline
def _reinsert(rng: Generator, tree: Tree, node: int, held: int, scratch: CellScratch) -> None:
    subset = scratch.subset
    _take_out(tree, node, held)
    target = _draw_target(rng, tree, scratch)
    if target < tree.n_cells or tree.n_mutations[target] > 1:
        count = _list_mutations(tree, target, subset)
        left_out = draw_subset(rng, subset, count, scratch.odds, 1)
        if left_out or target < tree.n_cells:
            fork = add_node(tree, tree.parent[target])
            detach(tree, target)
            attach(tree, target, fork)
            for mutation in subset.items[left_out:count]:
                move_mutation(tree, mutation, fork)
            target = fork
    attach(tree, node, target)
    if tree.n_mutations[tree.nowhere]:
        count = _list_mutations(tree, tree.nowhere, subset)
        for mutation in subset.items[draw_subset(rng, subset, count, scratch.odds, 0) : count]:
            move_mutation(tree, mutation, node)


@kernel
def redraw_cells(
    rng: Generator, tree: Tree, data: Data, inverse_temperature: float, count: int, scratch: CellScratch
) -> None:
    """Redraw `count` cells in turn, from a random one on."""
    cell = below(rng, tree.n_cells)
    for _ in range(count):
        cell = cell + 1 if cell + 1 < tree.n_cells else 0
        fill_from_logs(scratch.odds, data.by_cell[cell], inverse_temperature)
        _reinsert(rng, tree, cell, -1, scratch)


@inline
def _gather_clade(tree: Tree, root: int, data: Data, scratch: CellScratch) -> None:
    """Mark the clade's nodes, put them last in the order, and sum its cells' log-odds."""
    moving, summed, n_staying, n_leaving = scratch.moving, scratch.summed, 1, 0
    for position in range(1, tree.n_inner[0]):
        node = tree.order[position]
        moving[node] = node == root or moving[tree.parent[node]]
        tree.order[n_staying] = scratch.leaving[n_leaving] = node
        n_staying += not moving[node]
        n_leaving += moving[node]
    for position in range(n_leaving):
        tree.order[n_staying + position] = scratch.leaving[position]
    for mutation in range(len(summed)):
        summed[mutation] = 0.0
    for cell in range(tree.n_cells):
        moving[cell] = cell == root or moving[tree.parent[cell]]
        if moving[cell]:
            for mutation in range(len(summed)):
                summed[mutation] += data.by_cell[cell, mutation]


@kernel
def move_clades(
    rng: Generator, tree: Tree, data: Data, inverse_temperature: float, count: int, scratch: CellScratch
) -> None:
    """Move the clades of `count` random mutations. Summed log-odds need a wide `scratch`."""
    for _ in range(count):
        held = below(rng, len(tree.place))
        node = tree.place[held]
        if tree.root < node < tree.nowhere:  # The cell move serves single cells better.
            _gather_clade(tree, node, data, scratch)
            fill_from_logs(scratch.odds, scratch.summed, inverse_temperature)
            _reinsert(rng, tree, node, held, scratch)
            for other in range(len(scratch.moving)):
                scratch.moving[other] = False
