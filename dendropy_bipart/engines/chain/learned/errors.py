"""The likelihood of the entries, under error rates whose odds are a cell's factor times a mutation's."""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, aligned_zeros, signed
from ....kernels.jit import inline, routine
from ....kernels.rough import rough_log
from ....kernels.simd import Vector, filled, fma, load, maximum, minimum, store
from ....kernels.wide import WIDTH, exp, lane_sum, log, times
from .data import Data
from .priors import FN, FP, GREATEST_FP_ODDS
from .tumour import Tumour, add_genotype

_RUN = 8
"""So many entries' likelihoods can be multiplied with no underflow."""


class Errors(NamedTuple):
    """All by rate first."""

    agreement: Floats
    """An entry's likelihood if there is no error; 1/2, which says nothing, where that error cannot occur."""
    cell_odds: Floats
    mutation_odds: Floats
    cell_errors: Floats
    mutation_errors: Floats
    """About how many errors there are, which sets the steps of the proposals."""
    greatest_odds: Floats
    genotype: Floats
    on_tree: Floats
    """1 for each mutation that is no stray."""


def new_errors(data: Data) -> Errors:
    n_cells, width = data.calls.shape
    return Errors(
        agreement=aligned_zeros(2, n_cells, width),
        cell_odds=np.zeros((2, n_cells)),
        mutation_odds=aligned_zeros(2, width),
        cell_errors=np.zeros((2, n_cells)),
        mutation_errors=aligned_zeros(2, width),
        greatest_odds=np.array([math.inf, GREATEST_FP_ODDS if data.learns_rates else math.inf]),
        genotype=aligned_zeros(width),
        on_tree=aligned_zeros(width),
    )


@routine
def fill_odds(tumour: Tumour, data: Data, rate: int, errors: Errors) -> None:
    for cell in range(data.n_cells):
        errors.cell_odds[rate, cell] = math.exp(tumour.logits[rate] + tumour.cell_effects[rate, cell])
    for block in range(len(errors.genotype) // WIDTH):
        logits = load(data.offsets[rate], block, WIDTH) + load(tumour.mutation_effects[rate], block, WIDTH)
        store(errors.mutation_odds[rate], block, exp(logits))


@routine
def fill_log_odds(
    data: Data, errors: Errors, inverse_temperature: float, rows: Floats, stray: Floats
) -> None:
    """The log-odds of each entry, and those of each column being stray against being in no cell."""
    n_blocks = len(stray) // WIDTH
    for block in range(n_blocks):
        by_fn, by_fp = (
            load(errors.mutation_odds[FN], block, WIDTH),
            load(errors.mutation_odds[FP], block, WIDTH),
        )
        empty = filled(1.0, WIDTH), filled(0.0, WIDTH)
        for cell in range(data.n_cells):
            call = load(data.calls, cell * n_blocks + block, WIDTH)
            fn = by_fn * errors.cell_odds[FN, cell]
            fp = minimum(by_fp * errors.cell_odds[FP, cell], errors.greatest_odds[FP])
            absent = fma(fp, call, 1.0 - call) / (fp + 1.0)
            odds = fma(fn, 1.0 - call, call) / fma(fn, absent, absent)
            store(rows, cell * n_blocks + block, rough_log(odds) * inverse_temperature)
            empty = times(empty, (absent, filled(0.0, WIDTH)))
        store(stray, block, (load(data.log_stray, block, WIDTH) - log(empty)) * inverse_temperature)


@routine
def fill_agreement(tumour: Tumour, data: Data, errors: Errors) -> None:
    tree, n_blocks = tumour.tree, len(errors.genotype) // WIDTH
    for mutation in range(data.n_mutations):
        errors.on_tree[mutation] = tree.place[mutation] != tree.nowhere
    errors.mutation_errors[:] = 0.0
    for cell in range(data.n_cells):
        errors.genotype[:] = 0.0
        for leaf in (cell, cell + data.n_cells):
            if tree.parent[leaf] != tree.nowhere:
                add_genotype(tumour, leaf, errors.genotype)
        for rate in range(2):
            count, by_mutation, row = (
                filled(0.0, WIDTH),
                errors.mutation_errors[rate],
                errors.agreement[rate, cell],
            )
            for block in range(n_blocks):
                present = load(errors.genotype, block, WIDTH)
                sign = present if rate == FN else present - load(errors.on_tree, block, WIDTH)
                lead = sign * (load(data.calls, cell * n_blocks + block, WIDTH) - 0.5)
                store(row, block, lead + 0.5)
                wrong = maximum(lead * -2.0, 0.0)
                store(by_mutation, block, load(by_mutation, block, WIDTH) + wrong)
                count += wrong
            errors.cell_errors[rate, cell] = lane_sum(count)


@inline
def _log_likelihoods(
    agreement: Floats,
    first: int,
    stride: int,
    count: int,
    cell_odds: Floats,
    mutation_odds: Floats,
    greatest: float,
) -> Vector:
    """Of `count` vectors of entries. They run along a row if the stride is 1 and there is one cell."""
    product, down = (filled(1.0, WIDTH), filled(0.0, WIDTH)), signed(len(cell_odds) > 1)
    for start in range(0, count, _RUN):
        above = below = filled(1.0, WIDTH)
        for step in range(start, min(start + _RUN, count)):
            odds = minimum(load(mutation_odds, step * (1 - down), WIDTH) * cell_odds[step * down], greatest)
            entry = load(agreement, first + step * stride, WIDTH)
            above, below = above * fma(odds, 1.0 - entry, entry), fma(below, odds, below)
        product = times(product, (above / below, filled(0.0, WIDTH)))
    return log(product)


@routine
def log_cell_likelihood(errors: Errors, rate: int, cell: int) -> float:
    n_blocks, odds = len(errors.genotype) // WIDTH, errors.cell_odds[rate, cell : cell + 1]
    return lane_sum(
        _log_likelihoods(
            errors.agreement[rate, cell],
            0,
            1,
            n_blocks,
            odds,
            errors.mutation_odds[rate],
            errors.greatest_odds[rate],
        )
    )


@routine
def log_likelihood(errors: Errors, rate: int, by_mutation: Floats) -> float:
    """The part that depends on one rate: returned in all, and written by mutation."""
    n_blocks, total = len(by_mutation) // WIDTH, filled(0.0, WIDTH)
    for block in range(n_blocks):
        cells, mutations = errors.cell_odds[rate], errors.mutation_odds[rate, block * WIDTH :]
        logs = _log_likelihoods(
            errors.agreement[rate], block, n_blocks, len(cells), cells, mutations, errors.greatest_odds[rate]
        )
        store(by_mutation, block, logs)
        total += logs
    return lane_sum(total)


@routine
def add_mean_rates(
    errors: Errors, rate: int, n_mutations: int, by_cell: Floats, by_mutation: Floats
) -> float:
    """Add each cell's and each mutation's mean rate to running totals, and return the mean of all entries."""
    n_cells, total, odds = len(by_cell), 0.0, errors.mutation_odds[rate]
    for mutation in range(n_mutations, len(odds)):
        odds[mutation] = 0.0
    for cell in range(n_cells):
        row = filled(0.0, WIDTH)
        for block in range(len(odds) // WIDTH):
            entry = minimum(
                load(odds, block, WIDTH) * errors.cell_odds[rate, cell], errors.greatest_odds[rate]
            )
            entry = entry / (entry + 1.0)
            store(by_mutation, block, fma(entry, 1 / n_cells, load(by_mutation, block, WIDTH)))
            row += entry
        by_cell[cell] += lane_sum(row) / n_mutations
        total += lane_sum(row) / n_mutations
    return total / n_cells
