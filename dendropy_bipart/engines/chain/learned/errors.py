"""The likelihood of the entries, under error rates whose odds are a cell's factor times a mutation's.

Entries are held and weighed as singles, and their likelihoods are multiplied as doubles.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Singles, aligned_zeros, signed
from ....kernels.jit import inline, routine
from ....kernels.rough import rough_exp, rough_log
from ....kernels.simd import (
    Vector,
    doubled,
    exceeds,
    filled,
    fma,
    load,
    maximum,
    minimum,
    prefetch,
    singled,
    store,
)
from ....kernels.wide import WIDTH, Number, exp, lane_sum, log, log_product, times
from .data import Data
from .effects import Fit, score_entries
from .priors import FN, FP, GREATEST_FP_ODDS
from .spans import Spans, fill_spans, has_mutations, new_spans
from .tumour import Tumour

_RUN = 8
"""So many entries' likelihoods can be multiplied with no underflow."""
_TILE = 64
"""A pass along the rows takes so many vectors of each at a time, which stay in the cache."""


class Errors(NamedTuple):
    """All by rate first."""

    agreement: Singles
    """Laid out as `short_calls`: an entry's likelihood with no error; 1/2 where that error cannot occur."""
    cell_odds: Floats
    mutation_odds: Floats
    cell_errors: Floats
    mutation_errors: Floats
    """About how many errors there are, which sets the steps of the proposals."""
    greatest_odds: Floats
    spans: Spans
    by_cell: Floats
    """Two vectors of running sums for each cell."""


def new_errors(data: Data) -> Errors:
    n_cells, width = data.calls.shape
    return Errors(
        agreement=aligned_zeros(2, *data.short_calls.shape, dtype=np.float32),
        cell_odds=np.zeros((2, n_cells)),
        mutation_odds=aligned_zeros(2, width),
        cell_errors=np.zeros((2, n_cells)),
        mutation_errors=aligned_zeros(2, width),
        greatest_odds=np.array([math.inf, GREATEST_FP_ODDS if data.learns_rates else math.inf]),
        spans=new_spans(n_cells, width),
        by_cell=aligned_zeros(2, n_cells, WIDTH),
    )


@inline
def _fill_cell_odds(tumour: Tumour, data: Data, rate: int, errors: Errors) -> None:
    for cell in range(data.n_cells):
        errors.cell_odds[rate, cell] = rough_exp(tumour.logits[rate] + tumour.cell_effects[rate, cell])


@routine
def fill_odds(tumour: Tumour, data: Data, rate: int, errors: Errors) -> None:
    _fill_cell_odds(tumour, data, rate, errors)
    for block in range(len(errors.spans.on_tree) // WIDTH):
        logits = load(data.offsets[rate], block, WIDTH) + load(tumour.mutation_effects[rate], block, WIDTH)
        store(errors.mutation_odds[rate], block, exp(logits))


@inline
def _calls_at(data: Data, block: int, cell: int) -> tuple[Vector, Vector]:
    """The soft calls, and 1 less those."""
    short = load(data.short_calls, block * data.n_cells + cell, WIDTH)
    called = exceeds(0.0, short)
    return short + called, (1.0 - called) - short


@inline
def _odds_at(errors: Errors, rate: int, block: int) -> Vector:
    return singled(load(errors.mutation_odds[rate], block, WIDTH))


@inline
def _chances(errors: Errors, rate: int, odds: Vector) -> Vector:
    odds = minimum(odds, errors.greatest_odds[rate])
    return odds / (odds + 1.0)


@routine
def fill_log_odds(
    data: Data, errors: Errors, inverse_temperature: float, rows: Singles, stray: Singles
) -> None:
    """The log-odds of each entry, and those of each column being stray against being in no cell."""
    n_blocks = len(stray) // WIDTH
    for block in range(n_blocks):
        by_fn, by_fp = _odds_at(errors, FN, block), _odds_at(errors, FP, block)
        empty = filled(1.0, WIDTH), filled(0.0, WIDTH)
        for start in range(0, data.n_cells, _RUN):
            run = filled(1.0, WIDTH)
            for cell in range(start, min(start + _RUN, data.n_cells)):
                prefetch(rows, cell * n_blocks + block + 2, WIDTH)
                call, blank = _calls_at(data, block, cell)
                fn = by_fn * errors.cell_odds[FN, cell]
                fp = minimum(by_fp * errors.cell_odds[FP, cell], errors.greatest_odds[FP])
                absent = fma(fp, call, blank) / (fp + 1.0)
                store(rows, cell * n_blocks + block, fma(fn, blank, call) / fma(fn, absent, absent))
                run *= absent
            empty = times(empty, (run, filled(0.0, WIDTH)))
        for index in range(block, data.n_cells * n_blocks, n_blocks):  # Two short loops outrun a long one.
            store(rows, index, rough_log(load(rows, index, WIDTH)) * inverse_temperature)
        store(stray, block, (load(data.log_stray, block, WIDTH) - log(empty)) * inverse_temperature)


@routine
def log_entries(tumour: Tumour, data: Data, errors: Errors) -> float:
    """The log-likelihood of all columns, but for the listing of those on the tree."""
    spans, total = errors.spans, filled(0.0, WIDTH)
    fill_spans(tumour, spans)
    for block in range(len(spans.on_tree) // WIDTH):
        by_fn, by_fp = _odds_at(errors, FN, block), _odds_at(errors, FP, block)
        product = filled(1.0, WIDTH), filled(0.0, WIDTH)
        for start in range(0, data.n_cells, _RUN):
            run = filled(1.0, WIDTH)
            for cell in range(start, min(start + _RUN, data.n_cells)):
                (call, blank), present = _calls_at(data, block, cell), has_mutations(spans, block, cell)
                fn = by_fn * errors.cell_odds[FN, cell] * present
                fp = minimum(by_fp * errors.cell_odds[FP, cell], errors.greatest_odds[FP]) * (1.0 - present)
                run *= fma(present + fp, call, (1.0 - present + fn) * blank) / (fn + fp + 1.0)
            product = times(product, (run, filled(0.0, WIDTH)))
        on_tree = load(spans.on_tree, block, WIDTH)
        total += fma(log(product), on_tree, load(data.log_stray, block, WIDTH) * (1.0 - on_tree))
    return lane_sum(total)


@inline
def _add_by_cell(errors: Errors, row: int, cell: int, terms: Vector) -> None:
    store(errors.by_cell[row], cell, load(errors.by_cell[row], cell, WIDTH) + terms)


@routine
def _collect_by_cell(errors: Errors, row: int, sums: Floats) -> None:
    """The running sums are left at 0."""
    for cell in range(errors.by_cell.shape[1]):
        sums[cell] = lane_sum(load(errors.by_cell[row], cell, WIDTH))
        store(errors.by_cell[row], cell, filled(0.0, WIDTH))


@routine
def fill_agreement(tumour: Tumour, data: Data, errors: Errors) -> None:
    fill_spans(tumour, errors.spans)
    for block in range(len(errors.spans.on_tree) // WIDTH):
        on_tree = load(errors.spans.on_tree, block, WIDTH)
        missed = false = on_tree * 0.0
        for cell in range(data.n_cells):
            (call, blank), present = _calls_at(data, block, cell), has_mutations(errors.spans, block, cell)
            missed += _put_agreement(errors, FN, block, cell, present, call)
            false += _put_agreement(errors, FP, block, cell, on_tree - present, blank)
        store(errors.mutation_errors[FN], block, missed)
        store(errors.mutation_errors[FP], block, false)
    for rate in range(2):
        _collect_by_cell(errors, rate, errors.cell_errors[rate])


@inline
def _put_agreement(
    errors: Errors, rate: int, block: int, cell: int, applies: Vector, right: Vector
) -> Vector:
    """Returns about how wrong the entries are."""
    agreement = fma(applies, right, fma(applies, -0.5, 0.5))
    wrong = maximum(fma(agreement, -2.0, 1.0), 0.0)
    store(errors.agreement[rate, block], cell, agreement)
    _add_by_cell(errors, rate, cell, wrong)
    return wrong


@routine
def fit_mutations(tumour: Tumour, data: Data, rate: int, usual: float, errors: Errors, fit: Fit) -> None:
    """At the effect `usual`, which the odds are left at."""
    _fill_cell_odds(tumour, data, rate, errors)
    for block in range(errors.agreement.shape[1]):
        store(errors.mutation_odds[rate], block, exp(load(data.offsets[rate], block, WIDTH) + usual))
        odds = _odds_at(errors, rate, block)
        scores = informations = odds * 0.0
        for cell, by_cell in enumerate(errors.cell_odds[rate]):
            score, information = score_entries(
                load(errors.agreement[rate, block], cell, WIDTH), _chances(errors, rate, odds * by_cell)
            )
            scores, informations = scores + score, informations + information
        store(fit.scores, block, scores)
        store(fit.informations, block, informations)


@routine
def fit_cells(tumour: Tumour, rate: int, usual: float, errors: Errors, fit: Fit) -> None:
    """At the effect `usual`. The mutations' odds must be up to date."""
    by_cell = math.exp(tumour.logits[rate] + usual)
    for block in range(errors.agreement.shape[1]):
        chances = _chances(errors, rate, _odds_at(errors, rate, block) * by_cell)
        for cell in range(errors.agreement.shape[2]):
            score, information = score_entries(load(errors.agreement[rate, block], cell, WIDTH), chances)
            _add_by_cell(errors, 0, cell, score)
            _add_by_cell(errors, 1, cell, information)
    _collect_by_cell(errors, 0, fit.scores)
    _collect_by_cell(errors, 1, fit.informations)


@inline
def _likelihoods(errors: Errors, rate: int, block: int, cell: int, count: int, along_row: bool) -> Number:
    """Of `count` vectors of entries from this one on, along its row or else down its columns."""
    product, n_cells = (filled(1.0, WIDTH), filled(0.0, WIDTH)), errors.cell_odds.shape[1]
    across, greatest = signed(along_row), errors.greatest_odds[rate]
    for start in range(0, count, _RUN):
        above = below = filled(1.0, WIDTH)
        for step in range(start, min(start + _RUN, count)):
            own_block, own_cell = block + step * across, np.uint64(cell + step * (1 - across))
            odds = load(errors.mutation_odds[rate], own_block, WIDTH) * errors.cell_odds[rate, own_cell]
            index = own_block * n_cells + signed(own_cell)
            if along_row:
                prefetch(errors.agreement[rate], index + 1, WIDTH)
            odds, entry = minimum(odds, greatest), doubled(load(errors.agreement[rate], index, WIDTH))
            above, below = above * fma(odds, 1.0 - entry, entry), fma(below, odds, below)
        product = times(product, (above / below, filled(0.0, WIDTH)))
    return product


@routine
def log_cell_likelihoods(errors: Errors, rate: int, by_cell: Floats) -> None:
    """The part that depends on one rate."""
    n_blocks, by_cell[:] = errors.agreement.shape[1], 0.0
    for block in range(0, n_blocks, _TILE):
        for cell in range(len(by_cell)):
            by_cell[cell] += log_product(
                _likelihoods(errors, rate, block, cell, min(_TILE, n_blocks - block), True)
            )


@routine
def log_likelihood(errors: Errors, rate: int, by_mutation: Floats) -> float:
    """The part that depends on one rate: returned in all, and written by mutation."""
    total = filled(0.0, WIDTH)
    for block in range(len(by_mutation) // WIDTH):
        logs = log(_likelihoods(errors, rate, block, 0, errors.cell_odds.shape[1], False))
        store(by_mutation, block, logs)
        total += logs
    return lane_sum(total)


@routine
def add_mean_rates(
    errors: Errors, rate: int, n_mutations: int, by_cell: Floats, by_mutation: Floats
) -> float:
    """Add each cell's and each mutation's mean rate to running totals, and return the mean of all entries."""
    n_cells, total, own = len(by_cell), 0.0, errors.cell_errors[rate]
    errors.mutation_odds[rate, n_mutations:] = 0.0
    for block in range(len(by_mutation) // WIDTH):
        odds = _odds_at(errors, rate, block)
        column = odds * 0.0
        for cell, cell_odds in enumerate(errors.cell_odds[rate]):
            chances = _chances(errors, rate, odds * cell_odds)
            _add_by_cell(errors, rate, cell, chances)
            column += chances
        store(by_mutation, block, fma(column, 1 / n_cells, load(by_mutation, block, WIDTH)))
    _collect_by_cell(errors, rate, own)
    for cell in range(n_cells):
        by_cell[cell] += own[cell] / n_mutations
        total += own[cell] / n_mutations
    return total / n_cells
