"""What the bound on a branch is made of, for all threads to share. See docs/exact.md for the proof."""

import math
from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, pad_columns
from ...kernels.bits import count_bits
from ...kernels.jit import inline
from ...kernels.wide import WIDTH, Numbers
from .counting import binary_trees
from .reach import SortedCells, numbers_of, sort_cells
from .weights import Columns, trivial_costs

CHUNK = 4
"""Vectors of columns that are weighed together before a bound is looked at."""
_NEVER = 1e12
"""The cost of going against a certain entry, or of a padding column's being anything but empty."""
_SLACK = 1e-7
"""Added to every log bound for each mutation; far more than the rounding of the bound."""


class Multiples(NamedTuple):
    """How many times its best tree's CM the completions of a branch can add."""

    blocks: Floats
    """For an unresolved block, by its size."""
    rests: Floats
    """For the cells left to place in a node: by its children so far, and their number."""
    binomials: Floats


class Bounds(NamedTuple):
    cells: SortedCells
    trivial: Numbers
    counts: Floats
    single: Floats
    """For each chunk, 1 if none of its columns is repeated."""
    multiples: Multiples
    slack: float


def new_bounds(columns: Columns) -> Bounds:
    sizes, wide = range(len(columns.log_odds) + 1), columns.n_extreme > 0
    log_odds = np.clip(pad_columns(columns.log_odds, CHUNK * WIDTH, -np.inf), -_NEVER, _NEVER)
    counts = pad_columns(columns.counts, CHUNK * WIDTH)
    multiples = Multiples(
        np.array([binary_trees(size) for size in sizes], float),
        np.array(
            [[math.prod(range(start, start + 2 * size, 2)) for size in sizes] for start in sizes], float
        ),
        np.array([[math.comb(size, part) for part in sizes] for size in sizes], float),
    )
    return Bounds(
        cells=sort_cells(log_odds, wide=wide),
        trivial=numbers_of(np.logaddexp.reduce(-trivial_costs(log_odds)), wide=wide),
        counts=counts,
        single=(counts.reshape(-1, CHUNK * WIDTH) <= 1).all(axis=1).astype(float),
        multiples=multiples,
        slack=_SLACK * len(columns.of_mutation),
    )


@inline
def multiple_of_run(multiples: Multiples, children: int, block: int, left: int) -> float:
    """For a node's next child, over all ways to give the cells that are in both sets to one of them."""
    undecided = count_bits(block & left)
    inside, outside, total = count_bits(block) - undecided, count_bits(left), 0.0
    for taken in range(undecided + 1):
        ways = multiples.binomials[undecided, taken] * multiples.blocks[inside + taken]
        total += ways * multiples.rests[children + 1, outside - taken]
    return total * max(children, 1)
