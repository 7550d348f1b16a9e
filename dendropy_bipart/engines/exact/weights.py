"""The weights of sets of cells in every distinct column, laid out for the kernels.

A set's weight is its probability over that of the column's likeliest set, so at most 1. Columns go in
blocks of `BLOCK`. In a *plain* block weights are doubles. In a *careful* block each has an exponent of
its own, and the arithmetic is double-double: this serves columns whose sums would leave the range of a
double, and all columns when cancellation calls for more digits.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Ints, aligned_zeros, distinct_columns, pad_columns
from ...kernels.jit import inline, kernel, routine
from ...kernels.simd import fma, power_of_two
from ...kernels.wide import LN2, LN2_ERROR, ZERO_EXPONENT
from .double_double import Pair, add, two_sum

BLOCK = 32

# Four sums above 2^-240 multiply without underflow.
_PLAIN_RANGE = 240 * math.log(2)


class Weights(NamedTuple):
    values: Floats
    """(blocks, rows, BLOCK). Row 0 sums the trivial clades, and `fill_row` gives any other to a set."""
    exponents: Floats
    """The same shape, for the careful blocks, which come first."""
    steps: Ints
    """(steps, 3): how often to square the running product, the block to multiply it by, and whether to
    take the exponent out of it afterwards."""
    masks: Floats
    """(steps, BLOCK): 1 for the columns that take part in each step."""
    log_odds: Floats


@dataclass(frozen=True)
class Columns:
    """The distinct columns of a log-odds matrix, those of extreme odds first, then the most repeated."""

    log_odds: Floats
    counts: Ints
    of_mutation: Ints
    n_extreme: int
    depths: Floats
    """For each column, s is at least exp(-depth) on every tree."""

    @classmethod
    def merge(cls, log_odds: Floats) -> "Columns":
        distinct, which, counts = distinct_columns(log_odds)
        depths = trivial_costs(distinct).min(axis=0)
        extreme = depths > _PLAIN_RANGE
        order = np.lexsort((-counts, ~extreme))
        return cls(
            distinct[:, order], counts[order], np.argsort(order)[which], int(extreme.sum()), depths[order]
        )

    @property
    def n_blocks(self) -> int:
        return -(-len(self.counts) // BLOCK)

    @property
    def log_scale(self) -> float:
        """The log probability of the likeliest matrix, which the weights are relative to."""
        return -math.fsum(np.log1p(np.exp(-np.abs(self.log_odds))).sum(0) * self.counts)

    def weights(self, *, careful: bool) -> Weights:
        """With only the row of the trivial clades."""
        n_cells, log_odds = len(self.log_odds), pad_columns(self.log_odds, BLOCK, -np.inf)
        values = aligned_zeros(self.n_blocks, 1, BLOCK)
        exponents = aligned_zeros(self.n_blocks if careful else -(-self.n_extreme // BLOCK), 1, BLOCK)
        counts, depths = (
            pad_columns(array, BLOCK).reshape(-1, BLOCK) for array in (self.counts, self.depths)
        )
        # No s exceeds 2n, whose log is below 4. Careful blocks need the product in [1, 2) beforehand.
        ranges = np.where(
            np.arange(len(depths)) < len(exponents), np.inf, np.maximum(depths.max(axis=1), 4.0)
        )
        powering = _powering(counts.astype(np.int64), ranges)
        weights = Weights(values, exponents, *powering, log_odds)
        _fill_trivial(weights, trivial_masks(n_cells), np.zeros((2, n_cells + 2)))
        return weights


def with_rows(weights: Weights, n_rows: int) -> Weights:
    """A copy of the trivial clades' row, with room after it."""
    values, exponents = (aligned_zeros(len(array), n_rows, BLOCK) for array in weights[:2])
    values[:, 0], exponents[:, 0] = weights.values[:, 0], weights.exponents[:, 0]
    return weights._replace(values=values, exponents=exponents)


def trivial_masks(n_cells: int) -> Ints:
    return np.unique([0, *(1 << np.arange(n_cells)), 2**n_cells - 1])


def trivial_costs(log_odds: Floats) -> Floats:
    """Minus the log weight of each trivial clade, in each column."""
    if_absent, if_present = np.maximum(log_odds, 0), np.maximum(-log_odds, 0)
    sets = np.vstack([np.zeros(len(log_odds)), np.eye(len(log_odds)), np.ones(len(log_odds))])
    return np.array([np.where(members[:, None], if_present, if_absent).sum(0) for members in sets])


def _powering(counts: Ints, ranges: Floats) -> tuple[Ints, Floats]:
    """Raise every column to its count at once, by squaring and multiplying from the highest bit down.

    `ranges` bounds |log s| in each block. Exponents are taken out only before the product could overflow.
    """
    steps: list[list[int]] = []
    masks, squarings, used = [], -1, 0.0
    for bit in reversed(range(int(counts.max()).bit_length())):
        squarings += 1
        members = counts >> bit & 1
        for block in np.flatnonzero(members.any(axis=1)) if bit or members.any() else [0]:
            used += ranges[block]
            if steps and not squarings and used <= _PLAIN_RANGE:
                steps[-1][2] = 0
            else:
                used = ranges[block]
            steps.append([squarings, int(block), 1])
            masks.append(members[block])
            squarings = 0
    return np.array(steps, dtype=np.int64), np.array(masks, dtype=np.float64)


@inline
def _weight(log_odds: Floats, column: int, cells: int) -> tuple[float, float]:
    """Mantissa and exponent, right to a few units in the last place however large the log-odds."""
    cost: Pair = (0.0, 0.0)
    for cell in range(len(log_odds)):
        against = max(-log_odds[cell, column] if cells >> cell & 1 else log_odds[cell, column], 0.0)
        total, lost = two_sum(cost[0], against)
        cost = (total, cost[1] + lost)
    if cost[0] == np.inf:
        return 1.0, ZERO_EXPONENT
    halvings = np.ceil(cost[0] / LN2)
    return math.exp(fma(halvings, LN2, -cost[0]) + (halvings * LN2_ERROR - cost[1])), -halvings


@inline
def _set(weights: Weights, row: int, column: int, mantissa: float, exponent: float) -> None:
    block, lane = divmod(column, BLOCK)
    if block < len(weights.exponents):
        weights.values[block, row, lane], weights.exponents[block, row, lane] = mantissa, exponent
    else:
        weights.values[block, row, lane] = mantissa * power_of_two(exponent)


@routine
def fill_row(weights: Weights, row: int, cells: int) -> None:
    for column in range(weights.log_odds.shape[1]):
        mantissa, exponent = _weight(weights.log_odds, column, cells)
        _set(weights, row, column, mantissa, exponent)


@kernel
def fill_rows(weights: Weights, masks: Ints) -> None:
    """From row 1 on."""
    for index, cells in enumerate(masks):
        fill_row(weights, index + 1, cells)


@kernel
def _fill_trivial(weights: Weights, masks: Ints, scratch: Floats) -> None:
    mantissas, exponents = scratch[0], scratch[1]
    for column in range(weights.log_odds.shape[1]):
        largest = ZERO_EXPONENT
        for index, cells in enumerate(masks):
            mantissas[index], exponents[index] = _weight(weights.log_odds, column, cells)
            largest = max(largest, exponents[index])
        total: Pair = (0.0, 0.0)
        for index in range(len(masks)):
            total = add(total, (mantissas[index] * power_of_two(exponents[index] - largest), 0.0))
        _set(weights, 0, column, total[0], largest)
