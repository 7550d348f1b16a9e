"""The column move: draw one mutation's cells anew, given all other columns."""

from typing import NamedTuple

from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, below, uniform
from ....kernels.wide import (
    Number,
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


class ColumnScratch(NamedTuple):
    odds: Numbers
    """Of each node's clade."""
    some: Numbers
    """The total weight of the unions of one or more of each node's children."""
    several: Numbers
    """The total weight of the unions of two or more of each node's children."""
    running: Numbers
    subset: Subset


def new_column_scratch(tree: Tree, *, wide: bool) -> ColumnScratch:
    odds, some, several, running = (new_numbers(tree.nowhere + 1, wide=wide) for _ in range(4))
    return ColumnScratch(odds, some, several, running, new_subset(tree.n_cells, wide=wide))


@inline
def _adopt(scratch: ColumnScratch, parent: int, odds: Number, some: Number) -> None:
    before = get(scratch.some, parent)
    mixed = times(before, some)
    put(scratch.odds, parent, times(get(scratch.odds, parent), odds))
    put(scratch.several, parent, plus(get(scratch.several, parent), mixed))
    put(scratch.some, parent, plus(plus(before, some), mixed))


@inline
def weigh(tree: Tree, scratch: ColumnScratch, ignored: int) -> Number:
    """The total weight of all sets that fit the tree without node `ignored`, given the cells' odds.

    `scratch.running` gets the running total: the empty set, each cell, then the inner nodes' unions
    from the last in the order to the root.
    """
    odds, running, n_inner = scratch.odds, scratch.running, tree.n_inner[0]
    for node in tree.order[:n_inner]:
        put(odds, node, one(odds))
        put(scratch.some, node, zero(odds))
        put(scratch.several, node, zero(odds))
    total = one(odds)
    put(running, 0, total)
    for cell in range(tree.n_cells):
        weight = get(odds, cell)
        _adopt(scratch, tree.parent[cell], weight, weight)
        total = plus(total, weight)
        put(running, cell + 1, total)
    for position in range(n_inner - 1, -1, -1):
        node = tree.order[position]
        total = plus(total, get(scratch.several, node))
        put(running, tree.n_cells + n_inner - position, total)
        if position:
            weight = get(odds, node)
            _adopt(scratch, tree.parent[node], weight, get(scratch.some, node) if node == ignored else weight)
    return total


@inline
def _list_children(tree: Tree, parent: int, subset: Subset) -> int:
    count = 0
    for cell in range(tree.n_cells):
        subset.items[count] = cell
        count += tree.parent[cell] == parent
    for node in tree.order[1 : tree.n_inner[0]]:
        subset.items[count] = node
        count += tree.parent[node] == parent
    return count


@kernel
def redraw_columns(
    rng: Generator, tree: Tree, data: Data, inverse_temperature: float, count: int, scratch: ColumnScratch
) -> None:
    """Redraw `count` columns in turn, from a random one on."""
    subset, mutation = scratch.subset, below(rng, len(tree.place))
    for _ in range(count):
        mutation = mutation + 1 if mutation + 1 < len(tree.place) else 0
        old = tree.place[mutation]
        move_mutation(tree, mutation, tree.nowhere)
        if tree.root < old < tree.nowhere and tree.n_mutations[old] == 0:
            for child in subset.items[: _list_children(tree, old, subset)]:
                attach(tree, child, tree.parent[old])
            drop_node(tree, old)
        fill_from_logs(scratch.odds, data.by_mutation[mutation], inverse_temperature)
        weigh(tree, scratch, tree.nowhere)
        n_choices = tree.n_cells + 1 + tree.n_inner[0]
        choice = search(scratch.running, 0, 1, n_choices, uniform(rng))
        if choice <= tree.n_cells:
            move_mutation(tree, mutation, choice - 1 if choice else tree.nowhere)
            continue
        node = tree.order[n_choices - 1 - choice]
        if tree.n_children[node] > 2 or node == tree.root:
            n_children = _list_children(tree, node, subset)
            left_out = draw_subset(rng, subset, n_children, scratch.odds, 2)
            if left_out or node == tree.root:
                node = add_node(tree, node)
                for child in subset.items[left_out:n_children]:
                    detach(tree, child)
                    attach(tree, child, node)
        move_mutation(tree, mutation, node)
