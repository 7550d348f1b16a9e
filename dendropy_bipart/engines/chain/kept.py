"""The kept states of all runs, and averages over them.

Whatever a sampler stores, it is read in the form of the learned model's `Tumour`: the parents of two leaves for
each cell and of the inner nodes, the places of the mutations and of the deletions, and each site's deletion.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Indices, Ints
from ...runtime.parallel import Team
from .packing import Unpacker
from .runner import Runner
from .state import node_limit
from .summaries import BATCHES, Average

_CHUNK_ENTRIES, _CHUNK_STATES = 10_000_000, 255

Count = Callable[[Indices, slice, list[Floats]], None]
"""Adds whole numbers from some states to sums. The slice says which of all runs' states they are."""
Tally = Callable[[Indices, list[Floats]], Ints | None]
"""The same for averages. It may run on another rank, so it must pickle. It may return a row for each state."""


@dataclass
class _Moments:
    sums: Floats
    """Over some runs: of each number, of the squares of the runs' sums, and of those of the batches'."""
    rows: list[Ints]

    def __iadd__(self, later: "_Moments") -> "_Moments":
        self.sums += later.sums
        self.rows += later.rows
        return self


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


def unpacking(
    packing: Ints, widen: Callable[[Indices], Indices] = _as_they_are
) -> Callable[[Indices], Indices]:
    """What widens stored states that have this packing."""
    return partial(_widen_packed, Unpacker(packing), widen) if packing.size else widen


def _widen_packed(unpack: Unpacker, widen: Callable[[Indices], Indices], packed: Indices) -> Indices:
    return widen(unpack(packed))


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
        self._runner: Runner | None = None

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
        length = 2 * (self.shape.n_cells + self.shape.n_mutations)
        step = int(np.clip(_CHUNK_ENTRIES // length, 1, _CHUNK_STATES))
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

    def averages(self, shapes: Sequence[tuple[int, ...]], tally: Tally) -> list[Average]:
        return self.averages_and_rows(shapes, tally)[0]

    def averages_and_rows(
        self, shapes: Sequence[tuple[int, ...]], tally: Tally
    ) -> tuple[list[Average], Ints]:
        """The means of arrays of these shapes with their errors, and the rows that `tally` returns."""
        n_runs, length = self.n_runs, self._n_states // BATCHES
        work = partial(KeptStates._moments, shapes=shapes, tally=tally)
        moments = self._runner.total(work) if self._runner else work(self, self._threads)
        mean, between, within = moments.sums  # The sums become these in place, as they can be large.
        within -= between / BATCHES
        between -= mean**2 / n_runs
        np.maximum(moments.sums[1:], 0, out=moments.sums[1:])
        mean /= len(self)
        between /= n_runs * (n_runs - 1) * self._n_states**2
        within /= n_runs**2 * BATCHES * (BATCHES - 1) * length**2
        np.sqrt(moments.sums[1:], out=moments.sums[1:])
        averages = list(map(Average, *(_unflattened(array, shapes) for array in moments.sums)))
        return averages, np.concatenate(moments.rows or [np.zeros(0, np.int64)])

    def _moments(self, threads: int | None, shapes: Sequence[tuple[int, ...]], tally: Tally) -> _Moments:
        length, size = self._n_states // BATCHES, sum(map(math.prod, shapes))
        totals, lock = np.zeros((3, size)), threading.Lock()

        def count_run(thread: int, run: int) -> list[Ints]:
            """The sums are whole numbers, so their order does not matter."""
            (whole, batch), rows = np.zeros((2, size)), []
            for start in range(0, self._n_states, length):
                batch[:] = 0
                rows += [
                    tally(states, _unflattened(batch, shapes))
                    for states, _ in self._chunks(run, start, start + length)
                ]
                whole += batch
                batch *= batch
                with lock:
                    totals[2] += batch
            with lock:
                totals[0] += whole
                totals[1] += np.square(whole, out=whole)
            return [found for found in rows if found is not None]

        by_run = Team(threads).gather(range(self.n_runs), count_run)
        return _Moments(totals, [found for rows in by_run for found in rows])

    @contextmanager
    def shared_with(self, runner: Runner) -> Iterator[None]:
        """Meanwhile each rank takes some of the runs for the averages."""
        runner.hold(  # Only contiguous arrays are sent quickly.
            KeptStates(np.ascontiguousarray(runs) if rank else runs, self.shape, None, self._widen)
            for rank, runs in enumerate(np.array_split(self._stored, runner.n_ranks))
        )
        self._runner = runner
        yield
        self._runner = None
        runner.hold([None] * runner.n_ranks)


def _unflattened(flat: Floats, shapes: Sequence[tuple[int, ...]]) -> list[Floats]:
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    return list(map(np.reshape, np.split(flat, ends[:-1]), shapes))
