"""Estimates and their errors from the kept states of several runs."""

from functools import cached_property

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints
from ....kernels.wide import needs_wide
from ....model.cell_sets import CellSets, cell_keys
from ....runtime.parallel import Team
from ..hashes import fill_hashes
from ..state import new_tree, node_limit, sets_of
from ..summaries import Average, Summaries
from .column import new_column_scratch
from .comparisons import FITS, Comparisons, fill_comparisons, new_comparison_scratch
from .data import finite, merge_columns, padded
from .measure import LogNormalisers, fill_normalisers, new_summary_scratch, summarise, widths

_COMPARISONS = 20_000_000
"""The most pairs of a set and a state held at once."""


class Estimator:
    """`states` is runs by states by the length of one; the states of a run fill whole batches."""

    def __init__(self, log_odds: Floats, states: Indices, threads: int | None) -> None:
        self._log_odds, self._team = finite(log_odds), Team(threads)
        self._n_runs, self._states = len(states), states.reshape(-1, states.shape[-1])
        self._n_cells, self._nowhere = len(log_odds), node_limit(*log_odds.shape)
        self._columns = merge_columns(self._log_odds)
        self._known, self._known_rows = self._blank(0), dict[int, int]()
        self.column_of = np.empty(log_odds.shape[1], np.int64)
        """Each mutation's distinct column."""
        counts = self._columns.counts.astype(np.int64)
        self.column_of[self._columns.members] = np.repeat(np.arange(len(counts)), counts)

    def _part(self, part: slice) -> Indices:
        return self._states[part].astype(np.uint32)

    def _blank(self, n_sets: int) -> Summaries[Average]:
        return Summaries(*(Average(*np.zeros((3, n_sets, width))) for width in widths(self._columns)))

    @cached_property
    def _normalisers(self) -> LogNormalisers:
        by_node = (len(self._states), self._nowhere - self._n_cells)
        normalisers = LogNormalisers(
            np.zeros((len(self._states), len(self._columns.counts))),
            np.zeros(by_node),
            np.zeros(by_node, np.uint32),
        )
        by_mutation, wide = padded(self._log_odds.T), needs_wide(self._log_odds)

        def work(part: slice) -> None:
            tree = new_tree(*self._log_odds.shape)
            scratch, share = (
                new_column_scratch(tree, wide=wide),
                LogNormalisers(*(array[part] for array in normalisers)),
            )
            fill_normalisers(self._part(part), by_mutation, self._columns, tree, scratch, share)

        self._team.split(len(self._states), work)
        return normalisers

    def support(self, sets: CellSets) -> Average:
        return self.summaries(sets).support

    def summaries(self, sets: CellSets) -> Summaries[Average]:
        """`probability` is sets by distinct columns, and the others have one number for each set.

        The last answer is kept, since a run's final check has already summarised the sets that it reports.
        """
        hashes = sets.hashes().tolist()
        if all(key in self._known_rows for key in hashes):
            found = _rows(self._known, [self._known_rows[key] for key in hashes])
        else:
            found = self._blank(len(sets))
            for chunk in sets.chunks(_COMPARISONS // len(self._states)):
                self._summarise(sets[chunk], _rows(found, chunk))
            self._known, self._known_rows = found, {key: row for row, key in enumerate(hashes)}
        return Summaries(found.probability, *(average.at(np.s_[:, 0]) for average in found[1:]))

    def _summarise(self, sets: CellSets, found: Summaries[Average]) -> None:
        members, real, normalisers = sets.rows(), ~sets.trivial, self._normalisers
        words, sizes = sets[real].words(), sets.size[real]
        # The last row serves all trivial sets, which fit every state.
        compared = Comparisons(*np.full((2, len(words) + 1, len(self._states)), FITS, np.int32))
        rows = np.where(real, np.cumsum(real) - 1, len(words))

        def compare(part: slice) -> None:
            tree = new_tree(*self._log_odds.shape)
            scratch = new_comparison_scratch(tree, words.shape[1])
            fill_comparisons(self._part(part), part.start, words, sizes, tree, scratch, compared)

        def reduce(part: slice) -> None:
            scratch, share = new_summary_scratch(self._columns), _rows(found, part)
            summarise(
                members[part], rows[part], compared, self._n_runs, self._columns, normalisers, scratch, share
            )

        self._team.split(len(self._states), compare)
        self._team.split(len(sets), reduce)

    def commonest_sets(self, mutations: Ints) -> Bools:
        """For each mutation, the set of cells that it has most often in some two thousand states."""
        states, keys = self._part(slice(None, None, 1 + len(self._states) // 2000)), cell_keys(self._n_cells)
        inner = np.zeros((len(states), self._nowhere + 1 - self._n_cells), np.int64)
        fill_hashes(states, keys, self._nowhere, inner)
        places = states[:, self._nowhere + mutations].astype(np.int64)
        hashes = np.take_along_axis(np.hstack([np.tile(keys, (len(states), 1)), inner]), places, axis=1)
        sets = np.zeros((len(mutations), self._n_cells), bool)
        for column, members in enumerate(sets):
            _, first, counts = np.unique(hashes[:, column], return_index=True, return_counts=True)
            state = first[counts.argmax()]
            members[sets_of(states[state], self._n_cells, self._nowhere).cells_of(places[state, column])] = (
                True
            )
        return sets

    def frequent_clades(self, *, in_any_run: bool) -> CellSets:
        """The non-trivial clades of more than half the states: of all runs together, or of any one."""
        keys = cell_keys(self._n_cells)
        hashes = np.zeros((len(self._states), self._nowhere - self._n_cells), np.int64)
        self._team.split(
            len(hashes), lambda part: fill_hashes(self._part(part), keys, self._nowhere, hashes[part])
        )
        hashes[hashes == hashes[0, 0]] = 0
        found: dict[int, int] = {}
        for run, held in enumerate(np.split(hashes, self._n_runs if in_any_run else 1)):
            for position in _frequent(held):
                found.setdefault(held.flat[position], run * held.size + position)
        states, nodes = np.divmod(np.array(sorted(found.values()), np.int64), hashes.shape[1])
        clades = [
            sets_of(self._states[state], self._n_cells, self._nowhere)[self._n_cells + nodes[states == state]]
            for state in np.unique(states)
        ]
        return CellSets.concatenate([CellSets.none(self._n_cells), *clades])


def _rows(summaries: Summaries[Average], rows: slice | list[int]) -> Summaries[Average]:
    return Summaries(*(average.at(rows) for average in summaries))


def _frequent(hashes: Ints) -> Ints:
    """The first flat positions of the values, zero aside, that more than half the rows hold."""
    ordered = np.sort(hashes[hashes != 0])
    half = len(hashes) // 2
    frequent = np.unique(ordered[half:][ordered[half:] == ordered[: max(len(ordered) - half, 0)]])
    positions = np.flatnonzero(np.isin(hashes, frequent))
    return positions[np.unique(hashes.flat[positions], return_index=True)[1]]
