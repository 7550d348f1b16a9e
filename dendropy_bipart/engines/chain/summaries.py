"""Averages over the kept states, with their standard errors."""

from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ...kernels.arrays import Floats

BATCHES = 8
"""Each run is cut into this many batches."""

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

    def shortfall(self, precision: float) -> Floats:
        """Above 1 where a value is too imprecise, or the runs differ on it by more than their noise explains."""
        return np.maximum(self.se / precision, self.between / np.maximum(3 * self.within, precision / 2))


class Summaries(NamedTuple, Generic[Part]):
    """The quantities that are estimated for a set of cells."""

    probability: Part
    """f, for each distinct column."""
    expected: Part
    """The sum of f over the mutations."""
    support: Part
    transfer: Part
