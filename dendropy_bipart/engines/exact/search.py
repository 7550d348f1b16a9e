"""The depth-first search that drops branches whose bound is negligible.

A step gives the current node one more child: the block that holds its lowest unplaced cell. When the
node is full, the largest unresolved block becomes the current node. A *choice* is the rest of the
block, as a mask.

Choices are tried in ascending order. A work unit is (floor, last, choice, choice, ..., cursor): take those
choices, go on after `cursor` (-1: from the start), and stop after the choice `last` at level `floor`.
"""

import bisect
import itertools
from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Ints, Records
from ...kernels.bits import count_bits
from ...kernels.jit import inline, kernel
from ...kernels.simd import filled, fma, load
from ...kernels.wide import WIDTH, Numbers, get_vector, lane_sum, log, new_numbers, plus, put_vector, times
from ...runtime.parallel import Unit
from .blocks import Scratch
from .bounds import CHUNK, Bounds, weight_of
from .summation import Summation, Totals, add_terms, has_room, with_room
from .support_sums import SupportScratch
from .walk import TAPE_LENGTH, write_entry
from .weights import Weights

WHOLE: Unit = (0, 2**62, -1)
_PIECES = 8
_HOPELESS = 14.0
"""A bound this far below the threshold, in log units, is not worth tightening with more columns."""

# `waiting` is the mask of the levels whose blocks are unresolved, and `block` the last block chosen.
_LEVEL = np.dtype(
    [(name, "i8") for name in ("node", "rest", "children", "waiting", "cursor", "block", "entry")]
    + [("mu", "f8"), ("log_multiple", "f8")]
)
EFFORT, DROPPED = 0, 1
"""Of a search's `sums`: chunks of columns weighed, and the dropped bounds over the threshold."""


class _Stack(NamedTuple):
    levels: Records
    fixed: Numbers
    """For each level, s of the trivial clades and the opened blocks."""
    base: Numbers
    """The same plus the reach of the other blocks chosen."""
    chunk_logs: Floats
    """For each level, the log of its bound's product over each chunk, and last, over all."""
    sums: Floats


class Search:
    """One thread's search. `threshold` is the log of the largest bound to drop."""

    def __init__(self, bounds: Bounds, threshold: float) -> None:
        n_levels, wide = 2 * bounds.costs.shape[1], bounds.reach.ndim == 2
        fixed, base = (new_numbers(n_levels * len(bounds.counts), wide=wide) for _ in range(2))
        chunk_logs = np.zeros((n_levels, len(bounds.single) + 1))
        self._stack = _Stack(np.zeros(n_levels, _LEVEL), fixed, base, chunk_logs, np.zeros(2))
        self._bounds, self._threshold, self.sums = bounds, threshold - bounds.slack, self._stack.sums
        self._choices, self._margins = (
            np.zeros(2 ** (n_levels // 2), np.int64),
            np.zeros(2 ** (n_levels // 2)),
        )

    def work(self, unit: Unit, effort: float, summation: Summation, *, split: bool) -> list[Unit]:
        """Search for about `effort`, and return what is left."""
        summation.totals = with_room(summation.totals, 2 * TAPE_LENGTH)
        parts = (
            summation.walk.tape,
            summation.totals,
            summation.weights,
            summation.scratch,
            summation.support_scratch,
        )
        floor, last, *path = unit
        depth = _search(
            self._bounds, self._stack, np.array(path), floor, last, self._threshold, effort, *parts
        )
        cursors, rests = (self._stack.levels[name].tolist() for name in ("cursor", "rest"))
        if not split:
            return [(floor, last, *cursors[: depth + 1])] if depth >= floor else []
        pieces: list[Unit] = []
        for level in range(depth, floor - 1, -1):  # The largest come last, and so are dealt first.
            # Handing on a long list of choices whole would let only one be started at a time.
            cuts = _cuts(
                rests[level], cursors[level], *((last, _PIECES) if level == floor else (WHOLE[1], 1))
            )
            pieces += [(level, stop, *cursors[:level], start) for start, stop in itertools.pairwise(cuts)]
        return pieces

    def children(self, path: Unit) -> tuple[Ints, Floats, int]:
        """The choices after `path` that are kept and leave more to choose, the logs of their bounds over
        the threshold, and how many choices finish a tree that is kept."""
        count, trees = _children(
            self._bounds, self._stack, np.array([*path, -1]), self._threshold, self._choices, self._margins
        )
        return self._choices[:count].copy(), self._margins[:count].copy(), trees


def _cuts(rest: int, cursor: int, last: int, count: int) -> list[int]:
    """`cursor`, and then the ends of up to `count` even runs of the choices after it, up to `last`."""
    bits = [1 << cell for cell in range(rest.bit_length()) if rest >> cell & 1][1:]

    def choice(number: int) -> int:
        return sum(bit for place, bit in enumerate(bits) if number >> place & 1)

    first, stop = (bisect.bisect_right(range(2 ** len(bits)), end, key=choice) for end in (cursor, last))
    ends = {first + -(-(stop - first) * part // count) for part in range(1, count + 1)} - {first}
    return [cursor, *(choice(end - 1) for end in sorted(ends))]


@inline
def _next_choice(level: Records) -> bool:
    others = level.rest & (level.rest - 1)
    choice = 0 if level.cursor < 0 else (level.cursor - others) & others
    if level.cursor == others or (choice == others and level.children == 0):
        return False
    level.cursor, level.block = choice, choice | level.rest ^ others
    return True


@inline
def _log_bound(bounds: Bounds, stack: _Stack, depth: int, enough: float) -> float:
    """Bound the branch of the level's current choice, stopping early once the bound is below `enough`."""
    level, known, found = stack.levels[depth], stack.chunk_logs[depth], stack.chunk_logs[depth + 1]
    n_vectors, left = len(bounds.counts) // WIDTH, level.rest ^ level.block
    multiple = level.log_multiple + bounds.log_blocks[count_bits(level.block)]
    multiple += bounds.log_rests[level.children + 1, count_bits(left)] + _LOGS[level.children]
    product = known[-1]
    for chunk in range(len(bounds.single)):
        logs, vector = filled(0.0, WIDTH), chunk * CHUNK
        sums = (
            _column_bound(
                bounds, stack, depth * n_vectors, level.block * n_vectors, left * n_vectors, vector
            ),
            _column_bound(
                bounds, stack, depth * n_vectors, level.block * n_vectors, left * n_vectors, vector + 1
            ),
            _column_bound(
                bounds, stack, depth * n_vectors, level.block * n_vectors, left * n_vectors, vector + 2
            ),
            _column_bound(
                bounds, stack, depth * n_vectors, level.block * n_vectors, left * n_vectors, vector + 3
            ),
        )
        if bounds.single[chunk]:
            logs = log(times(times(sums[0], sums[1]), times(sums[2], sums[3])))
        else:
            for offset in range(CHUNK):
                logs = fma(log(sums[offset]), load(bounds.counts, vector + offset, WIDTH), logs)
        found[chunk] = lane_sum(logs)
        stack.sums[EFFORT] += 1
        product += found[chunk] - known[chunk]  # The chunks not yet weighed keep the parent's bound.
        if product + multiple < enough:
            return product + multiple
    found[-1] = 0.0
    for chunk in range(len(bounds.single)):
        found[-1] += found[chunk]
    return found[-1] + multiple


_LOGS = np.log(np.maximum(np.arange(32), 1))


@inline
def _column_bound(bounds: Bounds, stack: _Stack, level: int, block: int, left: int, vector: int) -> Numbers:
    reach = plus(get_vector(bounds.reach, block + vector), get_vector(bounds.reach, left + vector))
    return plus(get_vector(stack.base, level + vector), reach)


@inline
def _add_child(bounds: Bounds, levels: Records, depth: int) -> None:
    """Start the next level as the same node, with the current choice as one more child."""
    level, below = levels[depth], levels[depth + 1]
    size = count_bits(level.block)
    below.node, below.rest, below.children = level.node, level.rest ^ level.block, level.children + 1
    below.cursor = level.entry = -1
    below.waiting = level.waiting | int(size > 2) << depth  # A block of one or two cells needs no resolving.
    below.mu = -level.mu * max(level.children, 1)
    below.log_multiple = level.log_multiple + _LOGS[level.children] + bounds.log_blocks[size]


@inline
def _open_largest(bounds: Bounds, levels: Records, depth: int) -> None:
    """Make the largest waiting block the next level's node."""
    below, opened, largest = levels[depth + 1], 0, 0
    for other in range(depth + 1):
        if below.waiting >> other & 1 and count_bits(levels[other].block) > largest:
            opened, largest = other, count_bits(levels[other].block)
    below.node = below.rest = levels[opened].block
    below.children, below.waiting = 0, below.waiting ^ 1 << opened
    below.log_multiple -= bounds.log_blocks[largest]


@inline
def _sum_for_same_node(bounds: Bounds, stack: _Stack, depth: int) -> None:
    """The next level's sums gain the reach of the block chosen, which for a pair is final."""
    block, n_vectors = stack.levels[depth].block, len(bounds.counts) // WIDTH
    is_pair, here, there = count_bits(block) == 2, depth * n_vectors, (depth + 1) * n_vectors
    for vector in range(n_vectors):
        reach = get_vector(bounds.reach, block * n_vectors + vector)
        fixed = get_vector(stack.fixed, here + vector)
        put_vector(stack.fixed, there + vector, plus(fixed, reach) if is_pair else fixed)
        put_vector(stack.base, there + vector, plus(get_vector(stack.base, here + vector), reach))


@inline
def _sum_for_opened_node(bounds: Bounds, stack: _Stack, depth: int) -> None:
    """The opened block's own weight replaces its reach. Summing `base` anew avoids a subtraction."""
    levels, n_vectors = stack.levels, len(bounds.counts) // WIDTH
    block, below = levels[depth].block, levels[depth + 1]
    is_pair, here, there = count_bits(block) == 2, depth * n_vectors, (depth + 1) * n_vectors
    for vector in range(n_vectors):
        total = plus(get_vector(stack.fixed, here + vector), weight_of(bounds, below.node, vector))
        if is_pair:
            total = plus(total, get_vector(bounds.reach, block * n_vectors + vector))
        put_vector(stack.fixed, there + vector, total)
        for other in range(depth + 1):
            if below.waiting >> other & 1:
                total = plus(total, get_vector(bounds.reach, levels[other].block * n_vectors + vector))
        put_vector(stack.base, there + vector, total)


@inline
def _descend(bounds: Bounds, stack: _Stack, depth: int) -> bool:
    """Set up the next level for the current choice; false if that finishes the tree."""
    _add_child(bounds, stack.levels, depth)
    below = stack.levels[depth + 1]
    if count_bits(below.rest) > 1:
        _sum_for_same_node(bounds, stack, depth)
        return True
    if below.rest:  # The one cell left is the node's last child.
        below.mu *= -below.children
        below.log_multiple += _LOGS[below.children]
    if not below.waiting:
        return False
    _open_largest(bounds, stack.levels, depth)
    _sum_for_opened_node(bounds, stack, depth)
    return True


@kernel
def _replay(bounds: Bounds, stack: _Stack, path: Ints) -> None:
    n_cells, root, first_logs = bounds.costs.shape[1], stack.levels[0], stack.chunk_logs[0]
    root.node = root.rest = (1 << n_cells) - 1
    root.children, root.waiting, root.mu, root.log_multiple = 0, 0, 1.0, 0.0
    for vector in range(len(bounds.counts) // WIDTH):
        put_vector(stack.fixed, vector, get_vector(bounds.trivial, vector))
        put_vector(stack.base, vector, get_vector(bounds.trivial, vector))
    first_logs[-1] = 0.0
    for chunk in range(len(bounds.single)):  # No weight exceeds 1, and a tree has at most 2n clades.
        first_logs[chunk] = 0.0
        for count in bounds.counts[chunk * CHUNK * WIDTH : (chunk + 1) * CHUNK * WIDTH]:
            first_logs[chunk] += count * np.log(2.0 * n_cells)
        first_logs[-1] += first_logs[chunk]
    effort = stack.sums[EFFORT]
    for depth, choice in enumerate(path):
        level = stack.levels[depth]
        level.cursor, level.block = choice, choice | level.rest & -level.rest
        if depth + 1 < len(path):
            _log_bound(bounds, stack, depth, -np.inf)
            _descend(bounds, stack, depth)
    stack.sums[EFFORT] = effort


@inline
def _margin(bounds: Bounds, stack: _Stack, depth: int, threshold: float) -> float:
    """The log of the current choice's bound over the threshold. A negative one is entered as dropped."""
    margin = _log_bound(bounds, stack, depth, threshold - _HOPELESS) - threshold
    if margin < 0:
        stack.sums[DROPPED] += np.exp(margin) if margin > -30.0 else 1e-13
    return margin


@inline
def _write_tree(levels: Records, depth: int, tape: Records, length: int) -> int:
    """Put the finished tree's clades on the tape, but for those already there; return the new length."""
    if length == 0:
        write_entry(tape, 0, levels[0].node + 1, 0, 0, 0, 0.0)
        for level in levels[: depth + 1]:
            level.entry = -1
    length, last = max(length, 1), 0
    for level in levels[: depth + 1]:
        if count_bits(level.block) > 1:
            if level.entry < 0:
                write_entry(tape, length, level.block, level.node, last, tape[last].depth + 1, 0.0)
                level.entry, length = length, length + 1
            last = level.entry
    tape[last].mu = levels[depth + 1].mu
    return length


@kernel
def _search(
    bounds: Bounds,
    stack: _Stack,
    path: Ints,
    floor: int,
    last: int,
    threshold: float,
    effort: float,
    tape: Records,
    totals: Totals,
    weights: Weights,
    scratch: Scratch,
    support_scratch: SupportScratch,
) -> int:
    """Returns the depth at which it stopped, which is above the floor if the unit is done."""
    _replay(bounds, stack, path)
    depth, length, stop = len(path) - 1, 0, stack.sums[EFFORT] + effort
    while depth >= floor and stack.sums[EFFORT] < stop:
        if not _next_choice(stack.levels[depth]) or (depth == floor and stack.levels[depth].cursor > last):
            depth -= 1
        elif _margin(bounds, stack, depth, threshold) >= 0:
            if _descend(bounds, stack, depth):
                depth += 1
                continue
            length = _write_tree(stack.levels, depth, tape, length)
            if length + len(stack.levels) > TAPE_LENGTH:
                add_terms(tape[:length], totals, weights, scratch, support_scratch)
                length = 0
                if not has_room(totals):
                    break
    if length:
        add_terms(tape[:length], totals, weights, scratch, support_scratch)
    return depth


@kernel
def _children(
    bounds: Bounds, stack: _Stack, path: Ints, threshold: float, choices: Ints, margins: Floats
) -> tuple[int, int]:
    _replay(bounds, stack, path)
    depth, count, trees = len(path) - 1, 0, 0
    level = stack.levels[depth]
    while _next_choice(level):
        margin = _margin(bounds, stack, depth, threshold)
        if margin >= 0:
            finishes = (
                count_bits(level.rest ^ level.block) < 2 and count_bits(level.block) < 3 and not level.waiting
            )
            choices[count], margins[count] = level.cursor, margin
            count, trees = count + (not finishes), trees + finishes
    return count, trees
