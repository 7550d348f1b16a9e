"""Matrices with thousands of mutations to a cell."""

import numpy as np

import dendropy_bipart as bp
from dendropy_bipart.api.annotate import Job
from dendropy_bipart.engines.chain.learned.errors import fill_agreement, fill_odds
from dendropy_bipart.engines.chain.learned.listing import count_classes, fill_factors
from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.learned.priors import FP
from dendropy_bipart.engines.chain.learned.rates import _move_cells
from dendropy_bipart.engines.chain.learned.tumour import load_tumour
from dendropy_bipart.engines.chain.starts import matrix_on
from dendropy_bipart.kernels.jit import kernel
from dendropy_bipart.kernels.rng import new_generator
from dendropy_bipart.model.soft_calls import soft_calls
from dendropy_bipart.trees.nodes import match_tree

from .running import mix_of, run_moves


@kernel
def count_steps(rng, state, parameters, data, space, n_rounds):
    """How many steps of the cells' effects on fp are accepted."""
    tumour, errors, listing, accepted = space.tumour, space.errors, space.listing, 0
    for _ in range(n_rounds):
        load_tumour(tumour, state, parameters)
        for rate in range(2):
            fill_odds(tumour, data, rate, errors)
        fill_factors(tumour, data, 1.0, listing)
        fill_agreement(tumour, data, errors)
        count_classes(tumour, listing)
        _move_cells(rng, tumour, data, FP, 1.0, errors, listing, space.rates)
        for cell in range(data.n_cells):
            accepted += tumour.cell_effects[FP, cell] != space.rates.saved[cell]
    return accepted


def test_the_effect_of_each_cell_on_fp_moves():
    """It changes the chance that any other cell's private mutations are listed."""
    tumour = bp.simulate(8, 40_000, fp=0.04, fn=0.5, branches="growth", min_calls=1, seed=1)
    model = LearnedModel(soft_calls(tumour.genotypes))
    replica = model.replica_of(matrix_on(model.log_odds, match_tree(tumour.tree, tumour.genotypes)))
    replica = run_moves(model, replica, mix_of(origins=1, weights=1, effects=1, rates=1), 60, seed=1)[1]
    state, parameters = replica["state"].astype(np.uint32), replica["parameters"].copy()
    assert (
        count_steps(new_generator(1), state, parameters, model._shared, model._spaces[0], 40) > 0.2 * 8 * 40
    )


def test_a_large_matrix_gets_more_time_unless_the_user_says():
    def seconds(n_mutations, **settings):
        genotypes = bp.Genotypes.from_calls(np.ones((100, n_mutations), int), fp=0.01, fn=0.2)
        return Job.prepare(None, genotypes).settle(bp.Settings(**settings)).seconds

    assert (seconds(9_999), seconds(10_000), seconds(10_000, max_time=5)) == (600, 1800, 5)
    assert seconds(10_000, model="published") == 600
