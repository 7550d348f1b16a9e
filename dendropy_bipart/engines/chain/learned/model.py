"""The general sampler of the learned model, as the chain's machinery sees it."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ....kernels.arrays import Bools, Floats, Records
from ....kernels.references import Reference
from ....model.soft_calls import SoftCalls
from ..chain import Chain, LearnedChain
from ..kept import widened
from ..model import Costs, Round, Run
from ..state import node_limit, state_of
from .data import Data
from .records import MIX, TRACE, Output
from .result import LearnedPosterior
from .sampler import FIRST_CONCENTRATION, FIRST_SPREAD, LearnedSampler, kept_bytes, scale_moves
from .sweep import advance, new_workspace
from .tumour import new_tumour

_FEW_CELLS, _FEW_MUTATIONS = 70, 60
_SETTLING_DEPTH, _LEAST_SEARCH = 250, 0.25
"""Beyond so many mutations to a cell the tree moves less often, but in warm-up at least this share as often."""
_FEW_BRANCHES = 6
_BY_BRANCHING = {
    "outliers": 1.0,
    "regions": 0.7,
    "clades": 0.7,
    "cells": 0.7,
    "subclones": 0.5,
    "rates": 0.3,
    "effects": -0.2,
    "misfits": -0.3,
    "concentrations": -0.7,
}
"""With fewer inner branches below the trunk there is little to rearrange. Strays and parameters are then slow."""


class LearnedModel(LearnedSampler):
    """A replica is a record of a `state` and its `parameters`."""

    chain_type: type[Chain] = LearnedChain
    posterior_type = LearnedPosterior
    slow_sweeps = 3000.0
    """Heat passes into the error rates, so a ladder needs many levels and is the last resort."""

    def __init__(self, calls: SoftCalls, assume: Collection[str] = (), *, data: Data | None = None) -> None:
        super().__init__(calls, assume, data=data)
        data = self._data
        n_cells, n_mutations = self.log_odds.shape
        self.melting_point = 0.3 / max(
            1.0, float(np.abs(self.log_odds[data.calls[:, :n_mutations] != 0.5]).mean())
        )
        self._nowhere = self._n_parents = node_limit(2 * n_cells, n_mutations + data.n_deletions)

        start = new_tumour(data)
        start.logits[:], start.concentrations[:] = data.centres, FIRST_CONCENTRATION
        start.spreads[:] = FIRST_SPREAD * data.learns_rates
        self._first_parameters = start.parameters
        length = self._nowhere + 2 * n_mutations + data.n_deletions
        state = ("state", np.min_scalar_type(self._nowhere), (length,))
        self._replica = np.dtype([state, ("parameters", float, start.parameters.shape)])
        self._shared: Any = Reference(data)
        self._spaces: dict[int, Any] = {}
        entries, branches = n_cells * n_mutations, min(2 * n_cells, n_mutations)
        self.costs = Costs(
            sweep=20_000 + 25 * entries + 3000 * n_cells + 40 * n_cells * branches + 200 * n_mutations,
            measure=40 * (n_cells + n_mutations)
            + n_cells * branches
            + entries / 5
            + min(n_mutations, 300) ** 2 / 3,
        )

    @staticmethod
    def working_bytes(n_cells: int, n_mutations: int, threads: int) -> float:
        return 8 * n_cells * (n_mutations + 16) * (24 + 20 * threads) + 6000 * n_cells * threads

    @staticmethod
    def state_bytes(n_cells: int, n_mutations: int) -> float:
        nowhere = node_limit(2 * n_cells, n_mutations)
        return kept_bytes(np.min_scalar_type(nowhere).itemsize * (nowhere + 2 * n_mutations))

    def replica_of(self, matrix: Bools, cooled: Records | None = None) -> Records:
        state = widened(state_of(matrix), self._data.n_cells, self._data.n_mutations, self._data.n_deletions)
        return np.array((state, self._first_parameters), self._replica)[()]

    def blank_sums(self) -> tuple[Floats, Floats]:
        """The totals are of each cell's and then each mutation's mean rates, and last of the states."""
        return np.zeros((1, 2)), np.zeros(2 * sum(self._data.calls.shape) + 1)

    def mixes(self, tallies: Floats | None, *, annealing: bool) -> Records:
        """Only the tree moves while it is annealed. Else the heat would pass into the rates, and stay there."""
        data, learns = self._data, not annealing
        mixes = np.zeros(1 if tallies is None else tallies.shape[1], MIX)
        # The more mutations there are to a cell, the surer its place is, and the dearer to draw anew.
        share = float(np.clip(8 * data.n_cells / data.n_mutations, 0.2, 1))
        unsettled = max(self._unsettled, _LEAST_SEARCH / (1 + annealing))
        rest = self._rest
        mixes["cells"] = unsettled * share * rest**0.3
        mixes["clades"] = unsettled * rest * share * min(data.n_cells, data.n_mutations) / 5
        mixes["origins"], mixes["regions"], mixes["urn"] = 1.0, unsettled, unsettled**2
        mixes["regrafts"], mixes["cuts"], mixes["interchanges"] = 0.3 * rest**0.5, 0.22, 1.5
        attempts = min(data.n_mutations, data.n_cells**2 / data.n_mutations, 20 + data.n_mutations / 10)
        mixes["subclones"] = rest * attempts
        mixes["misfits"] = learns * min(
            2 * data.n_mutations, 60 + 2 / (1 / data.n_cells + 1 / data.n_mutations)
        )
        mixes["twigs"] = 0.3 * learns * (1 - rest) * unsettled * share * data.n_cells * (data.n_deletions > 0)
        mixes["doublets"] = 0.1 * learns * rest * share * data.has_doublets
        # Given the weights, a few mutations can turn stray all at once.
        mixes["weights"] = 1 - unsettled * (1 - rest * np.clip(_FEW_MUTATIONS / data.n_mutations, 0.4, 1))
        mixes["deletions"] = 0.4 * learns * unsettled**0.5 * rest * (data.n_deletions > 0) / mixes["weights"]
        rounds, mixes["concentrations"] = 0.5 * learns * share**0.5 * data.learns_rates, learns
        mixes["effects"], mixes["rates"] = rounds / rest**0.4, rest**1.3
        mixes["outliers"], mixes["dropouts"] = rounds / 2 / rest**2.2, rounds * min(3 * (1 - rest), 2)
        return mixes

    @property
    def _rest(self) -> float:
        """Among many cells, what is slow is where a few of them lie and their effects. Other moves get this share."""
        return float(np.clip(_FEW_CELLS / self._data.n_cells, 0.3, 1))

    @property
    def _unsettled(self) -> float:
        """With thousands of mutations to a cell, all but a few light branches are beyond doubt."""
        return float(np.clip(_SETTLING_DEPTH * self._data.n_cells / self._data.n_mutations, 0.04, 1))

    def modes(self, replicas: Records) -> Records:
        return np.zeros(0)

    def sampling_mixes(self, mixes: Records, replicas: Records) -> Records:
        """Once the tree is found, a sweep does less of what it takes to find it."""
        lighter, searched = mixes.copy(), max(self._unsettled, _LEAST_SEARCH)
        for move in ("cells", "clades", "regions", "urn"):
            lighter[move] *= self._unsettled / searched
        lighter["weights"] = 1 - (1 - mixes["weights"]) * (self._unsettled / searched)
        lighter["deletions"] *= (self._unsettled / searched) ** 0.25
        for move in ("effects", "outliers", "dropouts"):
            lighter[move] *= self._unsettled**0.3
        for move in ("clades", "subclones"):
            lighter[move] *= self._rest**0.5
        # In a large tree the doubts are local, and many small regions cost less than a few large ones.
        lighter["cells"] /= self._rest**0.3
        lighter["regrafts"] /= self._rest
        lighter["cuts"] /= self._rest**0.7
        lighter["interchanges"] *= self._unsettled < 1
        inner_parents = replicas["state"][:, 2 * self._data.n_cells : self._nowhere]
        n_inner = np.count_nonzero(inner_parents != self._nowhere) / len(replicas)
        scale_moves(lighter, np.clip((n_inner - 1) / _FEW_BRANCHES, 0.2, 1), _BY_BRANCHING)
        return lighter

    def advance(self, thread: int, round_: Round, run: Run) -> tuple[Records, Floats]:
        if thread not in self._spaces:
            self._spaces[thread] = Reference(new_workspace(self._data))
        states, parameters = run.replicas["state"].astype(np.uint32), run.replicas["parameters"].copy()
        n_kept, rows = round_.sweeps.n_kept, np.arange(len(states))
        output = Output(
            np.zeros((n_kept, states.shape[1]), np.uint32),
            np.zeros((n_kept, len(TRACE.names or ()))),
            np.zeros(n_kept),
            *self._split(run.totals),
        )
        advance(
            *(
                run.generator,
                states,
                parameters,
                rows,
                round_.inverse_temperatures,
                round_.mixes,
                round_.sweeps,
            ),
            *(self._shared, self._spaces[thread], np.zeros(len(rows)), run.tally, output),
        )
        run.replicas["state"], run.replicas["parameters"] = states[rows], parameters[rows]
        return self._keep(run, output.states, output)
