"""The state of the learned model.

Its tree is a `Tree` with two leaves for each cell: leaf i, and leaf n + i if the cell is a doublet. A leaf
that is not in use has the parent `nowhere`. The tree's *marks* are the mutations and then the deletions.
A stray mutation, and a deletion that takes no site, is `nowhere`. A leaf has a mutation if it lies under
that mutation, and not under the deletion that takes the site. No mutation lies on or under that deletion.

Branch weights, the shares of doublets and of deleted sites, and the order within polytomies are summed out.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....kernels.arrays import Bools, Floats, Indices, Ints, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, below
from ..state import Tree, load_state, new_tree, save_state
from .data import Data
from .priors import INNER, LEAF, TRUNK


class Tumour(NamedTuple):
    tree: Tree
    deletion: Indices
    """Which deletion takes each mutation's site; their number if none does."""
    parameters: Floats
    """The fields below are views of this."""
    logits: Floats
    """Of the typical value of each rate."""
    spreads: Floats
    """Rates by what they vary by."""
    concentrations: Floats
    cell_effects: Floats
    mutation_effects: Floats
    """Rates by cells, and by mutations: what each adds to the logit."""
    size: Ints
    """The leaves under each node, as of the last `count_leaves`."""
    on_path: Bools


def new_tumour(data: Data) -> Tumour:
    tree = new_tree(2 * data.n_cells, data.n_mutations + data.n_deletions)
    lengths = [2, 4, 4, 2 * data.n_cells, data.offsets.size]
    parameters = np.zeros(sum(lengths))
    logits, spreads, concentrations, by_cell, by_mutation = np.split(parameters, np.cumsum(lengths[:-1]))
    return Tumour(
        tree=tree,
        deletion=np.zeros(data.n_mutations, np.uint32),
        parameters=parameters,
        logits=logits,
        spreads=spreads.reshape(2, 2),
        concentrations=concentrations,
        cell_effects=by_cell.reshape(2, -1),
        mutation_effects=by_mutation.reshape(2, -1),
        size=np.ones(tree.nowhere + 1, np.int64),
        on_path=np.zeros(tree.nowhere + 1, bool),
    )


@inline
def load_tree(tree: Tree, state: Indices) -> None:
    for leaf in range(tree.root):
        tree.parent[leaf] = tree.nowhere
    load_state(tree, state)


@routine
def load_tumour(tumour: Tumour, state: Indices, parameters: Floats) -> None:
    """A state is the tree's, and then `deletion`."""
    load_tree(tumour.tree, state)
    for mutation in range(len(tumour.deletion)):
        tumour.deletion[mutation] = state[len(state) - len(tumour.deletion) + mutation]
    copy(parameters, tumour.parameters)


@routine
def save_tumour(tumour: Tumour, state: Indices, parameters: Floats) -> None:
    save_state(tumour.tree, state)
    for mutation in range(len(tumour.deletion)):
        state[len(state) - len(tumour.deletion) + mutation] = tumour.deletion[mutation]
    copy(tumour.parameters, parameters)


@routine
def copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@routine
def count_leaves(tree: Tree, n_inner: int, size: Ints) -> None:
    """Fill in the sizes of the first `n_inner` nodes of the order."""
    for position in range(n_inner):
        size[tree.order[position]] = tree.n_children[tree.order[position]]
    for position in range(n_inner - 1, 0, -1):
        size[tree.parent[tree.order[position]]] += size[tree.order[position]] - 1


@inline
def is_single(tree: Tree, cell: int) -> bool:
    return bool(tree.parent[cell + tree.root // 2] == tree.nowhere)


@inline
def kind_of(tree: Tree, size: Ints, node: int) -> int:
    return LEAF if node < tree.root else TRUNK if size[node] == size[tree.root] else INNER


@inline
def deletion_node(tumour: Tumour, mutation: int) -> int:
    """That of the deletion which takes the site, or `nowhere`."""
    mark = len(tumour.deletion) + tumour.deletion[mutation]
    return signed(tumour.tree.place[mark]) if mark < len(tumour.tree.place) else tumour.tree.nowhere


@routine
def count_sites(tumour: Tumour, deletion: int) -> int:
    count = 0
    for own in tumour.deletion:
        count += own == deletion
    return count


@routine
def is_under(tree: Tree, node: int, ancestor: int) -> bool:
    """Whether `node` is `ancestor` or lies below it."""
    while node != ancestor and node != tree.root and node != tree.nowhere:
        node = tree.parent[node]
    return node == ancestor and node != tree.nowhere


@routine
def draw_free_deletion(rng: Generator, tumour: Tumour) -> int:
    """Any of those that take no site."""
    chosen, count = 0, 0
    for deletion, branch in enumerate(tumour.tree.place[len(tumour.deletion) :]):
        if branch == tumour.tree.nowhere:
            count += 1
            chosen = chosen if below(rng, count) else deletion
    return chosen


@inline
def mark_path(tumour: Tumour, node: int, is_on: bool) -> None:
    """Set or clear `on_path`, from a node up to the root."""
    while node != tumour.tree.root:
        tumour.on_path[node], node = is_on, signed(tumour.tree.parent[node])


@routine
def add_genotype(tumour: Tumour, leaf: int, genotype: Floats) -> None:
    """Set to 1 the entries of the mutations that a leaf has."""
    tree, on_path, n_mutations = tumour.tree, tumour.on_path, len(tumour.deletion)
    mark_path(tumour, leaf, True)
    deleted = 0
    for deletion in range(len(tree.place) - n_mutations):
        deleted |= signed(on_path[tree.place[n_mutations + deletion]]) << deletion
    for mutation in range(n_mutations):
        has = signed(on_path[tree.place[mutation]]) & ~(deleted >> signed(tumour.deletion[mutation]))
        genotype[mutation] = max(genotype[mutation], float(has))
    mark_path(tumour, leaf, False)
