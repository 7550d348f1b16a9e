"""The exact engine with pruning: its reach, its balance over ranks, and its checkpoints."""

import argparse
import functools
import heapq
import itertools
import math
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import dendropy_bipart as bp
from dendropy_bipart.engines.exact import engine, plan
from dendropy_bipart.engines.exact.passes import Pass, Worker
from dendropy_bipart.engines.exact.units import rest_of_stretch
from dendropy_bipart.engines.exact.weights import Columns
from dendropy_bipart.io.hdf5.results import write_input
from dendropy_bipart.runtime.control import Control
from dendropy_bipart.runtime.parallel import Team, Unit
from dendropy_bipart.runtime.parallel.dealer import Dealer
from tests.launchers import launcher, ranks_of

from .common import best_time, data_parser, real_data, reference_case, reference_genotypes, run_parts

_MAIL_SECONDS, _DEAL_SECONDS = 0.001, 20e-6
"""Assumed in simulated schedules: a message's delay, and rank 0's time for each that it sends or takes."""


def _solve(log_odds: np.ndarray, threads: int = 1, **settings: float) -> engine.ExactPosterior:
    return engine.solve(log_odds, bp.Settings(**settings), Team(threads), Control())


def reference(options: argparse.Namespace) -> None:
    for name in ("n12_m500", "n14_m200", "n16_m500"):
        support, case = (
            bp.annotate(None, reference_genotypes(name), method="exact", threads=1),
            reference_case(name),
        )
        errors = [
            support.probability(pair["clade"], pair["mutation"]) - pair["probability"]
            for pair in case["pairs"]
        ]
        errors += [
            support.clade_support(clade["cells"]) - clade["support"] for clade in case.get("clades", [])
        ]
        seconds, peak = (
            support.provenance["seconds"],
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        )
        print(
            f"{name}: {seconds:.2f} s; {peak:.2f} GB; "
            f"largest error {np.abs(errors).max():.1e}, bound {support.error_bound:.1e}"
        )


def sublines(options: argparse.Namespace) -> None:
    genotypes, _ = real_data(options, "melanoma")
    for n_cells in (16, 20, 24):
        chosen = genotypes.select(np.random.default_rng(0).choice(genotypes.cells, n_cells, replace=False))
        print(f"{n_cells} random sublines: {best_time(functools.partial(_solve, chosen.log_odds, 2)):.2f} s")


def melanoma(options: argparse.Namespace) -> None:
    """All 24 sublines on two ranks, and the estimates against those values."""
    genotypes, tree = real_data(options, "melanoma")
    with tempfile.TemporaryDirectory() as scratch:
        write_input(Path(scratch, "in.h5"), genotypes, tree)
        words = ("-m", "dendropy_bipart.exact", Path(scratch, "in.h5"))
        seconds = best_time(lambda: launcher("mpich").run(2, *words).check_returncode(), 1)
        exact = bp.load(Path(scratch, "in.support.h5"))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(
        f"Two ranks: {seconds:.1f} s, of which {exact.provenance['seconds']:.1f} s computing; "
        f"at most {peak:.2f} GB a rank. {exact.posterior.verdict()}"
    )
    published = pd.read_csv(options.data / "melanoma" / "published.tsv", sep="\t")
    pairs = list(zip(published["clade"].str.split(","), published["mutation"], strict=True))
    chain = bp.annotate(tree, genotypes, model="published", method="mcmc", seed=1)
    published["our chain"] = chain.query(pairs)["probability"]
    for name in ("importance_sampling", "mcmc", "our chain"):
        errors = (published[name] - exact.query(pairs)["probability"]).abs()
        print(
            f"{name}: mean error {errors.mean():.2g}, largest {errors.max():.3f}; of {len(errors):,} values, "
            f"{(errors > 0.01).sum()} are beyond 0.01 and {(errors > 0.5).sum()} beyond 0.5."
        )
    print(
        f"Our chain's supports: largest error {(chain.clades['support'] - exact.clades['support']).abs().max():.4f}."
    )


def _clean(n_cells: int, seed: int) -> np.ndarray:
    return bp.simulate(n_cells, 20 * n_cells, fp=0.001, fn=0.05, seed=seed).genotypes.log_odds


def _noisy(n_cells: int, seed: int) -> np.ndarray:
    return bp.simulate(n_cells, 100, fp=0.001, fn=0.2, missing=0.25, seed=seed).genotypes.log_odds


_SIMULATED = {"clean": (_clean, range(38, 63, 4)), "noisy": (_noisy, range(12, 19))}


def predicted_reach(options: argparse.Namespace) -> None:
    for kind, (draw, sizes) in _SIMULATED.items():
        for n_cells in sizes:
            plans = (
                plan.pruning_plan(Columns.merge(draw(n_cells, seed)), 1e-9, 1200) for seed in range(1, 6)
            )
            print(
                f"{n_cells} {kind} cells, seconds on a nominal core for seeds 1 to 5:",
                *(f"{one.seconds:.2g}" for one in plans),
                flush=True,
            )


def simulated(options: argparse.Namespace) -> None:
    kind, n_cells, seed = options.case
    log_odds, started = _SIMULATED[kind][0](int(n_cells), int(seed)), time.process_time()
    verdict = _solve(log_odds, max_time=86_400).verdict()
    print(
        f"{n_cells} {kind} cells, seed {seed}: {time.process_time() - started:.0f} s of one core. {verdict}"
    )


def _schedule(
    queue: list[Unit], ranks: int, work: Callable[[int, Unit, bool], tuple[list[Unit], float]]
) -> tuple[float, float]:
    """Play the real dealer against a simulated clock. Returns the seconds of work and the efficiency."""
    dealer, free, events, order = Dealer(queue, [1] * ranks), [0.0] * ranks, [], itertools.count()
    now = busy = 0.0
    while dealer.queue or events:
        for rank, unit, split in dealer.orders():
            pieces, seconds = work(rank, unit, split)
            now, busy = now + _DEAL_SECONDS, busy + seconds
            free[rank] = max(free[rank], now + _MAIL_SECONDS) + seconds
            heapq.heappush(events, (free[rank] + _MAIL_SECONDS, next(order), rank, pieces))
        arrival, _, rank, pieces = heapq.heappop(events)
        now = max(now, arrival) + _DEAL_SECONDS
        dealer.returned(rank, pieces)
    return busy, busy / (now * ranks)


def _timed(worker: Worker, rank: int, unit: Unit, split: bool) -> tuple[list[Unit], float]:
    started = time.thread_time()
    return worker.work(rank, unit, split)[0], time.thread_time() - started


def _team_of(ranks: int) -> Team:
    team = Team(1)
    team.workers = ranks
    return team


def full_schedule(options: argparse.Namespace) -> None:
    """A unit's time is its trees times the pace measured at the nearest of 4,096 points of the walk."""
    columns = Columns.merge(bp.simulate(11, 50, fp=0.001, fn=0.2, missing=0.25, seed=1).genotypes.log_odds)
    pass_, n_trees = Pass(-math.inf, careful=False), plan.count_trees(11)
    worker, starts = Worker(columns, pass_, Team(1)), np.linspace(0, n_trees, 4097).astype(int)
    paces = np.array(
        [_timed(worker, 0, (start, 30_000), False)[1] / 30_000 for start in (0, *starts[:-1])][1:]
    )
    clock = np.append(0, np.cumsum(paces * np.diff(starts)))
    for ranks in (64, 1024):
        limit = Worker(columns, pass_, _team_of(ranks)).trees_per_unit

        def work(rank: int, unit: Unit, split: bool, limit: int = limit) -> tuple[list[Unit], float]:
            count = min(unit[1], limit)
            return rest_of_stretch(unit, count, split=split), np.ptp(
                np.interp([unit[0], unit[0] + count], starts, clock)
            )

        busy, efficiency = _schedule(pass_.first_units(11, ranks), ranks, work)
        print(
            f"11 cells, every tree, {busy:.0f} s of work: simulated efficiency {efficiency:.1%} on {ranks:,} ranks"
        )


def pruned_schedule(options: argparse.Namespace) -> None:
    """Every unit is really run, one after another, with the memory of the rank that it is dealt to."""
    log_odds = real_data(options, "melanoma")[0].log_odds
    for n_mutations in (log_odds.shape[1], 300):  # With fewer, the tree is in more doubt.
        chosen = np.random.default_rng(2).choice(log_odds.shape[1], n_mutations, replace=False)
        pruning = plan.pruning_plan(Columns.merge(log_odds[:, chosen]), 1e-9)
        worker = Worker(pruning.columns, Pass(pruning.threshold, careful=False), _team_of(64))
        for rank in range(64):
            worker.warm_up(rank)
        busy, efficiency = _schedule(worker.pass_.first_units(24, 64), 64, functools.partial(_timed, worker))
        print(
            f"24 sublines by {n_mutations:,} mutations, {busy:.3g} s of work: "
            f"simulated efficiency {efficiency:.1%} on 64 ranks",
            flush=True,
        )


def kills(options: argparse.Namespace) -> None:
    """Kill a random rank at 20 random moments, check every file, and resume on one to three ranks."""
    genotypes, rng = bp.Genotypes(_noisy(12, 1), range(12), range(100)), random.Random(0)
    wanted, worst, killed = bp.annotate(None, genotypes, method="exact").posterior, 0.0, 0
    while killed < 20:
        with tempfile.TemporaryDirectory() as scratch:
            packed, saved = Path(scratch, "in.h5"), Path(scratch, "in.support.checkpoint.h5")
            write_input(packed, genotypes, None)
            words = ("-m", "dendropy_bipart.exact", packed, "--resume", "--force", "--checkpoint-every", 0.05)
            while True:
                with launcher("mpich").start(rng.randint(1, 3), *words) as job:
                    any(line.startswith("Searching") for line in job.stderr)
                    time.sleep(rng.uniform(0, 1))
                    if killed < 20 and (ranks := ranks_of(job)):
                        os.kill(rng.choice(ranks), signal.SIGKILL)
                    job.communicate()
                if job.returncode == 0:
                    break
                killed += 1
                assert (
                    not saved.exists() or subprocess.run([sys.executable, "-c", _OPEN, saved]).returncode == 0
                )
            found = bp.load(Path(scratch, "in.support.h5")).posterior
            worst = max(worst, np.abs(found.probability - wanted.probability).max())
            worst = max(worst, np.nanmax(np.abs(found.support - wanted.support)))
            assert len(list(Path(scratch).iterdir())) == 5
    print(f"{killed} kills left no damaged file; the resumed values differ by at most {worst:.1e}.")


_OPEN = "import h5py, sys; [item[()] for item in h5py.File(sys.argv[1])['state'].values()]"

if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument(
        "--case", nargs=3, default=("clean", 50, 1), help="for `simulated`: clean or noisy, cells, and a seed"
    )
    _solve(reference_genotypes("n12_m500").log_odds)
    run_parts(
        parser,
        reference,
        sublines,
        melanoma,
        predicted_reach,
        simulated,
        full_schedule,
        pruned_schedule,
        kills,
    )
