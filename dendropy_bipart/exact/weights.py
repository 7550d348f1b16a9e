"""The weight of every set of cells in every distinct column, laid out for the kernels.

A set's weight is its probability over that of the column's likeliest set, so at most 1. Columns go in
blocks of `BLOCK`. In a *plain* block weights are doubles. In a *careful* block each has an exponent of
its own, and the arithmetic is double-double: this serves columns whose sums would leave the range of a
double, and all columns when cancellation calls for more digits.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, aligned_zeros, distinct_columns
from ..jit import inline, kernel
from ..lanes import fma, power_of_two
from ..wide import LN2, LN2_ERROR, ZERO_EXPONENT
from .pairs import Pair, add, two_sum

BLOCK = 32

# Four sums above 2^-240 multiply without underflow.
_PLAIN_RANGE = 240 * math.log(2)


class Weights(NamedTuple):
    values: Floats
    """(blocks, 2^n + 1, BLOCK). The last row is the sum over the trivial clades."""
    exponents: Floats
    """The same shape, for the careful blocks, which come first."""
    steps: Ints
    """(steps, 2): how often to square the running product, and the block to multiply it by."""
    masks: Floats
    """(steps, BLOCK): 1 for the columns that take part in each step."""


@dataclass(frozen=True)
class Columns:
    """The distinct columns of a log-odds matrix, those of extreme odds first, then the most repeated."""

    log_odds: Floats
    counts: Ints
    of_mutation: Ints
    n_extreme: int

    @classmethod
    def merge(cls, log_odds: Floats) -> "Columns":
        distinct, which, counts = distinct_columns(log_odds)
        if_absent, if_present = np.maximum(distinct, 0), np.maximum(-distinct, 0)
        costs = [
            np.where(members[:, None], if_present, if_absent).sum(0) for members in _trivial(len(distinct))
        ]
        extreme = np.min(costs, axis=0) > _PLAIN_RANGE
        order = np.lexsort((-counts, ~extreme))
        return cls(distinct[:, order], counts[order], np.argsort(order)[which], int(extreme.sum()))

    @property
    def n_blocks(self) -> int:
        return -(-len(self.counts) // BLOCK)

    @property
    def log_scale(self) -> float:
        """The log probability of the likeliest matrix, which the weights are relative to."""
        return -math.fsum(np.log1p(np.exp(-np.abs(self.log_odds))).sum(0) * self.counts)

    def weights(self, *, careful: bool) -> Weights:
        n_cells, n_columns = self.log_odds.shape
        padding = self.n_blocks * BLOCK - n_columns
        log_odds = np.pad(self.log_odds, ((0, 0), (0, padding)), constant_values=-np.inf)
        shape = (2**n_cells + 1, BLOCK)
        values = aligned_zeros(self.n_blocks, *shape)
        exponents = aligned_zeros(self.n_blocks if careful else -(-self.n_extreme // BLOCK), *shape)
        _fill(np.ascontiguousarray(log_odds), values, exponents, np.zeros((2, shape[0])))
        return Weights(values, exponents, *_powering(np.pad(self.counts, (0, padding)).reshape(-1, BLOCK)))


def _trivial(n_cells: int) -> np.ndarray:
    return np.vstack([np.zeros(n_cells), np.eye(n_cells), np.ones(n_cells)]).astype(bool)


def _powering(counts: Ints) -> tuple[Ints, Floats]:
    """Raise every column to its count at once, by squaring and multiplying from the highest bit down."""
    steps, masks, squarings = [], [], -1
    for bit in reversed(range(int(counts.max()).bit_length())):
        squarings += 1
        members = counts >> bit & 1
        for block in np.flatnonzero(members.any(axis=1)) if bit or members.any() else [0]:
            steps.append((squarings, block))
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


@kernel
def _fill(log_odds: Floats, values: Floats, exponents: Floats, scratch: Floats) -> None:
    star = values.shape[1] - 1
    mantissa, exponent = scratch[0], scratch[1]
    for column in range(log_odds.shape[1]):
        exponent[star] = ZERO_EXPONENT
        for cells in range(star):
            mantissa[cells], exponent[cells] = _weight(log_odds, column, cells)
            if cells & (cells - 1) == 0 or cells == star - 1:
                exponent[star] = max(exponent[star], exponent[cells])
        trivial: Pair = (0.0, 0.0)
        for cells in range(star):
            if cells & (cells - 1) == 0 or cells == star - 1:
                trivial = add(
                    trivial, (mantissa[cells] * power_of_two(exponent[cells] - exponent[star]), 0.0)
                )
        mantissa[star] = trivial[0]
        block, lane = divmod(column, BLOCK)
        for cells in range(star + 1):
            if block < len(exponents):
                values[block, cells, lane], exponents[block, cells, lane] = mantissa[cells], exponent[cells]
            else:
                values[block, cells, lane] = mantissa[cells] * power_of_two(exponent[cells])
