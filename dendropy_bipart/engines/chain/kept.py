"""The kept states of all runs, and averages over them.

Whatever a sampler stores, it is read in the form of the learned model's `Tumour`: the parents of two leaves for
each cell and of the inner nodes, the places of the mutations and of the deletions, and each site's deletion.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Indices
from ...runtime.parallel import Team
from .state import node_limit
from .summaries import BATCHES, Average

_CHUNK_ENTRIES, _CHUNK_STATES = 10_000_000, 255

Count = Callable[[Indices, slice, list[Floats]], None]
"""Adds whole numbers from some states to sums. The slice says which of all runs' states they are."""


class Shape(NamedTuple):
    n_cells: int
    n_mutations: int
    nowhere: int

    @classmethod
    def of(cls, n_cells: int, n_mutations: int, n_deletions: int) -> "Shape":
        return cls(n_cells, n_mutations, node_limit(2 * n_cells, n_mutations + n_deletions))


def widened(states: Indices, n_cells: int, n_mutations: int, n_deletions: int) -> Indices:
    """From the states of conflict-free matrices: no doublet, no deletion, and empty columns as strays."""
    narrow, nowhere = node_limit(n_cells, n_mutations), node_limit(2 * n_cells, n_mutations + n_deletions)
    label = np.concatenate([np.arange(n_cells), np.arange(n_cells, narrow) + n_cells, [nowhere]])
    wide = np.full((*states.shape[:-1], nowhere + 2 * n_mutations + n_deletions), nowhere, np.uint32)
    wide[..., label[:-1]] = label[states[..., :narrow]]
    wide[..., nowhere : nowhere + n_mutations] = label[states[..., narrow:]]
    wide[..., -n_mutations:] = n_deletions
    return wide


def _as_they_are(states: Indices) -> Indices:
    return states.astype(np.uint32)


class KeptStates:
    """`stored` is runs by states by the length of one. The states of a run fill whole batches."""

    def __init__(
        self,
        stored: Indices,
        shape: Shape,
        threads: int | None,
        widen: Callable[[Indices], Indices] = _as_they_are,
    ) -> None:
        self._stored, self.shape, self._threads, self._widen = stored, shape, threads, widen
        self.n_runs, self._n_states = stored.shape[:2]

    def __len__(self) -> int:
        return self.n_runs * self._n_states

    def __getitem__(self, index: int) -> Indices:
        return self._widen(self._stored[divmod(index, self._n_states)][None])[0]

    def thinned(self, most: int) -> "KeptStates":
        """Evenly spaced states, about `most` from each run."""
        step = max(self._n_states // max(most, BATCHES), 1)
        stored = self._stored[:, ::step][:, : self._n_states // step // BATCHES * BATCHES]
        return KeptStates(stored, self.shape, self._threads, self._widen)

    def _chunks(self, run: int, start: int, stop: int) -> Iterator[tuple[Indices, slice]]:
        step = int(np.clip(_CHUNK_ENTRIES // self._stored.shape[2], 1, _CHUNK_STATES))
        for first in range(start, stop, step):
            states = self._widen(self._stored[run, first : min(first + step, stop)])
            yield states, slice(run * self._n_states + first, run * self._n_states + first + len(states))

    def sums(self, shapes: Sequence[tuple[int, ...]], count: Count) -> list[Floats]:
        """Arrays of these shapes, summed over all states."""
        team = Team(self._threads)
        totals = [[np.zeros(shape) for shape in shapes] for _ in range(min(team.threads, self.n_runs))]

        def count_runs(thread: int, part: int) -> None:
            for run in range(part, self.n_runs, len(totals)):
                for states, which in self._chunks(run, 0, self._n_states):
                    count(states, which, totals[part])

        team.run(range(len(totals)), count_runs)
        return [np.sum(parts, axis=0) for parts in zip(*totals, strict=True)]

    def averages(self, shapes: Sequence[tuple[int, ...]], count: Count) -> list[Average]:
        """The means of such arrays, with their errors."""
        n_runs, length = self.n_runs, self._n_states // BATCHES
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
        sums, run_squares, batch_squares = np.zeros((3, ends[-1]))
        lock = threading.Lock()

        def parts(flat: Floats) -> list[Floats]:
            return list(map(np.reshape, np.split(flat, ends[:-1]), shapes))

        def count_run(thread: int, run: int) -> None:
            """The sums are whole numbers, so their order does not matter."""
            whole, batch = np.zeros((2, ends[-1]))
            for start in range(0, self._n_states, length):
                batch[:] = 0
                for states, which in self._chunks(run, start, start + length):
                    count(states, which, parts(batch))
                whole += batch
                batch *= batch
                with lock:
                    batch_squares[:] += batch
            with lock:
                sums[:] += whole
                run_squares[:] += whole * whole

        Team(self._threads).run(range(n_runs), count_run)
        between = np.maximum(run_squares - sums**2 / n_runs, 0) / (n_runs * (n_runs - 1)) / self._n_states**2
        within = np.maximum(batch_squares - run_squares / BATCHES, 0) / (n_runs**2 * BATCHES * (BATCHES - 1))
        return list(map(Average, *map(parts, (sums / len(self), np.sqrt(between), np.sqrt(within) / length))))
