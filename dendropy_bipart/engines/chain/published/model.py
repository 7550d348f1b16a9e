"""The published model, as the chain's machinery sees it."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints, Records
from ....model.certainty import complete
from ..chain import Chain
from ..model import Costs, Probed, Round, Run
from ..state import node_limit, state_of
from .data import finite, melting_point, new_data
from .jump import new_jump_scratch
from .margins import margins_of
from .move_schedule import MoveCosts
from .result import PublishedPosterior
from .rivals import find_rivals, no_rivals
from .sweep import Workspace, advance, new_workspace

_JUMP_SHARE = 0.08


class PublishedModel:
    """A replica is a state, and so is what is kept."""

    chain_type: type[Chain] = Chain
    slow_sweeps = 100.0

    def __init__(self, log_odds: Floats, assume: Collection[str] = ()) -> None:
        self._given, self.log_odds, self.melting_point = log_odds, finite(log_odds), melting_point(log_odds)
        self.probed: Probed | None = self
        self._n_cells = len(log_odds)
        self._data, self._nowhere = new_data(self.log_odds), node_limit(*log_odds.shape)
        self._moves, self._rivals = MoveCosts(self._data), no_rivals(self._n_cells)
        self._spaces: dict[int, Workspace] = {}
        self.costs = Costs(
            self._moves.sweep, self._moves.columns + 30 * sum(log_odds.shape) + log_odds.size / 5
        )

    @staticmethod
    def working_bytes(n_cells: int, n_mutations: int, threads: int) -> float:
        return 8 * n_cells * n_mutations * (22 + 5 * threads) + 6 * n_cells**2

    @staticmethod
    def state_bytes(n_cells: int, n_mutations: int) -> float:
        return 2 * n_cells + 10 * n_mutations + 22 * min(n_cells, n_mutations)

    @staticmethod
    def states_needed(n_cells: int, n_mutations: int) -> float:
        return 1.5

    def first_replica(self) -> Indices:
        """The certain entries alone."""
        present = np.isposinf(self._given)
        return self.replica_of(complete(present, np.isneginf(self._given)) if present.any() else present)

    def replica_of(self, matrix: Bools, cooled: Records | None = None) -> Indices:
        return state_of(matrix).astype(np.min_scalar_type(self._nowhere))

    def as_kept(self, replicas: Indices) -> Indices:
        return replicas

    def packing(self, replicas: Indices) -> Ints:
        return np.zeros(0, np.int64)

    def log_priors(self, kept: Records) -> Floats:
        return np.zeros(kept.shape[:2])

    def blank_sums(self) -> tuple[Floats, Floats]:
        return np.zeros((3, 2)), np.zeros(0)

    def mixes(self, tallies: Floats | None, *, annealing: bool) -> Records:
        return np.array([self._moves.mix(0.2, 0.2)]) if tallies is None else self._moves.tuned(tallies)

    def jump_rate(self, explored: Indices) -> float:
        disputed = len(find_rivals(explored, self._n_cells, self._nowhere).clades)
        return _JUMP_SHARE * self._moves.sweep / self._moves.jump if disputed else 0.0

    def prepare_jumps(self, explored: Indices) -> None:
        self._rivals = find_rivals(explored, self._n_cells, self._nowhere)

    def modes(self, replicas: Records) -> Records:
        return np.zeros(0)

    def sampling_mixes(self, mixes: Records, replicas: Records) -> Records:
        return mixes

    def advance(self, thread: int, round_: Round, run: Run) -> tuple[Indices, Floats]:
        if thread not in self._spaces:
            self._spaces[thread] = new_workspace(self._data)
        replicas, rows = run.replicas.astype(np.uint32), np.arange(len(run.replicas))
        kept = np.zeros((round_.sweeps.n_kept, replicas.shape[1]), np.uint32)
        kept_log_weights, log_weights = np.zeros(len(kept)), np.zeros(len(rows))
        advance(
            *(run.generator, replicas, rows, round_.inverse_temperatures, round_.mixes, round_.sweeps),
            *(self._data, self._spaces[thread], self._rivals, round_.jumps, new_jump_scratch(self._rivals)),
            *(log_weights, run.tally, kept, kept_log_weights),
        )
        run.replicas[:] = replicas[rows]
        return kept.astype(run.replicas.dtype), kept_log_weights

    def margins(self, kept: Indices) -> Floats:
        return margins_of(kept, self._n_cells, self._nowhere)

    def posterior(self, chain: Chain, kept: Indices, **shared: Any) -> PublishedPosterior:
        return PublishedPosterior(log_odds=self._given, states=kept, **shared)
