"""Merging the rows of a panel.

Each mutation's soft calls are rounded to a few *grades*, and equal rows are counted. Their likelihood is that of the
cells if no call is in doubt. Else the two can differ by several nats between states that fit alike. But those give
nearly the same chances to the patterns of signals, so a *tilt* that gives both the same slopes at the best
chances puts most of that right.

A row's *code* has a digit for each mutation: 0 for its lowest grade, 1 for its highest, and more for those between.
A row with a grade between is a mixture of the two that have 0 and 1 in its place.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints, pad_columns
from ....kernels.jit import routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rough import rough_log
from ....kernels.simd import filled, fma, load

_BOUNDS = (
    (0.002, 0.015, 0.07, 0.2, 0.4, 0.7, 0.93, 0.99),
    (0.003, 0.03, 0.13, 0.35, 0.7, 0.95),
    (0.02, 0.25, 0.7, 0.97),
)
"""Between grades, the finest first. They lie closer near 0 and 1, where a rare pattern may explain a call."""
_BASE = len(_BOUNDS[0]) + 1
_CHEAP = 1500
"""Rows and mixtures."""
_ENTRIES, _ROUNDS = 2**20, 40
"""Of cells by patterns that are held at once, and of fitting the chances to so many."""


class Rows(NamedTuple):
    extremes: Floats
    """Each mutation's lowest and highest grade."""
    parts: Indices
    weights: Floats
    """The two entries that each mixture is made of, and the weight of the second."""
    entries: Indices
    counts: Floats
    """By row."""
    totals: Floats
    """About how many of each mutation's entries have no signal, and how many have one."""
    best: Floats
    tilt: Floats
    """By pattern, for the term tilt (chance - best) / (chance + best), which is bounded."""
    chances: Floats
    """By entry: the rows with only 0 and 1, by their bits, and then the mixtures."""
    of_row: Floats


def merge_rows(calls: Floats, *, tilted: bool) -> Rows:
    """`calls` is mutations by cells. The grades are the finest that are cheap."""
    for bounds in _BOUNDS:
        rows = _merged(calls, bounds)
        if len(rows.entries) + len(rows.parts) <= _CHEAP:
            break
    if tilted:
        graded = np.array([grades[digits] for digits, grades in (_grade(column, bounds) for column in calls)])
        best = rows.best[:] = _fit_chances(calls)
        rows.tilt[:] = 2 * best * (_slopes(calls, best) - _slopes(graded, best))
    return rows


def _likelihoods(calls: Floats) -> Floats:
    """Patterns by cells."""
    table = np.ones((1, calls.shape[1]))
    for column in calls:
        table = np.concatenate([table * (1 - column), table * column])
    return table


def _table_slopes(likelihoods: Floats, chances: Floats) -> Floats:
    return np.einsum("pc,c->p", likelihoods, 1 / np.einsum("pc,p->c", likelihoods, chances))


def _slopes(calls: Floats, chances: Floats) -> Floats:
    """Of the log-likelihood, by the chance of each pattern."""
    parts = np.array_split(calls, 1 + calls.shape[1] * len(chances) // _ENTRIES, axis=1)
    return np.sum([_table_slopes(_likelihoods(part), chances) for part in parts], axis=0)


def _fit_chances(calls: Floats) -> Floats:
    """By expectation and maximisation, with one more cell that is spread over all patterns."""
    likelihoods = _likelihoods(calls[:, :: 1 + calls.shape[1] * 2 ** len(calls) // _ENTRIES])
    (n_patterns, n_cells), chances = likelihoods.shape, np.ones(len(likelihoods))
    for _ in range(_ROUNDS):
        chances = (chances * _table_slopes(likelihoods, chances) + 1 / n_patterns) / (n_cells + 1)
    return chances


def _grade(calls: Floats, bounds: tuple[float, ...]) -> tuple[Ints, Floats]:
    """The digit of each of one mutation's calls, and the grade of each digit."""
    digits = np.array([0, *range(2, len(bounds) + 1), 1])[np.searchsorted(bounds, calls)]
    # With these weights, rounding leaves the slope of the likelihood by the share of signals as it is.
    share = 0.05 + 0.9 * np.mean(calls > 0.5)
    weights = 1 / (share * calls + (1 - share) * (1 - calls))
    sums, totals = np.bincount(digits, weights * calls, _BASE), np.bincount(digits, weights, _BASE)
    return digits, np.divide(sums, totals, out=1.0 * (np.arange(_BASE) == 1), where=totals > 0)


def _merged(calls: Floats, bounds: tuple[float, ...]) -> Rows:
    n_mutations = len(calls)
    places, grades = _BASE ** np.arange(n_mutations), np.zeros((n_mutations, _BASE))
    by_cell = np.zeros(calls.shape[1], np.int64)
    for mutation, column in enumerate(calls):
        digits, grades[mutation] = _grade(column, bounds)
        by_cell += digits * places[mutation]
    codes, counts = np.unique(by_cell, return_counts=True)

    needed, mixtures, lows, highs, weights = codes, [], [], [], []
    for mutation in range(n_mutations - 1, -1, -1):
        digits, (lowest, highest) = needed // places[mutation] % _BASE, grades[mutation, :2]
        mixed = digits > 1
        mixtures.append(needed[mixed])
        lows.append(needed[mixed] - digits[mixed] * places[mutation])
        highs.append(lows[-1] + places[mutation])
        weights.append((grades[mutation, digits[mixed]] - lowest) / (highest - lowest))
        needed = np.unique(np.concatenate([needed[~mixed], lows[-1], highs[-1]]))
    patterns = (np.arange(2**n_mutations)[:, None] >> np.arange(n_mutations) & 1) @ places
    listed = np.concatenate([patterns, *mixtures[::-1]])
    order = np.argsort(listed)

    def entries_of(*wanted: Ints) -> Indices:
        return order[np.searchsorted(listed, np.concatenate([codes[:0], *wanted]), sorter=order)].astype(
            np.uint32
        )

    lead = 2 * calls - 1
    return Rows(
        extremes=grades[:, :2].copy(),
        parts=np.column_stack([entries_of(*lows[::-1]), entries_of(*highs[::-1])]),
        weights=np.concatenate([np.zeros(0), *weights[::-1]]),
        entries=entries_of(codes),
        counts=pad_columns(counts, LANES),
        totals=np.column_stack([np.maximum(sign * lead, 0).sum(axis=1) for sign in (-1, 1)]),
        best=np.ones(2**n_mutations),
        tilt=np.zeros(2**n_mutations),
        chances=np.zeros(len(listed)),
        of_row=pad_columns(np.ones(len(codes)), LANES, 1.0),
    )


@routine
def log_rows(rows: Rows, of_patterns: Floats) -> float:
    """Given the chance of each pattern of signals."""
    chances, parts, entries, of_row = rows.chances, rows.parts, rows.entries, rows.of_row
    tilt = 0.0
    for pattern, chance in enumerate(of_patterns):
        chances[pattern] = chance + 1e-300
        tilt += rows.tilt[pattern] * (chance - rows.best[pattern]) / (chance + rows.best[pattern])
    for mutation in range(len(rows.extremes)):
        lowest, highest, bit = (
            rows.extremes[mutation, 0],
            rows.extremes[mutation, 1],
            np.uint64(1 << mutation),
        )
        for half in range(np.uint64(len(of_patterns) // 2 if lowest > 0 or highest < 1 else 0)):
            silent = half + (half & ~(bit - np.uint64(1)))
            without, within = chances[silent], chances[silent + bit]
            chances[silent] = (1 - lowest) * without + lowest * within
            chances[silent + bit] = (1 - highest) * without + highest * within
    mixtures, weights = chances[len(of_patterns) :], rows.weights
    for index in range(len(weights)):
        low = chances[parts[index, 0]]
        mixtures[index] = fma(weights[index], chances[parts[index, 1]] - low, low)
    for row in range(len(entries)):
        of_row[row] = chances[entries[row]]
    logs = filled(0.0, LANES)
    for block in range(len(of_row) // LANES):
        logs = fma(rough_log(load(of_row, block, LANES)), load(rows.counts, block, LANES), logs)
    return lane_sum(logs) + tilt
