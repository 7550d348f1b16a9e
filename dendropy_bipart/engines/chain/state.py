"""A conflict-free matrix, held as the tree it yields with the mutations on its nodes.

Nodes 0 to n - 1 are the cells. Node n, the root, carries no mutation and holds everything. Every other
inner node has at least one mutation and two children. One more number, `nowhere`, is the place of the
empty columns.

A *state* is the compact form: the parents of all nodes, inner ones numbered after their parents and
unused ones set to `nowhere`, and then the places of the mutations. Moves work on a `Tree` loaded from it.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Bools, Indices, Ints
from ...kernels.jit import inline, kernel
from ...model.cell_sets import CellSets


def node_limit(n_cells: int, n_mutations: int) -> int:
    """The number of nodes that a tree can need, which is also the value of `nowhere`."""
    return n_cells + 1 + min(n_cells - 1, n_mutations)


class Tree(NamedTuple):
    n_cells: int
    root: int
    """The first inner node, which follows the cells."""
    nowhere: int
    parent: Indices
    place: Indices
    n_mutations: Indices
    """How many each node carries."""
    n_children: Indices
    """How many each node has."""
    child_xor: Indices
    """The exclusive or of a node's children, which names the last one left."""
    order: Indices
    """The inner nodes, each after its parent, and then the unused ones."""
    n_inner: Ints
    label: Indices
    """The number that each node gets in a saved state."""


def new_tree(n_cells: int, n_mutations: int) -> Tree:
    nowhere = node_limit(n_cells, n_mutations)

    def indices(count: int = nowhere + 1) -> Indices:
        return np.zeros(count, np.uint32)

    return Tree(
        n_cells=n_cells,
        root=n_cells,
        nowhere=nowhere,
        parent=indices(),
        place=indices(n_mutations),
        n_mutations=indices(),
        n_children=indices(),
        child_xor=indices(),
        order=indices(nowhere - n_cells),
        n_inner=np.zeros(1, np.int64),
        label=indices(),
    )


@inline
def attach(tree: Tree, node: int, parent: int) -> None:
    tree.parent[node] = parent
    tree.n_children[parent] += 1
    tree.child_xor[parent] ^= node


@inline
def detach(tree: Tree, node: int) -> None:
    tree.n_children[tree.parent[node]] -= 1
    tree.child_xor[tree.parent[node]] ^= node


@inline
def move_mutation(tree: Tree, mutation: int, node: int) -> None:
    tree.n_mutations[tree.place[mutation]] -= 1
    tree.n_mutations[node] += 1
    tree.place[mutation] = node


@inline
def add_node(tree: Tree, parent: int) -> int:
    """A new child of `parent`, placed in the order so that it may adopt any of its siblings."""
    position = tree.n_inner[0]
    node = tree.order[position]
    while tree.order[position - 1] != parent:
        tree.order[position] = tree.order[position - 1]
        position -= 1
    tree.order[position] = node
    tree.n_inner[0] += 1
    tree.n_children[node] = tree.child_xor[node] = 0
    attach(tree, node, parent)
    return node


@inline
def drop_node(tree: Tree, node: int) -> None:
    """Forget a node whose children have been given another parent."""
    detach(tree, node)
    tree.n_inner[0] -= 1
    position, carried = tree.n_inner[0], node
    while True:
        tree.order[position], carried = carried, tree.order[position]
        if carried == node:
            return
        position -= 1


@kernel
def load_state(tree: Tree, state: Indices) -> None:
    for node in range(tree.nowhere + 1):
        tree.n_mutations[node] = tree.n_children[node] = tree.child_xor[node] = 0
    n_inner = 1
    for node in range(tree.nowhere):
        if state[node] != tree.nowhere:
            attach(tree, node, state[node])
            n_inner += node > tree.root
    tree.n_inner[0] = n_inner
    for position in range(len(tree.order)):
        tree.order[position] = tree.root + position
    for mutation in range(len(tree.place)):
        tree.place[mutation] = state[tree.nowhere + mutation]
        tree.n_mutations[tree.place[mutation]] += 1


@kernel
def save_state(tree: Tree, state: Indices) -> None:
    label = tree.label
    label[tree.nowhere] = tree.nowhere
    for position in range(len(tree.order)):
        node = tree.order[position]
        label[node] = tree.root + position
        state[tree.root + position] = (
            label[tree.parent[node]] if 0 < position < tree.n_inner[0] else tree.nowhere
        )
    for cell in range(tree.n_cells):
        label[cell] = cell
        state[cell] = label[tree.parent[cell]]
    for mutation in range(len(tree.place)):
        state[tree.nowhere + mutation] = label[tree.place[mutation]]


def distinct_clades(matrix: Bools) -> tuple[list[Ints], Ints]:
    """The cells of a conflict-free matrix's different columns, the largest first, and which each column is.

    An empty column is none of them, and gets -1.
    """
    sizes = matrix.sum(axis=0)
    _, first, which = np.unique(
        sizes * len(matrix) + matrix.argmax(axis=0), return_index=True, return_inverse=True
    )
    order = np.lexsort((first, -sizes[first]))
    clades = [np.flatnonzero(matrix[:, column]) for column in first[order] if sizes[column]]
    return clades, np.where(sizes > 0, np.argsort(order)[which], -1)


def state_of(matrix: Bools) -> Indices:
    """The state of a conflict-free matrix."""
    (n_cells, n_mutations), (clades, which) = matrix.shape, distinct_clades(matrix)
    nowhere = node_limit(n_cells, n_mutations)
    state, nodes = np.full(nowhere + n_mutations, nowhere, np.uint32), []
    state[:n_cells] = n_cells
    for node, cells in enumerate(clades, n_cells + 1):
        nodes.append(node if len(cells) > 1 else cells[0])
        if len(cells) > 1:
            state[node], state[cells] = state[cells[0]], node
    state[nowhere:] = np.array([*nodes, nowhere])[which]
    return state


def sets_of(state: Indices, n_cells: int, nowhere: int) -> CellSets:
    """The cells below each node, and last the empty set, for `nowhere`."""
    parent = [*state[:nowhere].tolist(), nowhere]
    nodes = (*range(n_cells), *range(nowhere - 1, n_cells, -1))
    return CellSets.of_nodes(parent, [node for node in nodes if parent[node] != nowhere], n_cells)
