"""What an engine returns: something that answers questions about sets of cells."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..kernels.arrays import Bools, Floats, Ints
from .cell_sets import CellSets

FAIR_PROBABILITY = 0.05
"""The least probability at which a place is named. The best of many hopeless ones is arbitrary."""
SURE_PROBABILITY = 0.95


@dataclass(frozen=True, eq=False)
class Estimate:
    """Values, their standard errors, and which of them meet the accuracy asked for."""

    value: Floats
    se: Floats
    converged: Bools

    def at(self, rows: Ints, columns: Ints) -> "Estimate":
        return Estimate(self.value[rows, columns], self.se[rows, columns], self.converged[rows, columns])

    def without(self, undefined: Bools) -> "Estimate":
        """With NaN for the values that have no meaning, and so cannot be short of any accuracy."""
        blank = np.where(undefined, np.nan, 0.0)
        return Estimate(self.value + blank, self.se + blank, self.converged | undefined)


@dataclass(frozen=True, eq=False)
class CladeValues:
    """One row for each set of cells asked about. A value that the engine lacks is NaN."""

    probability: Estimate
    """f, with a column for each mutation."""
    support: Estimate
    transfer: Estimate
    expected_se: Floats
    """The standard error of the expected number of mutations."""
    expected: Floats | None = None
    placed: Floats | None = None
    """That number, and the probability that each mutation seeds any of the sets.

    They are None where they are sums of f. Through doublets, one branch may match several sets.
    """


class Posterior(Protocol):
    @property
    def method(self) -> str: ...

    def values(self, sets: CellSets) -> CladeValues:
        """Everything about these sets of cells."""

    def pairs(self, sets: Bools, mutations: Ints) -> Estimate:
        """f of each row of `sets` with the mutation beside it."""

    def favourites(self, mutations: Ints) -> Bools:
        """For each of these mutations, the likeliest set of cells found."""

    def majority(self) -> CellSets:
        """The non-trivial clades whose support exceeds one half."""

    def chosen_settings(self) -> dict[str, Any]:
        """The settings that the engine chose. With those given, they repeat the run."""

    def verdict(self) -> str:
        """How accurate the values are, in plain words."""
