"""The Gibbs prior on a sequence of topologies: P(T_1..T_L) = exp(-beta * sum of adjacent d) / Z_L.

The model is from Chung, Perna and Ané (2013). d is half the Robinson-Foulds distance.
"""

import math
import numbers
from collections.abc import Sequence
from itertools import pairwise

import dendropy
import numpy as np
from scipy.optimize import brentq
from scipy.special import erfcx, gammaln, log_ndtr, logsumexp

from ...errors import InputError
from ...kernels.arrays import Floats
from ...runtime.control import Progress, no_progress
from ..limits import MAX_TAXA
from .random_pairs import distance_moments, independent_pairs
from .shapes import MAX_EXACT_TAXA, check_exact
from .topologies import Topologies, count_topologies
from .transfer import Spectrum, transfer_matrix

MAX_SEGMENTS = 10**9
MAX_LISTED_SEGMENTS = 10**6
MAX_BETA = 1e6


def check_beta(beta: float) -> None:
    if not 0 <= beta <= MAX_BETA:
        raise InputError(f"beta is {beta}. Give a number from 0 (unrelated trees) to {MAX_BETA:,.0f}.")


def _check_count(what: str, value: int, lowest: int, highest: int) -> None:
    if not isinstance(value, numbers.Integral) or not lowest <= value <= highest:
        raise InputError(
            f"The number of {what} is {value}. Give a whole number from {lowest} to {highest:,}."
        )


def _log_one_plus(spectrum: Spectrum) -> tuple[float, Floats]:
    """Return the log of the largest eigenvalue of 1 + G, and each eigenvalue as a share of it."""
    log_top = float(np.logaddexp(0.0, spectrum.log_largest))
    return log_top, 1 - (1 - spectrum.ratios) * math.exp(spectrum.log_largest - log_top)


class GibbsPrior:
    """The prior for `segments` unrooted binary trees on `taxa` taxa.

    `method` is "exact" (up to 18 taxa), "independence" (an approximation, and a lower bound on Z) or
    "auto", which is exact where it can be; the attribute `method` holds the one in use. The tables
    are built at the first evaluation and shared by all priors on as many taxa.

    >>> prior = GibbsPrior(taxa=8, segments=1000)
    >>> round(prior.expected_breakpoints(10), 4)
    0.4535
    """

    def __init__(
        self, *, taxa: int, segments: int, method: str = "auto", progress: Progress = no_progress
    ) -> None:
        _check_count("taxa", taxa, 4, MAX_TAXA)
        _check_count("segments", segments, 1, MAX_SEGMENTS)
        if method not in ("auto", "exact", "independence"):
            raise InputError(f"There is no method {method!r}. Choose auto, exact or independence.")
        if method == "exact":
            check_exact(taxa, "Choose the method independence, which is an approximation.")
        if method == "auto":
            method = "exact" if taxa <= MAX_EXACT_TAXA else "independence"
        self.taxa, self.segments, self.method = int(taxa), int(segments), method
        self._progress = progress
        self._log_topologies = math.log(count_topologies(self.taxa))

    def _spectrum(self, beta: float) -> Spectrum:
        check_beta(beta)
        if self.method == "exact":
            return transfer_matrix(self.taxa, self._progress).spectrum(float(beta), self.segments)
        return independent_pairs(self.taxa).spectrum(float(beta), self.segments)

    def _log_growth(self, spectrum: Spectrum) -> float:
        """Return log(Z_L / Z_1)."""
        log_top, shares = _log_one_plus(spectrum)
        return (self.segments - 1) * log_top + math.log(spectrum.weights @ shares ** (self.segments - 1))

    def log_z(self, beta: float) -> float:
        """Return the natural log of the normaliser Z_L, by this prior's method."""
        return self._log_topologies + self._log_growth(self._spectrum(beta))

    def _log_break_probability(self, beta: float) -> float:
        spectrum = self._spectrum(beta)
        log_top, shares = _log_one_plus(spectrum)
        others = spectrum.weights * shares ** max(self.segments - 2, 0)
        return spectrum.log_largest - log_top + math.log((others @ spectrum.ratios) / (others @ shares))

    def expected_breakpoints(self, beta: float) -> float:
        """Return the expected number of boundaries at which the topology changes."""
        return (self.segments - 1) * math.exp(self._log_break_probability(beta))

    def breakpoint_log_probabilities(self, beta: float) -> Floats:
        """Return log P(B = b) for b from 0 to L-1, as binom(L-1,b) E[G^b] Z_1 / Z_L."""
        _check_count("segments for a table of breakpoints", self.segments, 1, MAX_LISTED_SEGMENTS)
        spectrum = self._spectrum(beta)
        boundaries, changes = self.segments - 1, np.arange(self.segments)
        moments = sum(
            weight * ratio**changes for weight, ratio in zip(spectrum.weights, spectrum.ratios, strict=True)
        )
        ways = gammaln(boundaries + 1) - gammaln(changes + 1) - gammaln(boundaries - changes + 1)
        return ways + changes * spectrum.log_largest + np.log(moments) - self._log_growth(spectrum)

    def beta_for_breakpoints(self, expected: float) -> float:
        """Return the beta at which the prior expects this many breakpoints."""
        most = (self.segments - 1) * (1 - math.exp(-self._log_topologies))
        if not 0 < expected <= most:
            raise InputError(
                f"No beta gives {expected} expected breakpoints in {self.segments:,} segments. "
                f"Give a number above 0 and at most {most:.10g}, which unrelated trees reach."
            )
        target = math.log(expected) - math.log(self.segments - 1)
        if self._log_break_probability(0) <= target:
            return 0.0
        # Past 2 log(2N), the chance of a break is within a small factor of 2(N-3) exp(-beta).
        highest = 2 * math.log(2 * self.taxa) - target + 2
        return float(brentq(lambda beta: self._log_break_probability(beta) - target, 0, highest, xtol=1e-13))

    def summed_distance(self, trees: Sequence[dendropy.Tree] | Topologies) -> int:
        """Return the sum of d between neighbours, given one binary tree per segment in genome order."""
        path = trees if isinstance(trees, Topologies) else Topologies.from_trees(trees)
        if (len(path.members), len(path.taxa)) != (self.segments, self.taxa):
            raise InputError(
                f"There are {len(path.members):,} trees on {len(path.taxa)} taxa, but the prior is for "
                f"{self.segments:,} segments and {self.taxa} taxa. Give one tree per segment."
            )
        return sum(len(one - other) for one, other in pairwise(path.members))

    def log_probability(self, trees: Sequence[dendropy.Tree] | Topologies, beta: float) -> float:
        """Return the log prior of one binary tree per segment, in genome order."""
        return -beta * self.summed_distance(trees) - self.log_z(beta)

    def log_z_normal(self, beta: float) -> float:
        """Return the paper's normal approximation (24), for comparison only: it can be far off.

        The summed distance has variance (L-1) var + 2(L-2) cov. The paper prints (L-1)(var + cov).
        """
        check_beta(beta)
        boundaries, edges = self.segments - 1, self.taxa - 3
        if not boundaries:
            return self._log_topologies
        one_step = 2 * edges * boundaries  # Sequences with a summed distance of one, per first tree.
        terms = [0.0, math.log(one_step) - beta]
        if boundaries * edges > 1:
            moments = distance_moments(self.taxa)
            variance = boundaries * moments.variance + 2 * (boundaries - 1) * moments.covariance
            log_all = boundaries * self._log_topologies
            terms.append(
                log_all
                + math.log1p(-(1 + one_step) * math.exp(-log_all))
                + _log_tilted_mass(boundaries * moments.mean, variance, beta, 1.5, boundaries * edges + 0.5)
            )
        return self._log_topologies + float(logsumexp(terms))


def _log_tilted_mass(mean: float, variance: float, beta: float, low: float, high: float) -> float:
    """Return the log of the integral of exp(-beta x) under a normal density, from `low` to `high`."""
    spread = math.sqrt(variance)

    def log_above(limit: float) -> float:
        score = (limit - mean) / spread
        shifted = score + beta * spread
        if shifted < 0:
            return -beta * mean + beta**2 * variance / 2 + float(log_ndtr(-shifted))
        # The same, without the two huge squares that would cancel.
        return -beta * limit - score**2 / 2 + math.log(erfcx(shifted / math.sqrt(2)) / 2)

    return log_above(low) + math.log(-math.expm1(log_above(high) - log_above(low)))
