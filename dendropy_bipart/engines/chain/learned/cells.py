"""The moves that place a cell, half a doublet or a clade, and that make and unmake doublets."""

import math

from ....kernels.arrays import Floats, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, below, uniform
from ....kernels.simd import load, store
from ....kernels.wide import WIDTH
from ..resolving import NONE
from ..state import attach, detach, move_mutation
from .concentrations import log_normaliser
from .data import Data
from .listing import Listing
from .placement import Placement, place
from .priors import LEAF
from .tumour import Tumour, add_genotype, count_leaves, is_under

_FORBIDDEN = 25.0
"""Log-odds that stand for certainty in the rows of a doublet's halves."""


@routine
def _fill_row(tumour: Tumour, log_odds: Floats, other_half: int, row: Floats) -> None:
    """A half's entry counts only where the other half lacks the mutation."""
    row[:] = 0.0
    if tumour.tree.parent[other_half] != tumour.tree.nowhere:
        add_genotype(tumour, other_half, row)
    for block in range(len(row) // WIDTH):
        store(row, block, load(log_odds, block, WIDTH) * (1.0 - load(row, block, WIDTH)))


@routine
def _swap_halves(tumour: Tumour, first: int, second: int) -> None:
    tree = tumour.tree
    parents = tree.parent[first], tree.parent[second]
    for leaf, parent in ((first, parents[1]), (second, parents[0])):
        detach(tree, leaf)
        attach(tree, leaf, parent)
    for mark in range(len(tree.place)):
        if tree.place[mark] in (first, second):
            move_mutation(tree, mark, first + second - signed(tree.place[mark]))


@inline
def _log_rising(start: float, count: int) -> float:
    return math.lgamma(start + count) - math.lgamma(start)


@routine
def _toggle_doublet(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    cell: int,
    n_doublets: int,
    odds: float,
    listing: Listing,
    placement: Placement,
) -> None:
    """Draw whether the cell has a second half, and where. `n_doublets` counts the other cells.

    `odds` are the prior ones of its being single, times the chance that this move is then tried.

    The cell's private mutations are pooled on its first half meanwhile, and shared out afterwards. Those
    at deleted sites cannot be pooled, as it may matter which half has them.
    """
    tree, n_mutations, n_cells = tumour.tree, len(tumour.deletion), tumour.tree.root // 2
    second, n_deletions = cell + n_cells, len(tree.place) - n_mutations
    if tree.parent[cell] == tree.parent[second] != tree.root and tree.n_children[tree.parent[cell]] == 2:
        return
    n_pooled = n_held = n_placed = 0
    for mark in range(len(tree.place)):
        free = mark < n_mutations and tumour.deletion[mark] == n_deletions
        if tree.place[mark] == second and not free:
            return
        n_pooled += free and tree.place[mark] in (cell, second)
        n_held += mark < n_mutations and not free and tree.place[mark] == cell
        n_placed += mark >= n_mutations and tree.place[mark] != tree.nowhere
    for mutation in range(n_mutations if tree.n_mutations[second] else 0):
        if tree.place[mutation] == second:
            move_mutation(tree, mutation, cell)
    n_leaves, leaf = n_cells + n_doublets, tumour.concentrations[LEAF]
    log_absent = math.log(odds * (2 * n_leaves - 1))
    per_leaf = 1 + data.leaves_lose  # Branches that a deletion could have been on.
    log_absent += n_placed * math.log1p(per_leaf / (per_leaf * n_leaves - 1))
    log_absent += log_normaliser(tumour.concentrations, n_leaves, n_mutations)
    log_absent -= log_normaliser(tumour.concentrations, n_leaves + 1, n_mutations)
    log_absent += _log_rising(leaf + n_held, n_pooled) - _log_rising(2 * leaf + n_held, n_pooled)
    place(rng, tumour, data, second, log_absent, cell, listing, placement)
    kept, given = leaf + n_held, leaf
    for mutation in range(n_mutations if n_pooled and tree.parent[second] != tree.nowhere else 0):
        if tree.place[mutation] == cell and tumour.deletion[mutation] == n_deletions:
            if uniform(rng) * (kept + given) < given:
                move_mutation(tree, mutation, second)
                given += 1
            else:
                kept += 1


@routine
def move_cells(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    rows: Floats,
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
            _swap_halves(tumour, cell, second)
        if uniform(rng) < share:
            for half in (cell, second):
                if tree.parent[half] != tree.nowhere:
                    _fill_row(tumour, rows[cell], cell + second - half, placement.row)
                    place(rng, tumour, data, half, -math.inf, NONE, listing, placement)
        for attempt in range(2 if toggles else 0):
            is_doublet = tree.parent[second] != tree.nowhere
            if is_doublet and attempt:
                _swap_halves(tumour, cell, second)
            if is_doublet or uniform(rng) < toggles:
                n_doublets -= is_doublet
                singlets, doublets = (
                    data.doublet_prior[1] + n_cells - 1 - n_doublets,
                    data.doublet_prior[0] + n_doublets,
                )
                _fill_row(tumour, rows[cell], cell, placement.row)
                _toggle_doublet(
                    rng, tumour, data, cell, n_doublets, toggles * singlets / doublets, listing, placement
                )
                n_doublets += tree.parent[second] != tree.nowhere


@routine
def split_doublet_rows(
    rng: Generator, tumour: Tumour, rows: Floats, stray: Floats, genotypes: Floats
) -> None:
    """Give each half of a doublet a row of its own, so that other moves can treat it as a cell.

    With odds r, and x and y for the halves' genotypes, an entry's weight r^(x or y) is a sum of two products:
    r^x + (r - 1)(1 - x) y if r > 1, and r + (1 - r)(1 - x)(1 - y) otherwise. One is drawn. For a stray column
    the draw follows a fixed distribution, by which its weight in `stray` is multiplied.
    """
    tree, n_cells = tumour.tree, tumour.tree.root // 2
    for cell in range(n_cells):
        if tree.parent[cell + n_cells] == tree.nowhere:
            continue
        genotypes[:] = 0.0
        add_genotype(tumour, cell, genotypes[0])
        add_genotype(tumour, cell + n_cells, genotypes[1])
        for mutation in range(len(tumour.deletion)):
            log_odds = rows[cell, mutation]
            strength, called = 1 - math.exp(-abs(log_odds)), log_odds > 0
            chance = strength * (genotypes[0, mutation] == 0 and genotypes[1, mutation] == called)
            if uniform(rng) < (strength / 2 if tree.place[mutation] == tree.nowhere else chance):
                rows[cell, mutation] = -_FORBIDDEN
                rows[cell + n_cells, mutation] = _FORBIDDEN if called else -_FORBIDDEN
                stray[mutation] += called * (_FORBIDDEN - log_odds) - math.log(2)
            else:
                rows[cell, mutation], rows[cell + n_cells, mutation] = max(log_odds, 0.0), 0.0
                stray[mutation] += math.log(1 - strength / 2) - min(log_odds, 0.0)


@routine
def move_clades(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    rows: Floats,
    count: int,
    listing: Listing,
    placement: Placement,
) -> None:
    """Place the clades of `count` random mutations. The rows are those of the halves."""
    tree, row, n_mutations = tumour.tree, placement.row, len(tumour.deletion)
    for _ in range(count):
        node = signed(tree.place[below(rng, n_mutations)])
        count_leaves(tree, tree.n_inner[0], tumour.size)
        if not tree.root < node < tree.nowhere or tumour.size[node] == tumour.size[tree.root]:
            continue
        inside = placement.pruned
        inside[tree.nowhere] = False
        for inner in tree.order[1 : tree.n_inner[0]]:
            inside[inner] = inner == node or inside[tree.parent[inner]]
        row[:] = 0.0
        for leaf in range(tree.root):
            if not inside[tree.parent[leaf]]:
                continue
            for block in range(len(row) // WIDTH):
                store(row, block, load(row, block, WIDTH) + load(rows[leaf], block, WIDTH))
            for deletion in range(len(placement.deletion_above)):
                deleted = signed(tree.place[n_mutations + deletion])
                if deleted == leaf or (
                    deleted > tree.root and inside[deleted] and is_under(tree, leaf, deleted)
                ):
                    for mutation in range(n_mutations):
                        row[mutation] -= rows[leaf, mutation] * (tumour.deletion[mutation] == deletion)
        place(rng, tumour, data, node, -math.inf, NONE, listing, placement)
