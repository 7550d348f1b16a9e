"""Sums over some of the trees, as they pass between threads, ranks and checkpoints."""

from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Ints
from ...kernels.jit import kernel
from .double_double import add
from .weights import BLOCK

NO_SCALE = -1e16
Z, MAGNITUDE = 0, 1


class Totals(NamedTuple):
    """Sums are double-double numbers, times 2^-scale."""

    scale: Floats
    scalars: Floats
    """Rows `Z`, and `MAGNITUDE`, the sum of the terms' absolute values."""
    n_terms: Floats
    sets: Ints
    """The masks that the trees reached, ascending."""
    support: Floats
    """For each, its credit from all nodes but those whose children are all cells."""
    flat: Floats
    """For each, the terms of the trees in which it is such a node."""
    row_of: Ints
    """Each set's row of the table, or -1; and last, the row of the trivial clades."""
    table: Floats
    """(blocks, rows, 2, BLOCK): mu CM / s over the trees that hold a clade."""


def _zeros(scale: float, sets: Ints, has_row: np.ndarray, n_blocks: int) -> Totals:
    return Totals(
        scale=np.array([scale]),
        scalars=np.zeros((2, 2)),
        n_terms=np.zeros(1),
        sets=sets,
        support=np.zeros((len(sets), 2)),
        flat=np.zeros((len(sets), 2)),
        row_of=np.where(has_row, np.cumsum(has_row) - 1, -1),
        table=np.zeros((n_blocks, has_row.sum(), 2, BLOCK)),
    )


def no_trees(n_blocks: int) -> Totals:
    return _zeros(NO_SCALE, np.zeros(0, np.int64), np.ones(1, bool), n_blocks)


def combine(one: Totals, other: Totals) -> Totals:
    sets = np.union1d(one.sets, other.sets)
    parts = [(part, np.searchsorted(sets, part.sets), part.row_of >= 0) for part in (one, other)]
    has_row = np.zeros(len(sets) + 1, bool)
    for _, places, held in parts:
        has_row[np.append(places, -1)] |= held
    totals = _zeros(max(one.scale[0], other.scale[0]), sets, has_row, len(one.table))
    for part, places, held in parts:
        totals.n_terms[0] += part.n_terms[0]
        # Two factors, as one could underflow where the result does not.
        shift = part.scale[0] - totals.scale[0]
        factors = 2.0 ** (shift // 2), 2.0 ** (shift - shift // 2)
        rows = totals.row_of[np.append(places, -1)]
        _add_rows(totals.table, rows[held], part.table, part.row_of[held], *factors)
        for name, targets in (("scalars", np.arange(2)), ("support", places), ("flat", places)):
            target, source = (getattr(side, name).reshape(1, -1, 2, 1) for side in (totals, part))
            _add_rows(target, targets, source, np.arange(len(targets)), *factors)
    return totals


@kernel
def _add_rows(
    target: Floats, target_rows: Ints, source: Floats, source_rows: Ints, first: float, second: float
) -> None:
    for block in range(len(target)):
        for index in range(len(target_rows)):
            mine, theirs = target[block, target_rows[index]], source[block, source_rows[index]]
            for lane in range(mine.shape[1]):
                scaled = theirs[0, lane] * first * second, theirs[1, lane] * first * second
                mine[0, lane], mine[1, lane] = add((mine[0, lane], mine[1, lane]), scaled)
