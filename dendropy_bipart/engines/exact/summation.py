"""Summing tapes of trees on one thread: Z, the table behind f, and the supports, in one pass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Ints, Records, aligned_zeros
from ...kernels.jit import inline, kernel, routine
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
from .double_double import add_to, fold, multiply, times
from .set_index import has_room, is_direct, place_of
from .support_sums import SupportSums, add_tape, most_sets, new_support_sums
from .totals import MAGNITUDE, NO_SCALE, Totals, Z
from .walk import TAPE_LENGTH, Walk, new_walk, record, seek
from .weights import BLOCK, Weights, fill_row, with_rows

# Sums are held times 2^-scale, with the best tree so far between 2^_TARGET and 2^_CEILING. That leaves
# room above for a division by s, and below for terms 2^-800 of the best; smaller ones count as zero.
_TARGET, _CEILING, _FLOOR = 100.0, 400.0, -700.0
NEGLIGIBLE = 2.0**-110
"""Z and the supports need only absolute accuracy, so they pass over terms this far below the best."""

_TWO_ROWS = 2 * BLOCK
_ROWS, _PLACES = 2 * TAPE_LENGTH, 2**16


class Tally(NamedTuple):
    """`Totals` in the making, in arrays of a fixed size, with the weights of the clades that have a row."""

    scale: Floats
    scalars: Floats
    n_terms: Floats
    supports: SupportSums
    row_of: Ints
    """By a set's place in `supports`. Row 0 belongs to the trivial clades, and here stands for none."""
    n_rows: Ints
    """One number: the rows in use."""
    table: Floats
    weights: Weights


def tally_size(n_cells: int) -> tuple[int, int]:
    """The rows of a tally, and its places for sets, unless one tape needs more of those."""
    return min(2**n_cells, _ROWS), min(2**n_cells, _PLACES)


class Summation:
    """One thread's tally and working memory.

    A full tally's totals go to `keep`, which is also told how many places the next tally will have.
    """

    def __init__(self, weights: Weights, keep: Callable[[Totals, int], None]) -> None:
        self._n_cells, self._keep = len(weights.log_odds), keep
        n_rows, n_places = tally_size(self._n_cells)
        self.walk, self.scratch = new_walk(self._n_cells), new_scratch(self._n_cells, n_rows)
        self._begin(with_rows(weights, n_rows), n_places)

    def _begin(self, weights: Weights, n_places: int) -> None:
        self.tally = Tally(
            scale=np.array([NO_SCALE]),
            scalars=np.zeros((2, 2)),
            n_terms=np.zeros(1),
            supports=new_support_sums(self._n_cells, n_places),
            row_of=np.zeros(n_places, np.int64),
            n_rows=np.ones(1, np.int64),
            table=aligned_zeros(*weights.values.shape[:2], 2, BLOCK),
            weights=weights,
        )

    def totals(self) -> Totals:
        """What the present tally holds."""
        tally, sets = self.tally, self.tally.supports.places.sets
        support, flat = tally.supports.support, tally.supports.flat
        places = np.flatnonzero((tally.row_of > 0) | (support[:, 0] != 0) | (flat[:, 0] != 0))
        places = places[np.argsort(sets[places])]
        rows = tally.row_of[places]
        return Totals(
            scale=tally.scale,
            scalars=tally.scalars,
            n_terms=tally.n_terms,
            sets=sets[places],
            support=support[places],
            flat=flat[places],
            row_of=np.append(np.where(rows > 0, rows, -1), 0),
            table=np.ascontiguousarray(tally.table[:, : tally.n_rows[0]]),
        )

    def add_tape(self, length: int) -> None:
        """Add the trees that stand at the start of the walk's tape."""
        tape = self.walk.tape[:length]
        while not add_terms(tape, self.tally, self.scratch):
            n_places = max(len(self.tally.row_of), min(4 * most_sets(tape), 2**self._n_cells))
            self._keep(self.totals(), n_places)
            self._begin(self.tally.weights, n_places)

    def add_trees(self, first: int, count: int) -> None:
        """Add a run of the walk over all trees."""
        while True:
            taken, length = _add_trees(first, count, self.walk, self.tally, self.scratch)
            self.add_tape(length)
            first, count = first + taken, count - taken
            if not count:
                return


@inline
def _shrink(array: Floats, halvings: float) -> None:
    # Two factors, as one could underflow where the result does not.
    first = np.floor(halvings / 2)
    one, other = power_of_two(-first), power_of_two(first - halvings)
    for index in range(array.size):
        array.flat[index] = array.flat[index] * one * other


@routine
def _rescale(tally: Tally, scale: float) -> None:
    if tally.scale[0] != NO_SCALE:
        halvings = scale - tally.scale[0]
        for rows in tally.table:
            _shrink(rows[: tally.n_rows[0]], halvings)
        for array in (tally.scalars, tally.supports.support, tally.supports.flat):
            _shrink(array, halvings)
    tally.scale[0] = scale


@routine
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
            for row in scratch.slot_rows[:n_slots]:
                prefetch(weights.values[weights.steps[step + 1, 1]], row, BLOCK)
        if block < len(weights.exponents):
            multiply_careful(
                tape, weights.values[block], weights.exponents[block], mask, scratch.sums, products
            )
        else:
            multiply_plain(
                tape, weights.values[block], mask, scratch.sums, products, weights.steps[step, 2] == 1
            )


@routine
def _make_terms(tape: Records, scratch: Scratch, tally: Tally) -> float:
    """Turn the products into scaled terms, and return the sum of their absolute values."""
    products, terms, exponents, best = scratch.products, scratch.terms, scratch.exponents, NO_SCALE
    for index in range(len(tape)):
        eight, eight_exponents = product_at(products, index)
        four, four_exponents = fold(eight, eight_exponents)
        two, two_exponents = fold(four, four_exponents)
        one, exponent = fold(two, two_exponents)
        terms[index, 0], terms[index, 1], exponents[index] = one[0], one[1], exponent
        best = max(best, exponent)
    if best > tally.scale[0] + _CEILING:
        _rescale(tally, best - _TARGET)
    magnitude = 0.0
    for index in range(len(tape)):
        exponent = exponents[index] - tally.scale[0]
        factor = tape[index].mu * power_of_two(exponent if exponent > _FLOOR else -np.inf)
        term = times((terms[index, 0], terms[index, 1]), factor)
        terms[index, 0], terms[index, 1] = term
        magnitude += abs(term[0])
    return magnitude


@inline
def _assign_slots(tape: Records, tally: Tally, scratch: Scratch) -> int:
    """Find each entry's row, and number the different ones."""
    tape[0].row = scratch.slots[0] = scratch.slot_rows[0] = 0
    n_slots = 1
    for index in range(1, len(tape)):
        place = place_of(tally.supports.places, tape[index].clade)
        if tally.row_of[place] == 0:
            tally.row_of[place] = tally.n_rows[0]
            tally.n_rows[0] += 1
            fill_row(tally.weights, tally.row_of[place], tape[index].clade)
        tape[index].row = row = tally.row_of[place]
        slot = scratch.slot_of_row[row]
        known = (slot < n_slots) & (scratch.slot_rows[slot] == row)
        slot = slot if known else n_slots
        scratch.slots[index] = scratch.slot_of_row[row] = slot
        scratch.slot_rows[slot] = row
        n_slots += not known
    return n_slots


@inline
def _fits(tape: Records, tally: Tally) -> bool:
    index = tally.supports.places
    if min(tally.n_rows[0] + len(tape), 1 << index.n_cells) > tally.table.shape[1]:
        return False
    return is_direct(len(index.sets), index.n_cells) or has_room(index, most_sets(tape))


@kernel
def add_terms(tape: Records, tally: Tally, scratch: Scratch) -> bool:
    """Add the trees on a tape to the tally, or return false if it may lack the room."""
    if len(tape) == 0:
        return True
    if not _fits(tape, tally):
        return False
    tally.n_terms[0] += len(tape)
    n_slots, weights = _assign_slots(tape, tally, scratch), tally.weights
    _multiply_out(tape, n_slots, weights, scratch)
    magnitude = _make_terms(tape, scratch, tally)
    if magnitude == 0.0:
        return True
    add_to(tally.scalars, MAGNITUDE, (magnitude, 0.0))
    negligible = NEGLIGIBLE * 2.0**_TARGET
    if magnitude >= negligible:
        add_to(tally.scalars, Z, add_tape(tape, scratch.terms, negligible, tally.supports))
    for block in range(len(weights.values)):
        if block + 1 < len(weights.values):
            for row in scratch.slot_rows[:n_slots]:
                prefetch(weights.values[block + 1], row, BLOCK)
                prefetch(tally.table[block + 1], row, _TWO_ROWS)
        if block < len(weights.exponents):
            spread_careful(tape, weights.values[block], weights.exponents[block], scratch, tally.table[block])
        else:
            spread_plain(tape, n_slots, weights.values[block], scratch, tally.table[block])
    return True


@kernel
def _add_trees(first: int, count: int, walk: Walk, tally: Tally, scratch: Scratch) -> tuple[int, int]:
    """Returns how many trees were walked, and the length of a last tape that did not fit."""
    depth, walked = seek(walk, first), 0
    while walked < count:
        length, taken, depth = record(walk, depth, count - walked)
        walked += taken
        if not add_terms(walk.tape[:length], tally, scratch):
            return walked, length
    return walked, 0
