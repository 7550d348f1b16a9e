"""The chain's estimates, its verdicts, and stopping and resuming it, under the published model."""

import itertools
import signal
import subprocess
import sys

import mpmath
import numba
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import dendropy_bipart as bp
from dendropy_bipart.engines.chain import engine, verdict, warmup
from dendropy_bipart.engines.chain.published import model, move_schedule
from dendropy_bipart.engines.chain.published.mix import MIX
from dendropy_bipart.engines.chain.published.result import PublishedPosterior
from dendropy_bipart.engines.chain.state import state_of
from dendropy_bipart.kernels import wide
from dendropy_bipart.kernels.simd import load, store
from dendropy_bipart.kernels.wide import WIDTH
from dendropy_bipart.model.cell_sets import CellSets

from ... import definitions as literal
from ...helpers import (
    PUBLISHED,
    REFERENCE,
    as_rows,
    as_sets,
    assert_agrees,
    command,
    contents,
    from_log_odds,
    read_tsv,
    reference_genotypes,
    stop_after,
    tree_of,
)

N8 = (REFERENCE / "n8_m50.tsv", REFERENCE / "n8_m50.nwk", "--fp", 0.001, "--fn", 0.4)


def sample(genotypes, tree=None, seed=1, **settings):
    return bp.annotate(tree, genotypes, model="published", method="mcmc", seed=seed, **settings)


def posterior_of(log_odds, states):
    return PublishedPosterior(
        log_odds=log_odds,
        states=states,
        log_weights=np.zeros((4, 8)),
        inverse_temperatures=np.ones(1),
        mixes=np.zeros(1, MIX),
        sweeps=8,
        seed=0,
        precision=0.01,
    )


@numba.njit
def _exp_and_log(values, exps, logs):
    for row in range(len(values) // WIDTH):
        store(exps, row, wide.exp(load(values, row, WIDTH)))
        store(logs, row, wide.log(load(exps, row, WIDTH)))


def test_vector_exp_and_log_against_mpmath():
    values = np.concatenate([np.linspace(-700, 700, 160), np.linspace(-1, 1, 160)])
    exps, logs = np.zeros((2, 320))
    _exp_and_log(values, exps, logs)
    np.testing.assert_allclose(exps, [float(mpmath.exp(value)) for value in values], rtol=1e-15)
    np.testing.assert_allclose(logs, [float(mpmath.log(value)) for value in exps], rtol=1e-14)


@pytest.mark.parametrize("spread", [1, 400])
def test_estimates_from_given_states_follow_their_definitions(spread):
    rng = np.random.default_rng(spread)
    log_odds = rng.normal(0.3, 1, (5, 3))[:, [0, 1, 2, 0]] * spread
    clades, w = literal.subsets(range(5)), literal.precise_weights(log_odds)
    trees = literal.lineage_trees(5)
    choices = [
        sorted(trees[index] | literal.trivial_clades(5), key=sorted) for index in rng.integers(236, size=32)
    ]
    matrices = [[options[index] for index in rng.integers(len(options), size=4)] for options in choices]

    def chance(columns, clade, j):
        fitting = [c for c in clades if all(literal.compatible(c, columns[k]) for k in range(4) if k != j)]
        return float(w[clade][j] / sum(w[c][j] for c in fitting)) if clade in fitting else 0.0

    states = np.array([state_of(as_rows(columns, 5).T) for columns in matrices]).reshape(4, 8, -1)
    posterior = posterior_of(log_odds, states)
    found = posterior.values(as_sets(clades, 5))
    f = np.array(
        [[[chance(columns, clade, j) for j in range(4)] for clade in clades] for columns in matrices]
    )
    f[:, :, [0, 3]] = f[:, :, [0, 3]].mean(axis=2, keepdims=True)  # Identical columns are pooled.
    np.testing.assert_allclose(found.probability.value, f.mean(axis=0), rtol=1e-9, atol=1e-300)

    def error(series):
        runs = series.reshape(4, 8, *series.shape[1:])
        return np.sqrt(
            np.maximum(runs.mean(axis=1).var(axis=0, ddof=1) / 4, runs.var(axis=1, ddof=1).mean(axis=0) / 32)
        )

    np.testing.assert_allclose(found.probability.se, error(f), atol=1e-9)
    np.testing.assert_allclose(found.expected_se, error(f.sum(axis=2)), atol=1e-9)
    for row, clade in enumerate(clades):
        if 1 < len(clade) < 5:
            held = np.array([clade in columns for columns in matrices], float)
            near = np.array([literal.transfer(clade, columns, 5) for columns in matrices])
            assert (found.support.value[row], found.support.se[row]) == pytest.approx(
                (held.mean(), error(held))
            )
            assert (found.transfer.value[row], found.transfer.se[row]) == pytest.approx(
                (near.mean(), error(near))
            )


def test_transfer_support_past_one_word_of_cells():
    data = bp.simulate(150, 40, fp=0, fn=0, seed=2)
    matrix = data.truth.to_numpy() == 1
    states = np.tile(state_of(matrix), (4, 8, 1))
    posterior = posterior_of(np.zeros(matrix.shape), states)
    sets = matrix.T ^ (np.random.default_rng(0).random(matrix.T.shape) < 0.01)
    sets = sets[(sets.sum(axis=1) > 1) & ~sets.all(axis=1)]
    columns = [frozenset(np.flatnonzero(column)) for column in matrix.T]
    expected = [literal.transfer(frozenset(np.flatnonzero(row)), columns, 150) for row in sets]
    np.testing.assert_allclose(
        posterior.values(CellSets.from_rows(sets)).transfer.value, expected, atol=1e-12
    )
    assert {tuple(row) for row in posterior.majority().rows()} == {
        tuple(c) for c in matrix.T if 1 < c.sum() < 150
    }


def test_the_papers_grid_against_the_exact_engine():
    covered = []
    for mutations, fn, missing in itertools.product((8, 20, 50), (0.2, 0.4), (0.25, 0.5)):
        data = bp.simulate(8, mutations, fp=0.001, fn=fn, missing=missing, seed=mutations)
        pairs = [(data.truth.index[data.truth[name] == 1], name) for name in data.truth]
        sampled, exact = sample(data.genotypes, data.tree), bp.annotate(None, data.genotypes, method="exact")
        found = sampled.query(pairs)
        errors = np.abs(found["probability"] - exact.query(pairs)["probability"])
        assert sampled.converged
        assert errors.mean() <= 0.003
        covered += list(errors <= 2 * found["se"] + 0.001)
    assert np.mean(covered) >= 0.9  # Pooled, as the values of one run err together.


def assert_near_exact(genotypes, tree=None):
    sampled = sample(genotypes, tree)
    assert_agrees(sampled, bp.annotate(sampled.tree, genotypes, method="exact"))
    return sampled


@pytest.mark.parametrize("name", ["n8_m1000", "n9_m50"])
def test_the_majority_tree_is_the_exact_one(name):
    sampled = assert_near_exact(reference_genotypes(name))
    assert (
        sampled.clades["cells"].tolist()
        == bp.annotate(None, sampled.genotypes, model="published").clades["cells"].tolist()
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (2, 3), (3, 1), (8, 1)])
def test_the_smallest_matrices(shape):
    assert_near_exact(from_log_odds(np.random.default_rng(0).normal(0, 1, shape)))


def test_certain_entries():
    data = bp.simulate(7, 25, fp=0, fn=0.3, missing=0.3, seed=1)
    assert_near_exact(data.genotypes, data.tree)
    data = bp.simulate(7, 25, fp=0, fn=0, missing=0.5, seed=2)
    assert_near_exact(data.genotypes, data.tree)


TWO_MODES = np.tile([[1e4, -1e4], [1e4, 1e4], [-1e4, 1e4], [-1e4, -1e4]], 20)


def test_extreme_odds_with_two_equal_modes():
    sampled = assert_near_exact(from_log_odds(TWO_MODES), tree_of("((c0,c1),c2,c3);"))
    assert sampled.clade_support(["c0", "c1"]) == pytest.approx(0.5, abs=0.04)


def test_runs_stuck_in_different_modes_are_not_called_converged(monkeypatch):
    columns_only = np.zeros((), MIX)
    columns_only["columns"] = 10
    monkeypatch.setattr(move_schedule.MoveCosts, "mix", lambda *arguments: columns_only.copy())
    monkeypatch.setattr(warmup.WarmUp, "can_deepen", lambda *arguments: False)
    monkeypatch.setattr(model, "_JUMP_SHARE", 0)
    # The tree has neither of the disputed clades, and the modes have the same log weight.
    sampled = sample(from_log_odds(TWO_MODES), tree_of("((c0,c3),c1,c2);"), max_time=2)
    assert not sampled.converged
    assert "not been shown to agree" in sampled.posterior.verdict()


def test_the_log_weight_must_agree_too():
    noise = np.random.default_rng(0).normal(size=(8, 500))
    assert verdict.r_hat(noise) < 1.01
    assert verdict.r_hat(noise + np.eye(8)[:, :1] * 3) > 1.05
    assert verdict.r_hat(np.ones((8, 500))) == 1
    assert verdict.r_hat(np.repeat([[0.0], [1.0]], 500, axis=1)) > 1e6


@pytest.mark.parametrize("decimals", [0, 3])
def test_r_hat_is_that_of_arviz(decimals):
    walks = np.random.default_rng(0).normal(size=(4, 64)).cumsum(axis=1).round(decimals)
    assert verdict.r_hat(walks) == pytest.approx(array_stats.rhat(walks, method="z_scale"), rel=1e-9)


def test_a_seed_fixes_the_result_whatever_the_threads():
    data = bp.simulate(25, 20, fp=1e-5, fn=0.3, missing=0.3, seed=5)
    first = sample(data.genotypes, data.tree, seed=None, threads=1, precision=0.03)
    again = bp.annotate(data.tree, data.genotypes, **first.provenance["settings"] | {"threads": 3})
    assert first.converged
    pd.testing.assert_frame_equal(first.clades, again.clades, check_exact=True)
    pd.testing.assert_frame_equal(first.mutations, again.mutations, check_exact=True)
    assert not sample(data.genotypes, data.tree, precision=0.03).clades.equals(first.clades)


def test_auto_samples_many_cells_and_the_result_answers_later(folder):
    command("simulate", "-o", "s", "--cells", 70, "--mutations", 12, "--seed", 1)
    outcome = command("annotate", "s.tsv", "s.nwk", "--fp", 0.001, "--fn", 0.2, "--seed", 1, *PUBLISHED)
    assert (outcome.code, "Sampled: the runs agree" in outcome.err) == (0, True)
    assert not (folder / "s.support.checkpoint.h5").exists()
    clades, mutations = (
        read_tsv("s.support.clades.tsv").set_index("node"),
        read_tsv("s.support.mutations.tsv"),
    )
    best = mutations.loc[mutations["probability"].idxmax()]
    question = ("--clade", clades["cells"][best["node"]], "--mutation", best["mutation"])
    later = command("query", "s.support.h5", *question).table.iloc[0]
    assert (later["probability"], later["se"]) == pytest.approx((best["probability"], best["probability_se"]))
    fresh = command(
        "query", "s.tsv", "--fp", 0.001, "--fn", 0.2, "--seed", 2, *question, *PUBLISHED
    ).table.iloc[0]
    assert fresh["probability"] == pytest.approx(later["probability"], abs=0.05)
    assert "bipart_transfer" in (folder / "s.support.nex").read_text()


@pytest.mark.parametrize("sweeps", [0, 101, 501, 3001])
def test_a_run_out_of_time_exits_3_and_resumes_to_the_same_values(folder, sweeps):
    run = ("annotate", *N8, "--method", "mcmc", "--seed", 3, "--precision", 0.005, *PUBLISHED)
    with pytest.MonkeyPatch.context() as patch:
        stop_after(patch, sweeps)
        cut = command(*run, "-o", "cut.nex")
    assert (cut.code, "Not converged" in cut.err, "--resume" in cut.err) == (3, True, True)
    clades = read_tsv("cut.clades.tsv").set_index("node")
    assert not clades["converged"].all()
    for node in bp.read_tree("cut.nex"):
        assert float(node.annotations.get_value("bipart_se", 0)) <= 0.005
        if not clades["converged"][node.annotations.get_value("bipart_node")] and node.is_leaf():
            assert node.annotations.get_value("bipart_expected_mutations") is None
    assert "unfinished run" in command(*run, "-o", "cut.nex").err
    assert command(*run, "-o", "cut.nex", "--resume").code == command(*run, "-o", "whole.nex").code == 0
    files = contents(folder)
    assert files["cut.clades.tsv"] == files["whole.clades.tsv"]
    assert "cut.checkpoint.h5" not in files


def test_the_time_left_is_not_overrated_when_few_states_can_be_judged():
    data, outcomes = bp.simulate(8, 20, seed=1), []
    for affordable in (10**9, 700):
        with pytest.MonkeyPatch.context() as patch:
            stop_after(patch, 5400, warm_up=False)
            patch.setattr(engine, "_LEAST_NANOSECONDS", 0)
            patch.setattr(
                engine._Sampler,
                "_affordable_states",
                lambda self, seconds, few=affordable: 10**9 if self._control.seconds_left else few,
            )
            patch.setattr(engine, "seconds_to_grow", lambda factor, seconds: factor)
            patch.setattr(verdict, "seconds_to_grow", lambda factor, seconds: factor)
            outcomes.append(sample(data.genotypes, data.tree, precision=0.002).posterior)
    whole, thinned = outcomes
    assert thinned.largest_se > 2 * whole.largest_se
    assert 0.5 < thinned.more_seconds / whole.more_seconds < 2


def test_a_checkpoint_of_another_run_is_refused(folder, monkeypatch):
    stop_after(monkeypatch, 10)
    command("annotate", *N8, "--method", "mcmc", "--seed", 3, "-o", "out.nex", *PUBLISHED)
    before = contents(folder)
    for change, cause in (
        (("--fn", 0.3), "not a checkpoint of this input"),
        (("--seed", 4), "--seed 3"),
        (("--method", "exact"), "--method mcmc"),
    ):
        outcome = command("annotate", *N8, *change, "-o", "out.nex", "--resume", *PUBLISHED)
        assert (outcome.code, cause in outcome.err) == (2, True)
    assert contents(folder) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_what_was_done(folder, number):
    command("pack", *N8, "-o", "in.h5")
    words = [sys.executable, "-m", "dendropy_bipart.sample", "in.h5", "--precision", "0.0005", *PUBLISHED]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as job:
        assert any(line.startswith("Sampling") for line in job.stderr)
        job.send_signal(number)
        assert "--resume" in job.stderr.read()
    assert job.returncode == 3
    assert not bp.load("in.support.h5").converged
    assert command("annotate", "in.h5", "--resume", *PUBLISHED).code == 0


def test_all_of_the_melanoma_data(real_data):
    folder = real_data / "melanoma"
    genotypes = bp.read_genotypes(folder / "matrix.tsv", fp=1e-4, fn=0.075)
    support, published = (
        bp.annotate(bp.read_tree(folder / "tree.nwk"), genotypes, model="published", method="mcmc", seed=1),
        read_tsv(folder / "published.tsv"),
    )
    found = support.query(zip(published["clade"].str.split(","), published["mutation"], strict=True))
    differences = np.abs(found["probability"] - published["mcmc"])
    assert support.converged
    assert differences.mean() <= 0.002
    assert (differences > 0.03).sum() <= 5


def test_warm_up_shows_steady_progress_and_estimates_the_time_left():
    data, seen = bp.simulate(30, 30, seed=1), []

    def note(stage, done):
        seen.extend([done] * (stage == "Warming up the chain"))

    sample(data.genotypes, data.tree, progress=note, precision=0.1)
    assert (seen[0], seen[-1]) == (0, 1)
    assert 0 <= np.diff(seen).min() <= np.diff(seen).max() < 0.45
    stopped = sample(data.genotypes, data.tree, max_time=1e-9).posterior
    assert (stopped.sweeps, stopped.more_seconds >= 1) == (0, True)
    assert "It needs at least" in stopped.verdict()
