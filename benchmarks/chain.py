"""Accuracy, convergence and speed of the Markov chain under the published model."""

import argparse
import contextlib
import itertools
import resource
import subprocess
import sys
import tempfile
from unittest import mock

import numpy as np
import pandas as pd

import dendropy_bipart as bp
from dendropy_bipart.engines.chain.chain import SAMPLE
from dendropy_bipart.engines.chain.published import sweep
from dendropy_bipart.engines.chain.published.model import PublishedModel
from dendropy_bipart.engines.chain.runner import Runner
from dendropy_bipart.engines.chain.warmup import WarmUp
from dendropy_bipart.model.cell_sets import CellSets
from dendropy_bipart.runtime.parallel import Team
from dendropy_bipart.trees.nodes import match_tree
from tests.rival_trees import rival_case

from .common import (
    RATES,
    authors_sampler_seconds,
    best_time,
    data_parser,
    published_differences,
    real_data,
    run_parts,
)


def grid(options: argparse.Namespace) -> None:
    print("mutations, fn, missing; mean absolute error of f and of support; share within 2 se + 0.001")
    for mutations, fn, missing in itertools.product((8, 20, 50), (0.2, 0.4), (0.25, 0.5)):
        f, support = [], []
        for seed in range(10):
            data = bp.simulate(8, mutations, fp=0.001, fn=fn, missing=missing, seed=seed)
            pairs = [(data.truth.index[data.truth[name] == 1], name) for name in data.truth]
            sampled, exact = (
                bp.annotate(data.tree, data.genotypes, model="published", method=m, seed=seed)
                for m in ("mcmc", "exact")
            )
            found = sampled.query(pairs)
            f += zip(abs(found["probability"] - exact.query(pairs)["probability"]), found["se"], strict=True)
            errors = abs(sampled.clades["support"] - exact.clades["support"]).dropna()
            support += zip(errors, sampled.clades["support_se"].dropna(), strict=True)
        errors, se = np.array(f + support).T
        means = [np.mean(part, axis=0)[0] for part in (f, support)]
        print(
            mutations,
            fn,
            missing,
            *(f"{mean:.4f}" for mean in means),
            f"{np.mean(errors <= 2 * se + 0.001):.1%}",
        )


def rivals(options: argparse.Namespace) -> None:
    converged = wrong = close = 0
    worst = 0.0
    for seed in range(options.first_case, options.first_case + 100):
        genotypes, trees = rival_case(seed)
        sets = CellSets.concatenate([match_tree(tree, genotypes).sets() for tree in trees])
        sampled = bp.annotate(
            trees[seed // 5 % 2], genotypes, model="published", method="mcmc", seed=seed, max_time=30
        )
        exact = (
            bp.annotate(None, genotypes, method="exact", tolerance=1e-4).posterior.values(sets).support.value
        )
        error = np.nanmax(np.abs(sampled.posterior.values(sets).support.value - exact))
        print(seed, f"{sampled.provenance['seconds']:.1f} s, error {error:.3f}.", sampled.posterior.verdict())
        close += bool(np.any((exact > 0.05) & (exact < 0.95)))
        converged, wrong = converged + sampled.converged, wrong + (sampled.converged and error > 0.05)
        worst = max(worst, error * sampled.converged)
    print(f"{converged} converged, {wrong} of them wrong; largest error {worst:.3f}; {close} close calls.")


def melanoma(options: argparse.Namespace) -> None:
    folder = options.data / "melanoma"
    with tempfile.TemporaryDirectory() as scratch:
        words = [
            "annotate",
            folder / "matrix.tsv",
            folder / "tree.nwk",
            "--fp",
            "0.0001",
            "--fn",
            "0.075",
            "--seed",
            "1",
            "--model",
            "published",
            "--method",
            "mcmc",
        ]
        ours = best_time(
            lambda: subprocess.run(["dendropy-bipart", *words, "-o", f"{scratch}/o.nex", "-q"], check=True), 1
        )
        differences = published_differences(options, bp.load(f"{scratch}/o.h5"))
    print(
        f"Mean difference {differences.mean():.5f}; {(differences > 0.03).sum()} beyond 0.03; {ours:.1f} s."
    )
    if options.authors:
        theirs = authors_sampler_seconds(options, 25)
        print(
            f"The authors' sampler, 25 trees and one pair: {theirs:.1f} s, {theirs / ours:.1f} times as long."
        )


def bootstrap_seconds(genotypes: bp.Genotypes, replicates: int) -> float:
    """ScisTree2's time for 2,500 replicates, on the better of one and two threads."""
    import scistree2

    sys.setrecursionlimit(100_000)  # It copies trees by recursion.
    probabilities = scistree2.probability.from_probs(1 / (1 + np.exp(genotypes.log_odds.T)))

    def seconds(threads: int, count: int) -> float:
        caller = scistree2.ScisTree2(threads=threads)
        return best_time(
            lambda: [caller.infer(probabilities.subsample(probabilities.nsite)) for _ in range(count)], 1
        )

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        threads = min((1, 2), key=lambda threads: seconds(threads, max(1, replicates // 20)))
        return seconds(threads, replicates) / replicates * 2500


def real(options: argparse.Namespace) -> None:
    for name in options.sets:
        genotypes, tree = real_data(options, name)
        results = []
        for seed in range(1, options.seeds + 1):
            results.append(bp.annotate(tree, genotypes, model="published", method="mcmc", seed=seed))
            print(
                f"{name}, {results[-1].provenance['seconds']:.1f} s. {results[-1].posterior.verdict()}",
                flush=True,
            )
        spreads = {
            kind: np.nanmax(np.ptp([getattr(result.values, kind).value for result in results], axis=0))
            for kind in ("probability", "support", "transfer")
        }
        spreads["expected"] = np.ptp([result.expected_mutations for result in results], axis=0).max()
        print("  Largest differences between seeds:", pd.Series(spreads).round(3).to_dict(), flush=True)
        if options.replicates:
            theirs = bootstrap_seconds(genotypes, options.replicates)
            ratio = theirs / np.median([result.provenance["seconds"] for result in results])
            print(f"  ScisTree2's bootstrap: {theirs:,.0f} s, {ratio:.1f} times as long", flush=True)


def _sweep_nanoseconds(log_odds: np.ndarray) -> float:
    model = PublishedModel(log_odds)
    chain = WarmUp(model, None).start(1, 1)
    runner, count = Runner(model, Team(1)), max(5, 10**7 // log_odds.size)
    chain.inverse_temperatures = np.ones(1)
    chain.begin(SAMPLE, 0)
    runner.sweep(chain, count)
    return best_time(lambda: runner.sweep(chain, count), 2) / count / log_odds.size * 1e9


def scaling(options: argparse.Namespace) -> None:
    for size in (100, 300, 1000, 3000):
        log_odds = bp.simulate(size, size, fp=0.001, fn=0.2, missing=0.25, seed=1).genotypes.log_odds
        usual = _sweep_nanoseconds(log_odds)
        with mock.patch.object(sweep, "needs_wide", return_value=True):
            wide = _sweep_nanoseconds(log_odds)
        print(
            f"{size} by {size}: {usual:.1f} ns a sweep and entry; {wide:.1f} with carried exponents throughout"
        )
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        subprocess.run(
            ["dendropy-bipart", "simulate", "-o", "s", "--cells", "3000", "--mutations", "3000", "-q"],
            check=True,
        )
        words = [
            "annotate",
            "s.tsv",
            "s.nwk",
            "--fp",
            "0.001",
            "--fn",
            "0.2",
            "--max-time",
            "10",
            "-q",
            "--model",
            "published",
        ]
        seconds = best_time(lambda: subprocess.run(["dendropy-bipart", *words], check=False), 1)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"The whole command at 3,000 by 3,000 with --max-time 10: {seconds:.0f} s, {peak:.2f} GB")


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument(
        "--sets", type=lambda text: text.split(","), default=[name for name in RATES if name != "melanoma"]
    )
    parser.add_argument("--first-case", type=int, default=1000, help="of the 100 with rival trees")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--replicates", type=int, default=100, help="of ScisTree2 0.5.1, installed apart; 0 for none"
    )
    bp.annotate(None, bp.Genotypes.from_probabilities(np.full((3, 3), 0.5)), model="published", method="mcmc")
    run_parts(parser, grid, rivals, melanoma, real, scaling)
