"""The dropout move on a fixed tree, against the posterior integrated numerically."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from dendropy_bipart.engines.chain.learned import priors
from dendropy_bipart.engines.chain.learned.data import new_data
from dendropy_bipart.engines.chain.learned.listing import count_classes, fill_factors, log_listing
from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.learned.tumour import load_tumour
from dendropy_bipart.kernels.jit import kernel
from dendropy_bipart.model.soft_calls import SoftCalls

from .running import mix_of, run_moves

N, ROOT = 12, 24
TRUNK, BIG, SMALL, SIDE = range(ROOT + 1, ROOT + 5)
PARENTS = {TRUNK: ROOT, BIG: TRUNK, SMALL: BIG, SIDE: TRUNK}
PARENTS |= dict(enumerate([SMALL] * 3 + [BIG] * 4 + [SIDE] * 5)) | {N: SIDE, N + 3: SMALL}
ORIGINS = [TRUNK, TRUNK, BIG, BIG, SMALL, SMALL, SIDE, SIDE, 4, N, None]
PINNED, DELETED = 0, 2
"""The first has eight dropouts. The site of the other is lost in the small clade."""
CELL_EFFECTS, STATED = np.linspace(-1, 1, N), np.linspace(0.1, 0.3, len(ORIGINS))


def is_under(node, ancestor):
    return node == ancestor or (node in PARENTS and is_under(PARENTS[node], ancestor))


def has(leaf, mutation):
    return is_under(leaf, ORIGINS[mutation]) and not (mutation == DELETED and is_under(leaf, SMALL))


CARRIED = np.array([[has(i, j) or has(N + i, j) for j in range(len(ORIGINS))] for i in range(N)])
CALLS = CARRIED.astype(float)
CALLS[:8, PINNED] = CALLS[[1, 9], 1] = CALLS[3, 4] = CALLS[0, 6] = 0.0
CALLS[4, 3], CALLS[8, 7], CALLS[:5, -1], CALLS[11, 8:10] = 0.3, np.nan, 1.0, 1.0


@kernel
def listed(state, parameters, data, space):
    load_tumour(space.tumour, state, parameters)
    fill_factors(space.tumour, data, 1.0, space.listing)
    count_classes(space.tumour, space.listing)
    return log_listing(data, space.listing, False)


def start():
    calls = SoftCalls(CALLS, np.full(len(ORIGINS), 0.01), STATED)
    model = LearnedModel(calls, data=new_data(calls, (), least_calls=2)._replace(n_deletions=1))
    replica, nowhere = model.first_replica(), model._nowhere
    parents = [PARENTS.get(node, nowhere) for node in range(nowhere)]
    places = [nowhere if origin is None else origin for origin in ORIGINS]
    replica["state"] = [*parents, *places, SMALL, *(np.arange(len(ORIGINS)) != DELETED)]
    replica["parameters"][10 : 10 + N], replica["parameters"][10 + 2 * N + PINNED] = CELL_EFFECTS, 2.0
    return model, replica


def literal_means(model, replica, power):
    """Of the typical logit, the spread, and the effect of one mutation."""
    data, scores = model._data, np.linspace(-6, 6, 121)
    pinned, points = replica["parameters"][0] + 2.0, []
    for logit in np.linspace(-9, priors.GREATEST_LOGITS[priors.FN], 141)[1::2]:
        for spread in np.linspace(priors.LEAST_SPREAD, priors.GREATEST_SPREAD, 81)[1::2]:
            logits = logit + CELL_EFFECTS[:, None] + data.offsets[priors.FN, : len(ORIGINS)]
            fn, calls = expit(logits + spread * scores[:, None, None]), np.nan_to_num(CALLS, nan=0.5)
            entries = np.where(CARRIED, calls * (1 - fn) + (1 - calls) * fn, 1.0)
            columns = entries.prod(axis=1) ** power * stats.norm.pdf(scores)[:, None]
            weight = np.delete(columns.sum(axis=0), PINNED).prod() * stats.norm.pdf(pinned, logit, spread)
            weight *= stats.t.pdf(logit, priors.DEGREES, data.centres[priors.FN], data.scales[priors.FN])
            parameters = replica["parameters"].copy()
            parameters[[0, 3]] = logit, spread
            listing = listed(replica["state"].astype(np.uint32), parameters, model._shared, model._spaces[0])
            weight *= stats.halfnorm.pdf(spread, scale=priors.SPREAD_SCALE) * np.exp(power * listing)
            points.append((weight, logit, spread, spread * np.average(scores, weights=columns[:, 4])))
    weights, *values = np.transpose(points)
    return np.average(values, axis=1, weights=weights)


@pytest.mark.parametrize("power", [1.0, 0.6])
def test_the_move_samples_the_literal_posterior(power):
    model, replica = start()
    last, drawn = replica, []
    for seed in range(14_000):
        last = run_moves(model, last, mix_of(dropouts=20), 1, seed=seed, power=power)[1]
        drawn.append(last["parameters"][[0, 3, 10 + 2 * N + 4]])
    batches = np.reshape(drawn, (40, -1, 3)).mean(axis=1)
    se = batches.std(axis=0, ddof=1) / np.sqrt(len(batches))
    assert se.max() < 0.02, "the chain has not mixed, so the comparison would show nothing"
    assert np.abs((batches.mean(axis=0) - literal_means(model, replica, power)) / se).max() < 4
