"""Compact sets of cells against plain sets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dendropy_bipart.model.cell_sets import CellSets, cell_keys
from dendropy_bipart.model.clades import Clades

from .. import definitions as literal
from ..helpers import as_rows, as_sets

N = 6
FAMILIES = st.lists(st.frozensets(st.integers(0, N - 1)), max_size=8)


def plain(sets):
    return [frozenset(sets.cells_of(index).tolist()) for index in range(len(sets))]


@given(first=FAMILIES, second=FAMILIES)
def test_any_sets(first, second):
    sets = CellSets.concatenate([as_sets(first, N)[::-2], CellSets.of_star(N), as_sets(second, N)])
    wanted = [*first[::-2], *(frozenset([cell]) for cell in range(N)), frozenset(range(N)), *second]
    assert plain(sets) == wanted
    np.testing.assert_array_equal(sets.rows(), as_rows(wanted, N))
    assert sets.trivial.tolist() == [cells in literal.trivial_clades(N) for cells in wanted]
    np.testing.assert_array_equal(sets.hashes(), as_rows(wanted, N) @ cell_keys(N))
    assert [cells for chunk in sets.chunks(3) for cells in plain(sets[chunk])] == wanted


def test_the_nodes_of_a_tree():
    # Node 4 is ((0, 3) as node 5, 1, 2), and node 6 is outside the tree.
    sets = CellSets.of_nodes([5, 4, 4, 5, -1, 4, -1], [0, 1, 2, 3, 5], 4)
    assert plain(sets) == [{0}, {1}, {2}, {3}, {0, 1, 2, 3}, {0, 3}, set()]


def test_a_large_ladder_takes_linear_room():
    n = 10_000
    ladder = Clades.from_sets(CellSets(np.arange(n), np.zeros(n - 2, int), np.arange(2, n), n))
    sets = CellSets.concatenate([ladder.sets(), CellSets.of_star(n)])
    assert (len(sets), len(sets.cells)) == (3 * n, 2 * n)
    assert sets[next(sets.chunks())].rows().nbytes == pytest.approx(4e6, rel=0.01)
