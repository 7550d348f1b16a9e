"""The parts of the bound on a branch, against their definitions."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dendropy_bipart.engines.exact.bounds import new_bounds
from dendropy_bipart.engines.exact.counting import binary_trees
from dendropy_bipart.engines.exact.reach import new_reaches, row_of, sort_cells
from dendropy_bipart.engines.exact.weights import Columns
from dendropy_bipart.kernels.jit import kernel
from dendropy_bipart.kernels.wide import WIDTH

from ... import definitions as literal
from .test_exact import matrices


@kernel
def _row_of(reaches, key):
    return row_of(reaches, key, -1)


def cached(reaches, key):
    """The reach of a set, or the weight of a negative key's complement, in each column."""
    start = _row_of(reaches, key) * WIDTH
    numbers = reaches.numbers[..., start : start + WIDTH]
    return list(numbers) if numbers.ndim == 1 else [m * mpmath.mpf(2) ** e for m, e in numbers.T]


def best_tree(weight, cells):
    """The largest sum of weights over the clades of a tree on these cells, leaves aside."""
    if len(cells) < 2:
        return 0
    parts = (part for part in literal.subsets(sorted(cells)[1:]) if part)
    return weight[cells] + max(best_tree(weight, part) + best_tree(weight, cells - part) for part in parts)


@settings(max_examples=20)
@pytest.mark.parametrize("spread", [1, 1000], ids=["plain", "wide"])
@given(log_odds=matrices(st.floats(-5, 5) | st.sampled_from([0.0, -1.6, 6.7]), st.just(5), st.just(2)))
def test_reach_bounds_every_tree_and_is_attained_where_no_cell_speaks_against(spread, log_odds):
    log_odds *= spread
    reaches = new_reaches(sort_cells(np.tile(log_odds, WIDTH // 2), wide=spread > 1))
    for j, column in enumerate(log_odds.T):
        sets = literal.subsets(range(5))
        weight = {cells: mpmath.exp(column[list(cells)].sum() - column[column > 0].sum()) for cells in sets}
        for cells in sets[1:]:
            mask, best = sum(1 << cell for cell in cells), best_tree(weight, cells)
            assert abs(cached(reaches, ~mask)[j] / weight[cells] - 1) < 1e-9
            assert cached(reaches, mask)[j] >= best * (1 - 1e-9)
            if len(cells) == 2 or (len(cells) > 2 and column[list(cells)].min() >= 0):
                assert cached(reaches, mask)[j] <= best * (1 + 1e-9)


def test_the_ways_to_finish_a_node():
    def ways(children, cells):
        sizes = range(1, cells + 1)
        terms = (math.comb(cells - 1, a - 1) * binary_trees(a) * ways(children + 1, cells - a) for a in sizes)
        return children * sum(terms) if cells else 1

    rests = new_bounds(Columns.merge(np.zeros((7, 1)))).multiples.rests
    assert rests[1:].tolist() == [[ways(children, cells) for cells in range(8)] for children in range(1, 8)]
