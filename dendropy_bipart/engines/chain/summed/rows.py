"""Merging the rows of a panel.

A soft call's likelihood is the sum of a missing entry's and a plain call's. Drawing one of the two for each leaves
rows that merge. Their likelihood is that of the cells if no call is in doubt, and else close to it near the state
that they were drawn under.

A row's *code* has a digit in base 3 for each mutation, which is 2 if the entry is missing.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints, aligned_zeros
from ....kernels.jit import routine
from ....kernels.rng import Generator, uniform
from ....kernels.rough import rough_log
from ....kernels.simd import filled, fma, load
from ..panel.data import PanelData
from ..panel.lanes import LANES, lane_sum
from .signals import Signals, draw_signals

_DRAWS = 8
"""So many draws of all rows are averaged."""


class Rows(NamedTuple):
    by_code: Floats
    """The number of cells. `list_rows` derives the rest from this."""
    sizes: Ints
    """How many rows there are, and how many sums."""
    counts: Floats
    entries: Indices
    """By row: its cells, and where its chance is in `chances`."""
    chances: Floats
    parts: Indices
    """Those of the patterns come first. Each one after that is the sum of two earlier ones."""
    totals: Floats
    """Each mutation's zeros, ones and missing entries."""
    entry_of: Indices
    of_row: Floats


def new_rows(n_mutations: int) -> Rows:
    n_codes = 3**n_mutations
    return Rows(
        by_code=np.zeros(n_codes),
        sizes=np.zeros(2, np.int64),
        counts=aligned_zeros(n_codes + LANES),
        entries=np.zeros(n_codes, np.uint32),
        chances=np.zeros(n_codes),
        parts=np.zeros((n_codes, 2), np.uint32),
        totals=np.zeros((n_mutations, 3)),
        entry_of=np.zeros(n_codes, np.uint32),
        of_row=aligned_zeros(n_codes + LANES),
    )


@routine
def draw_rows(rng: Generator, data: PanelData, chances: Floats, signals: Signals, rows: Rows) -> None:
    """Fill `by_code`, under these chances of the patterns."""
    rows.by_code[:] = 0.0
    for _ in range(_DRAWS):
        draw_signals(rng, data, chances, signals)
        for cell in range(data.n_cells):
            code = 0
            for mutation in range(data.n_mutations - 1, -1, -1):
                call, signal = data.calls[mutation, cell], signals.patterns[cell] >> mutation & 1
                is_missing = uniform(rng) * (call if signal else 1 - call) < min(call, 1 - call)
                code = 3 * code + (2 if is_missing else call > 0.5)
            rows.by_code[code] += 1 / _DRAWS


@routine
def _split(code: int) -> tuple[int, int]:
    """The place value of the first missing entry, or 0 and the row's pattern if none is."""
    place, bit, pattern = 1, 1, 0
    while code:
        if code % 3 == 2:
            return place, 0
        pattern, code, place, bit = pattern + code % 3 * bit, code // 3, 3 * place, 2 * bit
    return 0, pattern


@routine
def list_rows(rows: Rows) -> None:
    entry_of, n_rows, n_entries = rows.entry_of, 0, 1 << len(rows.totals)
    entry_of[:] = 0
    for code in range(len(entry_of) - 1, -1, -1):  # Marks those that are needed.
        if rows.by_code[code] or entry_of[code]:
            place = _split(code)[0]
            entry_of[code] = entry_of[code - place] = entry_of[code - 2 * place] = 1
    rows.totals[:] = 0.0
    rows.counts[:] = 0.0
    rows.of_row[:] = 1.0
    for code, count in enumerate(rows.by_code):
        if entry_of[code]:
            place, entry_of[code] = _split(code)
            if place:
                rows.parts[n_entries, 0], rows.parts[n_entries, 1] = (
                    entry_of[code - place],
                    entry_of[code - 2 * place],
                )
                entry_of[code], n_entries = n_entries, n_entries + 1
        if count:
            rows.counts[n_rows], rows.entries[n_rows], n_rows, digits = (
                count,
                entry_of[code],
                n_rows + 1,
                code,
            )
            for mutation in range(len(rows.totals)):
                rows.totals[mutation, digits % 3], digits = (
                    rows.totals[mutation, digits % 3] + count,
                    digits // 3,
                )
    rows.sizes[0], rows.sizes[1] = n_rows, n_entries


@routine
def log_rows(rows: Rows, of_patterns: Floats) -> float:
    chances, parts, entries, of_row = rows.chances, rows.parts, rows.entries, rows.of_row
    for pattern in range(len(of_patterns)):
        chances[pattern] = of_patterns[pattern] + 1e-300
    for entry in range(np.uint64(len(of_patterns)), np.uint64(rows.sizes[1])):
        chances[entry] = chances[parts[entry, 0]] + chances[parts[entry, 1]]
    for row in range(rows.sizes[0]):
        of_row[row] = chances[entries[row]]
    logs = filled(0.0, LANES)
    for block in range(-(-rows.sizes[0] // LANES)):
        logs = fma(rough_log(load(of_row, block, LANES)), load(rows.counts, block, LANES), logs)
    return lane_sum(logs)
