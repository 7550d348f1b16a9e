"""The bridge move, made many times on each state of the posterior, must leave that posterior as it is."""

from dataclasses import replace

import numpy as np
import pytest

from dendropy_bipart.engines.chain.learned.bridges import move_bridges
from dendropy_bipart.engines.chain.learned.errors import fill_log_odds, fill_odds
from dendropy_bipart.engines.chain.learned.listing import fill_factors
from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.learned.sweep import new_workspace
from dendropy_bipart.engines.chain.learned.tumour import load_tumour, save_tumour
from dendropy_bipart.engines.chain.resolving import NONE
from dendropy_bipart.kernels.jit import kernel
from dendropy_bipart.kernels.rng import new_generator

from . import literal
from .cases import DOUBLETS, largest_score, model_of
from .test_moves import MIXES, states_of

CROSSED = replace(
    DOUBLETS, q=((1, 1, 1), (1, 1, 0), (1, 0.2, 0.9)), fn=0.15, concentrations=(0.1, 0.8, 0.5, 0.05)
)
SELDOM_LISTED = literal.Case(
    ((1, 1, 1), (1, 1, 0), (1, 0, 1), (0, 0, 0)),
    0.45,
    0.002,
    (0.05, 1.5, 0.02, 0.001),
    True,
    least_calls=2,
    most_doublets=1,
)
CASES = {
    "crossed": CROSSED,
    "warm": replace(CROSSED, least_calls=2, leaves_lose=False, power=0.8),
    "seldom listed": SELDOM_LISTED,
}


@kernel
def bridge_each(rng, states, parameters, power, data, space):
    tumour, rows = space.tumour, space.binary.sums
    for state in states:
        load_tumour(tumour, state, parameters)
        for rate in range(2):
            fill_odds(tumour, data, rate, space.errors)
        fill_log_odds(data, space.errors, power, rows, rows[NONE])
        fill_factors(tumour, data, power, space.listing)
        for _ in range(30):
            move_bridges(rng, tumour, data, rows, 0.6, space.listing, space.bridges)
        save_tumour(tumour, state, parameters)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_bridges_keep_the_literal_posterior(case):
    model, before = model_of(case, LearnedModel), states_of(case, MIXES["cells"], 320_000)
    parameters, after = model.first_replica()["parameters"].copy(), before.astype(np.uint32)
    parameters[6:10] = case.concentrations
    bridge_each(new_generator(2), after, parameters, case.power, model._data, new_workspace(model._data))
    seconds = slice(len(case.q), 2 * len(case.q))
    assert np.any(after[:, seconds] != before[:, seconds], axis=1).mean() > 0.05
    assert largest_score(case, after) < 4.5
