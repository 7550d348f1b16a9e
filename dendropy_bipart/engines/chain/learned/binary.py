"""A binary tree with a weight on each branch: what the moves that sum the origins out work on."""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints, Singles, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator
from ....kernels.simd import Vector, load, where_bit
from ....kernels.variates import log_gamma
from ....kernels.wide import WIDTH
from ..resolving import NONE, Polytomies, resolve
from .listing import class_of
from .priors import INNER, LEAF, STRAY, TRUNK
from .tumour import Tumour, load_tree

LEAST_WEIGHT = 1e-30
"""Branch weights are floored at this in the likelihood, so that none underflows."""


class BinaryTree(NamedTuple):
    """Arrays by node, with a last entry, `NONE`, for the strays. A tip has no children."""

    parent: Ints
    left: Ints
    right: Ints
    order: Ints
    """Preorder."""
    size: Ints
    """Leaves of the whole tree below the node."""
    leaf: Ints
    """Which, if there is one."""
    log_weight: Floats
    log_prior: Floats
    """The weight with its listing factor, while origins are drawn."""
    origin: Ints
    """The branch of each mark."""
    sums: Singles
    """Nodes by columns: the log-odds summed over the leaves below."""
    running: Floats
    likelihoods: Singles
    """By position in the order, for the vector of columns in hand."""
    stray_odds: Floats
    """Of each column, against arising anywhere on the tree."""
    last_deletion: Ints
    """The lowest on a node's branch or above it, or `NONE`."""
    barred: Ints
    """By column, a bit for each deletion that lies on or under the one that takes its site. It cannot arise there."""
    barred_lanes: Floats
    """The same memory, for `where_bit`."""
    spare: Ints


def new_binary_tree(tumour: Tumour) -> BinaryTree:
    tree = tumour.tree
    n_nodes = 2 * tree.root + 1
    parent, left, right, order, size = np.zeros((5, n_nodes), np.int64)
    barred = aligned_zeros(tumour.mutation_effects.shape[1])
    return BinaryTree(
        *(parent, left, right, order, size, np.arange(n_nodes), np.zeros(n_nodes)),
        log_prior=np.zeros(n_nodes),
        origin=np.zeros(len(tree.place), np.int64),
        sums=aligned_zeros(n_nodes, tumour.mutation_effects.shape[1], dtype=np.float32),
        running=aligned_zeros((n_nodes + 1) * WIDTH),
        likelihoods=aligned_zeros(n_nodes * WIDTH, dtype=np.float32),
        stray_odds=aligned_zeros(tumour.mutation_effects.shape[1]),
        last_deletion=np.full(n_nodes, NONE),
        barred=barred.view(np.int64),
        barred_lanes=barred,
        spare=np.zeros((4, n_nodes), np.int64),
    )


@routine
def list_nodes(binary: BinaryTree, root: int, start: int) -> int:
    """Put the nodes under `root` into the order from `start` on, and size them. Returns where they end."""
    stack, depth, stop = binary.spare[0], 1, start
    stack[0] = root
    while depth:
        node = binary.order[stop] = stack[depth - 1]
        depth, stop = depth - 1, stop + 1
        if binary.left[node] != NONE:
            stack[depth], stack[depth + 1], depth = binary.right[node], binary.left[node], depth + 2
    for position in range(stop - 1, start - 1, -1):
        node = binary.order[position]
        if binary.left[node] != NONE:
            binary.size[node] = binary.size[binary.left[node]] + binary.size[binary.right[node]]
    return stop


@inline
def sibling(binary: BinaryTree, node: int) -> int:
    return binary.left[binary.parent[node]] + binary.right[binary.parent[node]] - node


@inline
def unless_barred(binary: BinaryTree, node: int, block: int, allowed: Vector, barred: Vector) -> Vector:
    """Choose, for a vector of columns, by whether they can arise on a node that has a `last_deletion`."""
    return where_bit(load(binary.barred_lanes, block, WIDTH), binary.last_deletion[node], barred, allowed)


@inline
def listing_class(binary: BinaryTree, node: int) -> int:
    return class_of(len(binary.parent) // 4, binary.leaf[node], binary.size[node])


@routine
def draw_binary_tree(rng: Generator, tumour: Tumour, binary: BinaryTree, polytomies: Polytomies) -> int:
    """Resolve every polytomy uniformly. Returns the number of nodes."""
    tree, parent = tumour.tree, binary.parent
    parent[:] = NONE
    root = resolve(rng, tree, parent, polytomies)
    binary.left[:] = NONE
    binary.size[:] = 1
    for node in range(len(parent)):
        if parent[node] != NONE:
            binary.right[parent[node]], binary.left[parent[node]] = binary.left[parent[node]], node
    for mark in range(len(tree.place)):
        binary.origin[mark] = polytomies.resolved[tree.place[mark]]
    return list_nodes(binary, root, 0)


@routine
def count_origins(binary: BinaryTree, n_columns: int, counts: Ints) -> None:
    counts[:] = 0
    for node in binary.origin[:n_columns]:
        counts[node] += 1


@inline
def kind_at(binary: BinaryTree, position: int) -> int:
    """Of a position in the order of the whole tree, after which `NONE` may stand for the strays."""
    node = binary.order[position]
    return STRAY if node == NONE else LEAF if binary.left[node] == NONE else INNER if position else TRUNK


@routine
def draw_weights(
    rng: Generator, binary: BinaryTree, n_nodes: int, n_columns: int, concentrations: Floats
) -> None:
    counts, binary.order[n_nodes] = binary.spare[1], NONE
    count_origins(binary, n_columns, counts)
    for position, node in enumerate(binary.order[: n_nodes + 1]):
        binary.log_weight[node] = log_gamma(rng, concentrations[kind_at(binary, position)] + counts[node])


@routine
def condense(binary: BinaryTree, tumour: Tumour, state: Indices) -> None:
    """Contract the inner branches that have no mark, into `tumour`. `state` is overwritten."""
    tree = tumour.tree
    n_nodes = list_nodes(binary, binary.order[0], 0)
    marked, holder = binary.spare[1], binary.spare[2]
    marked[:] = 0
    for node in binary.origin:
        marked[node] = 1
    state[:] = tree.nowhere
    holder[NONE] = newest = tree.root
    for node in binary.order[:n_nodes]:
        holder[node] = above = holder[binary.parent[node]]
        if node < tree.root:
            holder[node], state[node] = node, above
        elif marked[node]:
            newest += 1
            holder[node], state[newest] = newest, above
    holder[NONE] = tree.nowhere
    for mark in range(len(tree.place)):
        state[tree.nowhere + mark] = holder[binary.origin[mark]]
    load_tree(tree, state)
