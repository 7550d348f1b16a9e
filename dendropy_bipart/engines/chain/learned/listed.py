"""The chance that a site has enough calls to be listed.

It is averaged over the site's effect on the false-positive rate. Under a wide spread it comes from the few worst
sites, and the chance at the mean rate would be far too small.
"""

import math

import numpy as np

from ....kernels.arrays import Floats
from ....kernels.jit import inline, routine

LARGE = 40
"""A mutation in more leaves than this is taken to be listed."""
_LEAST_CHANCE = 1e-4
"""Sites listed against longer odds would come from further out in the tails than the rule below reaches."""
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
POINTS, WEIGHTS = tuple(_POINTS), tuple(_WEIGHTS / _WEIGHTS.sum())
"""Gauss's rule for the mean over a standard normal effect."""


@routine
def fill_multipliers(logit: float, variance: float, multipliers: Floats) -> None:
    """The odds of an error in a typical cell, at each point."""
    for index in range(len(POINTS)):
        multipliers[index] = math.exp(logit + math.sqrt(variance) * POINTS[index])


@inline
def _log_factor(least_calls: int, silent: float, odds: float) -> float:
    """`silent` is the chance of no call, and `odds` that of one call over it."""
    return -math.log(max(1 - silent * (1 + odds * (least_calls - 1)), _LEAST_CHANCE)) if least_calls else 0.0


@routine
def false_calls(n_cells: int, chances: Floats) -> tuple[float, float]:
    """In so many cells, with a cell's chance at each point: the chance of no false call, and of one over that."""
    none = one = 1e-300
    for index in range(len(POINTS)):
        silent = WEIGHTS[index] * math.exp(n_cells * math.log1p(-chances[index]))
        none, one = none + silent, one + silent * n_cells * chances[index] / (1 - chances[index])
    return none, one / none


@routine
def log_leaf_factor(least_calls: int, hit: float, silent: float, odds: float) -> float:
    """Minus the log of the chance, if one cell has the mutation. The last two are `false_calls` in the others."""
    return _log_factor(least_calls, silent * (1 - hit), odds + hit / (1 - hit))


@routine
def log_clade_factor(least_calls: int, n_cells: int, size: int, hit: float, chances: Floats) -> float:
    size = min(size, n_cells)
    missed = (1 - hit) ** size
    if missed < 1e-12:
        return 0.0
    silent, odds = false_calls(n_cells - size, chances)
    return _log_factor(least_calls, silent * missed, odds + size * hit / (1 - hit))
