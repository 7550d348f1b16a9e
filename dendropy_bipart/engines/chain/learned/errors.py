"""The likelihood of the entries, under error rates whose odds are a cell's factor times a mutation's."""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, aligned_zeros, signed
from ....kernels.jit import inline, routine
from ....kernels.rough import rough_log
from ....kernels.simd import Vector, filled, fma, load, maximum, minimum, prefetch, store
from ....kernels.wide import WIDTH, exp, lane_sum, log, times
from .data import Data
from .effects import Fit, score_entries
from .priors import FN, FP, GREATEST_FP_ODDS
from .spans import Spans, fill_spans, has_mutations, new_spans
from .tumour import Tumour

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
    spans: Spans


def new_errors(data: Data) -> Errors:
    n_cells, width = data.calls.shape
    return Errors(
        agreement=aligned_zeros(2, n_cells, width),
        cell_odds=np.zeros((2, n_cells)),
        mutation_odds=aligned_zeros(2, width),
        cell_errors=np.zeros((2, n_cells)),
        mutation_errors=aligned_zeros(2, width),
        greatest_odds=np.array([math.inf, GREATEST_FP_ODDS if data.learns_rates else math.inf]),
        spans=new_spans(n_cells, width),
    )


@routine
def fill_odds(tumour: Tumour, data: Data, rate: int, errors: Errors) -> None:
    for cell in range(data.n_cells):
        errors.cell_odds[rate, cell] = math.exp(tumour.logits[rate] + tumour.cell_effects[rate, cell])
    for block in range(len(errors.spans.on_tree) // WIDTH):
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
            prefetch(data.calls, cell * n_blocks + block + 1, WIDTH)
            prefetch(rows, cell * n_blocks + block + 1, WIDTH)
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
    n_blocks = len(errors.spans.on_tree) // WIDTH
    fill_spans(tumour, errors.spans)
    errors.mutation_errors[:] = 0.0
    for cell in range(data.n_cells):
        first, second = (
            errors.spans.positions[0, cell] + 0.5,
            errors.spans.positions[0, cell + data.n_cells] + 0.5,
        )
        missed = false = filled(0.0, WIDTH)
        for block in range(n_blocks):
            present = has_mutations(errors.spans, block, first)
            if second > 0:
                present = maximum(present, has_mutations(errors.spans, block, second))
            lead = load(data.calls, cell * n_blocks + block, WIDTH) - 0.5
            missed += _put_agreement(errors, FN, cell, block, present * lead)
            false += _put_agreement(
                errors, FP, cell, block, (present - load(errors.spans.on_tree, block, WIDTH)) * lead
            )
        errors.cell_errors[FN, cell], errors.cell_errors[FP, cell] = lane_sum(missed), lane_sum(false)


@inline
def _put_agreement(errors: Errors, rate: int, cell: int, block: int, lead: Vector) -> Vector:
    """Returns about how wrong the entries are."""
    wrong, by_mutation = maximum(lead * -2.0, 0.0), errors.mutation_errors[rate]
    store(errors.agreement[rate, cell], block, lead + 0.5)
    store(by_mutation, block, load(by_mutation, block, WIDTH) + wrong)
    return wrong


@routine
def fit_mutations(tumour: Tumour, data: Data, rate: int, usual: float, errors: Errors, fit: Fit) -> None:
    """At the effect `usual`, which the odds are left at."""
    odds, greatest = errors.mutation_odds[rate], errors.greatest_odds[rate]
    for block in range(len(odds) // WIDTH):
        store(odds, block, exp(load(data.offsets[rate], block, WIDTH) + usual))
    fit.scores[:] = 0.0
    fit.informations[:] = 0.0
    for cell in range(data.n_cells):
        by_cell, row = (
            math.exp(tumour.logits[rate] + tumour.cell_effects[rate, cell]),
            errors.agreement[rate, cell],
        )
        for block in range(len(odds) // WIDTH):
            entry = minimum(load(odds, block, WIDTH) * by_cell, greatest)
            score, information = score_entries(load(row, block, WIDTH), entry / (entry + 1.0))
            store(fit.scores, block, load(fit.scores, block, WIDTH) + score)
            store(fit.informations, block, load(fit.informations, block, WIDTH) + information)


@routine
def fit_cells(tumour: Tumour, rate: int, usual: float, errors: Errors, fit: Fit) -> None:
    """At the effect `usual`. The mutations' odds must be up to date."""
    odds, by_cell = errors.mutation_odds[rate], math.exp(tumour.logits[rate] + usual)
    for cell in range(errors.agreement.shape[1]):
        row = errors.agreement[rate, cell]
        scores = informations = filled(0.0, WIDTH)
        for block in range(len(odds) // WIDTH):
            entry = minimum(load(odds, block, WIDTH) * by_cell, errors.greatest_odds[rate])
            score, information = score_entries(load(row, block, WIDTH), entry / (entry + 1.0))
            scores, informations = scores + score, informations + information
        fit.scores[cell], fit.informations[cell] = lane_sum(scores), lane_sum(informations)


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
            prefetch(agreement, first + step * stride + 1, WIDTH)
            entry = load(agreement, first + step * stride, WIDTH)
            above, below = above * fma(odds, 1.0 - entry, entry), fma(below, odds, below)
        product = times(product, (above / below, filled(0.0, WIDTH)))
    return log(product)


@routine
def log_cell_likelihood(errors: Errors, rate: int, cell: int) -> float:
    n_blocks, odds = len(errors.spans.on_tree) // WIDTH, errors.cell_odds[rate, cell : cell + 1]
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
