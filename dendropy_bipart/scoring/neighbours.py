"""The nearest-neighbour interchanges of binary trees.

Each row but the root's has two. In neighbour 2 * row + kept, the row keeps its child on the side `kept`,
and the other child changes places with its *aunt*, the row's sibling. No other clade changes, so a
neighbour is scored and identified from its parent tree, and is built only if it is worth keeping.
"""

import numpy as np

from ..kernels.arrays import Indices, Ints
from ..kernels.jit import kernel
from ..model.cell_sets import cell_keys
from .merges import Merges, OrderScratch, clade_hashes, new_order_scratch, put_in_stack_order, scrambled


def neighbour_count(n_cells: int) -> int:
    return 2 * max(n_cells - 2, 0)


def aunts(trees: Merges) -> Indices:
    """Trees by rows, without the root's."""
    count, n_rows = trees.shape[:2]
    sibling = np.zeros((count, 2 * n_rows), np.int32)
    sibling[np.arange(count)[:, None, None], trees] = trees[:, :, ::-1]
    return sibling[:, n_rows + 1 :].copy()


def neighbour_hashes(trees: Merges, parents: Ints, moves: Ints) -> Indices:
    """The `tree_hashes` of `neighbours`, without building them."""
    n_cells, clades = trees.shape[1] + 1, clade_hashes(trees)
    nodes = np.hstack([np.tile(cell_keys(n_cells), (len(trees), 1)), clades])
    rows, kept = np.divmod(moves, 2)
    gained = nodes[parents, trees[parents, rows, kept]] + nodes[parents, aunts(trees)[parents, rows]]
    terms = scrambled(clades)
    return terms.sum(axis=1, dtype=np.uint64)[parents] - terms[parents, rows] + scrambled(gained)


def neighbours(trees: Merges, parents: Ints, moves: Ints) -> Merges:
    """For each k, neighbour `moves[k]` of tree `parents[k]`."""
    rows = trees[parents]
    found = np.zeros_like(rows)
    _interchange(rows, np.ascontiguousarray(moves), new_order_scratch(trees.shape[1] + 1), found)
    return found


@kernel
def _interchange(trees: Merges, moves: Ints, scratch: OrderScratch, found: Merges) -> None:
    for tree, rows in enumerate(trees):
        lower, niece = moves[tree] // 2, 1 - moves[tree] % 2
        node, upper = len(rows) + 1 + lower, lower + 1
        while rows[upper, 0] != node and rows[upper, 1] != node:
            upper += 1
        aunt = int(rows[upper, 0] == node)
        rows[upper, aunt], rows[lower, niece] = rows[lower, niece], rows[upper, aunt]
        put_in_stack_order(rows, scratch, found[tree])
