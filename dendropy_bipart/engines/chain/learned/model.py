"""The learned model, as the chain's machinery sees it."""

import json
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured
from scipy.special import expit

from ....errors import InputError
from ....kernels.arrays import Bools, Floats, Ints, Records, distinct_columns
from ....kernels.references import Reference
from ....model.soft_calls import SoftCalls
from ..chain import Chain, LearnedChain
from ..kept import widened
from ..margins import margins_of
from ..model import Costs, Round, Run
from ..state import node_limit, state_of
from .data import Data, new_data
from .records import MIX, TRACE, Output
from .result import LearnedPosterior
from .sweep import advance, new_workspace
from .tumour import new_tumour

FIRST_SPREAD, FIRST_CONCENTRATION = 0.3, 0.5
_HOPEFUL_FP = 1e-3
"""Starts are built as if false positives were at least this common, as they are wherever strays are."""


class LearnedModel:
    """A replica is a record of a `state` and its `parameters`. What is kept has a `trace` in their place."""

    chain_type: type[Chain] = LearnedChain
    posterior_type = LearnedPosterior
    probes, slow_sweeps = False, 3000.0
    """Heat passes into the error rates, so a ladder needs many levels and is the last resort."""

    def __init__(self, calls: SoftCalls, assume: Collection[str] = (), *, data: Data | None = None) -> None:
        """`data` replaces what is made of the other two."""
        if not calls.called.any():
            raise InputError(
                "no mutation is called in any cell, so there is nothing to learn from. Check the file."
            )
        self._calls, self._data = calls, data or new_data(calls, assume)
        data = self._data
        n_cells, n_mutations = data.n_cells, data.n_mutations
        soft, (fn, fp) = data.calls[:, :n_mutations], expit(data.centres)
        fp = max(fp, _HOPEFUL_FP * data.learns_rates)
        self.log_odds = np.log((1 - fn) * soft + fn * (1 - soft)) - np.log(fp * soft + (1 - fp) * (1 - soft))
        self.log_odds[soft == 0.5] = 0.0
        self.melting_point = 0.3 / max(1.0, float(np.abs(self.log_odds[soft != 0.5]).mean()))
        self._nowhere = node_limit(2 * n_cells, n_mutations + data.n_deletions)

        start = new_tumour(data)
        start.logits[:], start.concentrations[:] = data.centres, FIRST_CONCENTRATION
        start.spreads[:] = FIRST_SPREAD * data.learns_rates
        self._first_parameters = start.parameters
        length = self._nowhere + 2 * n_mutations + data.n_deletions
        state = ("state", np.min_scalar_type(self._nowhere), (length,))
        self._replica = np.dtype([state, ("parameters", float, start.parameters.shape)])
        self._kept = np.dtype([state, ("trace", TRACE)])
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
        return 1.25 * (np.min_scalar_type(nowhere).itemsize * (nowhere + 2 * n_mutations) + TRACE.itemsize)

    def first_replica(self) -> Records:
        """Every mutation is in every cell."""
        return self.replica_of(np.ones(self.log_odds.shape, bool))

    def replica_of(self, matrix: Bools) -> Records:
        state = widened(state_of(matrix), self._data.n_cells, self._data.n_mutations, self._data.n_deletions)
        return np.array((state, self._first_parameters), self._replica)[()]

    def as_kept(self, replicas: Records) -> Records:
        kept = np.zeros(replicas.shape, self._kept)
        kept["state"], kept["trace"] = replicas["state"], np.nan
        return kept

    def blank_sums(self) -> tuple[Floats, Floats]:
        """The totals are of each cell's and then each mutation's mean rates, and last of the states."""
        return np.zeros((1, 2)), np.zeros(2 * sum(self._data.calls.shape) + 1)

    def mixes(self, tallies: Floats | None, *, annealing: bool) -> Records:
        """Only the tree moves while it is annealed. Else the heat would pass into the rates, and stay there."""
        data, learns = self._data, not annealing
        mixes = np.zeros(1 if tallies is None else tallies.shape[1], MIX)
        # The more mutations there are to a cell, the surer its place is, and the dearer to draw anew.
        share = float(np.clip(8 * data.n_cells / data.n_mutations, 0.2, 1))
        mixes["cells"], mixes["clades"] = share, share * min(data.n_cells, data.n_mutations) / 5
        mixes["origins"], mixes["regrafts"] = 1.0, 0.4
        mixes["subclones"] = min(data.n_mutations, data.n_cells**2 / data.n_mutations)
        mixes["cuts"] = 0.22
        mixes["doublets"] = 0.1 * share * (learns and data.has_doublets)
        mixes["deletions"] = 0.4 * (learns and data.n_deletions > 0)
        mixes["rates"], mixes["concentrations"] = 0.4 * (learns and data.learns_rates), learns
        return mixes

    def jump_rate(self, explored: Records) -> float:
        """There is no jump move. Rival trees that the other moves cannot cross show as runs that disagree."""
        return 0.0

    def prepare_jumps(self, explored: Records) -> None:
        """Never called, as the rate is 0."""

    def _split(self, totals: Floats) -> tuple[Floats, Floats]:
        by_cell, by_mutation = np.split(totals[:-1], [2 * self._data.n_cells])
        return by_cell.reshape(2, -1), by_mutation.reshape(2, -1)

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
        run.totals[-1] += n_kept
        kept = np.zeros(n_kept, self._kept)
        kept["state"], kept["trace"] = output.states, unstructured_to_structured(output.traces, TRACE)
        return kept, output.log_weights

    def margins(self, kept: Records) -> Floats:
        n_cells, n_mutations = self.log_odds.shape
        states = kept["state"][..., : self._nowhere + n_mutations]
        margins = margins_of(states, 2 * n_cells, self._nowhere)
        margins[..., 2 * n_cells :][states[..., self._nowhere :] == self._nowhere] = 0
        return np.delete(margins, np.s_[n_cells : 2 * n_cells], axis=2)

    @cached_property
    def _column(self) -> Ints:
        data, column = self._data, np.full(len(self._calls.called), -1)
        column[self._calls.called] = distinct_columns(
            np.vstack([data.calls, data.offsets])[:, : data.n_mutations]
        )[1]
        return column

    def posterior(self, chain: Chain, kept: Records, **shared: Any) -> LearnedPosterior:
        data, called, totals = self._data, self._calls.called, chain.totals.sum(axis=0)
        with np.errstate(invalid="ignore"):
            by_cell, by_mutation = self._split(totals / totals[-1])
        mutation_rates = np.full((2, len(called)), np.nan)
        mutation_rates[:, called] = by_mutation[:, : data.n_mutations]
        stated = [float(rate.mean()) for rate in (self._calls.fn, self._calls.fp)]
        return self.posterior_type(
            states=kept["state"],
            parameters=np.ascontiguousarray(kept["trace"]),
            column=self._column,
            cell_rates=by_cell,
            mutation_rates=mutation_rates,
            given_rates=np.where(self._calls.given[::-1], stated, np.nan),
            learns_rates=data.learns_rates,
            has_doublets=data.has_doublets,
            n_deletions=data.n_deletions,
            least_calls=data.least_calls,
            fitted=json.dumps(self._calls.fitted),
            **shared,
        )
