"""The *reach* of a set of cells: in each column, a bound on the summed weights of the clades of any one tree
on it, the set itself included and single cells not. See docs/exact.md for the proof.

It takes one pass over the cells in the order of the column's odds. Each thread remembers the sets that it
met last, in a cache of a fixed size.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Ints
from ...kernels.jit import inline, kernel, routine
from ...kernels.membership import where_held
from ...kernels.simd import load
from ...kernels.wide import (
    WIDTH,
    Number,
    Numbers,
    fill_from_logs,
    get_vector,
    larger,
    new_numbers,
    ones,
    plus,
    put_vector,
    times,
    zeros,
)
from .set_index import home

CACHE_BYTES, LEAST_CACHED = 32e6, 64


class SortedCells(NamedTuple):
    """Laid out as vectors of columns by cells, each column's cells in descending order of their odds."""

    n_cells: int
    n_vectors: int
    bits: Floats
    """The cells' bits, viewed as doubles."""
    factors: Numbers
    """Three each: a cell's factor in a set's weight when inside, when outside, and together with all
    earlier cells when it is the first inside."""


class Reaches(NamedTuple):
    cells: SortedCells
    keys: Ints
    """What each row holds: a set's reach, or under the set's complement, which is negative, its weight.
    The last row is a spare."""
    numbers: Numbers
    misses: Ints
    """One number: how many sets were worked out."""


def numbers_of(logs: Floats, *, wide: bool) -> Numbers:
    numbers = new_numbers(logs.size, wide=wide)
    _exponentiate(numbers, logs.ravel())
    return numbers


@kernel
def _exponentiate(numbers: Numbers, logs: Floats) -> None:
    fill_from_logs(numbers, logs, 1.0)


def sort_cells(log_odds: Floats, *, wide: bool) -> SortedCells:
    """The log-odds are finite, and fill whole vectors."""
    vectors = log_odds.reshape(len(log_odds), -1, WIDTH).swapaxes(0, 1)
    order = np.argsort(-vectors, axis=1)
    ordered = np.take_along_axis(vectors, order, axis=1)
    inside, outside = np.minimum(ordered, 0), np.minimum(-ordered, 0)
    first = inside.copy()
    first[:, 1:] += np.cumsum(outside[:, :-1], axis=1)
    factors = numbers_of(np.stack([inside, outside, first], axis=2), wide=wide)
    return SortedCells(len(log_odds), len(vectors), (1 << order).ravel().view(float), factors)


def new_reaches(cells: SortedCells) -> Reaches:
    width, wide = cells.n_vectors * WIDTH, cells.factors.ndim == 2
    n_rows = min(2 ** (cells.n_cells + 1), max(LEAST_CACHED, int(CACHE_BYTES / (8 * width * (1 + wide)))))
    numbers = new_numbers((n_rows + 1) * width, wide=wide)
    return Reaches(cells, np.full(n_rows + 1, ~0), numbers, np.zeros(1, np.int64))


@inline
def _factor(cells: SortedCells, mask: int, step: int) -> Number:
    inside, outside = get_vector(cells.factors, 3 * step), get_vector(cells.factors, 3 * step + 1)
    return where_held(mask, load(cells.bits, step, WIDTH), inside, outside)


@routine
def _work_out(cells: SortedCells, key: int, numbers: Numbers, row: int) -> None:
    for vector in range(cells.n_vectors):
        steps, nothing = range(vector * cells.n_cells, (vector + 1) * cells.n_cells), zeros(numbers)
        if key < 0:
            total = ones(numbers)
            for step in steps:
                total = times(total, _factor(cells, ~key, step))
        else:
            total = carried = nothing
            for step in steps:
                bits, merged = load(cells.bits, step, WIDTH), times(carried, _factor(cells, key, step))
                total = times(total, get_vector(cells.factors, 3 * step + 1))
                total = plus(total, where_held(key, bits, merged, nothing))
                carried = larger(
                    merged, where_held(key, bits, get_vector(cells.factors, 3 * step + 2), nothing)
                )
        put_vector(numbers, row * cells.n_vectors + vector, total)


@inline
def row_of(reaches: Reaches, key: int, in_use: int) -> int:
    """The row of `numbers` for a key. It stays until the next call, and so does the row `in_use`."""
    spare, n_bits = len(reaches.keys) - 1, reaches.cells.n_cells + 1
    row = home(key & ~(-1 << n_bits), spare, n_bits)
    row = spare if row == in_use else row
    if reaches.keys[row] != key:
        reaches.keys[row] = key
        reaches.misses[0] += 1
        _work_out(reaches.cells, key, reaches.numbers, row)
    return row
