"""Summing a range of trees: Z, the table behind f, and the supports, in one pass."""

from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Ints, Records, aligned_zeros
from ...kernels.jit import inline, kernel
from ...kernels.simd import filled, power_of_two, prefetch, store
from .blocks import (
    LANES,
    Scratch,
    multiply_careful,
    multiply_plain,
    new_scratch,
    product_at,
    set_product,
    spread_careful,
    spread_plain,
)
from .double_double import add, add_to, fold, multiply, times
from .support_sums import SupportScratch, add_tape, new_support_scratch
from .walk import TAPE_LENGTH, Walk, new_walk, record, seek
from .weights import BLOCK, Weights, fill_row

# Totals are held times 2^-scale, with the best tree so far between 2^_TARGET and 2^_CEILING. That leaves
# room above for a division by s, and below for terms 2^-800 of the best; smaller ones count as zero.
_TARGET, _CEILING, _FLOOR = 100.0, 400.0, -700.0
_NO_SCALE = -1e16
NEGLIGIBLE = 2.0**-110
"""Z and the supports need only absolute accuracy, so they pass over terms this far below the best."""

_TWO_ROWS = 2 * BLOCK
Z, MAGNITUDE = 0, 1


class Totals(NamedTuple):
    """Sums over the trees seen so far, as double-double numbers."""

    scale: Floats
    scalars: Floats
    """Rows `Z`, and `MAGNITUDE`, the sum of the terms' absolute values."""
    support: Floats
    flat: Floats
    table: Floats
    """(blocks, rows, 2, BLOCK): mu CM / s over the trees that hold a clade; for "clade" 2^n, over all."""
    n_terms: Floats
    row_of: Ints
    """Each clade's row of the table, or -1."""
    n_rows: Ints
    """One number: the rows in use."""


def new_totals(weights: Weights) -> Totals:
    n_blocks, n_sets, _ = weights.values.shape
    return Totals(
        scale=np.array([_NO_SCALE]),
        scalars=np.zeros((2, 2)),
        support=np.zeros((n_sets - 1, 2)),
        flat=np.zeros((n_sets - 1, 2)),
        table=aligned_zeros(n_blocks, min(n_sets, 2 * TAPE_LENGTH + 1), 2, BLOCK),
        n_terms=np.zeros(1),
        row_of=np.full(n_sets, -1),
        n_rows=np.zeros(1, np.int64),
    )


def with_room(totals: Totals, extra: int) -> Totals:
    n_blocks, capacity = totals.table.shape[:2]
    needed = min(totals.n_rows[0] + extra, len(totals.row_of))
    if needed <= capacity:
        return totals
    table = aligned_zeros(n_blocks, min(max(needed, 2 * capacity), len(totals.row_of)), 2, BLOCK)
    table[:, :capacity] = totals.table
    return totals._replace(table=table)


@inline
def has_room(totals: Totals) -> bool:
    """For the clades of one more tape."""
    return min(totals.n_rows[0] + TAPE_LENGTH, len(totals.row_of)) <= totals.table.shape[1]


def trimmed(totals: Totals) -> Totals:
    return totals._replace(table=np.ascontiguousarray(totals.table[:, : totals.n_rows[0]]))


class Summation:
    """One thread's totals and working memory."""

    def __init__(self, weights: Weights) -> None:
        n_cells = len(weights.log_odds)
        self.weights, self.totals, self.walk = weights, new_totals(weights), new_walk(n_cells)
        self.scratch, self.support_scratch = new_scratch(n_cells), new_support_scratch(n_cells)

    def add_trees(self, first: int, count: int) -> None:
        """Add a run of the walk over all trees."""
        while count:
            self.totals = with_room(self.totals, 2 * TAPE_LENGTH)
            taken = _add_trees(
                first, count, self.totals, self.weights, self.walk, self.scratch, self.support_scratch
            )
            first, count = first + taken, count - taken


def combine(totals: Totals, other: Totals) -> Totals:
    """The sum of two totals, which uses them up."""
    scale = max(totals.scale[0], other.scale[0])
    for part in (totals, other):
        _rescale(part, scale)
    clades = np.flatnonzero(other.row_of >= 0)
    new = clades[totals.row_of[clades] < 0]
    totals = with_room(totals, len(new))
    totals.row_of[new] = totals.n_rows[0] + np.arange(len(new))
    totals.n_rows[0] += len(new)
    totals.n_terms[0] += other.n_terms[0]
    _add_rows(totals.table, totals.row_of[clades], other.table, other.row_of[clades])
    for mine, theirs in (
        (totals.scalars, other.scalars),
        (totals.support, other.support),
        (totals.flat, other.flat),
    ):
        rows = np.arange(len(mine))
        _add_rows(mine.reshape(1, -1, 2, 1), rows, theirs.reshape(1, -1, 2, 1), rows)
    return totals


@kernel
def _add_rows(target: Floats, target_rows: Ints, source: Floats, source_rows: Ints) -> None:
    for block in range(len(target)):
        for index in range(len(target_rows)):
            mine, theirs = target[block, target_rows[index]], source[block, source_rows[index]]
            for lane in range(mine.shape[1]):
                mine[0, lane], mine[1, lane] = add(
                    (mine[0, lane], mine[1, lane]), (theirs[0, lane], theirs[1, lane])
                )


@inline
def _shrink(array: Floats, halvings: float) -> None:
    # Two factors, as one could underflow where the result does not.
    first = np.floor(halvings / 2)
    one, other = power_of_two(-first), power_of_two(first - halvings)
    for index in range(array.size):
        array.flat[index] = array.flat[index] * one * other


@kernel
def _rescale(totals: Totals, scale: float) -> None:
    if totals.scale[0] != _NO_SCALE and totals.scale[0] != scale:
        halvings = scale - totals.scale[0]
        _shrink(totals.table, halvings)
        for array in (totals.scalars, totals.support, totals.flat):
            _shrink(array, halvings)
    totals.scale[0] = scale


@kernel
def _multiply_out(tape: Records, n_slots: int, weights: Weights, scratch: Scratch) -> None:
    """Leave each tree's CM, spread over the lanes, in `scratch.products`."""
    products = scratch.products
    for index in range(len(tape)):
        store(products, 3 * index, filled(1.0, LANES))
        store(products, 3 * index + 1, filled(0.0, LANES))
        store(products, 3 * index + 2, filled(0.0, LANES))
    for step in range(len(weights.steps)):
        for _ in range(weights.steps[step, 0]):
            for index in range(len(tape)):
                product, exponent = product_at(products, index)
                set_product(products, index, multiply(product, product), exponent + exponent)
        block, mask = weights.steps[step, 1], weights.masks[step]
        if step + 1 < len(weights.steps):
            for clade in scratch.slot_clades[:n_slots]:
                prefetch(weights.values[weights.steps[step + 1, 1]], clade, BLOCK)
        if block < len(weights.exponents):
            multiply_careful(
                tape, weights.values[block], weights.exponents[block], mask, scratch.sums, products
            )
        else:
            multiply_plain(
                tape, weights.values[block], mask, scratch.sums, products, weights.steps[step, 2] == 1
            )


@kernel
def _make_terms(tape: Records, scratch: Scratch, totals: Totals) -> float:
    """Turn the products into scaled terms, and return the sum of their absolute values."""
    products, terms, exponents, best = scratch.products, scratch.terms, scratch.exponents, _NO_SCALE
    for index in range(len(tape)):
        eight, eight_exponents = product_at(products, index)
        four, four_exponents = fold(eight, eight_exponents)
        two, two_exponents = fold(four, four_exponents)
        one, exponent = fold(two, two_exponents)
        terms[index, 0], terms[index, 1], exponents[index] = one[0], one[1], exponent
        best = max(best, exponent)
    if best > totals.scale[0] + _CEILING:
        _rescale(totals, best - _TARGET)
    magnitude = 0.0
    for index in range(len(tape)):
        exponent = exponents[index] - totals.scale[0]
        factor = tape[index].mu * power_of_two(exponent if exponent > _FLOOR else -np.inf)
        term = times((terms[index, 0], terms[index, 1]), factor)
        terms[index, 0], terms[index, 1] = term
        magnitude += abs(term[0])
    return magnitude


@inline
def _assign_slots(tape: Records, totals: Totals, weights: Weights, scratch: Scratch) -> int:
    n_slots = 0
    for index in range(len(tape)):
        clade = tape[index].clade
        slot = scratch.slot_of_clade[clade]
        known = (slot < n_slots) & (scratch.slot_clades[slot] == clade)
        slot = slot if known else n_slots
        scratch.slots[index] = scratch.slot_of_clade[clade] = slot
        scratch.slot_clades[slot] = clade
        n_slots += not known
    row_of = totals.row_of
    for slot, clade in enumerate(scratch.slot_clades[:n_slots]):
        if row_of[clade] < 0:
            row_of[clade] = totals.n_rows[0]
            totals.n_rows[0] += 1
            if slot:  # Slot 0 is the trivial clades, filled from the start.
                fill_row(weights, clade)
        scratch.slot_rows[slot] = row_of[clade]
    return n_slots


@kernel
def add_terms(
    tape: Records, totals: Totals, weights: Weights, scratch: Scratch, support_scratch: SupportScratch
) -> None:
    """Add the trees on a tape to the totals."""
    totals.n_terms[0] += len(tape)
    n_slots = _assign_slots(tape, totals, weights, scratch)
    _multiply_out(tape, n_slots, weights, scratch)
    magnitude = _make_terms(tape, scratch, totals)
    if magnitude == 0.0:
        return
    add_to(totals.scalars, MAGNITUDE, (magnitude, 0.0))
    negligible = NEGLIGIBLE * 2.0**_TARGET
    if magnitude >= negligible:
        total = add_tape(tape, scratch.terms, negligible, support_scratch, totals.support, totals.flat)
        add_to(totals.scalars, Z, total)
    for block in range(len(weights.values)):
        if block + 1 < len(weights.values):
            for slot in range(n_slots):
                prefetch(weights.values[block + 1], scratch.slot_clades[slot], BLOCK)
                prefetch(totals.table[block + 1], scratch.slot_rows[slot], _TWO_ROWS)
        if block < len(weights.exponents):
            spread_careful(
                tape, weights.values[block], weights.exponents[block], scratch, totals.table[block]
            )
        else:
            spread_plain(tape, n_slots, weights.values[block], scratch, totals.table[block])


@kernel
def _add_trees(
    first: int,
    count: int,
    totals: Totals,
    weights: Weights,
    walk: Walk,
    scratch: Scratch,
    support_scratch: SupportScratch,
) -> int:
    """Returns how many trees were added before the table ran out of rows."""
    depth, added = seek(walk, first), 0
    while added < count and has_room(totals):
        length, taken, depth = record(walk, depth, count - added)
        add_terms(walk.tape[:length], totals, weights, scratch, support_scratch)
        added += taken
    return added
