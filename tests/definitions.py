"""Slow, literal definitions. Sets of cells are frozensets of row numbers; `p` is a matrix of P."""

import itertools
from collections import defaultdict
from math import factorial, prod

import mpmath
import numpy as np

mpmath.mp.dps = 60


def subsets(items):
    items = list(items)
    return [frozenset(c) for size in range(len(items) + 1) for c in itertools.combinations(items, size)]


def compatible(one, other):
    return one <= other or other <= one or not one & other


def trivial_clades(n):
    return {frozenset(), frozenset(range(n))} | {frozenset([cell]) for cell in range(n)}


def weight(p, clade, j):
    """Pr[column j is exactly `clade`]."""
    return prod(row[j] if i in clade else 1 - row[j] for i, row in enumerate(p))


def weights(p):
    return {clade: [weight(p, clade, j) for j in range(len(p[0]))] for clade in subsets(range(len(p)))}


def precise_weights(log_odds):
    """`weights` in 60 digits and an unlimited range."""

    def chance(x):
        return 1 / (1 + mpmath.exp(-mpmath.mpf(float(x))))

    return {
        clade: [prod(chance(x if i in clade else -x) for i, x in enumerate(column)) for column in log_odds.T]
        for clade in subsets(range(len(log_odds)))
    }


def conflict_free_matrices(n, m):
    """Every conflict-free matrix, as a tuple of columns."""
    for columns in itertools.product(subsets(range(n)), repeat=m):
        if all(compatible(a, b) for a, b in itertools.combinations(columns, 2)):
            yield columns


def brute_force(w):
    """Z, f and the supports, by adding up all matrices."""
    n, m = max(map(len, w)), len(w[frozenset()])
    z, f, support = 0, defaultdict(int), defaultdict(int)
    for columns in conflict_free_matrices(n, m):
        chance = prod(w[clade][j] for j, clade in enumerate(columns))
        z += chance
        for j, clade in enumerate(columns):
            f[clade, j] += chance
        for clade in set(columns):
            support[clade] += chance
    if z == 0:
        return 0, {}, {}
    return z, {key: value / z for key, value in f.items()}, {key: value / z for key, value in support.items()}


def transfer(clade, columns, n):
    """The transfer support that one matrix gives a clade."""
    p = min(len(clade), n + 1 - len(clade))
    return 1 - min(p - 1, *(len(clade ^ column) for column in columns)) / (p - 1)


def lineage_trees(n):
    """Every set of non-trivial clades that nest or are disjoint."""
    trees = [frozenset()]
    for clade in subsets(range(n)):
        if clade not in trivial_clades(n):
            trees += [tree | {clade} for tree in trees if all(compatible(clade, other) for other in tree)]
    return trees


def consistent(w, tree, columns):
    """CM: the probability that these columns are all clades of the tree (the paper's equation 6)."""
    clades = tree | trivial_clades(max(map(len, w)))
    return prod(sum(w[clade][j] for clade in clades) for j in columns)


def denominator_contribution(w, tree, columns):
    """The paper's Algorithm 1, with the sign corrected to (-1)^|S|."""
    return sum((-1) ** len(removed) * consistent(w, tree - removed, columns) for removed in subsets(tree))


def numerator_contribution(w, tree, clade, mutation):
    """The paper's Algorithm 2."""
    others = [j for j in range(len(w[clade])) if j != mutation]
    if clade in trivial_clades(max(map(len, w))):
        total = denominator_contribution(w, tree, others)
    elif clade in tree:
        total = denominator_contribution(w, tree, others) + denominator_contribution(
            w, tree - {clade}, others
        )
    else:
        total = 0
    return total * w[clade][mutation]


def mu(tree, n):
    nodes = tree | {frozenset(range(n))}
    clades = nodes | {frozenset([cell]) for cell in range(n)}
    counts = [sum(c < node and not any(c < d < node for d in nodes) for c in clades) for node in nodes]
    return prod((-1) ** k * factorial(k - 1) for k in counts if k)


def signed_sum(w, counts):
    """Z, f and the supports from the sum of mu CM, with column j taken counts[j] times.

    A clade's support is 1 less the probability that the matrix fits some tree without using the clade.
    """
    n = max(map(len, w))
    z, f, used = 0, defaultdict(int), defaultdict(int)
    for tree in lineage_trees(n):
        clades = tree | trivial_clades(n)
        sums = [sum(w[clade][j] for clade in clades) for j in range(len(counts))]
        term = mu(tree, n) * prod(s**count for s, count in zip(sums, counts, strict=True))
        z += term
        for clade, j in itertools.product(clades, range(len(counts))):
            f[clade, j] += term * w[clade][j] / sums[j] if term else 0
        for clade in tree:
            rest = [sum(w[c][j] for c in clades - {clade}) ** count for j, count in enumerate(counts)]
            used[clade] += term - mu(tree, n) * prod(rest)
    return z, {key: value / z for key, value in f.items()}, {key: value / z for key, value in used.items()}


def tensor_form(p, clade_matrix, xp=np):
    """The paper's scorer. Clade matrices are trees by clades by cells; returns w as trees by clades by columns."""
    return xp.exp(clade_matrix @ xp.log(p) + (1 - clade_matrix) @ xp.log(1 - p))


def merge_steps(profiles):
    """The paper's sampler: the chance of merging each pair of clusters, given their profiles."""
    pairs = list(itertools.combinations(profiles, 2))
    distances = np.array(
        [
            np.linalg.norm(profiles[a] - profiles[b]) - 10 * np.minimum(profiles[a], profiles[b]).sum()
            for a, b in pairs
        ]
    )
    distances -= distances.min()
    chances = np.exp(-10 * distances / (distances.max() or 1))
    return dict(zip(pairs, chances / chances.sum(), strict=True))


def merge_orders(p):
    """Every order of merging: its tree (the root's clade included), its probability, and its q."""

    def extend(profiles, merged, steps, chance):
        if len(profiles) == 1:
            totals = [sum(value for (a, b), value in step.items() if a | b in merged) for step in steps]
            yield frozenset(merged), chance, prod(totals)
            return
        step = merge_steps(profiles)
        for (a, b), value in step.items():
            rest = {cluster: profile for cluster, profile in profiles.items() if cluster not in (a, b)}
            rest[a | b] = 0.8 * np.minimum(profiles[a], profiles[b]) + 0.2 * np.maximum(
                profiles[a], profiles[b]
            )
            yield from extend(rest, [*merged, a | b], [*steps, step], chance * value)

    return extend({frozenset([cell]): row for cell, row in enumerate(p)}, [], [], 1.0)
