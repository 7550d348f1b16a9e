"""`Observations`: the data as they were seen, before any error model."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..kernels.arrays import Floats, Ints

MISSING = 3

Kind = Literal["calls", "probabilities", "counts", "likelihoods"]


@dataclass(frozen=True, eq=False)
class Observations:
    """Read-only arrays of cells by mutations.

    - calls: one of int8, with 0, 1 and `MISSING`.
    - probabilities: one of float32, with NaN for missing.
    - counts: mutant reads and all reads, as unsigned integers. Both are 0 where missing.
    - likelihoods: the logs for reference only, both alleles and mutant only, as float32 with the largest
      of the three at 0. All are NaN where missing.
    """

    kind: Kind
    arrays: tuple[NDArray[Any], ...]

    def __post_init__(self) -> None:
        for array in self.arrays:
            array.flags.writeable = False

    @classmethod
    def compact(cls, kind: Kind, *arrays: Floats) -> "Observations":
        """From checked arrays of floats in which NaN is missing."""
        values = np.array(arrays)
        missing = np.isnan(values).any(axis=0)
        dtype: Any = np.float32
        if kind == "calls":
            values[:, missing], dtype = MISSING, np.int8
        elif kind == "counts":
            values[:, missing] = 0
            dtype = np.min_scalar_type(int(min(values.max(), 2.0**63)))
        elif kind == "likelihoods":
            with np.errstate(invalid="ignore"):
                values -= values.max(axis=0)
            values[:, np.isnan(values).any(axis=0) | ~values.any(axis=0)] = np.nan
        return cls(kind, tuple(values.astype(dtype, order="C")))

    def of_cells(self, rows: Ints) -> "Observations":
        return replace(self, arrays=tuple(array[rows] for array in self.arrays))
