"""The log-odds in the layouts that the moves read."""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, aligned_zeros, distinct_columns, pad_columns
from ....kernels.wide import WIDTH

_PADDING = -1e12
"""Log-odds whose odds are zero at every temperature."""


class DistinctColumns(NamedTuple):
    """The distinct columns of a matrix, in blocks of `WIDTH`."""

    logs: Floats
    """(blocks, rows, WIDTH)."""
    counts: Floats
    members: Ints
    """The original columns, with identical ones together."""
    starts: Ints
    """Where each distinct column's members start."""


class Data(NamedTuple):
    by_cell: Floats
    by_mutation: Floats
    columns: DistinctColumns
    rows: DistinctColumns
    log_resolutions: Floats
    log_factorials: Floats


def typical_size(log_odds: Floats) -> float:
    sizes = np.abs(log_odds[np.isfinite(log_odds) & (log_odds != 0)])
    return max(1.0, float(sizes.mean())) if len(sizes) else 1.0


def melting_point(log_odds: Floats) -> float:
    """A factor on the log-odds at which a chain all but ignores the data, except for certain entries."""
    return 0.1 / typical_size(log_odds)


def finite(log_odds: Floats) -> Floats:
    """Give certain entries log-odds that outweigh all other entries together, even at the melting point."""
    known = np.isfinite(log_odds)
    if known.all():
        return log_odds
    certain = np.abs(log_odds[known]).sum() + (log_odds.size + 1000) / melting_point(log_odds)
    return np.clip(log_odds, -certain, certain)


def padded(matrix: Floats) -> Floats:
    return pad_columns(matrix, WIDTH, _PADDING)


def log_resolutions(n_cells: int) -> Floats:
    """For k from 0 to `n_cells`, log (2k - 3)!!, the binary trees on k leaves."""
    return np.cumsum(np.log(np.maximum(2.0 * np.arange(n_cells + 1) - 3, 1)))


def merge_columns(matrix: Floats) -> DistinctColumns:
    distinct, which, repeats = distinct_columns(matrix)
    blocks = padded(distinct).reshape(len(matrix), -1, WIDTH).transpose(1, 0, 2)
    logs = aligned_zeros(*blocks.shape)
    logs[:] = blocks
    counts = pad_columns(repeats, WIDTH)
    starts = np.cumsum(np.append(0, counts), dtype=np.int64)
    return DistinctColumns(logs, counts, np.argsort(which, kind="stable"), starts)


def new_data(log_odds: Floats) -> Data:
    n_cells, n_mutations = log_odds.shape
    return Data(
        by_cell=padded(log_odds),
        by_mutation=padded(log_odds.T),
        columns=merge_columns(log_odds),
        rows=merge_columns(log_odds.T),
        log_resolutions=log_resolutions(n_cells),
        log_factorials=np.array([math.lgamma(count + 1) for count in range(n_mutations + 1)]),
    )
