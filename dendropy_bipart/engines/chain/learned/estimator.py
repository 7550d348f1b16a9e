"""Estimates and their errors from the learned model's kept states."""

from functools import cached_property, partial

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints
from ....model.cell_sets import CellSets, cell_keys
from ..hashes import fill_hashes
from ..kept import KeptStates, Shape
from ..summaries import Average, Summaries
from .measure import Asked, Counts, Events, count_events, count_matches, distance_caps, new_asked, new_scratch

_SURVEYED = 128
"""States of each run among which frequent clades are looked for."""
_CANDIDATE = 0.25


class Estimator:
    """`column` gives each mutation's distinct column, or -1 if it takes no part."""

    def __init__(self, kept: KeptStates, column: Ints) -> None:
        self._kept, self._survey, self._shape = kept, kept.thinned(_SURVEYED), kept.shape
        self._column = column[column >= 0]
        self._copies = np.append(np.bincount(self._column), 1)
        self.column_of = np.where(column >= 0, column, len(self._copies) - 1)
        self._position = np.cumsum(column >= 0) - 1
        self._last: tuple[Ints, Summaries[Average], Floats] | None = None

    def summaries(self, sets: CellSets) -> Summaries[Average]:
        return self._measure(sets)[0]

    def support(self, sets: CellSets) -> Average:
        if not len(sets):
            return Average(*np.zeros((3, 0)))
        shapes = [(len(sets), 0), *[(len(sets),)] * 3, (0,)]
        return self._kept.averages(shapes, partial(_tally, self._shape, new_asked(sets, self._column[:0])))[2]

    def placed(self, sets: CellSets) -> Floats:
        """For each distinct column, the probability that its mutation seeds at least one of the sets."""
        return self._measure(sets)[1]

    def _measure(self, sets: CellSets) -> tuple[Summaries[Average], Floats]:
        """The last answer is kept, since a run's final check has already measured the sets that it reports."""
        hashes = sets.hashes()
        if self._last is None or not np.array_equal(np.unique(hashes), np.sort(self._last[0])):
            first = np.sort(np.unique(hashes, return_index=True)[1])
            self._last = hashes[first], *self._measure_distinct(sets[first])
        known, summaries, placed = self._last
        if np.array_equal(hashes, known):  # Among many mutations a copy would be large.
            return summaries, placed
        order = np.argsort(known)
        which = order[np.searchsorted(known, hashes, sorter=order)]
        return Summaries(*(average.at(which) for average in summaries)), placed

    def _measure_distinct(self, sets: CellSets) -> tuple[Summaries[Average], Floats]:
        asked = new_asked(sets, self._column)
        shapes = [(len(sets), len(self._copies)), *[(len(sets),)] * 3, self._copies.shape]
        measured = self._kept.averages(shapes, partial(_tally, self._shape, asked))
        divisors: list[Ints | Floats | int] = [self._copies, 1, 1, distance_caps(sets), self._copies]
        for divisor, average in zip(divisors, measured, strict=True):
            for array in average:
                np.divide(array, divisor, out=array)
        return Summaries(*measured[:-1]), measured[-1].mean

    @cached_property
    def events(self) -> Events:
        """Probabilities by cell and by mutation that takes part, and the counts in each state."""
        (n_cells, n_mutations, _), by_state = self._shape, np.zeros((len(self._kept), 3), np.int64)

        def count(states: Indices, which: slice, sums: list[Floats]) -> None:
            count_events(states, self._shape, Events(sums[0], sums[1], sums[2], by_state[which]))

        doublet, loss, stray = self._kept.sums([(n_cells,), (n_mutations,), (n_mutations,)], count)
        return Events(doublet / len(by_state), loss / len(by_state), stray / len(by_state), by_state)

    @cached_property
    def _singlets(self) -> Bools:
        n_cells, _, nowhere = self._shape

        def count(states: Indices, which: slice, sums: list[Floats]) -> None:
            sums[0] += np.count_nonzero(states[:, n_cells : 2 * n_cells] == nowhere, axis=0)

        return self._survey.sums([(n_cells,)], count)[0] > len(self._survey) / 2

    @cached_property
    def _hashes(self) -> Ints:
        """Of the surveyed states' nodes from the root on. Cells that are mostly doublets are left out."""
        n_cells, _, nowhere = self._shape
        keys = np.append(cell_keys(n_cells) * self._singlets, np.zeros(n_cells, np.int64))
        hashes = np.zeros((len(self._survey), nowhere + 1 - 2 * n_cells), np.int64)
        self._survey.sums([], lambda states, which, sums: fill_hashes(states, keys, nowhere, hashes[which]))
        return hashes

    def _members(self, state: Indices, node: int) -> Bools:
        """The set whose hash `_hashes` gives."""
        n_cells, _, nowhere = self._shape
        if node < 2 * n_cells:
            return np.arange(n_cells) == node % n_cells
        inside = np.arange(nowhere + 1) == node
        for inner in range(node + 1, nowhere):
            inside[inner] = inside[state[inner]]
        return inside[state[:n_cells]] & self._singlets

    def commonest_sets(self, mutations: Ints) -> Bools:
        n_cells, _, nowhere = self._shape
        places, keys = np.zeros((len(self._survey), len(mutations)), np.int64), cell_keys(n_cells)

        def collect(states: Indices, which: slice, sums: list[Floats]) -> None:
            places[which] = states[:, nowhere + self._position[mutations]]

        self._survey.sums([], collect)
        inner = np.take_along_axis(self._hashes, np.maximum(places - 2 * n_cells, 0), axis=1)
        hashes = np.where(places < 2 * n_cells, keys[places % n_cells], inner)
        sets = np.zeros((len(mutations), n_cells), bool)
        for index in np.flatnonzero(self.column_of[mutations] < len(self._copies) - 1):
            _, first, counts = np.unique(hashes[:, index], return_index=True, return_counts=True)
            state = first[counts.argmax()]
            sets[index] = self._members(self._survey[state], places[state, index])
        return sets

    def frequent_clades(self, *, in_any_run: bool) -> CellSets:
        inner, root, found = self._hashes[:, 1:-1], 2 * self._shape.n_cells, dict[int, int]()
        for run, held in enumerate(np.split(inner, self._kept.n_runs if in_any_run else 1)):
            values, first, counts = np.unique(held, return_index=True, return_counts=True)
            frequent = (counts > len(held) * (0.5 if in_any_run else _CANDIDATE)) & (values != 0)
            found |= dict(
                zip(values[frequent].tolist(), (run * held.size + first[frequent]).tolist(), strict=True)
            )
        places = (divmod(position, inner.shape[1]) for position in found.values())
        rows = [self._members(self._survey[state], root + 1 + node) for state, node in places]
        clades = CellSets.from_rows(np.array(rows, bool).reshape(-1, self._shape.n_cells))
        clades = clades[~clades.trivial]
        if in_any_run:
            return clades
        support = self.support(clades).mean
        return _compatible(clades[np.argsort(-support, kind="stable")[: np.count_nonzero(support > 0.5)]])


def _tally(shape: Shape, asked: Asked, states: Indices, sums: list[Floats]) -> None:
    count_matches(states, shape, asked, new_scratch(shape, asked, len(states)), Counts(*sums))


def _compatible(clades: CellSets) -> CellSets:
    """Drop each clade that crosses an earlier one. Through doublets, both may have a support above one half."""
    kept: list[int] = []
    for index in range(len(clades)):
        member = clades[index : index + 1].rows()[0].astype(np.int64)
        both = clades[kept].sums(member)
        if not np.any((both > 0) & (both < np.minimum(clades.size[kept], clades.size[index]))):
            kept.append(index)
    return clades[kept]
