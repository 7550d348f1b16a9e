"""The tree of a panel, without its cells.

A *node* is the lower end of a branch that has *marks*: mutations, and then deletions. The root is the lower end
of the trunk, with marks or none. Single cells and the halves of doublets hang from the nodes, and a node that
holds nothing but one of those is that leaf itself.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Ints
from ....kernels.bits import count_bits, lowest_bit
from ....kernels.jit import inline, routine
from ..learned.priors import INNER, LEAF, TRUNK
from ..learned.tumour import copy
from ..resolving import NONE

FREE = -2
"""The parent of a node that is not in use. That of the root is `NONE`."""


class Clones(NamedTuple):
    """Arrays by node have a last entry, `NONE`, for the marks that are on no node."""

    record: Ints
    """The next six are views of this, and `refresh` derives the others from them."""
    parent: Ints
    n_halves: Ints
    n_single: Ints
    cell_sum: Ints
    """Of the leaves that hang from a node: how many, how many are single cells, and the sum of their cells."""
    place: Ints
    deletion: Ints
    """Which deletion takes each mutation's site; their number if none does."""
    whole: Ints
    saved: Ints
    """The record and all that is derived from it; and a copy, as of the last `remember`."""
    n_nodes: Ints
    order: Ints
    """The nodes in use, each after its parent."""
    depth: Ints
    first_child: Ints
    next_sibling: Ints
    n_children: Ints
    size: Ints
    single_under: Ints
    """The leaves under a node, and the single cells among them."""
    n_mutations: Ints
    n_deletions: Ints
    n_sites: Ints
    """Of each deletion, and last those that are spared."""
    arisen: Ints
    erased: Ints
    """Nodes by words of bits: the mutations on the path from the root, and the sites that are deleted on it."""


def most_nodes(n_mutations: int, n_deletions: int) -> int:
    return n_mutations + n_deletions + 1


def new_clones(n_mutations: int, n_deletions: int) -> Clones:
    """There is room for one node more than a tree can have."""
    room = most_nodes(n_mutations, n_deletions) + 2
    recorded = [room] * 4 + [n_mutations + n_deletions, n_mutations]
    lengths = [*recorded, 1, *[room] * 9, n_deletions + 1, 2 * room * -(-n_mutations // 64)]
    whole = np.zeros(sum(lengths), np.int64)
    *views, words = np.split(whole, np.cumsum(lengths[:-1]))
    return Clones._make(
        [whole[: sum(recorded)], *views[:6], whole, whole.copy(), *views[6:], *words.reshape(2, room, -1)]
    )


@routine
def refresh(clones: Clones) -> None:
    parent, order, arisen, erased = clones.parent, clones.order, clones.arisen, clones.erased
    first_child, n_mutations = clones.first_child, len(clones.deletion)
    first_child[:] = NONE
    for node in range(len(parent) - 1):
        if parent[node] != FREE:
            clones.next_sibling[node], first_child[parent[node]] = first_child[parent[node]], node
    order[0], n_nodes, position = first_child[NONE], 1, 0
    clones.depth[NONE] = clones.n_mutations[NONE] = clones.n_deletions[NONE] = 0
    while position < n_nodes:
        node, position = order[position], position + 1
        clones.depth[node] = clones.depth[parent[node]] + 1
        clones.size[node], clones.single_under[node] = clones.n_halves[node], clones.n_single[node]
        clones.n_mutations[node] = clones.n_deletions[node] = clones.n_children[node] = 0
        for word in range(arisen.shape[1]):
            arisen[node, word] = erased[node, word] = 0
        child = first_child[node]
        while child != NONE:
            order[n_nodes], child, n_nodes = child, clones.next_sibling[child], n_nodes + 1
    clones.n_nodes[0] = n_nodes
    clones.n_sites[:] = 0
    for mutation in range(n_mutations):
        node, mark, bit = (
            clones.place[mutation],
            n_mutations + clones.deletion[mutation],
            1 << (mutation & 63),
        )
        clones.n_mutations[node] += 1
        arisen[node, mutation >> 6] |= bit
        if mark < len(clones.place):
            clones.n_sites[mark - n_mutations] += 1
            erased[clones.place[mark], mutation >> 6] |= bit
    clones.n_sites[-1] = n_mutations - clones.n_sites.sum()
    for node in clones.place[n_mutations:]:
        clones.n_deletions[node] += 1
    for word in range(arisen.shape[1]):
        arisen[NONE, word] = erased[NONE, word] = 0
        for node in order[1:n_nodes]:
            arisen[node, word] |= arisen[parent[node], word]
            erased[node, word] |= erased[parent[node], word]
    for position in range(n_nodes - 1, 0, -1):
        node = order[position]
        clones.n_children[parent[node]] += 1
        clones.size[parent[node]] += clones.size[node]
        clones.single_under[parent[node]] += clones.single_under[node]


@routine
def remember(clones: Clones) -> None:
    """The clones must be fresh."""
    copy(clones.whole, clones.saved)


@routine
def has_changed(clones: Clones) -> bool:
    """Since `remember`."""
    differences = 0
    for index in range(len(clones.record)):
        differences |= clones.record[index] ^ clones.saved[index]
    return differences != 0


@routine
def restore(clones: Clones) -> None:
    copy(clones.saved, clones.whole)


@inline
def genotype_word(clones: Clones, node: int, word: int) -> int:
    return clones.arisen[node, word] & ~clones.erased[node, word]


@inline
def has_bit(words: Ints, node: int, mutation: int) -> bool:
    return bool(words[node, mutation >> 6] >> (mutation & 63) & 1)


@inline
def has_mutation(clones: Clones, node: int, mutation: int) -> bool:
    return has_bit(clones.arisen, node, mutation) and not has_bit(clones.erased, node, mutation)


@routine
def only_difference(clones: Clones, node: int) -> int:
    """The mutation in which a node differs from its parent, if there is just one; else `NONE`."""
    count, mutation = 0, NONE
    for word in range(clones.arisen.shape[1]):
        changed = genotype_word(clones, node, word) ^ genotype_word(clones, clones.parent[node], word)
        count, mutation = (
            count + count_bits(changed),
            64 * word + lowest_bit(changed) if changed else mutation,
        )
    return mutation if count == 1 else NONE


@inline
def kind_of(clones: Clones, node: int) -> int:
    return TRUNK if clones.parent[node] == NONE else LEAF if clones.size[node] == 1 else INNER


@inline
def degree_of(clones: Clones, node: int) -> int:
    return clones.n_halves[node] + clones.n_children[node]


@routine
def is_under(clones: Clones, node: int, ancestor: int) -> bool:
    """Whether `node` is `ancestor` or lies below it."""
    while node != ancestor and node != NONE:
        node = clones.parent[node]
    return node == ancestor


@routine
def free_node(clones: Clones) -> int:
    node = 0
    while clones.parent[node] != FREE:
        node += 1
    return node


@routine
def free_deletion(clones: Clones, number: int) -> int:
    """Of the deletions that take no site, the one with this number."""
    deletion = -1
    while number >= 0:
        deletion += 1
        number -= clones.n_sites[deletion] == 0
    return deletion
