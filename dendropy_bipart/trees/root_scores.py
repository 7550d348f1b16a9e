"""CM for every root of a tree at once, in O(cells x mutations) and in logs.

Moving the root to the branch above node v turns the clade of each ancestor of v into its complement,
keeps every other clade, and adds the complement of v's. The nodes that are no ancestors of v either end
to its left or follow it in preorder, so running sums give s for all v. Nothing is subtracted, so
weights of 0 and weights far apart are both safe.
"""

import numpy as np

from ..kernels.arrays import Bools, Floats, Ints, distinct_columns
from ..kernels.jit import kernel
from ..model.clades import Clades


class RootScorer:
    def __init__(self, log_odds: Floats) -> None:
        columns, _, self._counts = distinct_columns(log_odds)
        self._columns = np.ascontiguousarray(columns.T)

    def scores(self, clades: Clades) -> tuple[Ints, Floats]:
        """For the root on the branch above each node, and at index 0 for the root as it is, return how
        many mutations cannot fit for their certain entries, and log CM of the others.
        """
        misfits, log_cm = np.zeros(len(clades), np.int64), np.zeros(len(clades))
        has_complement = clades.parent >= 0
        if np.count_nonzero(clades.parent == 0) == 2:  # Each is then the other's complement already.
            has_complement = clades.parent > 0
        _add_columns(
            self._columns,
            self._counts,
            clades.parent,
            clades.leaf_order,
            clades.start,
            clades.start + clades.size,
            has_complement,
            np.zeros((9, len(clades) + 1)),
            misfits,
            log_cm,
        )
        return misfits, log_cm


@kernel
def _add_columns(
    columns: Floats,
    counts: Ints,
    parent: Ints,
    leaf_order: Ints,
    start: Ints,
    end: Ints,
    has_complement: Bools,
    scratch: Floats,
    misfits: Ints,
    log_cm: Floats,
) -> None:
    n_cells, n_nodes = len(leaf_order), len(parent)
    # Log probabilities that the cells before a place, from a place on, and below a node all lack the
    # mutation, and that they all carry it.
    lack_before, lack_after, lack_below = scratch[0], scratch[1], scratch[2]
    carry_before, carry_after, carry_below = scratch[3], scratch[4], scratch[5]
    # Log sums of the weights of the clades that end by a place, of those from a node on in preorder, and
    # of the complements of a node's clade and its ancestors'.
    ended, following, turned = scratch[6], scratch[7], scratch[8]
    for column in range(len(columns)):
        lack_before[0] = carry_before[0] = lack_after[n_cells] = carry_after[n_cells] = 0.0
        for place in range(n_cells):
            odds = columns[column, leaf_order[place]]
            likelier = -np.log1p(np.exp(-abs(odds)))
            lack_after[place], carry_after[place] = likelier - max(odds, 0.0), likelier + min(odds, 0.0)
            lack_before[place + 1] = lack_before[place] + lack_after[place]
            carry_before[place + 1] = carry_before[place] + carry_after[place]
        for node in range(n_nodes):
            is_leaf = end[node] - start[node] == 1
            lack_below[node] = lack_after[start[node]] if is_leaf else 0.0
            carry_below[node] = carry_after[start[node]] if is_leaf else 0.0
        for place in range(n_cells - 1, -1, -1):
            lack_after[place] += lack_after[place + 1]
            carry_after[place] += carry_after[place + 1]
            ended[place + 1] = -np.inf
        for node in range(n_nodes - 1, 0, -1):
            lack_below[parent[node]] += lack_below[node]
            carry_below[parent[node]] += carry_below[node]

        # The empty set and the set of all cells count under every root.
        following[n_nodes] = np.logaddexp(lack_below[0], carry_below[0])
        for node in range(n_nodes - 1, 0, -1):
            weight = carry_below[node] + lack_before[start[node]] + lack_after[end[node]]
            following[node] = np.logaddexp(following[node + 1], weight)
            ended[end[node]] = np.logaddexp(ended[end[node]], weight)
        following[0], ended[0] = following[1], -np.inf
        for place in range(n_cells):
            ended[place + 1] = np.logaddexp(ended[place + 1], ended[place])

        for node in range(n_nodes):
            turned[node] = -np.inf
            if has_complement[node]:
                weight = lack_below[node] + carry_before[start[node]] + carry_after[end[node]]
                turned[node] = np.logaddexp(turned[parent[node]], weight)
            log_s = np.logaddexp(np.logaddexp(ended[start[node]], following[node]), turned[node])
            if log_s == -np.inf:
                misfits[node] += counts[column]
            else:
                log_cm[node] += counts[column] * log_s
