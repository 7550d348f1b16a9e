"""What an engine returns: something that answers questions about sets of cells."""

from dataclasses import dataclass
from typing import Protocol

from ..kernels.arrays import Bools, Floats, Ints
from ..runtime.settings import Settings


@dataclass(frozen=True, eq=False)
class Estimate:
    """Values, their standard errors, and which of them meet the accuracy asked for."""

    value: Floats
    se: Floats
    converged: Bools

    def at(self, rows: Ints, columns: Ints) -> "Estimate":
        return Estimate(self.value[rows, columns], self.se[rows, columns], self.converged[rows, columns])


@dataclass(frozen=True, eq=False)
class CladeValues:
    """One row for each set of cells asked about. A value that the engine lacks is NaN."""

    probability: Estimate
    """f, with a column for each mutation."""
    support: Estimate
    transfer: Estimate
    expected_se: Floats
    """The standard error of the sum of f over the mutations."""


class Posterior(Protocol):
    @property
    def method(self) -> str: ...

    def values(self, sets: Bools) -> CladeValues:
        """Everything about the sets of cells in the rows of `sets`."""

    def pairs(self, sets: Bools, mutations: Ints) -> Estimate:
        """f of each row of `sets` with the mutation beside it."""

    def favourites(self, mutations: Ints) -> Bools:
        """For each of these mutations, the likeliest set of cells found."""

    def majority(self) -> Bools:
        """The non-trivial clades whose support exceeds one half."""

    def replay(self, settings: Settings) -> Settings:
        """The settings that repeat the run: those given, with what the engine chose filled in."""

    def verdict(self) -> str:
        """How accurate the values are, in plain words."""
