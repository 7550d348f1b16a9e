"""The moves that place a cell, half a doublet or a clade."""

import math

from ....kernels.arrays import Bools, Floats, Singles, signed
from ....kernels.jit import routine
from ....kernels.rng import Generator, below, uniform
from ....kernels.simd import load, store
from ....kernels.wide import WIDTH
from ..resolving import NONE
from .data import Data
from .doublets import fill_half_row, swap_halves, toggle_doublet
from .listing import Listing
from .placement import Placement, place
from .tumour import Tumour, count_leaves, deletion_node, is_under

_CHEAP_CLADE = 50
"""A clade with more leaves takes longer to sum and seldom moves, so it is tried less often."""


@routine
def move_cells(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    rows: Singles,
    share: float,
    toggles: float,
    listing: Listing,
    placement: Placement,
) -> None:
    """Place the halves of each cell with probability `share`.

    Then, twice: try each doublet as a single cell, and each single cell as a doublet with probability `toggles`.
    """
    tree, n_cells = tumour.tree, tumour.tree.root // 2
    count_leaves(tree, tree.n_inner[0], tumour.size)
    n_doublets = tumour.size[tree.root] - n_cells
    for cell in range(n_cells if n_cells > 1 else 0):
        second = cell + n_cells
        if tree.parent[second] != tree.nowhere and uniform(rng) < 0.5:
            swap_halves(tumour, cell, second)
        if uniform(rng) < share:
            for half in (cell, second):
                if tree.parent[half] != tree.nowhere:
                    fill_half_row(tumour, rows[cell], cell + second - half, placement.row)
                    place(rng, tumour, data, half, -math.inf, NONE, listing, placement)
        for attempt in range(2 if toggles else 0):
            is_doublet = tree.parent[second] != tree.nowhere
            if is_doublet and attempt:
                swap_halves(tumour, cell, second)
            if is_doublet or (n_doublets < data.most_doublets and uniform(rng) < toggles):
                n_doublets -= is_doublet
                toggle_doublet(rng, tumour, data, cell, rows[cell], n_doublets, toggles, listing, placement)
                n_doublets += tree.parent[second] != tree.nowhere


@routine
def _fill_clade_row(tumour: Tumour, node: int, rows: Singles, inside: Bools, row: Floats) -> None:
    tree, n_mutations = tumour.tree, len(tumour.deletion)
    inside[tree.nowhere] = False
    for inner in tree.order[1 : tree.n_inner[0]]:
        inside[inner] = inner == node or inside[tree.parent[inner]]
    row[:] = 0.0
    for leaf in range(tree.root):
        for block in range(len(row) // WIDTH if inside[tree.parent[leaf]] else 0):
            store(row, block, load(row, block, WIDTH) + load(rows[leaf], block, WIDTH))
    for mutation in range(n_mutations):
        deleted = deletion_node(tumour, mutation)
        if is_under(tree, deleted, node):
            row[mutation] = 0.0
            for leaf in range(tree.root):
                if is_under(tree, leaf, node) and not is_under(tree, leaf, deleted):
                    row[mutation] += rows[leaf, mutation]


@routine
def move_clades(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    rows: Singles,
    count: int,
    listing: Listing,
    placement: Placement,
) -> None:
    """Place the clades of `count` random mutations. The rows are those of the halves."""
    tree = tumour.tree
    for _ in range(count):
        node = signed(tree.place[below(rng, data.n_mutations)])
        count_leaves(tree, tree.n_inner[0], tumour.size)
        is_clade = tree.root < node < tree.nowhere and tumour.size[node] < tumour.size[tree.root]
        if is_clade and uniform(rng) * tumour.size[node] < _CHEAP_CLADE:
            _fill_clade_row(tumour, node, rows, placement.pruned, placement.row)
            place(rng, tumour, data, node, -math.inf, NONE, listing, placement)
