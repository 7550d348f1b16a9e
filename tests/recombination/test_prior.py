"""The normaliser, its approximations and the prior on breakpoints."""

import math
import random
from fractions import Fraction
from itertools import pairwise, product

import mpmath
import numpy as np
import pytest
from scipy.special import logsumexp

from dendropy_bipart.errors import InputError
from dendropy_bipart.recombination import GibbsPrior
from dendropy_bipart.recombination.prior.random_pairs import distance_moments
from dendropy_bipart.recombination.prior.shapes import ShapeTables
from dendropy_bipart.recombination.prior.topologies import count_topologies
from examples import recombination_figures as figures

from . import literal
from .literal import REFERENCE, close


@pytest.mark.parametrize(
    ("taxa", "segments", "beta"),
    [*product([4, 5, 6, 7], [1, 2, 3, 12], [0, 0.7, 2.5, 9]), (8, 4, 0.7), (8, 4, 2.5)],
)
def test_normaliser_matches_the_sum_over_all_topologies(taxa, segments, beta):
    assert GibbsPrior(taxa=taxa, segments=segments).log_z(beta) == close(
        literal.log_z(taxa, segments, beta), 1e-12
    )


@pytest.mark.parametrize(("taxa", "segments", "beta"), list(product([4, 6, 7], [1, 2, 9], [0, 2, 30])))
def test_breakpoints_match_the_sum_over_all_topologies(taxa, segments, beta):
    prior, expected = (
        GibbsPrior(taxa=taxa, segments=segments),
        literal.breakpoint_probabilities(taxa, segments, beta),
    )
    assert prior.breakpoint_log_probabilities(beta) == close(np.log(expected))
    assert prior.expected_breakpoints(beta) == pytest.approx(expected @ np.arange(segments), rel=1e-11, abs=0)


def test_priors_of_all_sequences_sum_to_one():
    prior, trees = GibbsPrior(taxa=5, segments=3), literal.all_trees(5)
    assert logsumexp([prior.log_probability(path, 1.3) for path in product(trees, repeat=3)]) == close(0)
    path = random.Random(0).sample(literal.all_trees(7), 5)
    expected = -1.3 * sum(literal.distance(*pair) for pair in pairwise(path)) - literal.log_z(7, 5, 1.3)
    assert GibbsPrior(taxa=7, segments=5).log_probability(path, 1.3) == close(expected)


def test_reference_normalisers():
    for case in REFERENCE["partition_function"]["values"]:
        sizes, beta = {"taxa": case["N"], "segments": case["L"]}, case["beta"]
        prior = GibbsPrior(**sizes)
        assert prior.log_z(beta) == close(case["log_Z"])
        assert GibbsPrior(**sizes, method="independence").log_z(beta) == close(case["log_Z_independence"])
        assert prior.log_z_normal(beta) == close(case["log_Z_normal_corrected_variance"])
        assert prior.expected_breakpoints(beta) == close(case["expected_breakpoints"])


def test_reference_breakpoint_distributions():
    for case in REFERENCE["breakpoint_distribution"]["values"]:
        logs = GibbsPrior(taxa=case["N"], segments=case["L"]).breakpoint_log_probabilities(case["beta"])
        assert {count: logs[int(count)] for count in case["log_P"]} == close(case["log_P"])


def test_reference_pairs_of_random_trees():
    for case in REFERENCE["two_random_trees"]["values"]:
        log_z = GibbsPrior(taxa=case["N"], segments=2).log_z(case["beta"])
        log_phi = log_z - 2 * math.log(count_topologies(case["N"]))
        assert log_phi == pytest.approx(case["log_phi"], rel=1e-9, abs=1e-9)
    for taxa, shared in REFERENCE["two_random_trees"]["mean_shared_splits"].items():
        assert int(taxa) - 3 - distance_moments(int(taxa)).mean == close(shared)
    for taxa, moments in REFERENCE["distance_moments"]["values"].items():
        assert distance_moments(int(taxa)) == close(
            [float(Fraction(moments[key])) for key in ("mean", "var", "cov")]
        )


@pytest.mark.parametrize("taxa", range(4, 8))
def test_moments_and_independence_match_enumeration(taxa):
    distances = literal.all_distances(taxa).astype(float)
    assert distance_moments(taxa) == close([distances.mean(), distances.var(), distances.mean(axis=1).var()])
    expected = 7 * math.log(len(distances)) + 6 * math.log(np.exp(-1.5 * distances).mean())
    assert GibbsPrior(taxa=taxa, segments=7, method="independence").log_z(1.5) == close(expected)


@pytest.mark.parametrize("beta", [0, 0.3, 1.5, 2, 2.5, 4, 8, 20])
def test_few_eigenvalues_give_the_powers_of_the_whole_matrix(beta):
    tables = ShapeTables(14)
    change = np.tensordot(np.exp(-beta * np.arange(1, 12)), tables.counts(0, 135)[1:], 1)

    def log_powers(matrix, count):
        ends, logs = np.ones(135), [0.0]
        for _ in range(count):
            ends = matrix @ ends
            logs.append(logs[-1] + math.log(ends @ tables.labellings / count_topologies(14)))
            ends /= ends @ tables.labellings / count_topologies(14)
        return np.array(logs)

    growth, changes = log_powers(change + np.eye(135), 1999), log_powers(change, 1999)
    for segments in (2, 3, 10, 2000):
        prior = GibbsPrior(taxa=14, segments=segments)
        assert prior.log_z(beta) == close(math.log(count_topologies(14)) + growth[segments - 1], 1e-12)
        ways = [math.log(math.comb(segments - 1, count)) for count in range(segments)]
        expected = ways + changes[:segments] - growth[segments - 1]
        assert prior.breakpoint_log_probabilities(beta) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("seed", range(25))
def test_properties(seed):
    draw = random.Random(seed)
    taxa, segments = draw.choice([4, 5, 9, 13, 19, 60]), draw.choice([2, 17, 3000])
    beta = draw.choice([draw.uniform(0.5, 12), draw.uniform(12, 400)])
    prior = GibbsPrior(taxa=taxa, segments=segments)
    assert prior.method == ("exact" if taxa <= 18 else "independence")
    assert (
        GibbsPrior(taxa=taxa, segments=segments, method="independence").log_z(beta)
        <= prior.log_z(beta) + 1e-9
    )
    assert prior.log_z(0) == close(segments * math.log(count_topologies(taxa)))
    assert prior.log_z(1e6) == close(math.log(count_topologies(taxa)))
    assert prior.expected_breakpoints(200) == pytest.approx(
        (segments - 1) * 2 * (taxa - 3) * math.exp(-200), rel=1e-9, abs=0
    )
    probabilities = np.exp(prior.breakpoint_log_probabilities(beta))
    assert probabilities.sum() == close(1)
    assert probabilities @ np.arange(segments) == close(prior.expected_breakpoints(beta))
    wanted = (segments - 1) * draw.choice([0.66, 0.01, 1e-40])
    assert prior.expected_breakpoints(prior.beta_for_breakpoints(wanted)) / wanted == close(1)


@pytest.mark.parametrize(("taxa", "segments", "beta"), list(product([4, 41], [3, 10**6], [0, 3, 1e4])))
def test_normal_approximation_at_extremes(taxa, segments, beta):
    with mpmath.workdps(60):
        mean, variance, covariance = map(mpmath.mpf, distance_moments(taxa))
        trees, steps = mpmath.mpf(count_topologies(taxa)), segments - 1
        mean, variance = steps * mean, steps * variance + 2 * (segments - 2) * covariance
        near = 2 * (taxa - 3) * steps * trees
        low, high = (
            (x - mean + beta * variance) / mpmath.sqrt(variance) for x in (1.5, steps * (taxa - 3) + 0.5)
        )
        tilt = mpmath.exp(-beta * mean + beta**2 * variance / 2) * (mpmath.ncdf(-low) - mpmath.ncdf(-high))
        expected = mpmath.log(trees + near * mpmath.exp(-beta) + (trees**segments - trees - near) * tilt)
    assert GibbsPrior(taxa=taxa, segments=segments).log_z_normal(beta) == close(float(expected))


def test_smallest_cases_of_the_normal_approximation_are_exact():
    assert GibbsPrior(taxa=4, segments=2).log_z_normal(1) == close(literal.log_z(4, 2, 1))
    assert GibbsPrior(taxa=6, segments=1).log_z_normal(1) == close(math.log(105))


@pytest.mark.parametrize("beta", [-1e-9, math.nan, math.inf])
def test_bad_beta(beta):
    with pytest.raises(InputError, match="beta is"):
        GibbsPrior(taxa=6, segments=3).log_z(beta)


def test_reference_biomc2():
    block = REFERENCE["biomc2_N5_L3"]
    assert np.bincount(figures.spr_distances()[0]).tolist() == block["spr_counts_by_distance"]
    assert figures.biomc2_polynomial().coef == close(block["eta_times_exp_2beta_coefficients"])
    assert figures.biomc2_ratio(0) == block["ratio_at_zero"]
    assert figures.biomc2_ratio(1e12) == close(block["ratio_limit"])
    for rate, mean in block["effective_hyperprior_mean_by_rate"].items():
        assert figures.hyperprior_in_use(figures.biomc2_ratio, float(rate))[1] == close(mean, 1e-4)


def test_the_example_draws_three_figures(tmp_path):
    figures.draw_all(tmp_path)
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"\x89PNG"] * 3
