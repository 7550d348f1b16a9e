"""Partial trees, their bounds, and the step from one to the next.

A step gives the current node one more child: the block that holds its lowest unplaced cell. When the
node is full, the largest unresolved block becomes the current node. A *choice* is the rest of the
block, as a mask, and a *path* is the choices so far.

Choices are taken in ascending order, which decides the cells one by one from the highest. A *run* is all
the choices that agree on the cells decided so far. It is bounded, and dropped, as a whole.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Ints, Records
from ...kernels.bits import count_bits
from ...kernels.jit import inline, routine
from ...kernels.membership import without_highest
from ...kernels.rough import rough_exp, rough_log
from ...kernels.simd import Vector, filled, fma, load
from ...kernels.wide import (
    LN2,
    WIDTH,
    Number,
    Numbers,
    as_wide,
    get_vector,
    lane_sum,
    new_numbers,
    plus,
    put_vector,
    times,
)
from .bounds import CHUNK, Bounds, multiple_of_run
from .reach import Reaches, new_reaches, row_of

_HOPELESS = 14.0
"""A bound this far below the threshold, in log units, is not worth tightening with more columns."""

# `cursor` is the last choice dealt with, or -1, and `block` its block. `waiting` is the cells of the
# unresolved blocks. Each of those belongs to the deepest level whose block holds it. `fixed` is the row of the
# sums that has s of the trivial clades and the opened blocks, and `base` that plus the other blocks' reach.
_LEVEL = np.dtype(
    [(name, "i8") for name in ("node", "rest", "children", "waiting", "cursor", "block", "entry")]
    + [("fixed", "i8"), ("base", "i8"), ("mu", "f8"), ("multiple", "f8")]
)
EFFORT, DROPPED = 0, 1
"""Of a stack's `counts`: chunks of columns weighed, and the dropped bounds over the threshold."""


class Stack(NamedTuple):
    """One thread's partial tree."""

    bounds: Bounds
    reaches: Reaches
    threshold: float
    levels: Records
    sums: Numbers
    """Two rows of columns for each level to write."""
    chunk_logs: Floats
    """For each level, the log of its bound's product over each chunk, and last, over all."""
    counts: Floats


def new_stack(bounds: Bounds, threshold: float) -> Stack:
    """`threshold` is the log of the largest bound to drop."""
    n_levels = 2 * bounds.cells.n_cells
    return Stack(
        bounds=bounds,
        reaches=new_reaches(bounds.cells),
        threshold=float(threshold - bounds.slack),
        levels=np.zeros(n_levels, _LEVEL),
        sums=new_numbers(2 * n_levels * len(bounds.counts), wide=bounds.trivial.ndim == 2),
        chunk_logs=np.zeros((n_levels, len(bounds.single) + 1)),
        counts=np.zeros(2),
    )


@inline
def _log(number: Number) -> Vector:
    mantissa, exponent = as_wide(number)
    return fma(exponent, LN2, rough_log(mantissa))


@inline
def _column_bounds(stack: Stack, starts: tuple[int, int, int], vector: int) -> Number:
    numbers = stack.reaches.numbers
    reach = plus(get_vector(numbers, starts[1] + vector), get_vector(numbers, starts[2] + vector))
    return plus(get_vector(stack.sums, starts[0] + vector), reach)


@inline
def _log_product(stack: Stack, depth: int, block: int, left: int, enough: float) -> float:
    """Bound log CM where the next child lies in `block` and the later ones in `left`; stop below `enough`."""
    bounds, known, found = stack.bounds, stack.chunk_logs[depth], stack.chunk_logs[depth + 1]
    n_vectors, block_row = bounds.cells.n_vectors, row_of(stack.reaches, block, -1)
    left_row = row_of(stack.reaches, left, block_row)
    starts = stack.levels[depth].base * n_vectors, block_row * n_vectors, left_row * n_vectors
    product, total = known[-1], 0.0
    for chunk in range(len(bounds.single)):
        logs, first = filled(0.0, WIDTH), chunk * CHUNK
        if bounds.single[chunk]:
            lower = times(_column_bounds(stack, starts, first), _column_bounds(stack, starts, first + 1))
            upper = times(_column_bounds(stack, starts, first + 2), _column_bounds(stack, starts, first + 3))
            logs = _log(times(lower, upper))
        else:
            for vector in range(first, first + CHUNK):
                count = load(bounds.counts, vector, WIDTH)
                logs = fma(_log(_column_bounds(stack, starts, vector)), count, logs)
        found[chunk] = min(lane_sum(logs), known[chunk])
        stack.counts[EFFORT] += 1
        product += found[chunk] - known[chunk]  # The chunks not yet weighed keep the parent's bound.
        total += found[chunk]
        if product < enough:
            return product
    found[-1] = total
    return total


@inline
def next_choice(level: Records) -> int:
    """The choice after the cursor, or -1. A node's first child cannot be all of it."""
    others = level.rest & (level.rest - 1)
    choice = 0 if level.cursor < 0 else (level.cursor - others) & others
    return -1 if level.cursor == others or (choice == others and level.children == 0) else choice


@inline
def take_run(stack: Stack, depth: int, longest: int, shortest: int) -> float:
    """Move the cursor over the longest run that can be dropped, or else over a run that is kept.

    At most the cells of `longest` are undecided in the first, and those of `shortest` are in the second.
    Returns the log of the run's bound over the threshold, which is negative if it was dropped.
    """
    level = stack.levels[depth]
    first, lowest = next_choice(level), level.rest & -level.rest
    left = level.rest ^ lowest ^ first
    undecided, margin = left & ((first & -first) - 1) & longest, 0.0
    while True:
        # Until a cell is left out the bound cannot fall, and a run of two choices hardly repays it.
        if undecided == shortest or (undecided != left and count_bits(undecided) > 1):
            level.block = lowest | first | undecided
            multiple = level.multiple * multiple_of_run(
                stack.bounds.multiples, level.children, level.block, left
            )
            needed = stack.threshold - rough_log(multiple)
            margin = _log_product(stack, depth, level.block, left, needed - _HOPELESS) - needed
            if margin < 0 or undecided == shortest:
                break
        undecided = without_highest(undecided)
    level.cursor = first | undecided
    if margin < 0:
        stack.counts[DROPPED] += rough_exp(margin) if margin > -30.0 else 1e-13
    return margin


@inline
def finishes(level: Records) -> bool:
    """Whether the level's block completes a tree. A block of one or two cells needs no resolving."""
    return count_bits(level.rest ^ level.block) < 2 and count_bits(level.block) < 3 and not level.waiting


@inline
def add_child(stack: Stack, depth: int) -> None:
    """Start the next level as the same node, with the level's block as one more child."""
    level, below = stack.levels[depth], stack.levels[depth + 1]
    size, rest = count_bits(level.block), level.rest ^ level.block
    # A single cell that is left is the node's last child.
    factor = -max(level.children, 1) * (-(level.children + 1) if count_bits(rest) == 1 else 1)
    below.node, below.rest, below.children = level.node, rest, level.children + 1
    below.cursor = below.entry = level.entry = -1
    below.waiting, below.mu = level.waiting | (level.block if size > 2 else 0), level.mu * factor
    below.multiple = level.multiple * abs(factor) * stack.bounds.multiples.blocks[size]


@inline
def _open_largest(stack: Stack, depth: int) -> None:
    """Make the largest waiting block, or the earliest of those, the next level's node."""
    below = stack.levels[depth + 1]
    waiting, largest = below.waiting, 0
    while waiting:
        block, depth = stack.levels[depth].block & waiting, depth - 1
        largest = block if count_bits(block) >= count_bits(largest) else largest
        waiting ^= block
    below.node = below.rest = largest
    below.children, below.waiting = 0, below.waiting ^ largest
    below.multiple /= stack.bounds.multiples.blocks[count_bits(largest)]


@inline
def _add_row(stack: Stack, target: int, source: int, key: int) -> int:
    """Make the row `target` of the sums another plus a row of the cache, and return it."""
    n_vectors, row = stack.bounds.cells.n_vectors, row_of(stack.reaches, key, -1)
    for vector in range(n_vectors):
        added = get_vector(stack.reaches.numbers, row * n_vectors + vector)
        total = plus(get_vector(stack.sums, source * n_vectors + vector), added)
        put_vector(stack.sums, target * n_vectors + vector, total)
    return target


@inline
def descend(stack: Stack, depth: int) -> None:
    """Set up the next level for a block that does not finish the tree."""
    add_child(stack, depth)
    level, below, rows = stack.levels[depth], stack.levels[depth + 1], 2 * depth + 2
    below.fixed, below.base = level.fixed, level.base
    if count_bits(level.block) == 2:  # A pair's reach is its weight.
        below.fixed = _add_row(stack, rows, level.fixed, level.block)
    if count_bits(below.rest) > 1:
        if count_bits(level.block) > 1:
            below.base = _add_row(stack, rows + 1, level.base, level.block)
        return
    # The opened block's own weight replaces its reach. Summing the base anew avoids a subtraction.
    _open_largest(stack, depth)
    below.base = below.fixed = _add_row(stack, rows, below.fixed, ~below.node)
    waiting = below.waiting
    while waiting:
        block, depth = stack.levels[depth].block, depth - 1
        if block & waiting:
            below.base, waiting = _add_row(stack, rows + 1, below.base, block), waiting ^ block


@routine
def _weigh(stack: Stack, depth: int, block: int) -> None:
    """Leave the logs of a block's bound for the next level, at no effort."""
    effort = stack.counts[EFFORT]
    _log_product(stack, depth, block, stack.levels[depth].rest ^ block, -np.inf)
    stack.counts[EFFORT] = effort


@routine
def replay(stack: Stack, path: Ints, known: int) -> None:
    """Take a path's choices after the first `known`, which the stack holds. The last is only a cursor."""
    if known == 0:
        root = stack.levels[0]
        root.node = root.rest = (1 << stack.bounds.cells.n_cells) - 1
        root.children, root.waiting, root.mu, root.multiple = 0, 0, 1.0, 1.0
        for vector in range(stack.bounds.cells.n_vectors):
            put_vector(stack.sums, vector, get_vector(stack.bounds.trivial, vector))
        logs = stack.chunk_logs
        for chunk in range(logs.shape[1]):
            logs[0, chunk] = np.inf
        _weigh(stack, 0, root.node)
        for chunk in range(logs.shape[1]):
            logs[0, chunk] = logs[1, chunk]
    for depth in range(known, len(path)):
        level = stack.levels[depth]
        level.cursor, level.block = path[depth], path[depth] | level.rest & -level.rest
        if depth + 1 < len(path):
            _weigh(stack, depth, level.block)
            descend(stack, depth)
