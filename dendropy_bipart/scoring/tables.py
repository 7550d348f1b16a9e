"""The numbers that both back ends read: the data's odds, and the weights of the sets asked about."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import Bools, Floats, Ints, aligned_zeros, distinct_columns, pad_columns
from ..kernels.wide import LN2, LN2_ERROR, Numbers, needs_wide
from ..model.cell_sets import CellSets, cell_keys

BLOCK = 32
"""Columns that go together: a vector on the CPU, a warp on a GPU."""
_CERTAIN = 2.0**38
"""The exponent of a certain entry's odds. Exponents are whole doubles, so it cancels exactly."""
IMPOSSIBLE = -(2.0**36)
"""A column's log probability is below this only if it is really minus infinity."""


class Odds(NamedTuple):
    """Distinct columns in tiles, the commonest first, as plain or wide numbers."""

    cells: Numbers
    """Tiles by cells by the columns of a tile."""
    trivial: Numbers
    """The empty set and the single cells together."""
    unit: Numbers
    """One over the weight of the column's likeliest set, which all logs are relative to."""
    counts: Floats
    offset: float
    """The log probability of the likeliest matrix."""


class Sets(NamedTuple):
    """Row 0 stands for the trivial clades, which every tree has."""

    log_weights: Floats
    """Rows by padded columns."""
    hashes: Ints
    """Of rows 1, 2, ..., ascending."""
    keys: Ints


class Tables:
    def __init__(self, log_odds: Floats, blocks: int = 1) -> None:
        """A tile has so many `blocks`, and the columns are padded to whole tiles."""
        distinct, column, counts = distinct_columns(log_odds)
        order = np.argsort(-counts, kind="stable")
        distinct, self.column, counts = (
            np.take(distinct, order, axis=1),
            np.argsort(order)[column],
            counts[order],
        )
        self.n_cells, self.n_distinct = distinct.shape
        self._log_odds = logs = pad_columns(distinct, blocks * BLOCK, -np.inf)
        self.wide = needs_wide(distinct)

        exponents = np.clip(logs / LN2, -_CERTAIN, _CERTAIN).round().astype(np.float64)
        known = np.isfinite(logs)
        # Split so that the product with a whole exponent is exact.
        high = math.ldexp(round(math.ldexp(LN2, 26)), -26)
        mantissas: Floats = np.exp(
            np.where(known, logs - exponents * high - exponents * (LN2 - high + LN2_ERROR), 0.0)
        )
        largest = np.maximum(exponents.max(axis=0), 0)
        trivial = (mantissas * np.exp2(exponents - largest)).sum(axis=0) + np.exp2(-largest)
        unit, unit_exponent = np.ones(logs.shape[1]), np.zeros(logs.shape[1])
        for mantissa, exponent, likely in zip(mantissas, exponents, logs > 0, strict=True):
            unit, shift = np.frexp(unit / np.where(likely, mantissa, 1.0))
            unit_exponent += shift - exponent * likely

        def tiled(matrix: Floats) -> Floats:
            return matrix.reshape(self.n_cells, -1, blocks * BLOCK).transpose(1, 0, 2).ravel()

        self.odds = Odds(
            cells=self._numbers(tiled(mantissas), tiled(exponents)),
            trivial=self._numbers(trivial, largest),
            unit=self._numbers(unit, unit_exponent),
            counts=pad_columns(counts, blocks * BLOCK),
            offset=-math.fsum(np.log1p(np.exp(-np.abs(distinct))).sum(axis=0) * counts),
        )

    def _numbers(self, mantissas: Floats, exponents: Floats) -> Numbers:
        numbers = aligned_zeros(2, len(mantissas)) if self.wide else aligned_zeros(len(mantissas))
        numbers[:] = (mantissas, exponents) if self.wide else mantissas * np.exp2(exponents)
        return numbers

    def log_weights(self, sets: Bools) -> Floats:
        """Sets by padded columns."""
        if_absent, if_present = np.maximum(self._log_odds, 0), np.maximum(-self._log_odds, 0)
        certain = np.isinf(self._log_odds)
        inside, outside = sets.astype(float), (~sets).astype(float)
        costs = inside @ np.where(certain, 0, if_present) + outside @ np.where(certain, 0, if_absent)
        broken = inside @ np.isinf(if_present) + outside @ np.isinf(if_absent)
        return np.where(broken > 0, 2 * IMPOSSIBLE, -costs)

    def sets(self, sets: CellSets) -> tuple[Sets, Ints, Floats]:
        """The table for some sets of cells, each set's row, and its share of that row's weight."""
        logs, real = np.zeros((len(sets), self._log_odds.shape[1])), ~sets.trivial
        for chunk in sets.chunks():
            logs[chunk] = self.log_weights(sets[chunk].rows())
        hashes, first, which = np.unique(sets[real].hashes(), return_index=True, return_inverse=True)
        rows = np.zeros(len(sets), np.int64)
        rows[real] = which + 1
        # Row 0 is as heavy as the heaviest trivial set asked about, so no share of it exceeds 1.
        table = np.vstack([logs[~real].max(axis=0, initial=2 * IMPOSSIBLE), logs[real][first]])
        return Sets(table, hashes, cell_keys(self.n_cells)), rows, np.exp(logs - table[rows])
