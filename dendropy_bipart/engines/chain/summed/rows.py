"""Merging the rows of a panel.

An entry has a *signal* or none: the mutation without a dropout, or a false call. A soft call q weighs these by q and
1 - q, which is the sum of a missing entry and a plain call. Drawing one of the two for each soft call leaves rows
that merge exactly.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints
from ....kernels.jit import routine
from ....kernels.rng import Generator, uniform
from ..learned.priors import FN, FP, greatest_odds
from ..panel.data import PanelData
from ..panel.entries import Entries
from ..panel.panel import Panel
from ..resolving import NONE


class Rows(NamedTuple):
    code: Ints
    """By cell, in base 3: a digit for each mutation, which is 2 if the entry is missing."""
    next_cell: Ints
    row_of: Ints
    """By code."""
    n_rows: Ints
    first_cell: Ints
    ones: Ints
    missing: Ints
    """By row, with a bit for each mutation."""
    counts: Floats
    totals: Floats
    """Each mutation's zeros and ones."""


def new_rows(n_cells: int, n_mutations: int) -> Rows:
    most = min(n_cells, 3**n_mutations) + 16
    first_cell, ones, missing = np.zeros((3, most), np.int64)
    return Rows(
        code=np.zeros(n_cells, np.int64),
        next_cell=np.zeros(n_cells, np.int64),
        row_of=np.full(3**n_mutations, NONE),
        n_rows=np.zeros(1, np.int64),
        first_cell=first_cell,
        ones=ones,
        missing=missing,
        counts=np.zeros(most),
        totals=np.zeros((n_mutations, 3)),
    )


@routine
def _draw_codes(rng: Generator, panel: Panel, data: PanelData, entries: Entries, rows: Rows) -> None:
    rows.code[:] = 0
    for mutation in range(data.n_mutations - 1, -1, -1):
        calls, is_stray = data.calls[mutation], panel.clones.place[mutation] == NONE
        for cell in range(data.n_cells):
            present = entries.genotypes[0, cell] >> mutation & 1
            rate = FN if present else FP
            odds = entries.cell_odds[rate, cell] * entries.mutation_odds[rate, mutation]
            odds = min(odds, greatest_odds(rate, data.learns_rates))
            signal, silence = (1.0, odds) if present else (odds, 1.0)
            if is_stray:
                signal, silence = panel.frequencies[mutation], 1 - panel.frequencies[mutation]
            call = calls[cell]
            doubt = min(call, 1 - call) * (signal + silence)
            is_missing = call == 0.5 or uniform(rng) * (call * signal + (1 - call) * silence) < doubt
            rows.code[cell] = 3 * rows.code[cell] + (2 if is_missing else call > 0.5)


@routine
def draw_rows(rng: Generator, panel: Panel, data: PanelData, entries: Entries, rows: Rows) -> None:
    """The odds and the genotypes must be up to date."""
    _draw_codes(rng, panel, data, entries, rows)
    n_rows = 0
    rows.counts[:] = 0.0
    for cell, code in enumerate(rows.code):
        if rows.row_of[code] == NONE:
            rows.row_of[code], rows.first_cell[n_rows], n_rows = n_rows, NONE, n_rows + 1
        row = rows.row_of[code]
        rows.next_cell[cell], rows.first_cell[row] = rows.first_cell[row], cell
        rows.counts[row] += 1
    rows.n_rows[0] = n_rows
    rows.totals[:] = 0.0
    for row in range(n_rows):
        code = rows.code[rows.first_cell[row]]
        rows.row_of[code], rows.ones[row], rows.missing[row] = NONE, 0, 0
        for mutation in range(data.n_mutations):
            code, digit = divmod(code, 3)
            rows.ones[row] |= (digit & 1) << mutation
            rows.missing[row] |= (digit >> 1) << mutation
            rows.totals[mutation, digit] += rows.counts[row]
