"""Advancing all runs by a round of sweeps, on the threads and ranks of a team."""

import operator
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...kernels.arrays import Floats, Ints, Records
from ...runtime.parallel import Team
from .chain import Chain
from .model import Model, Round, Run
from .packing import pack, packed_dtype, put_packed
from .tempering import Sweeps

Value = TypeVar("Value")
_HOLD = "hold"


class _Order(NamedTuple):
    round_: Round
    runs: list[Run]
    explored: Records | None
    """The states that jumps are drawn from, if they have changed."""
    packing: Ints


def _put(kept: Records, room: Records) -> None:
    room[:] = kept


class Runner:
    """Rank 0 holds the chain and calls `sweep`; the other ranks `serve`, and keep no run between rounds."""

    def __init__(self, model: Model, team: Team, most_states: float = 0) -> None:
        """Room is made for `most_states` of each run at once, as growing would hold them twice."""
        self._model, self._team, self._most_states = model, team, int(most_states)
        self.n_ranks = team.size
        self._held: Any = None
        self._explored: Records | None = None
        self._room: Records = np.zeros((0, 0))

    def compile(self, chain: Chain) -> None:
        self._advance(0, self._order(chain, 0), 0)

    def sweep(self, chain: Chain, count: int) -> None:
        started = time.monotonic()
        runs, kept, log_weights = zip(*self._play(self._team.share(self._order(chain, count))), strict=True)
        for index, run in enumerate(runs):
            chain.generators[index], chain.replicas[index, chain.swept] = run.generator, run.replicas
            chain.tallies[index], chain.totals[index] = run.tally, run.totals
        self._keep(chain, kept)
        chain.kept_log_weights = np.concatenate([chain.kept_log_weights, log_weights], axis=1)
        chain.sweeps += count
        chain.seconds += time.monotonic() - started

    def _keep(self, chain: Chain, states: Sequence[Records]) -> None:
        """Append each run's states. `chain.kept` becomes a view of an array with room to grow."""
        start, stop = chain.kept.shape[1], chain.kept.shape[1] + len(states[0])
        put, dtype = put_packed if chain.packing.size else _put, chain.kept.dtype
        if chain.packing.size:
            n_bytes = max(new["state"].shape[1] for new in states)
            if not start or n_bytes > dtype["state"].itemsize:
                dtype = packed_dtype(chain.kept, n_bytes + n_bytes // 8)
        if chain.kept.base is not self._room or stop > self._room.shape[1] or dtype != self._room.dtype:
            length = max(stop, self._most_states) * 5 // 4
            self._room = np.empty((chain.n_runs, length, *chain.kept.shape[2:]), dtype)
            if start:
                put(chain.kept, self._room[:, :start])
        for room, new in zip(self._room, states, strict=True):
            put(new, room[start:stop])
        chain.kept = self._room[:, :stop]

    def serve(self) -> None:
        while (order := self._team.receive()) is not None:
            if isinstance(order, _Order):
                self._play(order)
            elif order == _HOLD:
                self._held = self._team.scatter(())
            else:
                self._total(order)

    def hold(self, parts: Iterable[Any]) -> None:
        """Give each rank one of the parts, in place of its last."""
        self._team.share(_HOLD)
        self._held = self._team.scatter(parts)

    def total(self, work: Callable[[Any, int], Value]) -> Value:
        """Each rank calls `work` with its part and its number of threads. The values are added in order."""
        return self._total(self._team.share(work))

    def _total(self, work: Callable[[Any, int], Any]) -> Any:
        return self._team.reduce(work(self._held, self._team.threads), operator.iadd)

    def dismiss(self) -> None:
        self._team.share(None)

    def _order(self, chain: Chain, count: int) -> _Order:
        parts = zip(
            chain.generators, chain.replicas[:, chain.swept], chain.tallies, chain.totals, strict=True
        )
        inverse_temperatures = chain.inverse_temperatures[chain.swept].copy()
        round_ = Round(
            inverse_temperatures,
            chain.mixes[chain.swept].copy(),
            Sweeps(int(chain.sweeps), int(chain.sweeps + count), int(chain.thinning)),
            jumps=chain.jump_rate * chain.n_swept if inverse_temperatures[0] == 1 and count else 0.0,
            modes=chain.modes,
        )
        fresh = count and chain.jump_rate and chain.explored is not self._explored
        runs = [Run(*(array.copy() for array in arrays)) for arrays in parts]
        return _Order(round_, runs, chain.explored if fresh else None, chain.packing)

    def _play(self, order: _Order) -> list[tuple[Run, Records, Floats]]:
        if order.explored is not None and self._model.probed:
            self._explored = order.explored
            self._model.probed.prepare_jumps(order.explored)
        return self._team.gather(
            range(len(order.runs)), lambda thread, index: self._advance(thread, order, index)
        )

    def _advance(self, thread: int, order: _Order, index: int) -> tuple[Run, Records, Floats]:
        run = order.runs[index]
        # The generator changes at every draw. With room around it, no two threads share its cache line.
        run.generator = np.pad(run.generator, 16)[16:-16]
        kept, log_weights = self._model.advance(thread, order.round_, run)
        return run, pack(kept, order.packing) if order.packing.size else kept, log_weights
