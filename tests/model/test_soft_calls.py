"""Soft calls keep the likelihood of each kind of observation, and what is learned from reads is true."""

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import betabinom

import dendropy_bipart as bp
from dendropy_bipart.model.observations import Observations
from dendropy_bipart.model.read_fit import Alleles, fit_alleles, fit_mutant_only
from dendropy_bipart.model.soft_calls import soft_calls

CALLS = np.array([[1, 0, 3], [1, 1, 0], [0, 3, 0]])
Q = np.where(CALLS == 3, np.nan, CALLS)


def log_odds_of(soft, fp=None):
    fp = soft.fp if fp is None else fp
    present = (1 - soft.fn) * soft.q + soft.fn * (1 - soft.q)
    return np.nan_to_num(np.log(present / (fp * soft.q + (1 - fp) * (1 - soft.q))))


def bare(genotypes):
    """What a file of format 1 holds."""
    return bp.Genotypes(genotypes.log_odds, genotypes.cells, genotypes.mutations, genotypes.fp, genotypes.fn)


def with_likelihoods(logs, model):
    names = [range(size) for size in logs.shape[1:]]
    seen = Observations.compact("likelihoods", *logs)
    return bp.Genotypes(model.from_likelihoods(*logs), *names, observations=seen, read_model=model)


@pytest.mark.parametrize("rates", [{}, {"fp": 0.1}, {"fn": [0.1, 0.2, 0.3]}, {"fp": 0.02, "fn": 0.4}])
def test_calls(rates):
    genotypes = bp.Genotypes.from_calls(CALLS, **rates)
    soft = soft_calls(genotypes)
    np.testing.assert_array_equal(soft.q, Q, strict=True)
    np.testing.assert_allclose(log_odds_of(soft), genotypes.log_odds)
    assert (soft.given, soft.fixed, soft.pooled) == (("fp" in rates, "fn" in rates), False, False)
    assert soft.fp.shape == soft.fn.shape == (3,)


def test_probabilities_and_log_odds_are_fixed():
    genotypes = bp.Genotypes.from_probabilities([[0, 0.3, np.nan, 1]])
    for soft in map(soft_calls, (genotypes, bare(genotypes))):
        np.testing.assert_allclose(soft.q, [[expit(-30), 0.3, np.nan, expit(30)]])
        assert (soft.fixed, soft.fp.tolist(), soft.fn.tolist()) == (True, [0] * 4, [0] * 4)


@pytest.mark.parametrize("fp", [0, 0.01])
def test_calls_are_recovered_from_their_log_odds_unless_pooled(fp):
    genotypes = bp.Genotypes.from_calls(CALLS, fp=fp, fn=[0.1, 0.2, 0.3])
    soft = soft_calls(bare(genotypes))
    np.testing.assert_array_equal(soft.q, Q)
    assert (soft.given, soft.fixed) == ((True, True), False)
    assert soft_calls(bare(genotypes.pool({"1": "a", "2": "b", "3": "b"}))).fixed


@pytest.mark.parametrize("model", [None, bp.ReadModel(dropout=0.4, read_error=0.03, precision_both=3)])
def test_known_reads_give_the_published_log_odds(model):
    data = bp.simulate(10, 40, reads=5, seed=1)
    genotypes = bp.read_genotypes(data.mutant_reads, depths=data.depths, model=model)
    soft = soft_calls(genotypes, known=True)
    np.testing.assert_allclose(expit(log_odds_of(soft, fp=0)), expit(genotypes.log_odds), rtol=1e-11)
    assert (np.isnan(soft.q) == (data.depths == 0)).all(axis=None)
    assert (soft.given, soft.fitted) == ((False, model is not None), {})


def test_known_likelihoods_give_the_published_log_odds():
    logs = np.random.default_rng(1).normal(-500, 3, (3, 4, 5))
    logs[:, 0, 0], logs[1, 0, 1], logs[2, 0, 2] = -7, np.nan, -np.inf
    genotypes = with_likelihoods(logs, bp.ReadModel(dropout=0.3))
    soft = soft_calls(genotypes, known=True)
    np.testing.assert_allclose(log_odds_of(soft, fp=0), genotypes.log_odds, atol=1e-5)
    assert np.argwhere(np.isnan(soft.q)).tolist() == [[0, 0], [0, 1]]


def mixture(n_cells, errors, only, seed):
    """Reads from three beta-binomials that are far from the defaults, and each entry's log-likelihoods."""
    rng, shape = np.random.default_rng(seed), (n_cells, len(errors))
    part = (rng.random(shape) < rng.uniform(0.2, 0.6, shape[1])) * (1 + (rng.random(shape) < only))
    total = rng.poisson(60, shape) * (rng.random(shape) < 0.9)
    shapes = [(errors * 300, (1 - errors) * 300), (0.44 * 15, 0.56 * 15), (0.97 * 50, 0.03 * 50)]
    mutant = rng.binomial(total, np.choose(part, [rng.beta(a, b, shape) for a, b in shapes]))
    return mutant, total, np.array([betabinom.logpmf(mutant, total, a, b) for a, b in shapes])


def test_the_likelihoods_are_beta_binomial():
    errors = np.array([0.001, 0.02, 0.001])
    mutant, total, literal = mixture(50, errors, 0.2, seed=1)
    logs, which = Alleles(errors, np.full(3, 0.44), 0.97, 300, 15, 50).log_likelihoods(mutant, total)
    np.testing.assert_allclose((logs - logs[0])[:, which], literal - literal[0], atol=1e-9)


@pytest.mark.parametrize("n_cells", [3000, 12_000])
def test_a_panel_gives_back_the_errors_and_zygosity_of_each_site(n_cells):
    errors, only = np.geomspace(0.002, 0.05, 20), np.tile([0.1, 0.1, 0.3, 1.0], 5)
    mutant, total, literal = mixture(n_cells, errors, only, seed=2)
    alleles = fit_alleles(mutant, total, bp.ReadModel())
    np.testing.assert_allclose(alleles.read_error, errors, rtol=0.2)
    assert [alleles.allele_share[only < 1].mean(), alleles.mutant_share] == pytest.approx(
        [0.44, 0.97], abs=0.005
    )
    precisions = [alleles.precision_reference, alleles.precision_both, alleles.precision_mutant]
    assert precisions == pytest.approx([300, 15, 50], rel=0.15)
    found = fit_mutant_only(*alleles.log_likelihoods(mutant, total), bp.ReadModel())
    np.testing.assert_allclose(found, only, atol=0.05)
    soft = soft_calls(bp.read_genotypes(mutant, depths=total))
    true = (1 - only) * np.exp(literal[1]) + only * np.exp(literal[2])
    assert np.nanmean(np.abs(soft.q - true / (true + np.exp(literal[0])))) < 0.002
    from_likelihoods = soft_calls(with_likelihoods(literal, bp.ReadModel()))
    assert from_likelihoods.fitted == pytest.approx({"mutant_only": only.mean()}, abs=0.01)


def test_a_gain_or_a_skewed_amplicon_is_not_taken_for_read_error():
    rng, share = np.random.default_rng(1), np.array([0.85, 0.3, 0.5, 0.5])
    present = rng.random((4000, 4)) < [0.95, 0.95, 0.5, 0.05]
    total = rng.poisson(40, present.shape)
    mutant = rng.binomial(
        total, np.where(present, rng.beta(12 * share, 12 * (1 - share), present.shape), 0.002)
    )
    assert fit_alleles(mutant, total, bp.ReadModel()).read_error.max() < 0.01
    assert np.mean((soft_calls(bp.read_genotypes(mutant, depths=total)).q > 0.5) == present) > 0.99


def test_a_few_cells_share_one_read_error():
    mutant, total, _ = mixture(12, np.full(1500, 0.003), 0.25, seed=3)
    fitted = soft_calls(bp.read_genotypes(mutant, depths=total)).fitted
    truth = {"read_error": 0.003, "allele_share": 0.44, "precision_both": 15, "mutant_only": 0.25}
    assert {name: fitted[name] for name in truth} == pytest.approx(truth, rel=0.1)


def test_with_hardly_any_reads_the_stated_values_stand():
    model = bp.ReadModel(dropout=0.5, read_error=0.02, precision_both=10)
    fitted = soft_calls(bp.read_genotypes([[0, 0]], depths=[[1, 0]], model=model)).fitted
    stated = {"read_error": 0.02, "precision_both": 10, "mutant_only": 1 / 3}
    assert {name: fitted[name] for name in stated} == pytest.approx(stated, rel=0.1)


def test_pooled_calls_with_rates_are_the_summed_log_odds():
    pooled = bp.Genotypes.from_calls(CALLS, fp=0.01, fn=[0.1, 0.2, 0.3]).pool({"1": "a", "2": "b", "3": "a"})
    soft = soft_calls(pooled)
    np.testing.assert_allclose(np.nan_to_num(logit(soft.q)), pooled.log_odds)
    assert (soft.fixed, soft.pooled, soft.fitted, soft.fp.any()) == (True, True, {}, False)


@pytest.mark.parametrize("rates", [{}, {"fp": 0.04}, None])
def test_clusters_give_back_the_rates(rates):
    data = bp.simulate(
        1500, 60, clones=5, fp=0.04, fn=0.35, missing=0.1, reads=40 if rates is None else None, seed=1
    )
    if rates is None:
        genotypes = bp.read_genotypes(data.mutant_reads, depths=data.depths)
    else:
        genotypes = bp.read_genotypes(data.calls, **rates)
    clones = data.cells["clone"]
    soft = soft_calls(genotypes.pool(clones))
    assert ("fp" in soft.fitted) == (not rates)
    assert [soft.fitted.get("fp", 0.04), soft.fitted["fn"]] == pytest.approx([0.04, 0.35], rel=0.05)
    np.testing.assert_array_equal(soft.q > 0.5, data.truth.groupby(clones, sort=False).first())
