"""Tiny matrices with fixed parameters, and how far sampled states are from their literal posterior."""

import functools
from dataclasses import replace

import numpy as np

from dendropy_bipart.engines.chain.learned.data import new_data
from dendropy_bipart.engines.chain.state import node_limit
from dendropy_bipart.model.soft_calls import SoftCalls

from . import literal

DOUBLETS = literal.Case(((1, 0, 1), (0, 1, 0.97), (1, 1, 0)), 0.1, 0.02, (0.7, 0.4, 0.3, 0.2), True, 1)
FOUR = literal.Case(
    ((1, 1, 0), (1, 0, 1), (0.9, 1, 1), (0, np.nan, 0.3)), n_deletions=2, least_calls=1, leaves_lose=False
)
LOSSY = literal.Case(
    ((1, 1, 0), (1, 0, 1), (1, 1, 1), (0, 1, 1)), 0.03, 0.02, (0.3, 0.2, 2, 0.1), False, 2, 2
)
FIVE = literal.Case(((1, 1), (1, 0), (0, 1), (1, np.nan), (0, 0)), 0.3, 0.1, least_calls=2, power=0.7)
CASES = {"doublets": DOUBLETS, "four": FOUR, "lossy": LOSSY, "five": FIVE}
CASES["warm doublets"] = replace(
    DOUBLETS, leaves_lose=False, least_calls=1, power=0.8, concentrations=(0.2, 1.5, 0.3, 0.1)
)

CASES["one doublet"] = replace(DOUBLETS, most_doublets=1)

marginals = functools.cache(literal.marginals)


def model_of(case, kind):
    q = np.array(case.q, float)
    calls = SoftCalls(q, np.full(q.shape[1], case.fp), np.full(q.shape[1], case.fn))
    data = new_data(calls, ["known-rates"], least_calls=case.least_calls)._replace(
        has_doublets=case.doublets,
        most_doublets=case.most_doublets,
        n_deletions=case.n_deletions,
        leaves_lose=case.leaves_lose,
    )
    data.doublet_prior[:], data.deletion_prior[:] = literal.DOUBLET_PRIOR, case.deletion_prior
    return kind(calls, data=data)


def events_of(states, case):
    """For each state, the events that `literal.marginals` names."""
    n, m = np.shape(case.q)
    nowhere, rows = node_limit(2 * n, m + case.n_deletions), np.arange(len(states))
    code = np.zeros((len(states), nowhere + 1), int)
    code[:, : 2 * n] = np.tile(3 ** np.arange(n), 2)
    for node in (*range(2 * n), *range(nowhere - 1, 2 * n, -1)):
        code[rows, states[:, node]] += code[:, node]
    code[:, nowhere], origins = 0, states[:, nowhere : nowhere + m]
    codes = np.take_along_axis(code, origins.astype(int), axis=1)
    tests = {
        "doublet": lambda i: states[:, n + i] != nowhere,
        "deleted": lambda j: states[:, j - m] < case.n_deletions,
        "origin": lambda j, wanted: codes[:, j] == wanted,
        "together": lambda one, other: origins[:, one] == origins[:, other],
    }
    return lambda name, *which: tests[name](*which)


def largest_score(case, states):
    happened, scores = events_of(states, case), []
    for event, expected in marginals(case).items():
        batches = happened(*event).reshape(80, -1).mean(axis=1)
        se = max(batches.std(ddof=1) / np.sqrt(80), np.sqrt((expected + 1e-3) / len(states)))
        assert se < 0.012, "the chain has not mixed, so the comparison would show nothing"
        scores.append(abs(batches.mean() - expected) / se)
    return max(scores)
