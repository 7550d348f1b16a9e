"""Merging the rows of a panel.

A cell's likelihood is a weighted sum of the chances of the patterns of signals. Cells with like weights are merged
into a *row*, which has their mean weights. Each cell's are first scaled to give 1 at the chances that fit best, so
that there the rows have the slopes of the cells' own likelihood. Rare patterns' chances differ most between states
that fit alike, so the cells that bear on those are merged least.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ....kernels.arrays import Floats, Indices, Ints, Singles, aligned_zeros, round_up
from ....kernels.jit import routine
from ....kernels.rough import rough_log
from ....kernels.simd import doubled, filled, fma, load
from ....kernels.wide import WIDTH, lane_sum

_MOST_ROWS, _LEAST_SCATTER = 600, 0.0005
"""A row is split while there are fewer, and while its cells' scatter, in about nats, is above this."""
_NEGLIGIBLE = 0.005
"""A pattern that explains fewer of a row's cells counts with its best chance."""
_ENTRIES, _ROUNDS = 2**19, 20
"""Of cells by patterns that are held at once, and of fitting the chances to so many."""


class Rows(NamedTuple):
    """A vector of rows has a *term* for each pattern that any of them needs."""

    ends: Ints
    """Of each vector's terms."""
    patterns: Indices
    weights: Singles
    """By term; a vector each."""
    rest: Singles
    counts: Floats
    """By row: what the other patterns add, and its cells."""
    totals: Floats
    """About how many of each mutation's entries have no signal, and how many have one."""


def merge_rows(calls: Floats) -> Rows:
    """`calls` is mutations by cells."""
    n_mutations, n_cells = calls.shape
    parts = np.array_split(np.arange(n_cells), 1 + n_cells * 2**n_mutations // _ENTRIES)
    best = _fit_chances(calls[:, :: len(parts)])
    ample = best + 1 / n_cells  # In choosing what to split and to keep, no pattern is taken to be absent.
    plain = 2 ** np.arange(n_mutations) @ (calls > 0.5)
    row = _split(plain, np.hstack([_doubts(calls[:, part], plain[part], n_cells * ample) for part in parts]))
    counts = np.bincount(row, minlength=round_up(row.max() + 1, WIDTH)).astype(float)
    sums = np.zeros((len(counts), len(best)))
    for part in parts:
        table = _likelihoods(calls[:, part])
        scales = 1 / np.einsum("pc,p->c", table, best)
        sums += csr_array((scales, (row[part], part - part[0])), (len(sums), len(part))) @ table.T

    means = (sums / np.maximum(counts, 1)[:, None]).reshape(-1, WIDTH, len(best))
    is_term = (sums * ample > _NEGLIGIBLE).reshape(means.shape).any(axis=1)
    vectors, patterns = np.nonzero(is_term)
    weights, lead = aligned_zeros(len(patterns), WIDTH, dtype=np.float32), 2 * calls - 1
    weights[:] = means[vectors, :, patterns]
    return Rows(
        ends=np.cumsum(is_term.sum(axis=1)),
        patterns=patterns.astype(np.uint32),
        weights=weights,
        rest=(np.einsum("vlp,vp->vl", means, ~is_term * best) + 1e-30).astype(np.float32),
        counts=counts,
        totals=np.column_stack([np.maximum(sign * lead, 0).sum(axis=1) for sign in (-1, 1)]),
    )


def _likelihoods(calls: Floats) -> Floats:
    """Patterns by cells."""
    table = np.ones((1, calls.shape[1]))
    for column in calls:
        table = np.concatenate([table * (1 - column), table * column])
    return table


def _fit_chances(calls: Floats) -> Floats:
    """By expectation and maximisation, with one more cell that is spread over all patterns."""
    table = _likelihoods(calls)
    (n_patterns, n_cells), chances = table.shape, np.ones(len(table))
    for _ in range(_ROUNDS):
        slopes = np.einsum("pc,c->p", table, 1 / np.einsum("pc,p->c", table, chances))
        chances = (chances * slopes + 1 / n_patterns) / (n_cells + 1)
    return chances


def _doubts(calls: Floats, plain: Ints, expected: Floats) -> Floats:
    """Each entry's probability of a signal, times the relative error of the two patterns' chances that it weighs.

    `plain` is each cell's pattern of calls above 1/2, and `expected` the number of cells of each pattern.
    """
    joint, bits = _likelihoods(calls) * expected[:, None], 2 ** np.arange(len(calls))
    signals = [joint.reshape(-1, 2, bit, len(plain))[:, 1].sum(axis=(0, 1)) for bit in bits]
    errors = np.sqrt(1 / expected[plain] + 1 / expected[plain ^ bits[:, None]])
    return np.reshape(signals, calls.shape) / joint.sum(axis=0) * errors


def _split(plain: Ints, doubts: Floats) -> Ints:
    """Each cell's row. Those of one plain pattern are halved by their most scattered doubt, and stay adjacent."""
    row, cells = np.unique(plain, return_inverse=True)[1], np.arange(len(plain))
    while len(doubts) and (counts := np.bincount(row)).size < _MOST_ROWS:
        gaps = doubts - np.array([(np.bincount(row, doubt) / counts)[row] for doubt in doubts])
        scatters = np.array([np.bincount(row, gap * gap) for gap in gaps])
        greatest = scatters.max(axis=0)
        ranked = np.sort(greatest)[::-1][: _MOST_ROWS - len(counts)]
        splits = greatest >= max(ranked[0] / 3, ranked[-1], _LEAST_SCATTER)
        if not splits.any():
            break
        is_above = gaps[scatters.argmax(axis=0)[row], cells] > 0
        row += (np.cumsum(splits) - splits)[row] + (splits[row] & is_above)
    return row


@routine
def log_rows(rows: Rows, chances: Floats) -> float:
    """Up to a constant, given the chance of each pattern of signals."""
    logs, start = filled(0.0, WIDTH), 0
    for vector, stop in enumerate(rows.ends):
        total = load(rows.rest, vector, WIDTH)
        for term in range(np.uint64(start), np.uint64(stop)):
            total = fma(load(rows.weights, term, WIDTH), chances[rows.patterns[term]], total)
        logs, start = fma(doubled(rough_log(total)), load(rows.counts, vector, WIDTH), logs), stop
    return lane_sum(logs)
