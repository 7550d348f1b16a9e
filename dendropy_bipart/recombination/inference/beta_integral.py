"""Averaging over beta from zero to infinity, under an exponential prior.

With beta = exp(t - exp(-t)), the integrand falls off doubly exponentially at both ends of t, so the
trapezoid rule converges very quickly. The step is halved, where there is mass, until nothing moves.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline

from ...kernels.arrays import Floats
from ..prior.gibbs import MAX_BETA
from .forward_backward import Smoothed

USUAL_EVALUATIONS = 80
"""How many values of beta an average takes: from about 55 to 145."""

_FIRST = -4.0  # beta is 4e-26 here.
_NEGLIGIBLE = 25.0  # In logs, below the peak.
_TOLERANCE = 1e-6


class Averaged(NamedTuple):
    """The evidence, the averages over beta, and beta's posterior: `beta`, `density`, `cumulative`."""

    log_evidence: float
    trees: Floats
    breaks: Floats
    mean: float
    posterior: pd.DataFrame


def _beta_and_log_slope(t: Floats | float) -> tuple[Floats, Floats]:
    log_beta = t - np.exp(-t)
    return np.exp(log_beta), log_beta + np.log1p(np.exp(-t))


class _Sums:
    """Running sums over the nodes so far, all divided by exp(peak)."""

    def __init__(
        self, smooth: Callable[[float], Smoothed], log_z: Callable[[float], float], rate: float
    ) -> None:
        self._smooth, self._log_z, self._rate = smooth, log_z, rate
        self._log_least_z = log_z(MAX_BETA)
        self.heights: dict[float, float] = {}  # The log of the integrand, by t.
        self.peak = -math.inf
        self.totals = [np.zeros(())] * 4  # Weight, beta, breaks and trees.

    def add(self, t: float) -> float:
        """Add a node, and return the log of a bound on the integral beyond it."""
        beta, log_slope = map(float, _beta_and_log_slope(t))
        result = self._smooth(beta)
        decayed = result.log_paths - self._rate * beta
        height = self.heights[t] = decayed + math.log(self._rate) + log_slope - self._log_z(beta)
        peak = max(self.peak, height)
        self.totals = [
            total * math.exp(self.peak - peak) + math.exp(height - peak) * np.asarray(value)
            for total, value in zip(self.totals, (1.0, beta, result.breaks, result.trees), strict=True)
        ]
        self.peak = peak
        return decayed - self._log_least_z  # Y only falls as beta grows.

    def estimates(self, step: float) -> list[Floats]:
        """Return the logs of the evidence and of the mean of beta, then the averaged probabilities."""
        weight, beta, breaks, trees = self.totals
        return [self.peak + np.log(weight * step), np.log(beta / weight), breaks / weight, trees / weight]

    def nodes(self) -> tuple[Floats, Floats]:
        points = sorted(self.heights)
        return np.array(points), np.array([self.heights[t] for t in points])


def average_over_beta(
    smooth: Callable[[float], Smoothed], log_z: Callable[[float], float], rate: float
) -> Averaged:
    """Weight each beta by rate * exp(-rate * beta) * Y / Z."""
    sums, step, t = _Sums(smooth, log_z, rate), 0.25, _FIRST
    while sums.add(t) > sums.peak - _NEGLIGIBLE:
        t += step
    latest = sums.estimates(step)
    for _ in range(30):
        points, heights = sums.nodes()
        # A narrow peak can hide beside any node that is higher than both of its neighbours.
        wanted = heights > sums.peak - _NEGLIGIBLE
        wanted[1:-1] |= (heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:])
        hidden = (wanted[1:-1] & (np.diff(heights, 2) < -_NEGLIGIBLE)).any()
        step /= 2
        # Every point of the finer grid between a wanted node and its neighbours.
        for index in np.flatnonzero(wanted[:-1] | wanted[1:]):
            for t in np.arange(points[index] + step, points[index + 1], step).tolist():
                sums.add(t)
        previous, latest = latest, sums.estimates(step)
        moved = max(np.abs(new - old).max(initial=0) for new, old in zip(latest, previous, strict=True))
        if moved < _TOLERANCE and not hidden:
            log_evidence, log_mean, breaks, trees = latest
            return Averaged(float(log_evidence), trees, breaks, math.exp(log_mean), _posterior(*sums.nodes()))
    raise ArithmeticError("The integral over beta did not settle.")


def _posterior(points: Floats, heights: Floats) -> pd.DataFrame:
    """Tabulate the posterior on a fine grid, from a spline through the log of the integrand."""
    heights = heights - heights.max()
    inside = np.flatnonzero(heights > -_NEGLIGIBLE)
    span = slice(max(inside[0] - 1, 0), inside[-1] + 2)
    points, heights = points[span], heights[span]
    grid = np.interp(np.linspace(0, len(points) - 1, 200_001), np.arange(len(points)), points)
    integrand = np.exp(CubicSpline(points, heights)(grid))
    cumulative = cumulative_trapezoid(integrand, grid, initial=0)
    beta, log_slope = _beta_and_log_slope(grid)
    density = integrand / np.exp(log_slope) / cumulative[-1]
    table = pd.DataFrame({"beta": beta, "density": density, "cumulative": cumulative / cumulative[-1]})
    # Rows evenly along the grid draw the curve, and rows evenly in probability give the quantiles.
    quantiles = np.searchsorted(table["cumulative"], np.linspace(0, 1, 1001))
    return table.iloc[np.union1d(np.arange(0, len(grid), 200), quantiles)].reset_index(drop=True)
