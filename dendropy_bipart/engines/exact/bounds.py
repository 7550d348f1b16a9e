"""Upper bounds on what the trees that complete a partial tree can add. See docs/exact.md for the proof."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, aligned_zeros, pad_columns
from ...kernels.bits import count_bits
from ...kernels.jit import inline, kernel
from ...kernels.simd import filled, load
from ...kernels.wide import (
    WIDTH,
    Number,
    Numbers,
    from_logs,
    get_vector,
    larger,
    new_numbers,
    plus,
    put_vector,
)
from ...runtime.parallel import Team
from .weights import Columns

CHUNK = 4
"""Vectors of columns that are weighed together before a bound is looked at."""
_NEVER = 1e12
"""The cost of going against a certain entry, or of a padding column's being anything but empty."""
_SLACK = 1e-7
"""Added to every log bound for each mutation; far more than the rounding of the bound."""


class Bounds(NamedTuple):
    reach: Numbers
    """Sets by columns: the weight of a set, plus the most that the clades of one tree inside it can have."""
    trivial: Numbers
    costs: Floats
    """2 by cells by columns: minus the log weight that a cell adds by being outside, and inside, a set."""
    counts: Floats
    single: Floats
    """For each chunk, 1 if none of its columns is repeated."""
    log_blocks: Floats
    """By size: how many times its best tree's CM an unresolved block can add."""
    log_rests: Floats
    """The same for the cells left to place in a node: by its children so far, and their number."""
    slack: float


def binary_trees(n_cells: int) -> int:
    return math.prod(range(1, 2 * n_cells - 2, 2))


def _log_multiples(n_cells: int) -> tuple[Floats, Floats]:
    @cache
    def rest(children: int, cells: int) -> int:
        if cells == 0:
            return 1
        return children * sum(
            math.comb(cells - 1, size - 1) * binary_trees(size) * rest(children + 1, cells - size)
            for size in range(1, cells + 1)
        )

    sizes = range(n_cells + 1)
    return (
        np.array([math.log(binary_trees(size)) for size in sizes]),
        np.array([[math.log(rest(max(children, 1), cells)) for cells in sizes] for children in sizes]),
    )


def new_bounds(columns: Columns, team: Team) -> Bounds:
    n_cells, wide = len(columns.log_odds), columns.n_extreme > 0
    log_odds = pad_columns(columns.log_odds, CHUNK * WIDTH, -np.inf)
    counts = pad_columns(columns.counts, CHUNK * WIDTH)
    costs = aligned_zeros(2, *log_odds.shape)
    costs[:] = np.clip([log_odds, -log_odds], 0, _NEVER)
    single = (counts.reshape(-1, CHUNK * WIDTH) <= 1).all(axis=1).astype(float)
    reach, trivial = (new_numbers(rows * len(counts), wide=wide) for rows in (2**n_cells, 1))
    slack = _SLACK * len(columns.of_mutation)
    bounds = Bounds(reach, trivial, costs, counts, single, *_log_multiples(n_cells), slack)
    scratch = [new_numbers(2**n_cells * WIDTH, wide=wide) for _ in range(team.threads)]
    team.run(
        range(len(counts) // WIDTH),
        lambda thread, row: _fill(bounds, row, scratch[thread]),
    )
    return bounds


@inline
def weight_of(bounds: Bounds, cells: int, vector: int) -> Number:
    logs = filled(0.0, WIDTH)
    for cell in range(bounds.costs.shape[1]):
        logs -= load(bounds.costs[cells >> cell & 1, cell], vector, WIDTH)
    return from_logs(bounds.trivial, logs)


@kernel
def _fill(bounds: Bounds, vector: int, reach: Numbers) -> None:
    """One vector of columns, worked out in a table of its own so that it stays in the cache."""
    everyone, n_vectors = (1 << bounds.costs.shape[1]) - 1, len(bounds.counts) // WIDTH
    nothing = from_logs(reach, filled(-32 * _NEVER, WIDTH))
    trivial = nothing
    for cells in range(everyone + 1):
        weight, best = weight_of(bounds, cells, vector), nothing
        if count_bits(cells) < 2 or cells == everyone:
            trivial = plus(trivial, weight)
        else:
            others = part = cells & (cells - 1)
            while part:
                best = larger(best, plus(get_vector(reach, part), get_vector(reach, cells ^ part)))
                part = (part - 1) & others
            best = plus(best, weight)
        put_vector(reach, cells, best)
        put_vector(bounds.reach, cells * n_vectors + vector, best)
    put_vector(bounds.trivial, vector, trivial)
