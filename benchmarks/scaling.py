"""The default model at today's sizes: time, memory, and agreement between seeds.

`--compass` names a built checkout of COMPASS, which is timed beside ours and also holds the AML cohort.
"""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pandas as pd

import dendropy_bipart as bp
from dendropy_bipart.engines.chain.chain import SAMPLE
from dendropy_bipart.engines.chain.learned.model import LearnedModel
from dendropy_bipart.engines.chain.panel.model import PanelModel
from dendropy_bipart.engines.chain.runner import Runner
from dendropy_bipart.engines.chain.warmup import WarmUp
from dendropy_bipart.model.soft_calls import soft_calls
from dendropy_bipart.runtime.parallel import Team

from .chain import bootstrap_seconds
from .common import RATES, best_time, data_parser, real_data, run_parts
from .learned import describe_rates

FILES = {
    "AML-59-001": ("compass/AML-59-001_variants.csv", {}),
    "AML-01-001": ("compass/AML-01-001_variants.csv.gz", {}),
    "NGT": ("tapestri/NGT.csv.gz", {}),
    "CRC24": ("cellphy/CRC24.CellPhy.vcf.gz", {}),
    "foetal": ("foetal/scite_input_18pcw.gz", {"format": "scite"}),
}
COHORT = "data/preprocessed_data_AML_Morita2020"
COMPASS_STEPS = 5000


def _load(options: argparse.Namespace, name: str) -> tuple[bp.Genotypes, object]:
    """A simulated set is named as `panel-10000-50` or `coalescent-30-200000`."""
    if name in RATES:
        return real_data(options, name)
    if name in FILES:
        return bp.read_genotypes(options.data / "as-published" / FILES[name][0], **FILES[name][1]), None
    if name.startswith("AML"):
        return bp.read_genotypes(options.compass / COHORT / f"{name}_variants.csv"), None
    kind, cells, mutations = name.split("-")
    design = {"kind": "clones", "clones": 8, "doublets": 0.06} if kind == "panel" else {"kind": kind}
    return bp.simulate(int(cells), int(mutations), seed=3000, **design).genotypes, None


def _run(options: argparse.Namespace, name: str, seed: int) -> tuple[dict, np.ndarray]:
    genotypes, tree = _load(options, name)
    started = time.perf_counter()
    support = bp.annotate(tree, genotypes, seed=seed, max_time=options.max_time, precision=options.precision)
    run = {
        "name": name,
        "size": genotypes.log_odds.shape,
        "seconds": round(time.perf_counter() - started, 1),
        "GB": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
        "converged": support.converged,
        "agree": support.posterior.runs_agree,
        "se": round(support.posterior.largest_se, 3),
    }
    print(run, support.posterior.verdict(), describe_rates(support), flush=True)
    order = support.findings.order(np.arange(min(len(genotypes.mutations), 300)))
    values = [order.before, order.together, order.apart]
    if tree is not None:
        values += [support.values.probability, support.values.support, support.values.transfer]
    return run, np.concatenate([estimate.value.ravel() for estimate in values])


def _apart(options: argparse.Namespace, name: str, seed: int) -> tuple[dict, np.ndarray]:
    """In a process of its own, whose peak memory is that of the run."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, options, name, seed).result()


def _compass_seconds(options: argparse.Namespace, name: str) -> float:
    """Its 4 chains of 5,000 steps, scaled from `--compass-steps`."""
    with tempfile.TemporaryDirectory() as scratch:
        words = [options.compass / "COMPASS", "-i", options.compass / COHORT / name, "-o", f"{scratch}/out"]
        words += ["--nchains", "4", "--chainlength", str(options.compass_steps), "--CNA", "0"]
        seconds = best_time(lambda: subprocess.run(words, check=True, stdout=subprocess.DEVNULL), 1)
    return seconds * COMPASS_STEPS / options.compass_steps


def sets(options: argparse.Namespace) -> None:
    for name in options.sets:
        runs, values = zip(*(_apart(options, name, seed + 1) for seed in range(options.seeds)), strict=True)
        ours = np.mean([run["seconds"] for run in runs])
        if options.seeds > 1:
            print(f"  Largest difference between seeds: {np.nanmax(np.ptp(values, axis=0)):.3f}")
        if name in RATES and options.replicates:
            theirs = bootstrap_seconds(_load(options, name)[0], options.replicates)
            print(f"  ScisTree2's bootstrap: {theirs:,.0f} s, {theirs / ours:.1f} times as long")
        if name.startswith("AML") and options.compass:
            theirs = _compass_seconds(options, name)
            print(f"  COMPASS: {theirs:,.0f} s, {theirs / ours:.1f} times as long")


def cohort(options: argparse.Namespace) -> None:
    """Twenty samples that have a variant, evenly spaced in the order of their names."""
    paths = sorted((options.compass / COHORT).glob("AML*_variants.csv"))
    paths = [path for path in paths if len(path.read_text().splitlines()) > 1]
    names = [
        paths[index].name.removesuffix("_variants.csv") for index in range(0, len(paths), len(paths) // 20)
    ]
    runs = pd.DataFrame([_run(options, name, 1)[0] for name in names[:20]])
    print(f"{runs['converged'].sum()} converge, and in {runs['agree'].sum()} the runs agree.")
    print(runs.groupby("converged")[["seconds", "se"]].describe().T.to_string())


@numba.njit(fastmath=True, error_model="numpy")
def _bare_pass(calls: np.ndarray, repeats: int) -> float:
    """The least that weighing an entry takes: a multiply-add above and below the line, and a division."""
    total = 0.0
    for repeat in range(repeats):
        odds = 0.1 + 1e-9 * repeat
        for index in range(len(calls)):
            total += (odds * calls[index] + 0.5) / (0.01 * calls[index] + odds)
    return total


def sweeps(options: argparse.Namespace) -> None:
    for name, kind in (("panel-10000-50", PanelModel), ("coalescent-30-20000", LearnedModel)):
        calls = soft_calls(_load(options, name)[0])
        model, entries = kind(calls), np.nan_to_num(calls.q[:, calls.called], nan=0.5).ravel()
        warm_up, runner = WarmUp(model, None), Runner(model, Team(1))
        chain = warm_up.start(1, 1)
        while chain.inverse_temperatures[0] < 1:
            runner.sweep(chain, chain.length // 3)
            warm_up.next_stage(chain)
        chain.begin(SAMPLE, 0)
        runner.sweep(chain, 40)
        ours = best_time(lambda: runner.sweep(chain, 30), 2) / 30  # noqa: B023
        bare = best_time(lambda: _bare_pass(entries, 100)) / 100  # noqa: B023
        print(f"{name}: {ours / len(entries) * 1e9:.1f} ns a sweep and entry, {ours / bare:.0f} bare passes")


def ranks(options: argparse.Namespace) -> None:
    """One thread on each rank, and the same seed, so that both do the same work."""
    with tempfile.TemporaryDirectory() as scratch:
        genotypes, seconds = _load(options, "panel-10000-50")[0], []
        matrix, packed = Path(scratch, "calls.tsv"), Path(scratch, "packed.h5")
        pd.DataFrame(genotypes.observations.arrays[0], genotypes.cells, genotypes.mutations).to_csv(
            matrix, sep="\t"
        )
        subprocess.run(["dendropy-bipart", "pack", matrix, "-o", packed, "-q"], check=True)
        for count in (1, 2):
            words = ["mpirun", "-n", str(count), sys.executable, "-m", "dendropy_bipart.sample", packed]
            words += ["-o", f"{scratch}/{count}.nex", "--seed", "1", "--threads", "1", "-q"]
            subprocess.run([*words, "--precision", str(options.precision)], check=True)
            seconds.append(bp.load(f"{scratch}/{count}.h5").provenance["seconds"])
    print(f"One rank {seconds[0]:.1f} s, two {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f} times as fast")


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument(
        "--sets", type=lambda text: text.split(","), default=[*FILES, *RATES, "panel-10000-50"]
    )
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--precision", type=float, default=0.01)
    parser.add_argument("--max-time", type=float)
    parser.add_argument(
        "--replicates", type=int, default=100, help="of ScisTree2 0.5.1, installed apart; 0 for none"
    )
    parser.add_argument("--compass", type=lambda text: Path(text).resolve())
    parser.add_argument("--compass-steps", type=int, default=COMPASS_STEPS)
    for cells in (5, 60):  # Compiles both samplers.
        bp.annotate(None, bp.simulate(cells, 5, seed=1).genotypes, precision=0.1, max_time=1)
    run_parts(parser, sets, cohort, sweeps, ranks)
