"""Making and unmaking doublets, and the rows of log-odds that their halves have."""

import math

import numpy as np

from ....kernels.arrays import Floats, Singles, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, uniform
from ....kernels.simd import load, store
from ....kernels.wide import WIDTH
from ..resolving import NONE
from ..state import attach, detach, move_mutation, save_state
from .concentrations import log_normaliser
from .data import Data
from .listing import Listing
from .placement import Placement, place, upholds_deletion
from .priors import LEAF, n_losing_branches
from .tumour import Tumour, add_genotype, deletion_node, is_under, load_tree

_FORBIDDEN = 25.0
"""Log-odds that stand for certainty in the rows of a doublet's halves."""


@routine
def fill_half_row(tumour: Tumour, log_odds: Singles, other_half: int, row: Floats) -> None:
    """A half's entry counts only where the other half lacks the mutation."""
    row[:] = 0.0
    if tumour.tree.parent[other_half] != tumour.tree.nowhere:
        add_genotype(tumour, other_half, row)
    for block in range(len(row) // WIDTH):
        store(row, block, load(log_odds, block, WIDTH) * (1.0 - load(row, block, WIDTH)))


@routine
def swap_halves(tumour: Tumour, first: int, second: int) -> None:
    tree = tumour.tree
    parents = tree.parent[first], tree.parent[second]
    for leaf, parent in ((first, parents[1]), (second, parents[0])):
        detach(tree, leaf)
        attach(tree, leaf, parent)
    for mark in range(len(tree.place)):
        if tree.place[mark] in (first, second):
            move_mutation(tree, mark, first + second - signed(tree.place[mark]))


@inline
def log_rising(start: float, count: int) -> float:
    return math.lgamma(start + count) - math.lgamma(start)


@routine
def _is_erased(tumour: Tumour, mutation: int, leaf: int) -> bool:
    return is_under(tumour.tree, leaf, deletion_node(tumour, mutation))


@routine
def _count_private(tumour: Tumour, first: int, second: int) -> tuple[int, bool]:
    """The mutations on a cell's leaves or on a branch of just those two, and whether any is at a deleted site.

    The count is `NONE` if a deletion there or above makes it matter which half has which.
    """
    tree, count, deleted = tumour.tree, 0, False
    joint = signed(tree.parent[first])
    if joint != tree.parent[second] or tree.n_children[joint] > 2:
        joint = first
    for mark in range(len(tree.place)):
        if tree.place[mark] == first or tree.place[mark] == second or tree.place[mark] == joint:
            if mark >= len(tumour.deletion) or _is_erased(tumour, mark, first):
                return NONE, False
            count, deleted = count + 1, deleted or deletion_node(tumour, mark) != tree.nowhere
    return count, deleted


@routine
def _share_out(rng: Generator, tumour: Tumour, first: int, second: int) -> bool:
    """Deal the first half's mutations to both by Polya's urn. Returns whether the second can have its share."""
    tree, fits = tumour.tree, True
    kept = given = tumour.concentrations[LEAF]
    for mutation in range(len(tumour.deletion)):
        if tree.place[mutation] == first:
            if uniform(rng) * (kept + given) < given:
                move_mutation(tree, mutation, second)
                given, fits = given + 1, fits and not _is_erased(tumour, mutation, second)
            else:
                kept += 1
    return fits


@routine
def log_single_odds(tumour: Tumour, data: Data, n_others: int) -> float:
    """The prior of a cell being single, over that of its second half being on one given branch, with no mark."""
    n_leaves = data.n_cells + n_others
    odds = (data.doublet_prior[1] + data.n_cells - 1 - n_others) / (data.doublet_prior[0] + n_others)
    total = math.log(odds * (2 * n_leaves - 1))
    growth = n_losing_branches(data.leaves_lose, n_leaves + 1) / n_losing_branches(data.leaves_lose, n_leaves)
    for branch in tumour.tree.place[data.n_mutations :]:
        total += math.log(growth) if branch != tumour.tree.nowhere else 0.0
    total += log_normaliser(tumour.concentrations, n_leaves, data.n_mutations)
    return total - log_normaliser(tumour.concentrations, n_leaves + 1, data.n_mutations)


@routine
def toggle_doublet(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    cell: int,
    log_odds: Singles,
    n_others: int,
    tried: float,
    listing: Listing,
    placement: Placement,
) -> None:
    """Draw whether the cell has a second half, and where. `n_others` of the other cells are doublets.

    The move is always made for a doublet, and with probability `tried` for a single cell. The cell's private
    mutations are pooled on its first half meanwhile, and shared out afterwards.
    """
    tree, n_mutations, second = tumour.tree, data.n_mutations, cell + data.n_cells
    n_private, at_deleted_site = _count_private(tumour, cell, second)
    if n_private == NONE or (not data.leaves_lose and upholds_deletion(tumour, cell)):
        return
    if at_deleted_site:
        save_state(tree, placement.saved)
    for mutation in range(n_mutations if tree.n_mutations[second] else 0):
        if tree.place[mutation] == second:
            move_mutation(tree, mutation, cell)

    leaf, log_single = tumour.concentrations[LEAF], math.log(tried) + log_single_odds(tumour, data, n_others)
    log_single += log_rising(leaf, n_private) - log_rising(2 * leaf, n_private)
    fill_half_row(tumour, log_odds, cell, placement.row)
    place(rng, tumour, data, second, log_single, cell, listing, placement)
    if n_private and tree.parent[second] != tree.nowhere and not _share_out(rng, tumour, cell, second):
        load_tree(tree, placement.saved)


@routine
def split_doublet_rows(
    rng: Generator, tumour: Tumour, rows: Singles, stray: Singles, genotypes: Floats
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
            log_odds = np.float64(rows[cell, mutation])
            strength, called = 1 - math.exp(-abs(log_odds)), log_odds > 0
            chance = strength * (genotypes[0, mutation] == 0 and genotypes[1, mutation] == called)
            if uniform(rng) < (strength / 2 if tree.place[mutation] == tree.nowhere else chance):
                rows[cell, mutation] = -_FORBIDDEN
                rows[cell + n_cells, mutation] = _FORBIDDEN if called else -_FORBIDDEN
                stray[mutation] += called * (_FORBIDDEN - log_odds) - math.log(2)
            else:
                rows[cell, mutation], rows[cell + n_cells, mutation] = max(log_odds, 0.0), 0.0
                stray[mutation] += math.log(1 - strength / 2) - min(log_odds, 0.0)
