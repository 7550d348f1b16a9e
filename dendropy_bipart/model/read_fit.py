"""Learning the read model from the reads themselves, with no tree.

Each column is a mixture of entries that show the reference only, both alleles, and the mutant only, with
weights of its own. The estimates are posterior modes, under priors that the `ReadModel` centres.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaln, digamma, expit, logit

from ..kernels.arrays import Floats, Ints
from .reads import ReadModel

SAMPLE = 100_000
"""The entries from which the beta-binomials are learned."""
ENOUGH_CELLS = 30
"""The cells of a mutation in that sample, for it to have a read error and an allele share of its own."""
WEIGHTS_SAMPLE = 2_000_000
"""The entries from which the mixtures' weights are learned, though never fewer than 200 cells."""
SPREADS = np.array([1.0, 0.25, 0.0])
"""For the three parts, the standard deviation between mutations of the logit of the mean."""
SHARE_PRIOR = 4.0
"""How many entries the mean share of mutant-only counts for, in each mutation's own."""

# For the logits of the three parts' means, and the logs of their precisions. The bounds keep each part to its
# meaning: with a lower precision, reference only takes over the tail of uneven amplification,
# and both alleles takes over dropout.
_PRIOR_SD = np.array([[1.5, 0.3, 1.5], [1.5, 1.5, 1.5]])
_LOWEST = np.array([logit([1e-5, 0.25, 0.85]), np.log([20, 2.5, 5])])
_HIGHEST = np.array([logit([0.15, 0.75, 1 - 1e-5]), np.log([1e4, 1e3, 1e4])])
_LONGEST_STEP = 0.7
_FIRST_WEIGHTS = [[0.6], [0.3], [0.1]]


@dataclass(frozen=True, eq=False)
class Alleles:
    """The mean share of mutant reads, and its precision, for reference only, both alleles and mutant only.

    Mutant only does not mirror reference only, as in `ReadModel`: a gain of the mutant allele looks like an
    impure mutant only, and must not raise the read error.
    """

    read_error: Floats
    """One for each mutation."""
    allele_share: Floats
    """Likewise."""
    mutant_share: float
    precision_reference: float
    precision_both: float
    precision_mutant: float

    @classmethod
    def stated(cls, model: ReadModel, n_mutations: int) -> "Alleles":
        precisions = model.precision_one, model.precision_both, model.precision_one
        return cls(
            np.full(n_mutations, model.read_error),
            np.full(n_mutations, 0.5),
            1 - model.read_error,
            *precisions,
        )

    def shapes(self) -> Floats:
        """The betas' parameters: 3 parts by 2 by mutations."""
        means = np.array(np.broadcast_arrays(self.read_error, self.allele_share, self.mutant_share))
        precisions = np.array([self.precision_reference, self.precision_both, self.precision_mutant])
        return np.stack([means, 1 - means], axis=1) * precisions[:, None, None]

    def log_likelihoods(self, mutant: NDArray[Any], total: NDArray[Any]) -> tuple[Floats, Ints]:
        """3 by distinct entries, and which of these each entry of the matrix is."""
        _, first, level = np.unique(
            np.stack([self.read_error, self.allele_share], axis=1),
            axis=0,
            return_index=True,
            return_inverse=True,
        )
        counts, which = _distinct(mutant, total, first[level.ravel()])
        return counts.log_likelihoods(self), which


@dataclass(frozen=True, eq=False)
class _Counts:
    mutant: Floats
    reference: Floats
    column: Ints

    def log_likelihoods(self, alleles: Alleles) -> Floats:
        """Without the binomial coefficient, which the three share."""
        return np.array(
            [
                betaln(self.mutant + a[self.column], self.reference + b[self.column])
                - betaln(a, b)[self.column]
                for a, b in alleles.shapes()
            ]
        )

    def slopes(self, alleles: Alleles) -> Floats:
        """Of the log-likelihoods, in the logit of the mean and the log of the precision: 2 by 3 by entries."""
        slopes = np.empty((2, 3, len(self.column)))
        for part, shape in enumerate(alleles.shapes()):
            (a, b), before, precision = (
                shape[:, self.column],
                digamma(shape)[:, self.column],
                shape[:, 0].sum(),
            )
            first, second = digamma(self.mutant + a) - before[0], digamma(self.reference + b) - before[1]
            whole = digamma(self.mutant + self.reference + precision) - digamma(precision)
            slopes[:, part] = a * b / precision * (first - second), a * first + b * second - precision * whole
        return slopes


def fit_alleles(mutant: NDArray[Any], total: NDArray[Any], model: ReadModel) -> Alleles:
    """By EM, with one scoring step for each maximisation."""
    n_cells, n_mutations = total.shape
    rows = _evenly(n_cells, max(ENOUGH_CELLS, SAMPLE // n_mutations))
    columns = _evenly(n_mutations, SAMPLE // len(rows))
    by_mutation = len(rows) >= ENOUGH_CELLS and len(columns) == n_mutations
    sample = np.ix_(rows, columns)
    counts, which = _distinct(mutant[sample], total[sample], np.arange(len(columns)))
    depth = counts.mutant + counts.reference
    repeats = np.bincount(which.ravel()) * (depth > 0)

    def by_column(parts: Floats) -> Floats:
        return np.array([np.bincount(counts.column, part, len(columns)) for part in parts])

    def alleles_with(means: Floats) -> Alleles:
        error, both, only = expit(means)
        return Alleles(error, both, float(only[0]), *np.exp(values[1]).tolist())

    precisions = [model.precision_one, model.precision_both, model.precision_one]
    centre = np.array([logit([model.read_error, 0.5, 1 - model.read_error]), np.log(precisions)])
    values = np.clip(centre, _LOWEST, _HIGHEST)
    means, variance = np.tile(values[0, :, None], len(columns)), SPREADS[:, None] ** 2 * by_mutation
    weights = np.tile(_FIRST_WEIGHTS, len(columns))
    for _ in range(40):
        alleles = alleles_with(means)
        logs = counts.log_likelihoods(alleles)
        shares = np.exp(logs - logs.max(axis=0)) * weights[:, counts.column]
        shares *= repeats / shares.sum(axis=0)
        weights = _weights(by_column(shares), model)

        in_mean, in_precision = counts.slopes(alleles)
        # Squared slopes understate the information where no wrong read was seen; the variance gives a floor.
        reads = by_column(shares * depth / (1 + depth / np.exp(values[1, :, None])))
        information = np.maximum(by_column(shares * in_mean**2), expit(means) * expit(-means) * reads)
        pull = by_column(shares * in_mean) + information * (means - values[0, :, None])
        # With each mutation's own mean at its best, this much of its evidence bears on the common one.
        passed_on = 1 / (1 + variance * information)
        slope = np.array([(passed_on * pull).sum(axis=1), (shares * in_precision).sum(axis=1)])
        curve = np.array([(passed_on * information).sum(axis=1), (shares * in_precision**2).sum(axis=1)])

        step = (slope + (centre - values) / _PRIOR_SD**2) / (curve + 1 / _PRIOR_SD**2)
        step = _bounded(values, step, _LOWEST, _HIGHEST)
        values += step
        best = values[0, :, None] + variance * passed_on * (pull - information * step[0, :, None])
        moves = _bounded(means, best - means, _LOWEST[0, :, None], _HIGHEST[0, :, None])
        means += moves
        if np.abs(step).max() < 0.005 and np.abs(moves).max() < 0.05:
            break
    return alleles_with(means if by_mutation else np.tile(values[0, :, None], n_mutations))


def _bounded(values: Floats, step: Floats, lowest: Floats, highest: Floats) -> Floats:
    return np.clip(values + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP), lowest, highest) - values


def fit_mutant_only(logs: NDArray[Any], which: Ints, model: ReadModel) -> Floats:
    """For each mutation, the share of the entries that show it in which the reference is not seen.

    `logs[:, which[i, j]]` are the three log-likelihoods of an entry; equal ones are missing.
    """
    n_cells, n_mutations = which.shape
    sample = which[_evenly(n_cells, max(200, WEIGHTS_SAMPLE // n_mutations))]
    likelihoods = np.exp(logs - logs.max(axis=0)).astype(np.float32).take(sample, axis=1)
    seen = (np.ptp(logs, axis=0) > 0)[sample]
    weights = np.tile(_FIRST_WEIGHTS, n_mutations)
    for _ in range(12):
        inverse = seen / np.einsum("kij,kj->ij", likelihoods, weights.astype(np.float32))
        weights = _weights(weights * np.einsum("kij,ij->kj", likelihoods, inverse), model)
    return weights[2] / (weights[1] + weights[2])


def _weights(expected: Floats, model: ReadModel) -> Floats:
    """The mixtures' weights, from the expected entries of each part: 3 by mutations."""
    showing = expected[1] + expected[2]
    mean = (expected[2].sum() + SHARE_PRIOR * max(model.mutant_only, 0.01)) / (showing.sum() + SHARE_PRIOR)
    only = (expected[2] + SHARE_PRIOR * mean) / (showing + SHARE_PRIOR)
    frequency = (showing + 0.1) / (expected.sum(axis=0) + 0.2)
    return np.array([1 - frequency, frequency * (1 - only), frequency * only])


def _distinct(mutant: NDArray[Any], total: NDArray[Any], columns: Ints) -> tuple[_Counts, Ints]:
    """The different triples of mutant reads, all reads and `columns[j]`, and which each entry is."""
    arrays = np.broadcast_arrays(mutant, total, columns)
    sizes = [int(array.max()) + 1 for array in (mutant, total, columns)]
    if sizes[0] * sizes[1] * sizes[2] < 2**63:
        which, keys = pd.factorize(
            np.ravel_multi_index([array.astype(np.intp) for array in arrays], sizes).ravel()
        )
        found, whole, column = np.unravel_index(keys, sizes)
    else:
        which, (found, whole, column) = np.arange(total.size), (array.ravel() for array in arrays)
    return _Counts(found.astype(float), (whole - found).astype(float), column), which.reshape(total.shape)


def _evenly(count: int, most: int) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
