"""The likelihood of a panel's entries, a vector of cells at a time."""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rough import rough_exp
from ....kernels.simd import Vector, filled, fma, load, minimum, prefetch, store, where_bit
from ....kernels.wide import log, times
from ..learned.priors import CELL, FN, FP, greatest_odds
from ..resolving import NONE
from .clones import Clones, genotype_word
from .data import PanelData
from .panel import Panel

RUN = 8
"""So many entries' likelihoods can be multiplied with no underflow."""
AHEAD = 3
"""How many vectors early a pass that goes through all columns for each vector asks for its entries."""


class Entries(NamedTuple):
    cell_odds: Floats
    mutation_odds: Floats
    """By rate. Their product is the odds of an error."""
    genotypes: Ints
    """Words of bits by cells."""
    lanes: Floats
    """The same memory, for `where_bit`."""
    on_tree: Ints
    n_on_tree: Ints
    """The mutations that are no strays."""


def new_entries(data: PanelData) -> Entries:
    n_mutations, width = data.calls.shape
    lanes = aligned_zeros(-(-n_mutations // 64), width)
    return Entries(
        cell_odds=aligned_zeros(2, width),
        mutation_odds=np.zeros((2, n_mutations)),
        genotypes=lanes.view(np.int64),
        lanes=lanes,
        on_tree=np.zeros(n_mutations, np.int64),
        n_on_tree=np.zeros(1, np.int64),
    )


@inline
def n_blocks_of(data: PanelData) -> int:
    return data.calls.shape[1] // LANES


@inline
def logit_of(panel: Panel, data: PanelData, rate: int, mutation: int) -> float:
    return panel.logits[rate] + data.offsets[rate, mutation] + panel.mutation_effects[rate, mutation]


@inline
def flattening(panel: Panel, rate: int) -> float:
    """About the logit of a rate in a typical cell, over the logit of its mean in all cells."""
    return math.sqrt(1 + 0.35 * panel.spreads[rate, CELL] ** 2)


@routine
def fill_column_odds(panel: Panel, data: PanelData, mutation: int, entries: Entries) -> None:
    for rate in range(2):
        entries.mutation_odds[rate, mutation] = math.exp(logit_of(panel, data, rate, mutation))


@routine
def fill_mutation_odds(panel: Panel, data: PanelData, entries: Entries) -> None:
    for mutation in range(data.n_mutations):
        fill_column_odds(panel, data, mutation, entries)


@routine
def fill_cell_odds(panel: Panel, entries: Entries) -> None:
    for block in range(entries.cell_odds.size // LANES):
        store(entries.cell_odds, block, rough_exp(load(panel.cell_effects, block, LANES)))


@routine
def fill_genotypes(panel: Panel, entries: Entries) -> None:
    clones = panel.clones
    for word in range(len(entries.genotypes)):
        for cell in range(panel.halves.shape[1]):
            first, second = panel.halves[0, cell], panel.halves[1, cell]
            entries.genotypes[word, cell] = genotype_word(clones, first, word) | genotype_word(
                clones, second, word
            )


@routine
def list_on_tree(clones: Clones, entries: Entries) -> None:
    count = 0
    for mutation in range(len(clones.deletion)):
        entries.on_tree[count] = mutation
        count += clones.place[mutation] != NONE
    entries.n_on_tree[0] = count


@inline
def odds_at(data: PanelData, entries: Entries, rate: int, mutation: int, block: int) -> Vector:
    odds = load(entries.cell_odds[rate], block, LANES) * entries.mutation_odds[rate, mutation]
    return minimum(odds, greatest_odds(rate, data.learns_rates)) if rate == FP else odds


@inline
def likelihoods_at(
    data: PanelData, entries: Entries, mutation: int, block: int
) -> tuple[Vector, Vector, Vector]:
    """With the mutation and without it, over a denominator that they share."""
    call = load(data.calls[mutation], block, LANES)
    fn, fp = odds_at(data, entries, FN, mutation, block), odds_at(data, entries, FP, mutation, block)
    present, absent = fma(fn, 1.0 - call, call), fma(fp, call, 1.0 - call)
    return fma(present, fp, present), fma(absent, fn, absent), (fn + 1.0) * (fp + 1.0)


@inline
def log_likelihoods(
    data: PanelData, entries: Entries, columns: Ints, first_block: int, along_cells: bool
) -> tuple[Vector, Vector]:
    """The parts that depend on fn and on fp: of one column's cells, or of one vector of cells' columns."""
    unit, count = filled(1.0, LANES), n_blocks_of(data) if along_cells else len(columns)
    by_fn = by_fp = unit, filled(0.0, LANES)
    for start in range(0, count, RUN):
        fn_above = fn_below = fp_above = fp_below = unit
        for step in range(start, min(start + RUN, count)):
            mutation, block = (columns[0], step) if along_cells else (columns[step], first_block)
            if not along_cells:
                prefetch(data.calls[mutation], block + AHEAD, LANES)
            call, bits = (
                load(data.calls[mutation], block, LANES),
                load(entries.lanes[mutation >> 6], block, LANES),
            )
            fn, fp = odds_at(data, entries, FN, mutation, block), odds_at(data, entries, FP, mutation, block)
            fn_above = where_bit(bits, mutation, fn_above * fma(fn, 1.0 - call, call), fn_above)
            fn_below = where_bit(bits, mutation, fma(fn_below, fn, fn_below), fn_below)
            fp_above = where_bit(bits, mutation, fp_above, fp_above * fma(fp, call, 1.0 - call))
            fp_below = where_bit(bits, mutation, fp_below, fma(fp_below, fp, fp_below))
        by_fn = times(by_fn, (fn_above / fn_below, filled(0.0, LANES)))
        by_fp = times(by_fp, (fp_above / fp_below, filled(0.0, LANES)))
    return log(by_fn), log(by_fp)


@routine
def fill_by_cell(data: PanelData, entries: Entries, logs: Floats) -> None:
    """Rates by cells: the log-likelihood of the columns on the tree."""
    for block in range(n_blocks_of(data)):
        by_fn, by_fp = log_likelihoods(data, entries, entries.on_tree[: entries.n_on_tree[0]], block, False)
        store(logs[FN], block, by_fn)
        store(logs[FP], block, by_fp)


@routine
def fill_by_mutation(data: PanelData, entries: Entries, logs: Floats) -> None:
    """Rates by mutations: the log-likelihood of each column on the tree, and 0 for a stray."""
    logs[:] = 0.0
    for index, mutation in enumerate(entries.on_tree[: entries.n_on_tree[0]]):
        by_fn, by_fp = log_likelihoods(data, entries, entries.on_tree[index:], 0, True)
        logs[FN, mutation], logs[FP, mutation] = lane_sum(by_fn), lane_sum(by_fp)


@routine
def fill_odds_ratios(data: PanelData, entries: Entries, mutation: int, ratios: Floats) -> float:
    """The likelihood of a column's entries with the mutation, over that without. Returns the log of the latter."""
    empty, n_blocks = (filled(1.0, LANES), filled(0.0, LANES)), n_blocks_of(data)
    for start in range(0, n_blocks, RUN):
        above = below = filled(1.0, LANES)
        for block in range(start, min(start + RUN, n_blocks)):
            present, absent, scale = likelihoods_at(data, entries, mutation, block)
            store(ratios, block, present / absent)
            above, below = above * absent, below * scale
        empty = times(empty, (above / below, filled(0.0, LANES)))
    return lane_sum(log(empty)) + (n_blocks * LANES - data.n_cells) * math.log(2)


@routine
def add_mean_rates(
    data: PanelData, entries: Entries, rate: int, by_cell: Floats, by_mutation: Floats
) -> float:
    """Add each cell's and each mutation's mean rate to running totals, and return the mean of all entries.

    The odds of the padding are left at 0.
    """
    entries.cell_odds[rate, data.n_cells :] = 0.0
    total = 0.0
    for mutation in range(data.n_mutations):
        column = filled(0.0, LANES)
        for block in range(n_blocks_of(data)):
            odds = odds_at(data, entries, rate, mutation, block)
            entry = odds / (odds + 1.0)
            store(by_cell, block, fma(entry, 1 / data.n_mutations, load(by_cell, block, LANES)))
            column += entry
        by_mutation[mutation] += lane_sum(column) / data.n_cells
        total += lane_sum(column) / data.n_cells
    return total / data.n_mutations
