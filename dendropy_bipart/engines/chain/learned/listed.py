"""The chance that a site has enough calls to be listed.

It is averaged over the site's effect on the false-positive rate. Under a wide spread it comes from the few worst
sites, and the chance at the mean rate would be far too small.
"""

import math

import numpy as np

from ....kernels.arrays import Floats
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rough import rough_exp, rough_log
from ....kernels.simd import fma, load, store

LARGE = 40
"""A mutation in more leaves than this is taken to be listed."""
_LEAST_CHANCE = 1e-4
"""Sites listed against longer odds would come from further out in the tails than the rule below reaches."""
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
POINTS, WEIGHTS = np.append(_POINTS, 0.0), np.append(_WEIGHTS / _WEIGHTS.sum(), 0.0)
"""Gauss's rule for the mean over a standard normal effect. A point without weight fills the vector."""


@routine
def fill_multipliers(logit: float, variance: float, multipliers: Floats) -> None:
    """The odds of an error in a typical cell, at each point."""
    store(multipliers, 0, rough_exp(fma(load(POINTS, 0, LANES), math.sqrt(variance), logit)))


@inline
def _log_factor(least_calls: int, silent: float, odds: float) -> float:
    """`silent` is the chance of no call, and `odds` that of one call over it."""
    return -math.log(max(1 - silent * (1 + odds * (least_calls - 1)), _LEAST_CHANCE)) if least_calls else 0.0


@routine
def log_leaf_factor(least_calls: int, hit: float, silent: float, odds: float) -> float:
    """Minus the log of the chance, if one cell has the mutation. The last two come from `fill_clade_factors`."""
    return _log_factor(least_calls, silent * (1 - hit), odds + hit / (1 - hit))


@routine
def fill_clade_factors(
    least_calls: int, n_cells: int, hit: float, chances: Floats, wanted: int, logs: Floats
) -> tuple[float, float]:
    """Minus the log of the chance, for each number of leaves whose bit is `wanted`.

    `chances` are a cell's of a false call, at each point. Returns the chance of none in all cells but one, and that
    of one over it.
    """
    chance = load(chances, 0, LANES)
    kept = 1.0 - chance
    odds, growth = chance / kept, 1.0 / kept
    silent = load(WEIGHTS, 0, LANES) * rough_exp(rough_log(kept) * float(n_cells - 1))
    none = lane_sum(silent) + 1e-300
    in_others, missed = (none, lane_sum(silent * odds) * (n_cells - 1) / none), 1 - hit
    for size in range(2, len(logs)):
        if not wanted >> size:
            break
        if size <= n_cells:
            silent, missed = silent * growth, missed * (1 - hit)
        if wanted >> size & 1:
            inside, none = min(size, n_cells), lane_sum(silent) + 1e-300
            one = lane_sum(silent * odds) * (n_cells - inside) / none + inside * hit / (1 - hit)
            logs[size] = _log_factor(least_calls, none * missed, one) if missed > 1e-12 else 0.0
    return in_others
