"""The learned model's posterior as a sum over everything, for tiny matrices and fixed parameters."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import integrate, stats
from scipy.special import beta, poch

DOUBLET_PRIOR = (2.0, 3.0)
"""Under this, doublets are common enough for a fault to show."""


@dataclass(frozen=True)
class Case:
    q: tuple
    fn: float = 0.2
    fp: float = 0.05
    concentrations: tuple = (0.7, 0.4, 1.3, 0.6)
    doublets: bool = False
    n_deletions: int = 0
    least_calls: int = 0
    power: float = 1.0
    leaves_lose: bool = True
    most_doublets: int = 3
    deletion_prior: tuple = (0.7, 1.5)


def binary_trees(leaves):
    """Each as the list of its clades, leaves and root included."""
    if len(leaves) == 1:
        yield [frozenset(leaves)]
        return
    new = frozenset(leaves[:1])
    for tree in binary_trees(leaves[1:]):
        for target in tree:
            yield [*(clade | new if clade > target else clade for clade in tree), target | new, new]


def listed(case, n_leaves, cell):
    """The chance of enough calls. A leaf has its own cell's share of observed entries, and others the mean."""
    q = np.nan_to_num(np.array(case.q), nan=0.5)
    observed, n = np.abs(2 * q - 1).mean(axis=1), len(q)
    size, seen = min(n_leaves, n), observed[cell] if n_leaves == 1 else observed.mean()
    true = stats.binom.pmf(range(n + 1), size, seen * (1 - case.fn))
    miscalls = np.mean(q != 0.5) * sum((1 - call) / call for call in q[q > 0.5]) / (np.sum(q > 0.5) + 1)
    false = stats.binom.pmf(range(n + 1), n - size, 1 - (1 - observed.mean() * case.fp) * (1 - miscalls))
    return np.convolve(true, false)[case.least_calls :].sum()


def column_likelihood(case, j, carriers):
    q = np.nan_to_num(np.array(case.q)[:, j], nan=0.5)
    if carriers is None:
        total = integrate.quad(lambda p: np.prod(p * q + (1 - p) * (1 - q)), 0, 1)[0]
        return total / (1 - case.least_calls / ((q != 0.5).sum() + 1))
    has = np.isin(range(len(q)), list(carriers))
    return np.where(has, (1 - case.fn) * q + case.fn * (1 - q), case.fp * q + (1 - case.fp) * (1 - q)).prod()


def marginals(case):
    """The probability of each event that `events_of` in the tests names.

    Leaf i + n is the second half of cell i. Arrays have one axis for the origin of each mutation.
    """
    n, m = np.shape(case.q)
    sums, likelihoods, chances = defaultdict(float), {}, {}

    def likelihood(j, origin, deleted):
        if origin and origin <= deleted:
            return 0.0
        carriers = None if origin is None else frozenset(leaf % n for leaf in origin - deleted)
        if (j, carriers) not in likelihoods:
            likelihoods[j, carriers] = column_likelihood(case, j, carriers)
        key = (len(origin), min(origin) % n) if origin else None
        if key not in chances:
            chances[key] = listed(case, *key) if key else 1.0
        return (likelihoods[j, carriers] / chances[key]) ** case.power

    for doubled in itertools.product([False, True][: 1 + case.doublets], repeat=n):
        leaves, d = [*range(n), *(n + i for i in range(n) if doubled[i])], sum(doubled)
        if d > case.most_doublets:
            continue
        trees = list(binary_trees(leaves))
        of_tree = beta(DOUBLET_PRIOR[0] + d, DOUBLET_PRIOR[1] + n - d) / len(trees)
        for tree in trees:
            origins = [*tree, None]
            kinds = [0 if len(c) == 1 else 2 if len(c) == len(leaves) else 1 for c in tree] + [3]
            a, places = np.take(case.concentrations, kinds), np.indices([len(origins)] * m)
            prior = of_tree / poch(a.sum(), m)
            for j in range(m):
                prior = prior * (a[places[j]] + (places[:j] == places[j]).sum(axis=0))
            losing = [clade for clade in tree if len(clade) > 1 or case.leaves_lose]
            spared = [[likelihood(j, origin, frozenset()) for origin in origins] for j in range(m)]
            taken = np.array(
                [[[likelihood(j, o, clade) for o in origins] for j in range(m)] for clade in losing]
            )
            taken[
                [
                    sum(not doubled[leaf % n] for leaf in clade) < 2 and not case.leaves_lose
                    for clade in losing
                ]
            ] = 0.0
            weights = 0.0
            for deletion in itertools.product(range(case.n_deletions + 1), repeat=m):
                counts = np.bincount(deletion, minlength=case.n_deletions + 1)
                part = (
                    prior
                    * poch(case.deletion_prior[0], counts[:-1]).prod()
                    * poch(case.deletion_prior[1], counts[-1])
                )
                for which in range(case.n_deletions + 1):
                    sites = [j for j in range(m) if deletion[j] == which]
                    if which == case.n_deletions:
                        part = part * math.prod(np.array(spared[j])[places[j]] for j in sites)
                    elif sites:
                        part = part * math.prod(taken[:, j][:, places[j]] for j in sites).mean(axis=0)
                weights = weights + part
                for j in range(m):
                    sums["deleted", j] += part.sum() * (deletion[j] < case.n_deletions)
            sums["all"] += weights.sum()
            for i in range(n):
                sums["doublet", i] += weights.sum() * doubled[i]
            for j in range(m):
                for origin, weight in zip(origins, np.moveaxis(weights, j, 0), strict=True):
                    sums["origin", j, sum(3 ** (leaf % n) for leaf in origin or ())] += weight.sum()
                for other in range(j):
                    sums["together", other, j] += weights[places[j] == places[other]].sum()
    total = sums.pop("all")
    return {event: weight / total for event, weight in sums.items()}
