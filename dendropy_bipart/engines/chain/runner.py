"""Advancing all runs by a round of sweeps, on the threads and ranks of a team."""

import time
from dataclasses import dataclass

import numpy as np

from ...kernels.arrays import Floats, Indices, Records
from ...runtime.parallel import Team
from .chain import Chain
from .published.data import Data
from .published.jump import new_jump_scratch
from .published.rivals import Rivals, find_rivals, no_rivals
from .published.state import node_limit
from .published.sweep import Sweeps, Workspace, advance, new_workspace


@dataclass
class _Run:
    generator: Indices
    replicas: Indices
    tally: Floats


@dataclass
class _Round:
    runs: list[_Run]
    inverse_temperatures: Floats
    mixes: Records
    sweeps: Sweeps
    jumps: float
    explored: Indices | None
    """The states behind the rivals, if they have changed."""


class Runner:
    """Rank 0 holds the chain and calls `sweep`; the other ranks `serve`, and keep nothing between rounds."""

    def __init__(self, data: Data, team: Team) -> None:
        self._data, self._team = data, team
        self._rivals: Rivals = no_rivals(len(data.by_cell))
        self._explored: Indices | None = None
        self._spaces: dict[int, Workspace] = {}

    def compile(self, chain: Chain) -> None:
        self._advance(0, self._round(chain, 0), 0)

    def sweep(self, chain: Chain, count: int) -> None:
        started = time.monotonic()
        outcomes = self._play(self._team.share(self._round(chain, count)))
        runs, kept, log_weights = zip(*outcomes, strict=True)
        for index, run in enumerate(runs):
            chain.generators[index], chain.tallies[index] = run.generator, run.tally
            chain.replicas[index, chain.swept] = run.replicas
        chain.kept = np.concatenate([chain.kept, np.array(kept, chain.kept.dtype)], axis=1)
        chain.kept_log_weights = np.concatenate([chain.kept_log_weights, log_weights], axis=1)
        chain.sweeps += count
        chain.seconds += time.monotonic() - started

    def serve(self) -> None:
        while (round_ := self._team.receive()) is not None:
            self._play(round_)

    def dismiss(self) -> None:
        self._team.share(None)
        self._spaces.clear()

    def _round(self, chain: Chain, count: int) -> _Round:
        parts = zip(chain.generators, chain.replicas[:, chain.swept], chain.tallies, strict=True)
        runs = [
            _Run(generator.copy(), replicas.astype(np.uint32), tally.copy())
            for generator, replicas, tally in parts
        ]
        sweeps = Sweeps(int(chain.sweeps), int(chain.sweeps + count), int(chain.thinning))
        inverse_temperatures, mixes = (
            chain.inverse_temperatures[chain.swept].copy(),
            chain.mixes[chain.swept].copy(),
        )
        fresh = count and chain.jump_rate and chain.explored is not self._explored
        jumps = chain.jump_rate * len(inverse_temperatures) if inverse_temperatures[0] == 1 and count else 0.0
        return _Round(runs, inverse_temperatures, mixes, sweeps, jumps, chain.explored if fresh else None)

    def _play(self, round_: _Round) -> list[tuple[_Run, Indices, Floats]]:
        if round_.explored is not None:
            shape = len(self._data.by_cell), len(self._data.by_mutation)
            self._explored = round_.explored
            self._rivals = find_rivals(round_.explored, shape[0], node_limit(*shape))
        return self._team.gather(
            range(len(round_.runs)), lambda thread, index: self._advance(thread, round_, index)
        )

    def _advance(self, thread: int, round_: _Round, index: int) -> tuple[_Run, Indices, Floats]:
        if thread not in self._spaces:
            self._spaces[thread] = new_workspace(self._data)
        run, (first, last, thinning) = round_.runs[index], round_.sweeps
        kept = np.zeros((last // thinning - first // thinning, run.replicas.shape[1]), np.uint32)
        log_weights = np.zeros(len(kept))
        # The generator changes at every draw. With room around it, no two threads share its cache line.
        generator = np.pad(run.generator, 16)[16:-16]
        stage = (round_.inverse_temperatures, round_.mixes, round_.sweeps, self._data, self._spaces[thread])
        jumps = (self._rivals, round_.jumps, new_jump_scratch(self._rivals))
        advance(
            generator,
            run.replicas,
            *stage,
            *jumps,
            np.zeros(len(round_.inverse_temperatures)),
            run.tally,
            kept,
            log_weights,
        )
        return _Run(generator, run.replicas, run.tally), kept, log_weights
