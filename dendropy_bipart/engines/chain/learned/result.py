"""The chain's answer under the learned model."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ....kernels.arrays import Bools, Floats, Ints, Records
from ....model.cell_sets import CellSets
from ....model.learned import Learned
from ....model.posterior import CladeValues
from ..result import ChainPosterior

if TYPE_CHECKING:
    from ..kept import KeptStates
    from .estimator import Estimator

_INTERVAL = (0.025, 0.975)


@dataclass(eq=False, kw_only=True)
class LearnedPosterior(ChainPosterior):
    parameters: Records
    """A `TRACE` for each state."""
    packing: Ints
    """That of the states, if they are large; else empty."""
    column: Ints
    """Each mutation's distinct column, or -1 if it has no call and takes no part."""
    cell_rates: Floats
    mutation_rates: Floats
    given_rates: Floats
    """Each has fn and then fp; NaN for a rate that was not given."""
    learns_rates: bool
    has_doublets: bool
    n_deletions: int
    least_calls: int
    fitted: str
    """JSON: what was estimated before sampling."""

    @cached_property
    def estimator(self) -> "Estimator":
        from .estimator import Estimator

        return Estimator(self.kept, self.column)

    @property
    def called(self) -> Bools:
        return self.column >= 0

    @cached_property
    def kept(self) -> "KeptStates":
        from ..kept import KeptStates, Shape, unpacking

        return KeptStates(self.states, Shape.of(*self._sizes), self.threads, unpacking(self.packing))

    @property
    def _sizes(self) -> tuple[int, int, int]:
        """The cells, the mutations and the deletions of a state."""
        return self.cell_rates.shape[1], int(self.called.sum()), self.n_deletions

    def traces(self) -> list[Floats]:
        rates = [np.log(self.parameters[name], dtype=float) for name in ("fn", "fp") if self.learns_rates]
        return [self.log_weights, *rates]

    def values(self, sets: CellSets) -> CladeValues:
        estimator = self.estimator
        expected, placed = estimator.summaries(sets).expected.mean, estimator.placed(sets)
        return replace(super().values(sets), expected=expected, placed=placed[estimator.column_of])

    def learned(self) -> Learned:
        events, called = self.estimator.events, self.called
        draws = {name: self.parameters[name].ravel() for name in self.parameters.dtype.names}
        if not self.learns_rates:
            draws = {name: values for name, values in draws.items() if name.startswith("concentration")}
        counted = {"doublets": self.has_doublets, "losses": self.n_deletions > 0, "strays": True}
        draws |= {
            name: counts for name, counts in zip(counted, events.by_state.T, strict=True) if counted[name]
        }
        loss, stray = np.full((2, len(called)), np.nan)
        loss[called], stray[called] = events.loss, events.stray
        return Learned(
            names=tuple(draws),
            estimates=np.array(
                [(values.mean(dtype=float), *np.quantile(values, _INTERVAL)) for values in draws.values()]
            ),
            given_rates=self.given_rates,
            fitted=json.loads(self.fitted),
            least_calls=self.least_calls,
            cell_rates=self.cell_rates,
            mutation_rates=self.mutation_rates,
            doublet=events.doublet,
            loss=loss,
            stray=stray,
        )
