"""The chain's answer: kept states, from which any value can be estimated with its standard error."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ...errors import duration
from ...kernels.arrays import Bools, Floats, Indices, Ints, Records
from ...model.cell_sets import CellSets
from ...model.clades import Clades
from ...model.posterior import CladeValues, Estimate
from .summaries import Average, Summaries

if TYPE_CHECKING:
    from .findings.finder import Finder
    from .kept import KeptStates

MANY_CELLS = 100
"""From so many on, if they outnumber the mutations, few exact sets of cells have any support."""


class Estimates(Protocol):
    """What a model takes from its kept states."""

    column_of: Ints
    """Each mutation's column of a summary."""

    def summaries(self, sets: CellSets) -> Summaries[Average]: ...

    def support(self, sets: CellSets) -> Average:
        """As in the summaries, but it may be quicker."""

    def commonest_sets(self, mutations: Ints) -> Bools: ...

    def frequent_clades(self, *, in_any_run: bool) -> CellSets:
        """The non-trivial clades of more than half the states: of all runs together, or of any one."""


@dataclass(eq=False, kw_only=True)
class ChainPosterior:
    states: Indices
    """Runs by states by the length of one."""
    log_weights: Floats
    inverse_temperatures: Floats
    mixes: Records
    sweeps: int
    """Made by each run after warm-up."""
    seed: int
    precision: float
    r_hat: float = np.nan
    """The largest among the `traces`."""
    runs_agree: bool = False
    """On those, and on every clade that any of them favours. Without it no value is converged."""
    largest_se: float = np.nan
    more_seconds: float = np.nan
    """The predicted time still needed; 0 once every value is precise enough, NaN if unknown."""
    threads: int | None = None

    method = "mcmc"

    @property
    def estimator(self) -> Estimates:
        raise NotImplementedError

    @property
    def kept(self) -> "KeptStates":
        raise NotImplementedError

    @property
    def called(self) -> Bools:
        """Which mutations are in the states."""
        raise NotImplementedError

    @cached_property
    def findings(self) -> "Finder":
        from .findings.finder import Finder

        return Finder(self.kept, self.called, self._estimate)

    def traces(self) -> list[Floats]:
        """The numbers, runs by states, on which the runs must agree."""
        return [self.log_weights]

    def shared_traces(self) -> list[Floats]:
        """If the runs learn from one another, numbers that could drift in all of them alike."""
        return []

    def values(self, sets: CellSets) -> CladeValues:
        summaries, columns = self.estimator.summaries(sets), self.estimator.column_of
        probability = Average(*(np.take(array, columns, axis=1) for array in summaries.probability))
        return CladeValues(
            probability=self._estimate(probability),
            support=self._estimate(summaries.support).without(sets.trivial),
            transfer=self._estimate(summaries.transfer).without(sets.trivial),
            expected_se=summaries.expected.se,
        )

    def pairs(self, sets: Bools, mutations: Ints) -> Estimate:
        distinct, which = np.unique(sets, axis=0, return_inverse=True)
        probability = self.estimator.summaries(CellSets.from_rows(distinct)).probability
        return self._estimate(probability.at((which.ravel(), self.estimator.column_of[mutations])))

    def favourites(self, mutations: Ints) -> Bools:
        return self.estimator.commonest_sets(mutations)

    def majority(self) -> CellSets:
        return self.estimator.frequent_clades(in_any_run=False)

    def consensus(self) -> Clades:
        """The clone tree for many cells, else the majority tree; and no clade from a run stopped in warm-up."""
        n_cells, n_mutations, _ = self.kept.shape
        if not self.sweeps:
            return Clades.from_sets(CellSets.none(n_cells))
        many = n_cells >= MANY_CELLS and n_cells > n_mutations
        return self.findings.clones.clades() if many else Clades.from_sets(self.majority())

    def chosen_settings(self) -> dict[str, Any]:
        return {"seed": self.seed, "runs": len(self.states)}

    def verdict(self) -> str:
        n_levels = len(self.inverse_temperatures)
        levels = "1 temperature" if n_levels == 1 else f"{n_levels} temperatures"
        effort = f"{len(self.states)} runs of {self.sweeps:,} sweeps at {levels}, --seed {self.seed}"
        if self.more_seconds == 0:
            return f"Sampled: the runs agree, and the largest standard error is {self.largest_se:.2g} ({effort})."
        if not self.sweeps:
            text = f"Not converged: the chain was still warming up, so no value can be trusted (--seed {self.seed})."
            if np.isnan(self.more_seconds):
                return text
            return f"{text} It needs at least {duration(self.more_seconds)} more."
        cause = (
            f"the largest standard error is {self.largest_se:.2g}, and --precision is {self.precision:g}"
            if self.runs_agree
            else "the runs have not been shown to agree, so no value can be trusted"
        )
        floor = "about" if self.runs_agree else "at least"
        return f"Not converged: {cause} ({effort}). It needs {floor} {duration(self.more_seconds)} more."

    def _estimate(self, average: Average) -> Estimate:
        converged = (average.shortfall(self.precision) <= 1) & self.runs_agree
        return Estimate(np.minimum(average.mean, 1.0), average.se, converged)
