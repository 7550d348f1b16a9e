"""The posterior of breakpoints, trees and beta."""

import math
import random

import numpy as np
import pytest
from scipy.integrate import quad, quad_vec
from scipy.special import logsumexp

from dendropy_bipart.errors import InputError
from dendropy_bipart.recombination import GibbsPrior, candidate_trees, infer_breakpoints
from dendropy_bipart.recombination.inference.beta_integral import average_over_beta
from dendropy_bipart.recombination.inference.forward_backward import Smoothed

from . import literal
from .literal import REFERENCE, close, parse

BLOCK = REFERENCE["inference"]
TREES = [parse(text) for text in BLOCK["candidates"]]
VALUES = np.array(BLOCK["log_likelihood_by_segment"])


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [("fixed_beta", {"beta": 2}, 1e-9), ("exponential_hyperprior", {"beta_rate": 0.2}, 1e-4)],
)
def test_reference(name, options, tolerance):
    result, expected = infer_breakpoints(TREES, VALUES, **options), BLOCK[name]
    assert result.log_evidence == close(expected["log_evidence"], tolerance)
    assert result.breakpoint_probability == close(expected["breakpoint_probability"], tolerance)
    assert result.beta_mean == close(expected.get("posterior_mean_beta", 2), tolerance)
    rows = zip(
        result.split_support().to_dict("records"), result.best_trees(), expected["split_support"], strict=True
    )
    for row, tree, support in rows:
        assert row == close(support, tolerance)
        inner = tree.internal_nodes(exclude_seed_node=True)
        assert len(inner) == 3
        for node in inner:
            name = ",".join(sorted(literal.leaves(node)))
            assert node.annotations.get_value("posterior") == close(support[name], tolerance)


def random_case(seed, taxa, spread):
    draw, numbers = random.Random(seed), np.random.default_rng(seed)
    texts = {
        frozenset(literal.splits(parse(t))): t for t in (literal.random_newick(taxa, draw) for _ in range(4))
    }
    values = -spread * numbers.random((5, len(texts)))
    values[numbers.integers(5), 0] = -np.inf
    return [parse(text) for text in texts.values()], values


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("taxa", "spread", "beta"), [(5, 4, 0), (6, 8, 1.5), (7, 3, 25), (8, 5000, 400), (60, 4000, 20)]
)
def test_fixed_beta_matches_the_sum_over_paths(seed, taxa, spread, beta):
    trees, values = random_case(seed, taxa, spread)
    paths, fits, distances = literal.every_path(trees, values)
    logs = fits - beta * distances
    weights = np.exp(logs - logsumexp(logs))
    result = infer_breakpoints(trees, values, beta=beta)
    assert result.log_evidence == close(logsumexp(logs) - GibbsPrior(taxa=taxa, segments=5).log_z(beta))
    assert result.breakpoint_probability == pytest.approx(
        weights @ (np.diff(paths) != 0), rel=1e-9, abs=1e-300
    )
    marginals = np.array([np.bincount(column, weights) for column in paths.T])
    assert result.tree_probability == pytest.approx(marginals, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize(
    ("taxa", "spread", "rate"),
    [(5, 2, 0.01), (6, 10, 0.1), (7, 60, 1), (6, 5, 100), (60, 400, 0.1), (60, 2, 1)],
)
def test_average_over_beta_matches_adaptive_quadrature(taxa, spread, rate):
    trees, values = random_case(taxa, taxa, spread)
    paths, fits, distances = literal.every_path(trees, values)
    prior, result = GibbsPrior(taxa=taxa, segments=5), infer_breakpoints(trees, values, beta_rate=rate)

    def integrand(beta):
        weights = rate * np.exp(fits - beta * (distances + rate) - prior.log_z(beta) - result.log_evidence)
        return np.array([weights.sum(), beta * weights.sum(), *weights @ (np.diff(paths) != 0)])

    total, mean, *breaks = quad_vec(integrand, 0, 50 + 40 / rate, points=[0.1, 1, 3, 5, 10, 30])[0]
    assert [total, mean] == close([1, result.beta_mean], 1e-6)
    assert result.breakpoint_probability == pytest.approx(breaks, abs=1e-6)
    for share in (0.025, 0.975):
        below = quad(lambda beta: integrand(beta)[0], 0, result.beta_quantile(share))[0]
        assert below == pytest.approx(share, abs=1e-4)
    middle = result.beta_posterior.iloc[1000]
    assert middle["density"] == close(integrand(middle["beta"])[0], 1e-3)


def test_two_narrow_peaks_in_beta_are_both_found():
    def peaks(beta):
        bumps = -0.5 * ((beta - np.array([1.234, 7.77])) / 0.002) ** 2
        return Smoothed(100.0, np.ones((2, 1)), np.array([float(beta > 4)])), logsumexp(bumps)

    result = average_over_beta(lambda beta: peaks(beta)[0], lambda beta: -peaks(beta)[1] * (beta < 1e6), 0.1)
    masses = 0.1 * np.exp(-0.1 * np.array([1.234, 7.77])) * 0.002 * math.sqrt(2 * math.pi)
    assert result.log_evidence == close(100 + math.log(masses.sum()), 1e-8)
    assert result.breaks[0] == close(masses[1] / masses.sum(), 1e-6)


def test_without_information_the_posterior_is_the_prior():
    trees = literal.all_trees(6)
    fixed = infer_breakpoints(trees, np.zeros((8, 105)), beta=3)
    assert fixed.breakpoint_probability.sum() == close(GibbsPrior(taxa=6, segments=8).expected_breakpoints(3))
    averaged = infer_breakpoints(trees, np.zeros((8, 105)))
    assert averaged.log_evidence == pytest.approx(0, abs=1e-8)
    assert averaged.beta_mean == close(10, 1e-6)
    assert averaged.missing_neighbours() == 0


def test_offsets_order_and_repeats_change_nothing():
    plain = infer_breakpoints(TREES, VALUES)
    rerooted = parse("(F,(E,(D,(C,(B,A)))));")
    values = np.column_stack([VALUES[:, 0] - 1, VALUES[:, ::-1]]) - 1e5 * np.arange(5)[:, None]
    other = infer_breakpoints([rerooted, *TREES[::-1]], values)
    assert other.breakpoint_probability == close(plain.breakpoint_probability)
    assert other.log_evidence == close(plain.log_evidence - 1e6)
    assert other.best_topologies() == plain.best_topologies()
    assert list(plain.best_tree_changes()) == [False, False, True, False]


def test_one_candidate_has_no_breakpoints():
    result = infer_breakpoints(TREES[:1], VALUES[:, :1])
    assert list(result.breakpoint_probability) == [0] * 4
    assert result.missing_neighbours() == 6


def test_candidates_are_the_trees_and_their_neighbours_after_those_kept():
    pool = candidate_trees([TREES[0], TREES[1], TREES[0]], keep=TREES[3:])
    renamed = [
        parse(
            tree.as_string("newick").translate(
                {ord("t"): None} | dict(zip(range(48, 54), "ABCDEF", strict=True))
            )
        )
        for tree in literal.all_trees(6)
    ]
    near = [tree for tree in renamed if min(literal.distance(tree, centre) for centre in TREES[:2]) <= 1]
    assert literal.splits(pool[0]) == literal.splits(TREES[3])
    assert len(pool) == len(near) + 1
    assert {frozenset(literal.splits(tree)) for tree in pool[1:]} == {
        frozenset(literal.splits(tree)) for tree in near
    }


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (VALUES.T, "a row for each segment"),
        (VALUES[:1], "at least 2 segments"),
        (np.where(VALUES == -7, np.nan, VALUES), "Segment 2"),
        (np.full((2, 4), -np.inf), "Segment 1"),
    ],
)
def test_bad_likelihoods(values, message):
    with pytest.raises(InputError, match=message):
        infer_breakpoints(TREES, values)
