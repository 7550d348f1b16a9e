"""Trees built bottom-up, as starts for runs that are never melted.

Cooling forms the largest clades first, whether or not they are the best. Each tree here joins cells by
the mutations that they share, with most weight on mutations of one frequency, so that clades of every
size get the first move in some tree.
"""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array

from ...kernels.arrays import Bools, Floats, Ints
from ...model.clades import Clades

_MOST_CELLS = 1000
"""Clustering is quadratic, so further cells follow the clustered cell that they resemble most."""
_BAND_OCTAVES = 0.6


def bottom_up_matrix(log_odds: Floats, position: float, rng: np.random.Generator) -> Bools:
    """A conflict-free matrix. `position` runs from 0, which favours pairs, to 1, which favours halves."""
    calls = (log_odds > 0).astype(float)
    n_cells, frequency = len(calls), np.maximum(calls.sum(axis=0), 1)
    octaves = np.log2(frequency) - 1 - position * max(np.log2(n_cells) - 2, 0)
    emphasis = 1 + 63 * np.exp(-0.5 * (octaves / _BAND_OCTAVES) ** 2)
    # Whole weights make the sums exact, so that no BLAS or thread count can break a tie differently.
    weights = np.round(4 * emphasis * rng.exponential(size=len(emphasis)))
    chosen = rng.permutation(n_cells)[:_MOST_CELLS]
    weighted = (calls[chosen] * weights).T
    parts = np.array_split(calls - 0.5, 1 + n_cells // 250)
    nearest = np.concatenate([(part @ weighted).argmax(axis=1) for part in parts])
    nearest[chosen], shared = np.arange(len(chosen)), calls[chosen] @ weighted
    distances = shared.max() - shared[np.triu_indices(len(chosen), 1)]
    merges = linkage(distances, "average")[:, :2].astype(np.int64)
    parent = np.full(2 * len(chosen) - 1, -1)
    parent[merges] = len(chosen) + np.arange(len(merges))[:, None]
    return _best_fit(log_odds, parent, nearest)


def matrix_on(log_odds: Floats, tree: Clades) -> Bools:
    """The likeliest matrix that fits a tree."""
    last = len(tree) - 1
    leaves = np.flatnonzero(tree.cell >= 0)[np.argsort(tree.leaf_order)]
    return _best_fit(log_odds, np.where(tree.parent < 0, -1, last - tree.parent)[::-1], last - leaves)


def _best_fit(log_odds: Floats, parent: Ints, node_of_cell: Ints) -> Bools:
    """Put each mutation on its best node, or on none. Children are numbered before their parents."""
    cells = np.arange(len(log_odds))
    sums = csr_array((np.ones(len(cells)), (node_of_cell, cells)), (len(parent), len(cells))) @ log_odds
    for node in range(len(parent) - 1):
        sums[parent[node]] += sums[node]
    carried = (np.arange(len(parent))[:, None] == sums.argmax(axis=0)) & (sums > 0)
    for node in range(len(parent) - 2, -1, -1):
        carried[node] |= carried[parent[node]]
    return carried[node_of_cell]
