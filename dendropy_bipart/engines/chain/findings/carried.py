"""Which cells have which mutations, once losses and doublets are allowed for."""

from functools import partial

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints
from ....kernels.jit import kernel, routine
from ..kept import KeptStates, Shape
from ..summaries import Average

_ARISEN, _ERASED = 1, 2


def average_carried(kept: KeptStates) -> Average:
    return kept.averages([kept.shape[:2]], partial(_tally, kept.shape))[0]


def _tally(shape: Shape, states: Indices, sums: list[Floats]) -> None:
    n_cells, n_mutations, nowhere = shape
    n_rows = 2 + min(nowhere, states.shape[1] - nowhere - n_mutations)
    counts = np.zeros((n_cells, n_mutations), np.uint8)  # A chunk has at most 255 states.
    _count(states, shape, np.zeros(nowhere + 1, np.int64), np.zeros((n_rows, n_mutations), np.uint8), counts)
    sums[0] += counts


@routine
def _inherit(state: Indices, node: int, row_of: Ints, rows: Indices) -> None:
    own, above = rows[row_of[node]], rows[row_of[state[node]]]
    for mutation in range(len(own)):
        own[mutation] |= above[mutation]


@kernel
def _count(states: Indices, shape: Shape, row_of: Ints, rows: Indices, counts: Indices) -> None:
    """Each node with marks gets a row of flags. Row 0 is blank, and row 1 takes the marks that are nowhere."""
    n_cells, n_mutations, nowhere = shape
    for state in states:
        places, deletions, n_rows = state[nowhere:-n_mutations], state[-n_mutations:], 2
        row_of[nowhere] = 1
        for node in places:
            if not row_of[node]:
                row_of[node], n_rows = n_rows, n_rows + 1
        rows[:n_rows] = 0
        for mutation in range(n_mutations):
            rows[row_of[places[mutation]], mutation] |= _ARISEN
            if n_mutations + deletions[mutation] < len(places):
                rows[row_of[places[n_mutations + deletions[mutation]]], mutation] |= _ERASED
        row_of[nowhere] = 0
        for node in range(2 * n_cells + 1, nowhere):
            if row_of[node]:
                _inherit(state, node, row_of, rows)
        for cell in range(n_cells):
            for leaf in (cell, n_cells + cell):
                if row_of[leaf]:
                    _inherit(state, leaf, row_of, rows)
            first = rows[row_of[cell] or row_of[state[cell]]]
            second, total = rows[row_of[n_cells + cell] or row_of[state[n_cells + cell]]], counts[cell]
            for mutation in range(n_mutations):
                total[mutation] += (first[mutation] == _ARISEN) | (second[mutation] == _ARISEN)
        for node in places:
            row_of[node] = 0
