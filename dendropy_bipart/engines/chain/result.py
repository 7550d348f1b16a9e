"""The chain's answer: kept states, from which any value can be estimated with its standard error."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...errors import duration
from ...kernels.arrays import Bools, Floats, Indices, Ints
from ...model.posterior import CladeValues, Estimate
from ...runtime.settings import Settings

if TYPE_CHECKING:
    from .published.estimator import Estimator

EXPECTED, SUPPORT, TRANSFER = -3, -2, -1
"""The last columns of a summary; before them stands f for each group of identical columns."""
MEAN, BETWEEN, WITHIN = range(3)
"""The rows of a summary: the estimate, and its standard error from the runs and from the batches."""


def shortfall(summaries: Floats, precision: float) -> Floats:
    """Above 1 where a value is too imprecise, or the runs differ on it by more than their noise explains."""
    between, within = summaries[:, BETWEEN], summaries[:, WITHIN]
    return np.maximum(
        np.maximum(between, within) / precision, between / np.maximum(3 * within, precision / 2)
    )


@dataclass(eq=False)
class ChainPosterior:
    log_odds: Floats = field(metadata={"stored": False})
    states: Indices
    """Runs by states by the length of one."""
    log_weights: Floats
    heats: Floats
    mixes: Floats
    sweeps: int
    """Made by each run after warm-up."""
    seed: int
    precision: float
    r_hat: float = np.nan
    """Of the log weight."""
    runs_agree: bool = False
    """On the log weight, and on every clade that any of them favours. Without it no value is converged."""
    largest_se: float = np.nan
    more_seconds: float = np.nan
    """The predicted time still needed; 0 once every value is precise enough, NaN if unknown."""
    threads: int | None = field(default=None, metadata={"stored": False})

    method = "mcmc"

    @cached_property
    def estimator(self) -> "Estimator":
        from .published.estimator import Estimator

        return Estimator(self.log_odds, self.states, self.threads)

    def values(self, sets: Bools) -> CladeValues:
        summaries = self.estimator.summaries(sets)
        estimate, sizes = self._estimate(summaries), sets.sum(axis=1)
        trivial = (sizes < 2) | (sizes == sets.shape[1])

        def part(columns: Ints | int) -> Estimate:
            return Estimate(*(np.take(array, columns, axis=1) for array in vars(estimate).values()))

        def of_clades(column: int) -> Estimate:
            whole = part(column)
            blank = np.where(trivial, np.nan, 0.0)
            return Estimate(whole.value + blank, whole.se + blank, whole.converged | trivial)

        return CladeValues(
            part(self.estimator.group_of), of_clades(SUPPORT), of_clades(TRANSFER), part(EXPECTED).se
        )

    def pairs(self, sets: Bools, mutations: Ints) -> Estimate:
        distinct, which = np.unique(sets, axis=0, return_inverse=True)
        estimate = self._estimate(self.estimator.summaries(distinct))
        return estimate.at(which.ravel(), self.estimator.group_of[mutations])

    def favourites(self, mutations: Ints) -> Bools:
        return self.estimator.commonest_sets(mutations)

    def majority(self) -> Bools:
        return self.estimator.frequent_clades(in_any_run=False)

    def replay(self, settings: Settings) -> Settings:
        return replace(settings, seed=self.seed, runs=len(self.states))

    def verdict(self) -> str:
        levels = "1 heat" if len(self.heats) == 1 else f"{len(self.heats)} heats"
        effort = f"{len(self.states)} runs of {self.sweeps:,} sweeps at {levels}, --seed {self.seed}"
        if self.more_seconds == 0:
            return f"Sampled: the runs agree, and the largest standard error is {self.largest_se:.2g} ({effort})."
        if not self.sweeps:
            return f"Not converged: the chain was still warming up, so no value can be trusted (--seed {self.seed})."
        cause = (
            f"the largest standard error is {self.largest_se:.2g}, and --precision is {self.precision:g}"
            if self.runs_agree
            else "the runs have not been shown to agree, so no value can be trusted"
        )
        floor = "about" if self.runs_agree else "at least"
        return f"Not converged: {cause} ({effort}). It needs {floor} {duration(self.more_seconds)} more."

    def _estimate(self, summaries: Floats) -> Estimate:
        converged = (shortfall(summaries, self.precision) <= 1) & self.runs_agree
        return Estimate(np.minimum(summaries[:, MEAN], 1.0), summaries[:, BETWEEN:].max(axis=1), converged)
