"""The chain finds trees that cooling misses, and weighs them."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import dendropy_bipart as bp
from dendropy_bipart.engines.chain import warmup
from dendropy_bipart.model.cell_sets import CellSets
from dendropy_bipart.trees.nodes import match_tree

from ...helpers import TESTS, from_log_odds, stop_after
from ...rival_trees import SHAPES, rival_case

FOLDER = TESTS / "field" / "rival-trees"


def halves_and_pairs(n):
    return bp.read_genotypes(FOLDER / f"cells{n}.tsv", fp=0.001, fn=0.1)


@pytest.mark.parametrize("n", [12, 24])
def test_many_small_clades_outweigh_two_large_ones(n):
    tree = bp.read_tree(FOLDER / f"cells{n}.halves.nwk")
    support = bp.annotate(tree, halves_and_pairs(n), model="published", method="mcmc", seed=1)
    assert support.converged
    assert support.clades["support"].max() < 0.001
    assert support.clade_support(["c0", f"c{n // 2}"]) > 0.99


@pytest.mark.parametrize("seed", range(len(SHAPES)))
def test_close_rivals_get_their_exact_weights(seed):
    genotypes, trees = rival_case(seed, n=10, lead=-1)
    sets = CellSets.concatenate([match_tree(tree, genotypes).sets() for tree in trees])
    sampled = bp.annotate(None, genotypes, model="published", method="mcmc", seed=seed, precision=0.02)
    exact = bp.annotate(None, genotypes, method="exact", tolerance=1e-4)
    assert sampled.converged
    found, wanted = (result.posterior.values(sets).support.value for result in (sampled, exact))
    np.testing.assert_allclose(found, wanted, atol=0.05)


def test_each_dispute_in_a_large_tree_is_settled_on_its_own():
    """In one clade the pairs win, and in the other the halves do."""
    calls = halves_and_pairs(24).log_odds > 0
    halves = calls.sum(axis=0) > 2
    blocks = [calls, np.hstack([calls[:, halves], calls[:, ~halves][:, :24]])]
    matrix = block_diag(*(np.hstack([block, np.ones((24, 10))]) for block in blocks))
    support = bp.annotate(
        None, from_log_odds(np.where(matrix, 6.8, -2.3)), model="published", method="mcmc", seed=1
    )
    assert support.converged
    assert support.clade_support(["c0", "c12"]) > 0.99
    assert support.clade_support([f"c{cell}" for cell in range(24, 36)]) > 0.99


def test_the_users_tree_is_tried_when_no_search_finds_it(monkeypatch):
    genotypes = halves_and_pairs(24)
    halves = genotypes.log_odds * ((genotypes.log_odds > 0).sum(axis=0) > 2) > 0
    monkeypatch.setattr(warmup, "bottom_up_matrix", lambda *arguments: halves)
    assert (
        bp.annotate(None, genotypes, model="published", method="mcmc", seed=1).clade_support(["c0", "c12"])
        < 0.01
    )
    given = bp.annotate(
        bp.read_tree(FOLDER / "cells24.pairs.nwk"), genotypes, model="published", method="mcmc", seed=1
    )
    assert given.clade_support(["c0", "c12"]) > 0.99


def crossed_panel(copies):
    """Twelve clones of 20 cells with four mutations each, and `copies` mutations in each half of every clone."""
    cells, rng = np.arange(240), np.random.default_rng(1)
    halves, clones = cells[:, None] // 120 == np.arange(2), cells[:, None] % 12 == np.arange(12)
    truth = np.hstack([np.repeat(clones, 4, axis=1), np.repeat(halves, copies, axis=1)])
    return bp.Genotypes.from_calls(truth ^ (rng.random(truth.shape) < np.where(truth, 0.1, 0.001)))


def finds_the_twelve_clones(support):
    clones = support.findings.clones
    of_clone = clones.of_mutation[:48].reshape(12, 4)
    apart = support.findings.order(np.arange(0, 48, 4)).apart.value[~np.eye(12, dtype=bool)]
    return (of_clone > 0).any(axis=1).all() and apart.min() > 0.95


def test_a_panel_finds_many_small_clones_that_two_large_ones_cross():
    support = bp.annotate(None, crossed_panel(1), seed=1, precision=0.1, runs=4)
    assert type(support.posterior).__name__ == "PanelPosterior"
    assert support.converged
    assert finds_the_twelve_clones(support)


def test_mutations_that_cross_a_panel_do_not_make_every_cell_a_doublet(monkeypatch):
    """The runs need not agree on what to make of them."""
    stop_after(monkeypatch, 200, warm_up=False)
    support = bp.annotate(None, crossed_panel(2), seed=1, runs=4)
    assert support.learned.doublet.sum() <= 63
    assert finds_the_twelve_clones(support)
