"""The paper's tree sampler and its two estimators."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy import stats

import dendropy_bipart as bp
from dendropy_bipart.engines.bclt import engine
from dendropy_bipart.kernels.rng import new_generator
from dendropy_bipart.scoring.draw import draw_trees, new_cells
from dendropy_bipart.scoring.scorer import Scorer
from dendropy_bipart.scoring.search import Neighbourhood

from ... import definitions as literal
from ...helpers import CASES, REFERENCE, as_sets, command, from_log_odds, read_tsv, reference_genotypes
from ...scoring.test_scoring import clades_in

P = np.random.default_rng(0).uniform(0.05, 0.95, (5, 4))[:, [0, 1, 2, 3, 1]]
LOG_ODDS = np.log(P / (1 - P))
BINARY = [tree for tree in literal.lineage_trees(5) if len(tree) == 3]
CM = {tree: literal.consistent(literal.weights(P), tree, range(5)) for tree in BINARY}
ROOT = {frozenset(range(5))}


def bclt(genotypes, tree=None, seed=1, **settings):
    return bp.annotate(tree, genotypes, method="bclt", seed=seed, **settings)


def test_over_every_merge_order_the_expected_weight_is_the_sum_of_cm():
    orders = list(literal.merge_orders(P))
    assert len(orders) == 180
    assert sum(chance * CM[tree - ROOT] / q for tree, chance, q in orders) == pytest.approx(
        sum(CM.values()), rel=1e-12
    )

    trees, log_q = draw_trees(new_generator(1), new_cells(LOG_ODDS), 300_000)
    _, first, counts = np.unique(
        np.round(log_q, 9) + 1j * Scorer(LOG_ODDS).log_cm(trees), return_index=True, return_counts=True
    )
    chances, seen = defaultdict(float), Counter()
    for tree, chance, q in orders:
        chances[tree, round(np.log(q), 7)] += chance
    for index, count in zip(first, counts, strict=True):
        key = clades_in(trees[index]), round(log_q[index], 7)
        assert key in chances  # The kernel's q is that of some order of this tree.
        seen[key] += count
    common = [key for key in chances if chances[key] * 300_000 > 20]
    observed, expected = np.array([(seen[key], chances[key] * 300_000) for key in common]).T
    assert stats.chi2.sf(((observed - expected) ** 2 / expected).sum(), len(common)) > 1e-3


def assert_weighted_means(support, weights):
    w, clades = literal.weights(P), literal.subsets(range(5))
    f, used = np.zeros((32, 5)), np.zeros(32)
    for tree, weight in weights.items():
        for row, clade in enumerate(clades):
            if clade in tree | literal.trivial_clades(5):
                shares = np.array([w[clade][j] / literal.consistent(w, tree, [j]) for j in range(5)])
                f[row] += weight * shares / sum(weights.values())
                used[row] += weight * (1 - np.prod(1 - shares)) / sum(weights.values())
    found = support.posterior.values(as_sets(clades, 5))
    np.testing.assert_allclose(found.probability.value, f, rtol=1e-10)
    np.testing.assert_allclose(found.support.value[6:-1], used[6:-1], rtol=1e-10)


def test_distinct_trees_reach_the_sum_over_binary_trees():
    assert_weighted_means(bclt(from_log_odds(LOG_ODDS)), CM)


def test_importance_weights_are_cm_over_q():
    support, totals = bclt(from_log_odds(LOG_ODDS), weights="importance", samples=3000), defaultdict(float)
    trees, log_q = draw_trees(new_generator(1, 0), new_cells(LOG_ODDS), 3000)  # The first chunk of that seed.
    drawn = [clades_in(tree) - ROOT for tree in trees]
    weights = np.array([CM[tree] for tree in drawn]) / np.exp(log_q)
    for tree, weight in zip(drawn, weights, strict=True):
        totals[tree] += weight
    assert_weighted_means(support, totals)
    assert support.posterior.effective_size == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


@pytest.mark.parametrize("name", [name for name in CASES if "binary_tree_limit" in CASES[name]["pairs"][0]])
def test_the_binary_tree_limit_of_the_reference_cases(name):
    support = bclt(reference_genotypes(name))
    assert support.converged
    for pair in CASES[name]["pairs"]:
        assert support.probability(pair["clade"], pair["mutation"]) == pytest.approx(
            pair["binary_tree_limit"], abs=1e-3
        )


@pytest.mark.parametrize("weights", ["distinct", "importance"])
@pytest.mark.parametrize("n", [1, 2])
def test_one_and_two_cells(n, weights):
    support = bclt(from_log_odds(np.zeros((n, 2))), weights=weights, samples=100)
    assert (support.converged, support.probability([], "m0")) == (True, pytest.approx(0.5**n))


N8 = (
    "annotate",
    REFERENCE / "n8_m50.tsv",
    REFERENCE / "n8_m50.nwk",
    "--fp",
    0.001,
    "--fn",
    0.4,
    "--method",
    "bclt",
)


def test_the_result_is_labelled_and_can_be_queried(folder):
    outcome = command(*N8, "-o", "out.nex", "--seed", 1)
    assert (outcome.code, "Binary-tree approximation" in outcome.err) == (0, True)
    assert "binary-tree-approximation" in (folder / "out.nex").read_text()
    pair = CASES["n8_m50"]["pairs"][1]
    later = command("query", "out.h5", "--clade", ",".join(pair["clade"]), "--mutation", pair["mutation"])
    assert later.table["probability"][0] == pytest.approx(pair["binary_tree_limit"], abs=1e-3)


def test_degenerate_weights_exit_3(folder):
    outcome = command(*N8, "-o", "out.nex", "--seed", 1, "--weights", "importance", "--samples", 5000)
    assert (outcome.code, "Pareto k" in outcome.err, "take nearly all the weight" in outcome.err) == (
        3,
        True,
        True,
    )
    assert not read_tsv("out.clades.tsv")["converged"].any()
    assert "bipart_support=" not in (folder / "out.nex").read_text()


def test_pareto_k_of_a_known_tail():
    logs = np.sort(0.9 * np.random.default_rng(0).exponential(size=200_000))
    assert engine._pareto_k(logs[-5000:], len(logs)) == pytest.approx(0.9, abs=0.12)


def test_halves_on_different_peaks_disagree(monkeypatch):
    two_peaks = iter(np.array([[[[0, 1], [3, 2]]], [[[1, 2], [3, 0]]]], np.int32))

    def own_peak_only(peaks, scorer, *limits):
        trees = next(two_peaks)
        return Neighbourhood(trees, scorer.log_cm(trees), "")

    monkeypatch.setattr(engine, "expand_neighbours", own_peak_only)
    support = bclt(from_log_odds(np.tile([[9.0, -9], [9, 9], [-9, 9]], 5)))
    assert not support.converged
    assert "halves disagree" in support.posterior.verdict()


@pytest.mark.parametrize("short_of", ["time", "memory"])
def test_running_out_is_not_convergence(short_of, monkeypatch):
    if short_of == "memory":
        monkeypatch.setattr(engine, "memory_bytes", lambda: 1e7)
    weak = bp.simulate(40, 10, fp=0.01, fn=0.3, seed=1).genotypes
    support = bclt(weak, samples=16, max_time=0.03 if short_of == "time" else 60)
    assert not support.converged
    assert ("time ran out" if short_of == "time" else "than can be kept") in support.posterior.verdict()


def test_trees_that_there_is_no_time_to_average_are_thinned_without_bias(monkeypatch):
    weak = bp.simulate(12, 4, fp=0.1, fn=0.4, seed=1)
    settings = {"tree": weak.tree, "weights": "importance", "samples": 40_000, "precision": 0.1}
    monkeypatch.setattr(engine, "_PARETO_K", np.inf)
    monkeypatch.setattr(engine, "_EFFECTIVE_SIZE", 0)
    whole = bclt(weak.genotypes, **settings)
    monkeypatch.setattr(engine._Source, "_affordable", lambda *given: 2000)
    thinned = bclt(weak.genotypes, **settings)
    assert len(thinned.posterior.trees) <= 2001 < len(whole.posterior.trees) / 5
    assert (whole.posterior.fault, thinned.posterior.fault) == ("", "time ran out")
    np.testing.assert_allclose(thinned.values.probability.value, whole.values.probability.value, atol=0.02)


def test_the_melanoma_data(real_data):
    folder = real_data / "melanoma"
    genotypes, published = (
        bp.read_genotypes(folder / "matrix.tsv", fp=1e-4, fn=0.075),
        read_tsv(folder / "published.tsv"),
    )
    for seed in range(3):
        support = bclt(genotypes, bp.read_tree(folder / "tree.nwk"), seed)
        found = support.query(zip(published["clade"].str.split(","), published["mutation"], strict=True))
        assert support.converged
        assert np.abs(found["probability"] - published["mcmc"]).mean() <= 0.002
