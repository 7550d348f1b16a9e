"""Sums over every path through the candidate trees, at one value of beta."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from ...kernels.arrays import Floats

_SMALLEST_SAFE = 1e-280  # In a smaller sum, terms that underflowed could have mattered.


class Smoothed(NamedTuple):
    """log Y, P(T_l = T) as segments by candidates, and P(T_l differs from T_(l+1))."""

    log_paths: float
    trees: Floats
    breaks: Floats


def _log_sum(values: Floats) -> float:
    peak = values.max()
    return float(peak + np.log(np.exp(values - peak).sum())) if peak > -np.inf else -np.inf


def smooth(
    log_likelihoods: Floats, distances: NDArray[np.int16], beta: float, advance: Callable[[float], None]
) -> Smoothed:
    """Run the forward and backward passes in logs. Y sums likelihood times q^(summed d) over paths.

    Changes of tree are summed apart from stays, so that a small chance of a break is not the
    difference of two numbers near one. `advance` is told each further share of the work.
    """
    log_weights = -beta * (np.arange(distances.max() + 1.0) - 1)  # Of q^d / q.
    log_weights[0] = -np.inf
    weights = np.exp(log_weights)[distances]

    def changes(message: Floats) -> Floats:
        """Return, for each tree, the log of the sum over all other trees of message times q^d."""
        sums = weights @ np.exp(message)
        result = np.log(np.maximum(sums, _SMALLEST_SAFE))
        redo = np.flatnonzero(sums < _SMALLEST_SAFE)
        for start in range(0, len(redo), 256):
            rows = redo[start : start + 256]
            result[rows] = logsumexp(log_weights[distances[rows]] + message, axis=1)
        return result - beta

    share = 0.5 / (len(log_likelihoods) - 1)
    forward = np.empty_like(log_likelihoods)  # Each row sums to one.
    arriving, log_paths = np.zeros(len(distances)), 0.0
    for segment, own in enumerate(log_likelihoods):
        if segment:
            advance(share)
            arriving = np.logaddexp(forward[segment - 1], changes(forward[segment - 1]))
        step = _log_sum(arriving + own)
        forward[segment] = arriving + own - step
        log_paths += step

    trees, breaks = np.empty_like(forward), np.empty(len(forward) - 1)
    trees[-1] = np.exp(forward[-1])
    backward = np.zeros(len(distances))
    for segment in range(len(forward) - 2, -1, -1):
        advance(share)
        staying = backward + log_likelihoods[segment + 1]
        staying -= staying.max()
        changing = changes(staying)
        backward = np.logaddexp(staying, changing)
        total = _log_sum(forward[segment] + backward)
        trees[segment] = np.exp(forward[segment] + backward - total)
        breaks[segment] = np.exp(_log_sum(forward[segment] + changing) - total)
    return Smoothed(log_paths, trees, breaks)
