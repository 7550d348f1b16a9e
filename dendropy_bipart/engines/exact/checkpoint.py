"""What the exact engine saves in order to resume."""

from dataclasses import dataclass

from ...kernels.arrays import Ints
from .totals import Totals


@dataclass
class ExactCheckpoint:
    """What a pass has summed and what it has left."""

    threshold: float
    careful: bool
    units: Ints
    """One to a row, padded with -2."""
    done: float
    dropped: float
    totals: Totals

    method = "exact"
