"""The distance between two independent uniform topologies, for any number of taxa."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, xlogy

from ...kernels.arrays import Floats
from .topologies import count_topologies
from .transfer import Spectrum


class Moments(NamedTuple):
    """Mean and variance of d(T1,T2), and its covariance with d(T2,T3)."""

    mean: float
    variance: float
    covariance: float


def _log_factorials(count: int) -> Floats:
    return gammaln(np.arange(count + 1) + 1.0)


def _log_rooted(count: int) -> Floats:
    """Return log (2m-3)!!, of the number of rooted binary topologies, for m from 0 to `count`."""
    return np.array([math.log(count_topologies(leaves + 1)) for leaves in range(count + 1)])


def _log_marked_splits(taxa: int) -> Floats:
    """Return log E[binom(shared splits, k)] for k from 0 to N-3.

    Two trees with k marked common splits are one tree with k internal edges, resolved twice. Rooted
    at a leaf, that tree is a partition of N-1+k items into k+1 sets of children, and a set of j
    has (2j-3)!! resolutions. So the count is a coefficient of W^(k+1) / (k+1)!, where
    W(z) = sum over j >= 2 of ((2j-3)!!)^2 z^j / j!.
    """
    factorial = _log_factorials(2 * taxa)
    series = (2 * _log_rooted(taxa - 1) - factorial[:taxa])[2:]  # Of W / z^2.
    gap = np.subtract.outer(np.arange(len(series)), np.arange(len(series)))
    convolution = np.where(gap >= 0, series[gap], -np.inf)
    power, coefficients = series, []
    for size in range(taxa - 3, -1, -1):
        coefficients.append(power[size])
        terms = convolution[:size, :size] + power[:size]
        peak = terms.max(axis=1, initial=-np.inf)
        power = peak + np.log(np.exp(terms - peak[:, None]).sum(axis=1))
    marked = np.arange(taxa - 2)
    counts = np.array(coefficients) + factorial[taxa - 1 + marked] - factorial[marked + 1]
    return counts - 2 * math.log(count_topologies(taxa))


class IndependentPairs:
    """The approximation that treats successive distances as independent: G becomes its mean."""

    def __init__(self, taxa: int) -> None:
        edges = taxa - 3
        factorial = _log_factorials(edges)
        both = _log_marked_splits(taxa)[:-1] + math.log(count_topologies(taxa))
        identical = (factorial[-1] - factorial - factorial[::-1])[:-1]
        # Taking out the identical pair here, term by term, spares a cancellation at large beta.
        self._log_terms = both + np.log1p(-np.exp(identical - both))
        self._marked = np.arange(edges)

    def spectrum(self, beta: float, segments: int) -> Spectrum:
        """Return the mean of G as the only eigenvalue, whatever the number of segments."""
        terms = self._log_terms + xlogy(self._marked, -math.expm1(-beta)) - beta * self._marked[::-1]
        peak = terms.max()
        return Spectrum(float(peak + np.log(np.exp(terms - peak).sum())) - beta, np.ones(1), np.ones(1))


@lru_cache(maxsize=16)
def independent_pairs(taxa: int) -> IndependentPairs:
    return IndependentPairs(taxa)


@lru_cache(maxsize=16)
def distance_moments(taxa: int) -> Moments:
    """Sum over single splits and compatible pairs of splits, by the sizes of their sides."""
    factorial, rooted = _log_factorials(taxa), _log_rooted(taxa)
    log_total = rooted[taxa - 1]
    holds = rooted + rooted[::-1] - log_total  # log P(a uniform tree has a given split), by side.
    sides = np.arange(2, taxa - 1)
    splits = factorial[taxa] - factorial[sides] - factorial[taxa - sides] - math.log(2)
    shared = float(np.exp(logsumexp(splits + 2 * holds[sides])))

    # An ordered pair of compatible splits is two disjoint outer sides, with some taxa between.
    one, other = (sides[index] for index in np.nonzero(np.add.outer(sides, sides) < taxa))
    between = taxa - one - other
    pairs = factorial[taxa] - factorial[one] - factorial[other] - factorial[between]
    holds_both = rooted[one] + rooted[other] + rooted[between + 1] - log_total
    variance = shared + np.exp(pairs + 2 * holds_both).sum() - shared**2
    with_both_neighbours = (
        np.exp(splits + 3 * holds[sides]).sum() + np.exp(pairs + holds_both + holds[one] + holds[other]).sum()
    )
    return Moments(taxa - 3 - shared, float(variance), float(with_both_neighbours - shared**2))
