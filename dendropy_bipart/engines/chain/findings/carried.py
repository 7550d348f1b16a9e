"""Which cells have which mutations, once losses and doublets are allowed for."""

from functools import partial

import numpy as np

from ....kernels.arrays import Floats, Indices, round_up
from ....kernels.jit import kernel, routine
from ..kept import KeptStates, Shape
from ..summaries import Average

_ARISEN, _ERASED = 1, 2
_WORD = 8
_ALL_ARISEN = np.uint64(int.from_bytes(bytes([_ARISEN] * _WORD)))
"""There is a byte for each mutation, and so many are handled at once."""


def average_carried(kept: KeptStates) -> Average:
    return kept.averages([kept.shape[:2]], partial(_tally, kept.shape))[0]


def _tally(shape: Shape, states: Indices, sums: list[Floats]) -> None:
    n_cells, n_mutations, nowhere = shape
    n_rows, width = 2 + min(nowhere, states.shape[1] - nowhere - n_mutations), round_up(n_mutations, _WORD)
    flags, counts = np.zeros((n_rows, width), np.uint8), np.zeros((n_cells, width), np.uint8)
    _count(
        states, shape, np.zeros(nowhere + 1, np.uint32), flags, flags.view(np.uint64), counts.view(np.uint64)
    )
    sums[0] += counts[:, :n_mutations]  # A chunk has at most 255 states.


@routine
def _inherit(state: Indices, node: int, row_of: Indices, rows: Indices) -> None:
    own, above = rows[row_of[node]], rows[row_of[state[node]]]
    for word in range(len(own)):
        own[word] |= above[word]


@kernel
def _count(
    states: Indices, shape: Shape, row_of: Indices, flags: Indices, rows: Indices, counts: Indices
) -> None:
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
            flags[row_of[places[mutation]], mutation] |= _ARISEN
            if n_mutations + deletions[mutation] < len(places):
                flags[row_of[places[n_mutations + deletions[mutation]]], mutation] |= _ERASED
        row_of[nowhere] = 0
        for node in range(2 * n_cells + 1, nowhere):
            if row_of[node]:
                _inherit(state, node, row_of, rows)
        for leaf in range(2 * n_cells):
            if row_of[leaf]:
                _inherit(state, leaf, row_of, rows)
        for row in rows[:n_rows]:
            for word in range(len(row)):
                row[word] &= ~(row[word] >> np.uint64(1)) & _ALL_ARISEN
        for cell in range(n_cells):
            twin = np.uint32(n_cells + cell)
            first, second = row_of[cell] or row_of[state[cell]], row_of[twin] or row_of[state[twin]]
            for word in range(rows.shape[1]):
                counts[cell, word] += rows[first, word] | rows[second, word]
        for node in places:
            row_of[node] = 0
