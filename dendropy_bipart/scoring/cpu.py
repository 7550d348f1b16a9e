"""The scorer's CPU back end: fused kernels, vectorised over columns."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import Floats, Indices, Ints, aligned_zeros
from ..kernels.jit import inline, kernel
from ..kernels.simd import Vector, filled, fma, halves, load, maximum, store
from ..kernels.wide import Numbers, exp, lane_sum, log, new_numbers, plus, times, vector_access
from ..runtime.parallel import Team
from .draw import Cells, Histories, merge_clusters
from .merges import STACK_DEPTH, Merges
from .neighbours import aunts, neighbour_count
from .tables import BLOCK, IMPOSSIBLE, Odds, Sets, Tables

_get, _put = vector_access(BLOCK)
_TILE = 16
"""Trees that use a block of columns while it is in the first-level cache."""
_PER_THREAD = 2_000_000
"""The fewest products worth a thread."""


class _Scratch(NamedTuple):
    stack: Numbers
    log_sums: Floats
    """log s for a tile of trees."""
    hashes: Ints


class CpuBackend:
    name = "the CPU"

    def __init__(self, log_odds: Floats, threads: int | None) -> None:
        self.tables, self._team = Tables(log_odds), Team(threads)

    def run(self, trees: Merges, sets: Sets, offsets: Floats) -> tuple[Floats, Floats]:
        tables, log_cm = self.tables, np.zeros(len(trees))
        width = len(tables.odds.counts)

        def work(thread: int, part: slice) -> Floats:
            stack = new_numbers(STACK_DEPTH * BLOCK, wide=tables.wide)
            scratch = _Scratch(stack, aligned_zeros(_TILE, width), np.zeros(2 * tables.n_cells, np.int64))
            sums = np.zeros((len(sets.log_weights), width + 1))
            _score(trees[part], tables.odds, sets, offsets[part], scratch, log_cm[part], sums)
            return sums

        count = min(self._team.threads, 1 + trees.size * width // (2 * _PER_THREAD))
        parts = [slice(len(trees) * part // count, len(trees) * (part + 1) // count) for part in range(count)]
        return log_cm, work(0, parts[0]) if count == 1 else np.sum(self._team.gather(parts, work), axis=0)

    def around(self, trees: Merges) -> Floats:
        tables = self.tables
        nodes, before = (new_numbers(count * tables.n_cells * BLOCK, wide=tables.wide) for count in (2, 1))
        log_cm = np.zeros((len(trees), neighbour_count(tables.n_cells)))
        _score_neighbours(trees, aunts(trees), tables.odds, nodes, before, log_cm)
        return log_cm + tables.odds.offset

    def merger(self, cells: Cells) -> Callable[[Floats], Histories]:
        return functools.partial(merge_clusters, cells)


@inline
def _log_sum(rows: Merges, odds: Odds, block: int, stack: Numbers, log_sums: Floats) -> None:
    """A clade's odds are the product of its children's, so no exponential is needed."""
    n_cells, depth = len(rows) + 1, 0
    first_cell = block * n_cells
    total = clade = _get(odds.trivial, block)
    for row in range(len(rows)):
        first, marked = rows[row, 0], rows[row, 1]
        second = max(marked, ~marked)
        if first < n_cells:
            _put(stack, depth, clade)
            depth += 1
            clade = times(_get(odds.cells, first_cell + first), _get(odds.cells, first_cell + second))
        elif second < n_cells:
            clade = times(clade, _get(odds.cells, first_cell + second))
        else:
            depth -= 1
            clade = times(clade, _get(stack, depth))
        if marked >= 0:
            total = plus(total, clade)
    store(log_sums, block, log(times(total, _get(odds.unit, block))))


@inline
def _counted(log_sums: Vector, odds: Odds, block: int) -> Vector:
    """What columns add to log CM. The product overflows to minus infinity for an impossible one."""
    return fma(maximum(IMPOSSIBLE - log_sums, 0.0), -1e308, log_sums) * load(odds.counts, block, BLOCK)


@inline
def _block_sum(vector: Vector) -> float:
    lower, upper = halves(vector)
    return lane_sum(lower + upper)


@inline
def _log_cm(log_sums: Floats, odds: Odds) -> float:
    total = filled(0.0, BLOCK)
    for block in range(len(log_sums) // BLOCK):
        total += _counted(load(log_sums, block, BLOCK), odds, block)
    return _block_sum(total) + odds.offset


@inline
def _add_set(weight: float, log_weights: Floats, log_sums: Floats, counts: Floats, sums: Floats) -> None:
    """Add the tree's weight times w / s to each column, and times the set's support to the last."""
    log_unused = filled(0.0, BLOCK)
    for block in range(len(log_sums) // BLOCK):
        share = exp(maximum(load(log_weights, block, BLOCK) - load(log_sums, block, BLOCK), -800.0))
        store(sums, block, fma(share, weight, load(sums, block, BLOCK)))
        rest = maximum(1.0 - share, 1e-300)
        # With what the subtraction lost put back, this is log1p(-share).
        logs = log(rest) + ((1.0 - rest) - share) / maximum(rest, 0.5)
        log_unused = fma(logs, load(counts, block, BLOCK), log_unused)
    sums[len(log_sums)] -= weight * math.expm1(_block_sum(log_unused))


@kernel
def _score(
    trees: Merges, odds: Odds, sets: Sets, offsets: Floats, scratch: _Scratch, log_cm: Floats, sums: Floats
) -> None:
    n_cells, hashes = trees.shape[1] + 1, scratch.hashes
    for cell in range(n_cells):
        hashes[cell] = sets.keys[cell]
    for start in range(0, len(trees), _TILE):
        tile = range(start, min(start + _TILE, len(trees)))
        for block in range(len(odds.counts) // BLOCK):
            for tree in tile:
                _log_sum(trees[tree], odds, block, scratch.stack, scratch.log_sums[tree - start])
        for tree in tile:
            log_sums = scratch.log_sums[tree - start]
            log_cm[tree] = _log_cm(log_sums, odds)
            if not -745.0 < log_cm[tree] + offsets[tree] < 700.0:
                continue
            weight = math.exp(log_cm[tree] + offsets[tree])
            _add_set(weight, sets.log_weights[0], log_sums, odds.counts, sums[0])
            for row, (first, marked) in enumerate(trees[tree]):
                clade = hashes[n_cells + row] = hashes[first] + hashes[max(marked, ~marked)]
                place = np.searchsorted(sets.hashes, clade)
                if marked >= 0 and place < len(sets.hashes) and sets.hashes[place] == clade:
                    _add_set(weight, sets.log_weights[place + 1], log_sums, odds.counts, sums[place + 1])


@kernel
def _score_neighbours(
    trees: Merges, aunt_of: Indices, odds: Odds, nodes: Numbers, before: Numbers, log_cm: Floats
) -> None:
    """A neighbour's s is its parent's with one term replaced. The other terms are summed from both ends,
    as a subtraction would lose them all where that one is the largest.
    """
    n_cells = trees.shape[1] + 1
    for block in range(len(odds.counts) // BLOCK):
        unit = _get(odds.unit, block)
        for cell in range(n_cells):
            _put(nodes, cell, _get(odds.cells, block * n_cells + cell))
        for tree, rows in enumerate(trees):
            total = _get(odds.trivial, block)
            for row in range(len(rows)):
                clade = times(_get(nodes, rows[row, 0]), _get(nodes, rows[row, 1]))
                _put(nodes, n_cells + row, clade)
                _put(before, row, total)
                total = plus(total, clade)
            after = _get(nodes, 2 * len(rows))
            for row in range(len(rows) - 2, -1, -1):
                others, aunt = plus(_get(before, row), after), _get(nodes, aunt_of[tree, row])
                for kept in range(2):
                    total = plus(others, times(aunt, _get(nodes, rows[row, kept])))
                    log_cm[tree, 2 * row + kept] += _block_sum(_counted(log(times(total, unit)), odds, block))
                after = plus(after, _get(nodes, n_cells + row))
