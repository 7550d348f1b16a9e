"""The passes in single precision against their definitions in double."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import dendropy_bipart as bp
from dendropy_bipart.engines.chain.learned.binary import draw_binary_tree, draw_weights
from dendropy_bipart.engines.chain.learned.errors import add_mean_rates, fill_log_odds, fill_odds, log_entries
from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.learned.origins import draw_branches
from dendropy_bipart.engines.chain.learned.priors import GREATEST_FP_ODDS
from dendropy_bipart.engines.chain.learned.sweep import new_workspace
from dendropy_bipart.engines.chain.learned.tumour import load_tumour, new_tumour
from dendropy_bipart.engines.chain.starts import matrix_on
from dendropy_bipart.kernels.jit import kernel
from dendropy_bipart.kernels.references import Reference
from dendropy_bipart.kernels.rng import new_generator
from dendropy_bipart.model.soft_calls import SoftCalls
from dendropy_bipart.trees.nodes import match_tree


@kernel
def weigh(rng, state, parameters, data, space, by_cell, by_mutation):
    tumour, errors, binary = space.tumour, space.errors, space.binary
    load_tumour(tumour, state, parameters)
    for rate in range(2):
        fill_odds(tumour, data, rate, errors)
    total = log_entries(tumour, data, errors)
    fill_log_odds(data, errors, 1.0, binary.sums, binary.sums[-1])
    n_nodes = draw_binary_tree(rng, tumour, binary, space.polytomies)
    draw_weights(rng, binary, n_nodes, data.n_mutations, tumour.concentrations)
    draw_branches(rng, binary, n_nodes, data.n_mutations, space.listing)
    for rate in range(2):
        add_mean_rates(errors, rate, data.n_mutations, by_cell[rate], by_mutation[rate])
    return total


@pytest.mark.parametrize(("n", "m", "fp"), [(12, 3000, 0.01), (1000, 100, 0.01), (30, 500, 1e-6)])
def test_singles_give_the_weights_and_the_rates_of_doubles(n, m, fp):
    rng, tumour = (
        np.random.default_rng(n),
        bp.simulate(n, m, fp=0.01, fn=0.2, missing=0.1, min_calls=1, seed=1),
    )
    signs = np.sign(tumour.genotypes.log_odds)
    m, q = signs.shape[1], expit(signs * rng.choice([1.0, 12.0, 30.0, 800.0], signs.shape))
    model = LearnedModel(SoftCalls(q, np.full(m, fp), np.full(m, 0.2)))
    data, present = model._data, matrix_on(model.log_odds, match_tree(tumour.tree, tumour.genotypes))
    rates, space = new_tumour(data), new_workspace(data)
    rates.parameters[:], rates.logits[:], rates.concentrations[:] = (
        rng.normal(0, 2, rates.parameters.shape),
        data.centres,
        1,
    )
    by_cell, by_mutation = np.zeros((2, n)), np.zeros(data.offsets.shape)
    state = model.replica_of(present)["state"].astype(np.uint32)
    total = weigh(
        new_generator(1), state, rates.parameters, model._shared, Reference(space), by_cell, by_mutation
    )

    logits = rates.logits[:, None, None] + rates.cell_effects[..., None] + rates.mutation_effects[:, None, :m]
    fn, fp = expit(logits[0]), expit(np.minimum(logits[1], np.log(GREATEST_FP_ODDS)))
    carried, absent = np.log((1 - fn) * q + fn * (1 - q)), np.log(fp * q + (1 - fp) * (1 - q))
    columns = np.where(
        present.any(axis=0), np.where(present, carried, absent).sum(axis=0), data.log_stray[:m]
    )
    assert total == pytest.approx(columns.sum() + data.log_stray[m:].sum(), abs=0.01)
    np.testing.assert_allclose(by_cell, [fn.mean(axis=1), fp.mean(axis=1)], rtol=1e-5)
    np.testing.assert_allclose(by_mutation[:, :m], [fn.mean(axis=0), fp.mean(axis=0)], rtol=1e-5)

    binary, sums = space.binary, dict(enumerate(carried - absent))
    order = binary.order[: 2 * n - 1]
    for node in order[::-1][order[::-1] >= n]:
        sums[node] = sums[binary.left[node]] + sums[binary.right[node]]
    chances, found = (
        softmax(logs + binary.log_prior[order, None], axis=0)
        for logs in (np.array([sums[node] for node in order]), binary.sums[order, :m])
    )
    np.testing.assert_allclose(found, chances, rtol=0, atol=1e-4)
    np.testing.assert_allclose(
        binary.sums[-1, :m], data.log_stray[:m] - absent.sum(axis=0), rtol=1e-6, atol=1e-4
    )
