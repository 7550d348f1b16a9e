"""Estimates and their errors from the learned model's kept states."""

import threading
from functools import cached_property

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints
from ....model.cell_sets import CellSets, cell_keys
from ....runtime.parallel import Team
from ..hashes import fill_hashes
from ..resolving import NONE
from ..state import node_limit
from ..summaries import BATCHES, Average, Summaries
from .measure import Asked, Counts, Events, Shape, count_events, count_matches, new_scratch

_SURVEYED = 256
"""States of each run among which frequent clades are looked for."""
_CANDIDATE = 0.25


class Estimator:
    """`states` is runs by states by the length of one; the states of a run fill whole batches.

    `column` gives each mutation's distinct column, or -1 if it takes no part.
    """

    def __init__(
        self, states: Indices, n_cells: int, column: Ints, n_deletions: int, threads: int | None
    ) -> None:
        self._states, self._team, self._column = states, Team(threads), column[column >= 0]
        n_mutations = len(self._column)
        self._shape = Shape(n_cells, n_mutations, node_limit(2 * n_cells, n_mutations + n_deletions))
        self._copies = np.append(np.bincount(self._column), 1)
        self.column_of = np.where(column >= 0, column, len(self._copies) - 1)
        self._position = np.cumsum(column >= 0) - 1
        self._last: tuple[Ints, Summaries[Average], Floats] | None = None

    def summaries(self, sets: CellSets) -> Summaries[Average]:
        return self._measure(sets)[0]

    def placed(self, sets: CellSets) -> Floats:
        """For each distinct column, the probability that its mutation seeds at least one of the sets."""
        return self._measure(sets)[1]

    def _measure(self, sets: CellSets) -> tuple[Summaries[Average], Floats]:
        """The last answer is kept, since a run's final check has already measured the sets that it reports."""
        hashes, first, which = np.unique(sets.hashes(), return_index=True, return_inverse=True)
        if self._last is None or not np.array_equal(hashes, self._last[0]):
            self._last = hashes, *self._measure_distinct(sets[first])
        return Summaries(*(average.at(which) for average in self._last[1])), self._last[2]

    def _measure_distinct(self, sets: CellSets) -> tuple[Summaries[Average], Floats]:
        asked, (n_runs, n_states, _) = self._asked(sets), self._states.shape
        shapes = [(len(sets), len(self._copies)), *[(len(sets),)] * 3, self._copies.shape]
        ends, length = np.cumsum([np.prod(shape) for shape in shapes]), n_states // BATCHES
        sums, run_squares, batch_squares = np.zeros((3, ends[-1]))
        lock = threading.Lock()

        def parts(flat: Floats) -> Counts:
            return Counts(*map(np.reshape, np.split(flat, ends[:-1]), shapes))

        def count_run(thread: int, run: int) -> None:
            """The sums are whole numbers, so their order does not matter."""
            scratch, (whole, squares, batch) = new_scratch(self._shape), np.zeros((3, ends[-1]))
            for states in np.split(self._states[run], BATCHES):
                batch[:] = 0
                count_matches(states.astype(np.uint32), self._shape, asked, scratch, parts(batch))
                whole += batch
                squares += batch * batch
            with lock:
                sums[:] += whole
                run_squares[:] += whole * whole
                batch_squares[:] += squares

        self._team.run(range(n_runs), count_run)
        between = np.maximum(run_squares - sums**2 / n_runs, 0) / (n_runs * (n_runs - 1)) / n_states**2
        within = np.maximum(batch_squares - run_squares / BATCHES, 0) / (n_runs**2 * BATCHES * (BATCHES - 1))
        measured = map(parts, (sums / (n_runs * n_states), np.sqrt(between), np.sqrt(within) / length))
        cap = np.maximum(np.minimum(sets.size, sets.n_cells + 1 - sets.size) - 1, 1)
        *averages, placed = (
            Average(*(array / divisor for array in arrays))
            for divisor, *arrays in zip((self._copies, 1, 1, cap, self._copies), *measured, strict=True)
        )
        return Summaries(*averages), placed.mean

    def _asked(self, sets: CellSets) -> Asked:
        of_cell, single = np.full(sets.n_cells, NONE), np.flatnonzero(sets.size == 1)
        of_cell[sets.cells[sets.start[single]]] = single
        larger = np.flatnonzero(sets.size > 1)
        return Asked(sets.size.astype(np.int64), larger, sets[larger].words(), of_cell, self._column)

    @cached_property
    def events(self) -> Events:
        """Probabilities by cell and by mutation that takes part, and the counts in each state."""
        n_cells, n_mutations, _ = self._shape
        n_runs, n_states, _ = self._states.shape
        events = Events(
            np.zeros(n_cells),
            np.zeros(n_mutations),
            np.zeros(n_mutations),
            np.zeros((n_runs * n_states, 3), np.int64),
        )
        for states, by_state in zip(self._states, np.split(events.by_state, n_runs), strict=True):
            count_events(states.astype(np.uint32), self._shape, events._replace(by_state=by_state))
        for sums in events[:3]:
            sums /= n_runs * n_states
        return events

    @cached_property
    def _survey(self) -> tuple[Indices, Ints]:
        """Some of each run's states, and the hashes of their nodes. Cells that are mostly doublets are left out."""
        n_cells, _, nowhere = self._shape
        states = self._states[:, :: 1 + self._states.shape[1] // _SURVEYED].astype(np.uint32)
        states = states.reshape(-1, states.shape[2])
        keys = np.append(cell_keys(n_cells) * self._singlets, np.zeros(n_cells, np.int64))
        inner = np.zeros((len(states), nowhere + 1 - 2 * n_cells), np.int64)
        fill_hashes(states, keys, nowhere, inner)
        return states, np.hstack([np.tile(cell_keys(n_cells), (len(states), 2)), inner])

    @cached_property
    def _singlets(self) -> Bools:
        n_cells, _, nowhere = self._shape
        return (self._states[..., n_cells : 2 * n_cells] == nowhere).mean(axis=(0, 1)) > 0.5

    def _members(self, state: Indices, node: int) -> Bools:
        """The set whose hash `_survey` gives."""
        n_cells, _, nowhere = self._shape
        if node < 2 * n_cells:
            return np.arange(n_cells) == node % n_cells
        inside = np.arange(nowhere + 1) == node
        for inner in range(node + 1, nowhere):
            inside[inner] = inside[state[inner]]
        return inside[state[:n_cells]] & self._singlets

    def commonest_sets(self, mutations: Ints) -> Bools:
        (states, hashes), nowhere = self._survey, self._shape.nowhere
        sets = np.zeros((len(mutations), self._shape.n_cells), bool)
        for mutation, members in zip(mutations, sets, strict=True):
            if self.column_of[mutation] < len(self._copies) - 1:
                places = states[:, nowhere + self._position[mutation]]
                found = hashes[np.arange(len(states)), places]
                _, first, counts = np.unique(found, return_index=True, return_counts=True)
                members[:] = self._members(states[first[counts.argmax()]], places[first[counts.argmax()]])
        return sets

    def frequent_clades(self, *, in_any_run: bool) -> CellSets:
        (states, hashes), root = self._survey, 2 * self._shape.n_cells
        inner, found = hashes[:, root + 1 : -1], dict[int, int]()
        for run, held in enumerate(np.split(inner, len(self._states) if in_any_run else 1)):
            values, first, counts = np.unique(held, return_index=True, return_counts=True)
            frequent = (counts > len(held) * (0.5 if in_any_run else _CANDIDATE)) & (values != 0)
            found |= dict(
                zip(values[frequent].tolist(), (run * held.size + first[frequent]).tolist(), strict=True)
            )
        places = (divmod(position, inner.shape[1]) for position in found.values())
        rows = [self._members(states[state], root + 1 + node) for state, node in places]
        clades = CellSets.from_rows(np.array(rows, bool).reshape(-1, self._shape.n_cells))
        clades = clades[~clades.trivial]
        if in_any_run:
            return clades
        support = self.summaries(clades).support.mean
        return _compatible(clades[np.argsort(-support, kind="stable")[: np.count_nonzero(support > 0.5)]])


def _compatible(clades: CellSets) -> CellSets:
    """Drop each clade that crosses an earlier one. Through doublets, both may have a support above one half."""
    kept: list[int] = []
    for index in range(len(clades)):
        member = clades[index : index + 1].rows()[0].astype(np.int64)
        both = clades[kept].sums(member)
        if not np.any((both > 0) & (both < np.minimum(clades.size[kept], clades.size[index]))):
            kept.append(index)
    return clades[kept]
