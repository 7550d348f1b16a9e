"""From the panel sampler's compact states to those of `Tumour`, from which all values are estimated."""

import numpy as np

from ....kernels.arrays import Indices, Ints
from ....kernels.jit import kernel
from ..state import node_limit
from .clones import most_nodes


def widen(states: Indices, n_cells: int, n_mutations: int, n_deletions: int) -> Indices:
    nowhere = node_limit(2 * n_cells, n_mutations + n_deletions)
    wide = np.empty((len(states), nowhere + 2 * n_mutations + n_deletions), np.uint32)
    scratch = np.zeros((4, most_nodes(n_mutations, n_deletions) + 1), np.int64)
    _widen(np.ascontiguousarray(states), 2 * n_cells, nowhere, scratch, wide)
    return wide


@kernel
def _widen(states: Indices, root: int, nowhere: int, scratch: Ints, wide: Indices) -> None:
    """A node with one child becomes that leaf, and a root with marks gets a bare one above it."""
    degree, last_leaf, holder, own = scratch[0], scratch[1], scratch[2], scratch[3]
    none = len(degree) - 1
    for index, state in enumerate(states):
        parent, places = state[root : root + none], state[root + none : root + 2 * none - 1]
        degree[:] = 0
        for node in parent:
            degree[node] += 1
        for leaf in range(root):
            if degree[state[leaf]] < 2:
                degree[state[leaf]], last_leaf[state[leaf]] = degree[state[leaf]] + 1, leaf
        has_trunk, newest = False, root
        for node in places:
            has_trunk |= node == 0
        wide[index, root:nowhere] = nowhere
        holder[none] = own[none] = nowhere
        for node in range(none):
            above = holder[parent[node]] if node else root
            holder[node], own[node] = above, last_leaf[node]
            if degree[node] > 1 and (node or has_trunk):
                newest += 1
                holder[node], own[node], wide[index, newest] = newest, newest, above
        for leaf in range(root):
            wide[index, leaf] = holder[state[leaf]]
        for mark, node in enumerate(places):
            wide[index, nowhere + mark] = own[node]
        for offset in range(len(state) - (root + 2 * none - 1)):
            wide[index, nowhere + none - 1 + offset] = state[root + 2 * none - 1 + offset]
