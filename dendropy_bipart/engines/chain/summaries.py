"""Averages over the kept states, with their standard errors."""

from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ...kernels.arrays import Floats

BATCHES = 8
"""Each run is cut into this many batches."""
_DISCORD = 3
"""How many times the error within runs that between them may be."""

Part = TypeVar("Part")


class Average(NamedTuple):
    """Three arrays of one shape, with a row for each set of cells."""

    mean: Floats
    between: Floats
    """The standard error from the differences between runs."""
    within: Floats
    """The standard error from the differences between each run's batches."""

    @property
    def se(self) -> Floats:
        return np.maximum(self.between, self.within)

    def at(self, index: Any) -> "Average":
        return Average(*(array[index] for array in self))

    def pooled(self, n_runs: int) -> "Average":
        """With one error from all runs' batches together, unless the runs differ by more than their noise explains.

        For values by the thousand. Among so many, some error between a few runs is always far too large by chance.
        """
        freedom = n_runs * (BATCHES - 1)
        se = np.sqrt(((n_runs - 1) * self.between**2 + freedom * self.within**2) / (n_runs - 1 + freedom))
        is_noise = self.between <= _DISCORD * self.within
        return Average(self.mean, np.where(is_noise, se, self.between), np.where(is_noise, se, self.within))

    def shortfall(self, precision: float) -> Floats:
        """Above 1 where a value is too imprecise, or the runs differ on it by more than their noise explains."""
        return np.maximum(
            self.se / precision, self.between / np.maximum(_DISCORD * self.within, precision / 2)
        )


class Summaries(NamedTuple, Generic[Part]):
    """The quantities that are estimated for a set of cells."""

    probability: Part
    """f, for each distinct column."""
    expected: Part
    """The sum of f over the mutations."""
    support: Part
    transfer: Part
