"""What the two samplers of the learned model share: the data, the kept records and the result."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured
from scipy.special import betaln, expit, gammaln

from ....errors import InputError
from ....kernels.arrays import Bools, Floats, Indices, Ints, Records, distinct_columns
from ....model.soft_calls import SoftCalls
from ..chain import Chain
from ..model import Probed, Run
from ..packing import LEAST_PACKED_BYTES, SHRINKAGE, packing_of
from .data import Data, new_data
from .records import TRACE, Output
from .result import LearnedPosterior

FIRST_SPREAD, FIRST_CONCENTRATION = 0.3, 0.5
_HOPEFUL_FP = 1e-3
"""Starts are built as if false positives were at least this common, as they are wherever strays are."""


def kept_bytes(state_bytes: int) -> float:
    """The memory to keep a state and its trace, with room to grow."""
    return 1.25 * (state_bytes / (SHRINKAGE if state_bytes >= LEAST_PACKED_BYTES else 1) + TRACE.itemsize)


def scale_moves(mixes: Records, factor: float, powers: dict[str, float]) -> None:
    """Multiply the amount of each move by its power of the factor."""
    for move, power in powers.items():
        mixes[move] *= factor**power


class LearnedSampler(ABC):
    """What is kept of a replica is its `state`, and a `trace` of its parameters."""

    posterior_type: type[LearnedPosterior]
    probed: Probed | None = None
    """There are no jumps. Rival trees that the other moves cannot cross show as runs that disagree."""
    _replica: np.dtype[Any]
    _n_parents: int
    _nowhere: int
    """A state begins with the parents of so many leaves and nodes. This stands for none."""

    def __init__(self, calls: SoftCalls, assume: Collection[str] = (), *, data: Data | None = None) -> None:
        """`data` replaces what is made of the other two."""
        if not calls.called.any():
            raise InputError(
                "no mutation is called in any cell, so there is nothing to learn from. Check the file."
            )
        self._calls, self._data = calls, data or new_data(calls, assume)
        data = self._data
        soft, (fn, fp) = data.calls[:, : data.n_mutations], expit(data.centres)
        fp = max(fp, _HOPEFUL_FP * data.learns_rates)
        self.log_odds = np.log((1 - fn) * soft + fn * (1 - soft)) - np.log(fp * soft + (1 - fp) * (1 - soft))
        self.log_odds[soft == 0.5] = 0.0

    @staticmethod
    def states_needed(n_cells: int, n_mutations: int) -> float:
        """Among values by the hundred thousand, some error between runs is over twice the true one by chance."""
        return 3.0 if n_mutations > n_cells else 1.5

    @abstractmethod
    def replica_of(self, matrix: Bools, cooled: Records | None = None) -> Records: ...

    def first_replica(self) -> Records:
        """Every mutation is in every cell."""
        return self.replica_of(np.ones(self.log_odds.shape, bool))

    @property
    def _kept(self) -> np.dtype[Any]:
        return np.dtype([("state", self._replica["state"]), ("trace", TRACE)])

    def as_kept(self, replicas: Records) -> Records:
        kept = np.zeros(replicas.shape, self._kept)
        kept["state"], kept["trace"] = replicas["state"], np.nan
        return kept

    def packing(self, replicas: Records) -> Ints:
        return packing_of(replicas["state"])

    def log_priors(self, kept: Records) -> Floats:
        return np.apply_along_axis(self._log_prior, -1, kept["state"])

    def _log_prior(self, state: Indices) -> float:
        n_cells, parents = self._data.n_cells, state[: self._n_parents]
        n_doublets = np.count_nonzero(parents[n_cells : 2 * n_cells] != self._nowhere)
        degrees = np.unique(parents[parents != self._nowhere], return_counts=True)[1]
        trees = np.sum(gammaln(degrees - 0.5) - gammaln(0.5)) - gammaln(n_cells + n_doublets - 0.5)
        weights = np.add(self._data.doublet_prior, (n_doublets, n_cells - n_doublets))
        return float(trees + betaln(*weights) + n_doublets * np.log(2))  # Either half may come first.

    def _keep(self, run: Run, states: Indices, output: Output) -> tuple[Records, Floats]:
        kept = np.zeros(len(output.log_weights), self._kept)
        kept["state"], kept["trace"] = states, unstructured_to_structured(output.traces, TRACE)
        run.totals[-1] += len(kept)
        return kept, output.log_weights

    def _split(self, totals: Floats) -> tuple[Floats, Floats]:
        by_cell, by_mutation = np.split(totals[:-1], [2 * self._data.n_cells])
        return by_cell.reshape(2, -1), by_mutation.reshape(2, -1)

    @cached_property
    def _column(self) -> Ints:
        data, column = self._data, np.full(len(self._calls.called), -1)
        which = distinct_columns(np.vstack([data.calls, data.offsets])[:, : data.n_mutations])[1]
        first = np.unique(which, return_index=True)[1]
        rank = np.argsort(np.argsort(first))  # In order, they are counted faster.
        column[self._calls.called] = rank[which]
        return column

    def posterior(self, chain: Chain, kept: Records, **shared: Any) -> LearnedPosterior:
        data, called, totals = self._data, self._calls.called, chain.totals.sum(axis=0)
        with np.errstate(invalid="ignore"):
            by_cell, by_mutation = self._split(totals / totals[-1])
        mutation_rates = np.full((2, len(called)), np.nan)
        mutation_rates[:, called] = by_mutation[:, : data.n_mutations]
        stated = [float(rate.mean()) for rate in (self._calls.fn, self._calls.fp)]
        return self.posterior_type(
            packing=chain.packing,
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
