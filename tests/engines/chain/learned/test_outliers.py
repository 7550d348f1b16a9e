"""A mutation that is either stray, or in a clade with far more dropouts than any other."""

import numpy as np

from dendropy_bipart.engines.chain.learned.errors import fill_odds
from dendropy_bipart.engines.chain.learned.listing import count_classes, fill_factors
from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.learned.outliers import move_outlier
from dendropy_bipart.engines.chain.learned.tumour import load_tumour
from dendropy_bipart.kernels.jit import kernel
from dendropy_bipart.kernels.rng import new_generator
from dendropy_bipart.model.soft_calls import SoftCalls

from .running import run_moves


def model_of(clades, others):
    calls = np.column_stack([*others, clades]).astype(float)
    return LearnedModel(SoftCalls(calls, *(np.full(calls.shape[1], rate) for rate in (0.01, 0.2))))


@kernel
def count_jumps(rng, state, parameters, data, space, jumps):
    """From the tree and onto it, in 8 tries from this one state."""
    tumour, tree = space.tumour, space.tumour.tree
    for _ in range(8):
        load_tumour(tumour, state, parameters)
        for rate in range(2):
            fill_odds(tumour, data, rate, space.errors)
        fill_factors(tumour, data, 1.0, space.listing)
        count_classes(tumour, space.listing)
        before = tree.n_mutations[tree.nowhere]
        move_outlier(rng, tumour, data, 1.0, space.errors, space.listing, space.grids, space.outliers)
        jumps[0] += tree.n_mutations[tree.nowhere] > before
        jumps[1] += tree.n_mutations[tree.nowhere] < before


def test_from_the_posterior_the_move_goes_as_often_each_way():
    cells = np.arange(16)
    clades = np.repeat(np.column_stack([cells < 16, cells < 10, cells >= 10, cells < 5]), 3, axis=1)
    model = model_of(clades, [np.isin(cells, (0, 2, 6, 8)), cells % 2, cells % 3 == 1])
    mix, replica, rng = model.mixes(None, annealing=False), model.first_replica(), new_generator(0)
    jumps = np.zeros((51, 2))
    for step in range(51 * 600):
        replica = run_moves(model, replica, mix, 2, seed=step, thinning=2)[1]
        state, parameters = replica["state"].astype(np.uint32), replica["parameters"].copy()
        count_jumps(rng, state, parameters, model._shared, model._spaces[0], jumps[step // 600])
    excess = np.diff(jumps[1:], axis=1)
    se = excess.std(ddof=1) / np.sqrt(len(excess))
    assert abs(excess.mean()) < 3.5 * se
    assert se < 0.1 * jumps[1:].mean(), "too few jumps to show a bias"


def test_a_clade_full_of_dropouts_is_found_from_a_stray():
    """Hundreds of sites have no dropout, so a spread of fn wide enough for this one is far from the start."""
    cells = np.arange(160)
    clades = np.column_stack(
        [cells // size == index for size in (2, 4, 8, 32) for index in range(160 // size)]
    )
    model = model_of(np.tile(clades, 2), [(cells < 32) & (cells % 2 == 0)])
    start = model.replica_of(np.column_stack([cells < 0, clades, clades]))
    start["parameters"][:2] = -9.0  # The rates' logits, as they settle while it is stray.
    mix = model.mixes(None, annealing=False)
    for seed in range(6):
        origins = run_moves(model, start, mix, 200, seed=seed)[0]["state"][100:, model._nowhere :]
        assert np.mean(origins[:, 0] != model._nowhere) > 0.8
