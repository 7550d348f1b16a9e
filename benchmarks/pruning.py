"""The exact engine with pruning: its reach, its bound, its balance over ranks, and its checkpoints."""

import argparse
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
from unittest import mock

import numpy as np

import dendropy_bipart as bp
from dendropy_bipart.engines.exact import bounds, engine, plan
from dendropy_bipart.engines.exact.passes import Pass, Worker, first_units, rest_of_run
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
    whole = best_time(lambda: _solve(reference_genotypes("n10_m50").log_odds, tolerance=0), 1)
    print(f"n10_m50, every tree, one core: {whole:.1f} s")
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
            f"{name}: {seconds:.1f} s, {seconds / whole:.2f} of that; {peak:.2f} GB; "
            f"largest error {np.abs(errors).max():.1e}, bound {support.error_bound:.1e}"
        )


def sublines(options: argparse.Namespace) -> None:
    genotypes, _ = real_data(options, "melanoma")
    for n_cells, seed in [*itertools.product((14, 16), range(2)), (18, 0), (20, 0)]:
        chosen = genotypes.select(np.random.default_rng(seed).choice(genotypes.cells, n_cells, replace=False))
        exact = bp.annotate(None, chosen, method="exact")
        found, wanted = (
            bp.annotate(exact.tree, chosen, model="published", method="mcmc", seed=1).values.probability,
            exact.values.probability,
        )
        errors = np.abs(found.value - wanted.value)
        print(
            f"{n_cells} random sublines: {exact.provenance['seconds']:.1f} s. The chain errs by at most "
            f"{errors.max():.4f}, and {np.mean(errors <= 2 * found.se + 0.001):.1%} are within 2 se + 0.001."
        )


def _sum_of_mu(n_cells: int) -> int:
    """The looser multiple: the sum of |mu| over a block's trees, polytomies included."""
    sums = [1, 1]

    def rest(children: int, cells: int) -> int:
        sizes = range(1, cells + 1)
        return (
            children
            * sum(math.comb(cells - 1, a - 1) * sums[a] * rest(children + 1, cells - a) for a in sizes)
            or 1
        )

    for size in range(2, n_cells + 1):
        sums.append(sum(math.comb(size - 1, a - 1) * sums[a] * rest(1, size - a) for a in range(1, size)))
    return sums[n_cells]


def _noisy(seed: int) -> np.ndarray:
    return bp.simulate(12, 100, fp=0.001, fn=0.2, missing=0.25, seed=seed).genotypes.log_odds


def bound(options: argparse.Namespace) -> None:
    loose = [_sum_of_mu(size) for size in range(13)]
    for seed in range(3):
        ours = best_time(lambda seed=seed: _solve(_noisy(seed), 2), 1)
        with mock.patch.object(bounds, "binary_trees", loose.__getitem__):
            theirs = best_time(lambda seed=seed: _solve(_noisy(seed), 2), 1)
        print(
            f"12 by 100, noisy: {ours:.1f} s; counting every |mu|, {theirs:.1f} s; {theirs / ours:.2f} times.",
            flush=True,
        )


def _schedule(
    queue: list[Unit], ranks: int, work: Callable[[Unit, bool], tuple[list[Unit], float]]
) -> tuple[float, float]:
    """Play the real dealer against a simulated clock. Returns the seconds of work and the efficiency."""
    dealer, free, events, order = Dealer(queue, [1] * ranks), [0.0] * ranks, [], itertools.count()
    now = busy = 0.0
    while dealer.queue or events:
        for rank, unit, split in dealer.orders():
            pieces, seconds = work(unit, split)
            now, busy = now + _DEAL_SECONDS, busy + seconds
            free[rank] = max(free[rank], now + _MAIL_SECONDS) + seconds
            heapq.heappush(events, (free[rank] + _MAIL_SECONDS, next(order), rank, pieces))
        arrival, _, rank, pieces = heapq.heappop(events)
        now = max(now, arrival) + _DEAL_SECONDS
        dealer.returned(rank, pieces)
    return busy, busy / (now * ranks)


def _timed(worker: Worker, unit: Unit, split: bool) -> tuple[list[Unit], float]:
    started = time.thread_time()
    return worker.work(0, unit, split)[0], time.thread_time() - started


def _team_of(ranks: int) -> Team:
    team = Team(1)
    team.workers = ranks
    return team


def full_schedule(options: argparse.Namespace) -> None:
    """A unit's time is its trees times the pace measured at the nearest of 4,096 points of the walk."""
    columns = Columns.merge(bp.simulate(11, 50, fp=0.001, fn=0.2, missing=0.25, seed=1).genotypes.log_odds)
    pass_, n_trees = Pass(-math.inf, careful=False), plan.count_trees(11)
    worker, starts = Worker(columns, pass_, Team(1), None), np.linspace(0, n_trees, 4097).astype(int)
    paces = np.array([_timed(worker, (start, 30_000), False)[1] / 30_000 for start in (0, *starts[:-1])][1:])
    clock = np.append(0, np.cumsum(paces * np.diff(starts)))
    for ranks in (64, 1024):
        limit = Worker(columns, pass_, _team_of(ranks), None).trees_per_unit

        def work(unit: Unit, split: bool, limit: int = limit) -> tuple[list[Unit], float]:
            count = min(unit[1], limit)
            return rest_of_run(unit, count, split=split), np.ptp(
                np.interp([unit[0], unit[0] + count], starts, clock)
            )

        busy, efficiency = _schedule(first_units(pass_, 11, ranks), ranks, work)
        print(
            f"11 cells, every tree, {busy:.0f} s of work: simulated efficiency {efficiency:.1%} on {ranks:,} ranks"
        )


def pruned_schedule(options: argparse.Namespace) -> None:
    """Every unit is really run, one after another, and timed."""
    log_odds = bp.simulate(
        options.cells, 100, fp=0.001, fn=0.2, missing=0.25, seed=options.seed
    ).genotypes.log_odds
    pruning = plan.pruning_plan(Columns.merge(log_odds), 1e-9, Team(1))
    pass_ = Pass(pruning.threshold, careful=False)
    worker = Worker(pruning.columns, pass_, _team_of(64), pruning.bounds)
    worker.pace(glance=True)
    busy, efficiency = _schedule(
        first_units(pass_, options.cells, 64), 64, lambda unit, split: _timed(worker, unit, split)
    )
    print(
        f"{options.cells} cells, pruned, {busy:.0f} s of work: simulated efficiency {efficiency:.1%} on 64 ranks"
    )


def kills(options: argparse.Namespace) -> None:
    """Kill a random rank at 20 random moments, check every file, and resume on one to three ranks."""
    genotypes, rng = bp.Genotypes(_noisy(0), range(12), range(100)), random.Random(0)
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
    parser.add_argument("--cells", type=int, default=13, help="of the pruned schedule")
    parser.add_argument("--seed", type=int, default=4)
    _solve(reference_genotypes("n12_m500").log_odds)
    run_parts(parser, reference, sublines, bound, full_schedule, pruned_schedule, kills)
