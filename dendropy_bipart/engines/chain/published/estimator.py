"""Estimates and their errors from the kept states of several runs."""

from functools import cached_property

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints
from ....kernels.wide import needs_wide
from ....runtime.parallel import Team
from ....scoring.merges import cell_keys
from .column import new_column_scratch
from .data import finite, group_columns, padded
from .measure import FITS, LogNormalisers, fill_chances, fill_comparisons, fill_hashes, summarise
from .state import members_of, new_tree, node_limit

_COMPARISONS = 20_000_000
"""The most pairs of a set and a state held at once."""


class Estimator:
    """`states` is runs by states by the length of one; the states of a run fill whole batches."""

    def __init__(self, log_odds: Floats, states: Indices, threads: int | None) -> None:
        self._log_odds, self._team = finite(log_odds), Team(threads)
        self._n_runs, self._states = len(states), states.reshape(-1, states.shape[-1])
        self._n_cells, self._nowhere = len(log_odds), node_limit(*log_odds.shape)
        self._groups = group_columns(self._log_odds)
        self._known, self._known_rows = np.zeros((0, 3, len(self._groups.counts) + 3)), dict[bytes, int]()
        self.group_of = np.empty(log_odds.shape[1], np.int64)
        """Each mutation's column of a summary."""
        counts = self._groups.counts.astype(np.int64)
        self.group_of[self._groups.members] = np.repeat(np.arange(len(counts)), counts)

    def _part(self, part: slice) -> Indices:
        return self._states[part].astype(np.uint32)

    @cached_property
    def _chances(self) -> LogNormalisers:
        by_node = (len(self._states), self._nowhere - self._n_cells)
        chances = LogNormalisers(
            np.zeros((len(self._states), len(self._groups.counts))),
            np.zeros(by_node),
            np.zeros(by_node, np.uint32),
        )
        by_mutation, wide = padded(self._log_odds.T), needs_wide(self._log_odds)

        def work(part: slice) -> None:
            tree, share = new_tree(*self._log_odds.shape), LogNormalisers(*(array[part] for array in chances))
            fill_chances(
                self._part(part), by_mutation, self._groups, tree, new_column_scratch(tree, wide=wide), share
            )

        self._team.split(len(self._states), work)
        return chances

    def summaries(self, sets: Bools) -> Floats:
        """Sets by the rows by the columns of a summary, as named in `result`.

        The last answer is kept, since a run's final check has already summarised the sets that it reports.
        """
        keys = [row.tobytes() for row in np.packbits(sets, axis=1)]
        if all(key in self._known_rows for key in keys):
            return self._known[[self._known_rows[key] for key in keys]]
        result = np.zeros((len(sets), 3, len(self._groups.counts) + 3))
        step = max(1, _COMPARISONS // len(self._states))
        for start in range(0, len(sets), step):
            self._summarise(np.ascontiguousarray(sets[start : start + step]), result[start : start + step])
        self._known, self._known_rows = result, {key: row for row, key in enumerate(keys)}
        return result

    def _summarise(self, sets: Bools, result: Floats) -> None:
        sizes = sets.sum(axis=1)
        real = (sizes > 1) & (sizes < self._n_cells)
        packed = np.packbits(
            np.pad(sets[real], ((0, 0), (0, -self._n_cells % 64))), axis=1, bitorder="little"
        )
        words, chances = packed.view("<i8"), self._chances
        # The last row serves all trivial sets, which fit every state.
        distance, obstacle = (np.full((len(words) + 1, len(self._states)), FITS, np.int32) for _ in range(2))
        rows = np.where(real, np.cumsum(real) - 1, len(words))

        def compare(part: slice) -> None:
            tree = new_tree(*self._log_odds.shape)
            scratch = np.zeros((words.shape[1] + 2, len(tree.order)), np.int64)
            fill_comparisons(
                self._part(part), part.start, words, sizes[real], tree, scratch, distance, obstacle
            )

        def reduce(part: slice) -> None:
            scratch = np.zeros(result.shape[1:])
            summarise(
                sets[part],
                rows[part],
                distance,
                obstacle,
                self._n_runs,
                self._groups,
                chances,
                scratch,
                result[part],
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
            members[:] = members_of(states[state], self._n_cells, self._nowhere)[places[state, column]]
        return sets

    def frequent_clades(self, *, in_any_run: bool) -> Bools:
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
            members_of(self._states[state], self._n_cells, self._nowhere)[
                self._n_cells + nodes[states == state]
            ]
            for state in np.unique(states)
        ]
        return np.vstack([np.zeros((0, self._n_cells), bool), *clades])


def _frequent(hashes: Ints) -> Ints:
    """The first flat positions of the values, zero aside, that more than half the rows hold."""
    ordered = np.sort(hashes[hashes != 0])
    half = len(hashes) // 2
    frequent = np.unique(ordered[half:][ordered[half:] == ordered[: max(len(ordered) - half, 0)]])
    positions = np.flatnonzero(np.isin(hashes, frequent))
    return positions[np.unique(hashes.flat[positions], return_index=True)[1]]
