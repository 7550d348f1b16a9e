"""The error rates of cells that are pooled into clusters, and the clusters' log-odds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..kernels.arrays import Floats, Ints

PRIOR_ENTRIES = 10.0
"""How many entries the first guess of a rate counts for."""
_LEVELS = np.arange(-30.0, 30.1, 0.25)
"""The logits to which soft calls are rounded while rates are estimated."""


@dataclass(frozen=True, eq=False)
class Clusters:
    """Soft calls, and the cluster of each cell. A cluster's cells have the same mutations."""

    q: Floats
    cluster_of: Ints

    def log_odds(self, fp: Floats, fn: Floats) -> Floats:
        """Clusters by mutations: the sums over their cells."""
        present, absent = _likelihoods(self.q, fp, fn)
        return pd.DataFrame(np.log(present / absent)).groupby(self.cluster_of).sum().to_numpy()

    def fit_rates(self, fp: Floats, fn: Floats, free: tuple[bool, bool]) -> tuple[Floats, Floats]:
        """Replace each `free` rate by one estimate for all mutations.

        By EM on a mixture of clusters with and without each mutation, which for calls is of two binomials.
        """
        n_mutations = self.q.shape[1]
        rows, columns = np.nonzero(~np.isnan(self.q))
        level = np.rint(np.interp(logit(self.q[rows, columns]), _LEVELS, np.arange(len(_LEVELS))))
        pair = self.cluster_of[rows] * n_mutations + columns
        keys, repeats = np.unique(pair * len(_LEVELS) + level.astype(np.int64), return_counts=True)
        pairs, pair = np.unique(keys // len(_LEVELS), return_inverse=True)
        q, column = expit(_LEVELS)[keys % len(_LEVELS)], pairs[pair] % n_mutations

        rates, guesses, frequency = [fp, fn], [fp.mean(), fn.mean()], 0.5
        for _ in range(200):
            present, absent = _likelihoods(q, rates[0][column], rates[1][column])
            has = expit(logit(frequency) + np.bincount(pair, repeats * np.log(present / absent)))
            frequency = (has.sum() + 1) / (len(has) + 2)
            entries = [repeats * (1 - has[pair]), repeats * has[pair]]
            wrong = [rates[0][column] * q / absent, rates[1][column] * (1 - q) / present]
            before = [rate[0] for rate in rates]
            for rate in np.flatnonzero(free):
                errors = entries[rate] @ wrong[rate] + PRIOR_ENTRIES * guesses[rate]
                estimate = errors / (entries[rate].sum() + PRIOR_ENTRIES)
                rates[rate] = np.full(n_mutations, min(estimate, 0.95 * (1 - rates[1 - rate].max())))
            if np.allclose([rate[0] for rate in rates], before, rtol=1e-5, atol=0):
                break
        return rates[0], rates[1]


def _likelihoods(q: Floats, fp: Floats, fn: Floats) -> tuple[Floats, Floats]:
    """With the mutation and without. Neither is quite 0, so that cells which disagree can be summed."""
    present, absent = (1 - fn) * q + fn * (1 - q), fp * q + (1 - fp) * (1 - q)
    return np.maximum(present, 1e-100), np.maximum(absent, 1e-100)
