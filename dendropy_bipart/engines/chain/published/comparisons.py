"""How sets of cells stand to states: how near the nearest clade is, and what is in the way."""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Indices, Ints
from ....kernels.bits import count_bits
from ....kernels.jit import inline, kernel
from ..state import Tree, load_state

FITS, CONFLICTS = 0, -1


class Comparisons(NamedTuple):
    """Sets by states."""

    distance: Indices
    """The fewest cells by which a column of two or more differs from the set."""
    obstacle: Indices
    """`FITS` if the set fits the state, and `CONFLICTS` if it conflicts with several mutations. Otherwise
    the node of the one mutation in the way, counted from the root."""


class ComparisonScratch(NamedTuple):
    """By inner node, counted from the root."""

    words: Ints
    """Words by nodes: the node's cells as bits."""
    size: Ints
    overlap: Ints
    """How many cells it shares with the set in hand."""


def new_comparison_scratch(tree: Tree, n_words: int) -> ComparisonScratch:
    size, overlap = np.zeros((2, len(tree.order)), np.int64)
    return ComparisonScratch(np.zeros((n_words, len(tree.order)), np.int64), size, overlap)


@inline
def _fill_clades(tree: Tree, scratch: ComparisonScratch) -> None:
    """The tree is freshly loaded, so its inner nodes are numbered after their parents, with no gaps."""
    words, size, root, n_inner = scratch.words, scratch.size, tree.root, tree.n_inner[0]
    for node in range(n_inner):
        size[node] = 0
    for row in words:
        for node in range(n_inner):
            row[node] = 0
    for cell in range(tree.n_cells):
        words[cell >> 6, tree.parent[cell] - root] |= 1 << (cell & 63)
        size[tree.parent[cell] - root] += 1
    for node in range(n_inner - 1, 0, -1):
        parent = tree.parent[root + node] - root
        size[parent] += size[node]
        for word in range(len(words)):
            words[word, parent] |= words[word, node]


@inline
def _fill_overlaps(set_words: Ints, n_inner: int, scratch: ComparisonScratch) -> None:
    overlap = scratch.overlap
    for node in range(n_inner):
        overlap[node] = 0
    for word, bits in enumerate(set_words):
        if bits:
            row = scratch.words[word]
            for node in range(n_inner):
                overlap[node] += count_bits(row[node] & bits)


@inline
def _compare(tree: Tree, set_size: int, scratch: ComparisonScratch) -> tuple[int, int]:
    """The distance and the obstacle, given the overlaps. The loop has no branch, so it is vectorised."""
    carried = tree.n_mutations[tree.root :]
    distance, in_the_way, node_sum = tree.n_cells, 0, FITS
    for node in range(1, tree.n_inner[0]):
        size, both = scratch.size[node], scratch.overlap[node]
        distance = min(distance, size + set_size - 2 * both)
        crosses = (both > 0) & (both < size) & (both < set_size)
        in_the_way += crosses * carried[node]
        node_sum += crosses * node
    return distance, node_sum if in_the_way < 2 else CONFLICTS


@kernel
def fill_comparisons(
    states: Indices,
    first: int,
    sets: Ints,
    sizes: Ints,
    tree: Tree,
    scratch: ComparisonScratch,
    found: Comparisons,
) -> None:
    """Compare sets, given as words of bits, with the states. Results go to [set, first + state]."""
    for index, state in enumerate(states):
        load_state(tree, state)
        _fill_clades(tree, scratch)
        for row, size in enumerate(sizes):
            _fill_overlaps(sets[row], tree.n_inner[0], scratch)
            found.distance[row, first + index], found.obstacle[row, first + index] = _compare(
                tree, size, scratch
            )
