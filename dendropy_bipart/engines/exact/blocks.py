"""The vector loops: one block of columns against one tape of trees.

`multiply_*` multiplies each tree's running product by its sums s. `spread_*` adds each tree's term
over s to the rows of the tree's clades. Products are three vectors of `LANES`: a mantissa in [1, 2),
its rounding error and an exponent.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Ints, Records, aligned_zeros
from ...kernels.jit import inline, routine
from ...kernels.simd import (
    Vector,
    exponent_of,
    filled,
    fma,
    halves,
    joined,
    load,
    mantissa_of,
    maximum,
    power_of_two,
    store,
)
from ...kernels.wide import ZERO_EXPONENT
from .double_double import Pair, add, divide, fold, multiply, two_sum
from .walk import TAPE_LENGTH
from .weights import BLOCK

LANES = 8


class Scratch(NamedTuple):
    sums: Floats
    """s at each depth of the walk, after a row of zeros; careful blocks take three rows a depth."""
    products: Floats
    terms: Floats
    """(tape, 2): mu CM."""
    exponents: Floats
    """Of each CM, before it is brought to the scale of the totals."""
    shares: Floats
    """Terms over s: a row for each depth in plain blocks, and four for each entry in careful ones."""
    slots: Ints
    """For each entry, the place of its clade among the tape's different clades."""
    slot_rows: Ints
    """Their rows of the weights and the table."""
    slot_of_row: Ints
    slot_sums: Floats


def new_scratch(n_cells: int, n_rows: int) -> Scratch:
    return Scratch(
        sums=aligned_zeros(3 * (n_cells + 1), BLOCK),
        products=aligned_zeros(3 * TAPE_LENGTH, LANES),
        terms=np.zeros((TAPE_LENGTH, 2)),
        exponents=np.zeros(TAPE_LENGTH),
        shares=aligned_zeros(4 * TAPE_LENGTH, BLOCK),
        slots=np.zeros(TAPE_LENGTH, np.int64),
        slot_rows=np.zeros(TAPE_LENGTH, np.int64),
        slot_of_row=np.zeros(n_rows, np.int64),
        slot_sums=aligned_zeros(TAPE_LENGTH, BLOCK),
    )


@inline
def product_at(products: Floats, entry: int) -> tuple[Pair, Vector]:
    row = 3 * entry
    return (load(products, row, LANES), load(products, row + 1, LANES)), load(products, row + 2, LANES)


@inline
def set_product(products: Floats, entry: int, pair: Pair, exponent: Vector) -> None:
    shift = exponent_of(pair[0])
    store(products, 3 * entry, mantissa_of(pair[0]))
    store(products, 3 * entry + 1, pair[1] * power_of_two(0.0 - shift))
    store(products, 3 * entry + 2, exponent + shift)


@routine
def multiply_plain(
    tape: Records, weights: Floats, mask: Floats, sums: Floats, products: Floats, tidy: bool
) -> None:
    """Unless `tidy`, the product is left as it falls, and the next call must be to this function."""
    taken = load(mask, 0, BLOCK)
    skipped = 1.0 - taken
    for index in range(len(tape)):
        entry = tape[index]
        total = load(sums, entry.depth, BLOCK) + load(weights, entry.row, BLOCK)
        if entry.extended:
            store(sums, entry.depth + 1, total)
        lower, upper = halves(fma(total, taken, skipped))
        lower, upper = halves(lower * upper)
        product = lower * upper * load(products, 3 * index, LANES)
        if not tidy:
            store(products, 3 * index, product)
            continue
        store(products, 3 * index, mantissa_of(product))
        store(products, 3 * index + 1, filled(0.0, LANES))
        store(products, 3 * index + 2, load(products, 3 * index + 2, LANES) + exponent_of(product))


@routine
def spread_plain(tape: Records, n_slots: int, weights: Floats, scratch: Scratch, table: Floats) -> None:
    """The current parent's s and share stay in registers; most trees are never extended."""
    sums, shares, slots, slot_sums = scratch.sums, scratch.shares, scratch.slots, scratch.slot_sums
    base = gathered = filled(0.0, BLOCK)
    for index in range(len(tape)):
        entry = tape[index]
        total = base + load(weights, entry.row, BLOCK)
        lower, upper = halves(total)
        both = scratch.terms[index, 0] / (lower * upper)  # One division serves two columns.
        share = joined(both * upper, both * lower)
        if entry.extended:
            store(sums, entry.depth + 1, total)
            store(shares, entry.depth, gathered)
            base, gathered = total, share
            continue
        store(slot_sums, slots[index], load(slot_sums, slots[index], BLOCK) + share)
        gathered += share
        finished = entry.parent
        for _ in range(entry.completes):
            depth = tape[finished].depth
            store(slot_sums, slots[finished], load(slot_sums, slots[finished], BLOCK) + gathered)
            base, gathered = load(sums, depth, BLOCK), gathered + load(shares, depth, BLOCK)
            finished = tape[finished].parent
    for slot in range(n_slots):
        _add_to_rows(table, 2 * scratch.slot_rows[slot], (load(slot_sums, slot, BLOCK), filled(0.0, BLOCK)))
        store(slot_sums, slot, filled(0.0, BLOCK))


@inline
def _rows(array: Floats, row: int) -> Pair:
    return load(array, row, BLOCK), load(array, row + 1, BLOCK)


@inline
def _set_rows(array: Floats, row: int, pair: Pair) -> None:
    store(array, row, pair[0])
    store(array, row + 1, pair[1])


@inline
def _add_to_rows(array: Floats, row: int, pair: Pair) -> None:
    _set_rows(array, row, add(_rows(array, row), pair))


@inline
def _careful_sum(
    entry: Records, weights: Floats, exponents: Floats, sums: Floats
) -> tuple[Pair, Vector, Pair]:
    """s, its exponent, and the powers of two that bring the parent's s and the new weight to it."""
    row = 3 * entry.depth
    before = _rows(sums, row)
    old = load(sums, row + 2, BLOCK) if entry.depth else filled(ZERO_EXPONENT, BLOCK)
    new = load(exponents, entry.row, BLOCK)
    exponent = maximum(old, new)
    old_scale, new_scale = power_of_two(old - exponent), power_of_two(new - exponent)
    if entry.depth == 0:
        before = filled(0.0, BLOCK), filled(0.0, BLOCK)
    high, lost = two_sum(before[0] * old_scale, load(weights, entry.row, BLOCK) * new_scale)
    total = high, fma(before[1], old_scale, lost)
    _set_rows(sums, row + 3, total)
    store(sums, row + 5, exponent)
    return total, exponent, (old_scale, new_scale)


@routine
def multiply_careful(
    tape: Records, weights: Floats, exponents: Floats, mask: Floats, sums: Floats, products: Floats
) -> None:
    taken = load(mask, 0, BLOCK)
    for index in range(len(tape)):
        total, exponent, _ = _careful_sum(tape[index], weights, exponents, sums)
        half, half_exponent = fold((fma(total[0], taken, 1.0 - taken), total[1] * taken), exponent * taken)
        factor, factor_exponent = fold(half, half_exponent)
        product, product_exponent = product_at(products, index)
        set_product(products, index, multiply(product, factor), product_exponent + factor_exponent)


@routine
def spread_careful(
    tape: Records, weights: Floats, exponents: Floats, scratch: Scratch, table: Floats
) -> None:
    """A share is in units of one over its s's power of two, and a table row in those of its weight."""
    shares = scratch.shares
    for index in range(len(tape)):
        total, _, scales = _careful_sum(tape[index], weights, exponents, scratch.sums)
        _set_rows(shares, 4 * index, divide((scratch.terms[index, 0], scratch.terms[index, 1]), total))
        _set_rows(shares, 4 * index + 2, scales)
    for index in range(len(tape) - 1, -1, -1):
        high, low = _rows(shares, 4 * index)
        old_scale, new_scale = _rows(shares, 4 * index + 2)
        _add_to_rows(table, 2 * tape[index].row, (high * new_scale, low * new_scale))
        _add_to_rows(shares, 4 * tape[index].parent, (high * old_scale, low * old_scale))
