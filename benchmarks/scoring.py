"""Speed of the batch scorer and of the paper's tree sampler. Run with OPENBLAS_NUM_THREADS=1."""

import argparse
import importlib.util
import subprocess
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np

import dendropy_bipart as bp
from dendropy_bipart.kernels.arrays import Floats
from dendropy_bipart.kernels.rng import new_generator
from dendropy_bipart.scoring import cpu as cpu_backend
from dendropy_bipart.scoring.card import Card
from dendropy_bipart.scoring.draw import draw_trees, new_cells
from dendropy_bipart.scoring.merges import Merges
from dendropy_bipart.scoring.neighbours import neighbours
from dendropy_bipart.scoring.scorer import Scorer
from examples.paper_figures import clade_matrices, tensor_log_cm

from .common import (
    authors_sampler_seconds,
    best_time,
    data_parser,
    published_differences,
    real_data,
    run_parts,
)

_SCPHYLO = """
import sys, time, pandas, scphylo
calls = pandas.read_csv(sys.argv[1], sep="\\t", index_col=0)
def seconds(trees):
    started = time.perf_counter()
    scphylo.tl.partition_function(calls, 1e-4, 0.075, trees, 1, ["1-6248992-T-C"], ["C14", "C3"])
    return time.perf_counter() - started
print((seconds(12) - seconds(2)) / 10)
"""


def _matrices(options: argparse.Namespace) -> dict[str, Floats]:
    matrices = {"24 by 1,689 distinct columns": np.random.default_rng(0).normal(0, 3, (24, 1689))}
    return matrices | ({"melanoma": real_data(options, "melanoma")[0].log_odds} if options.data else {})


def _large_data() -> Any:
    return bp.simulate(100, 10_000, fp=0.001, fn=0.2, missing=0.1, seed=1)


def _large_run(options: argparse.Namespace, weights: str) -> Callable[..., bp.Support]:
    """A run on 100 cells by 10,000 mutations. A climb takes about as long as 40 draws."""
    data = _large_data()
    samples = options.starts * (1 if weights == "distinct" else 40)
    settings = {"method": "bclt", "weights": weights, "seed": 1, "max_time": 1e6}
    bp.annotate(None, data.genotypes.select(data.genotypes.cells[:4]), samples=16, **settings)  # Compiles.
    return lambda **others: bp.annotate(data.tree, data.genotypes, samples=samples, **settings, **others)


def _tensor_seconds(log_odds: Floats, trees: Merges, xp: Any, batches: tuple[int, ...]) -> float:
    """For each tree, at the best batch size, with the clade matrices built beforehand."""
    p, matrices = xp.asarray(1 / (1 + np.exp(-log_odds))), xp.asarray(clade_matrices(trees))
    logs = xp.log(p), xp.log1p(-p)

    def run(size: int) -> float:
        return sum(
            float(tensor_log_cm(matrices[at : at + size], *logs, xp).sum())
            for at in range(0, len(trees), size)
        )

    return min(best_time(lambda size=size: run(size)) for size in batches) / len(trees)


def cpu(options: argparse.Namespace) -> None:
    for name, log_odds in _matrices(options).items():
        trees, scorer = (
            draw_trees(new_generator(0), new_cells(log_odds), 10_000)[0],
            Scorer(log_odds, threads=1),
        )
        ours = best_time(lambda scorer=scorer, trees=trees: scorer.log_cm(trees), 10) / len(trees)
        theirs = _tensor_seconds(log_odds, trees[:256], np, (1, 4, 32))
        print(
            f"{name}: {ours * 1e6:.2f} µs a tree; NumPy's tensor form {theirs * 1e6:.0f} µs; {theirs / ours:.0f} times."
        )


def sampling(options: argparse.Namespace) -> None:
    genotypes, tree = real_data(options, "melanoma")
    settings = {"method": "bclt", "weights": "importance", "samples": 100_000, "threads": 1, "seed": 1}
    ours = best_time(lambda: bp.annotate(tree, genotypes, **settings), 2) / settings["samples"]
    print(f"Drawing, scoring and all values: {ours * 1e6:.1f} µs a tree.")
    if options.authors:
        theirs = (authors_sampler_seconds(options, 26) - authors_sampler_seconds(options, 1)) / 25
        print(f"The authors' sampler: {theirs:.2f} s a tree, {theirs / ours:,.0f} times as long.")
    if options.scphylo:
        words = [options.scphylo, "-c", _SCPHYLO, options.data / "melanoma" / "matrix.tsv"]
        theirs = float(subprocess.run(words, check=True, capture_output=True, text=True).stdout.split()[-1])
        print(f"scphylo-tools: {theirs:.2f} s a tree, {theirs / ours:,.0f} times as long.")


def seeds(options: argparse.Namespace) -> None:
    genotypes, tree = real_data(options, "melanoma")
    for seed in range(10):
        support = bp.annotate(tree, genotypes, method="bclt", seed=seed)
        difference, seconds = published_differences(options, support).mean(), support.provenance["seconds"]
        print(
            f"Seed {seed}: converged {support.converged}, mean difference {difference:.5f}, {seconds:.1f} s."
        )


def climbing(options: argparse.Namespace) -> None:
    log_odds = _large_data().genotypes.log_odds
    trees, scorer = draw_trees(new_generator(0), new_cells(log_odds), 10)[0], Scorer(log_odds, threads=1)
    built = neighbours(trees, *np.indices(scorer.around(trees).shape).reshape(2, -1))
    ours, singly = best_time(lambda: scorer.around(trees)), best_time(lambda: scorer.log_cm(built))
    print(
        f"A tree's neighbours, 100 by 10,000: {ours / len(trees) * 1e3:.1f} ms from their parent, "
        f"{singly / len(trees) * 1e3:.0f} ms one by one; {singly / ours:.1f} times."
    )


def host(options: argparse.Namespace) -> None:
    """The CPU time of a run that lies outside the three kernels that a GPU takes over."""
    spent: list[float] = []

    def clocked(name: str) -> Any:
        kernel = getattr(cpu_backend, name)

        def call(*arguments: Any) -> Any:
            started, result = time.thread_time(), kernel(*arguments)
            spent.append(time.thread_time() - started)
            return result

        return mock.patch.object(cpu_backend, name, call)

    for weights in ("distinct", "importance"):
        run = _large_run(options, weights)
        with clocked("_score"), clocked("_score_neighbours"), clocked("merge_clusters"):
            started, support = time.process_time(), run(device="cpu")
        total = time.process_time() - started
        rest = total - sum(spent)
        print(
            f"--weights {weights} --samples {support.posterior.samples}: {rest:.1f} of {total:.0f} CPU seconds "
            f"stay on the host, {rest / total:.1%}."
        )
        spent.clear()


def gpu(options: argparse.Namespace) -> None:
    if not importlib.util.find_spec("cupy"):
        print("Left out: CuPy is not installed.")
        return
    _gpu_runs(options)
    _gpu_scoring(options)


def _gpu_runs(options: argparse.Namespace) -> None:
    for weights in ("distinct", "importance"):
        run = _large_run(options, weights)
        on_gpu, on_cpu = (run(device=device) for device in ("gpu", "cpu"))
        ours, theirs = on_gpu.provenance["seconds"], on_cpu.provenance["seconds"]
        difference = np.abs(on_gpu.values.probability.value - on_cpu.values.probability.value).max()
        print(
            f"--weights {weights}, 100 by 10,000: {ours:.1f} s on {on_gpu.posterior.device}, and {theirs:.0f} s "
            f"on {on_cpu.provenance['threads']} CPU threads; {theirs / ours:.1f} times. "
            f"f differs by at most {difference:.1e}."
        )


def _gpu_scoring(options: argparse.Namespace) -> None:
    import cupy

    card = cupy.cuda.Device().attributes
    peak = (
        2
        * 128
        * card["MultiProcessorCount"]
        * card["ClockRate"]
        * 1e3
        / card["SingleToDoublePrecisionPerfRatio"]
    )
    for name, log_odds in _matrices(options).items():
        cells, scorer = new_cells(log_odds), Scorer(log_odds, card=Card())
        trees = np.tile(draw_trees(new_generator(0), cells, 10_000)[0], (200, 1, 1))
        ours = best_time(lambda scorer=scorer, trees=trees: scorer.log_cm(trees)) / len(trees)
        theirs = _tensor_seconds(log_odds, trees[:8192], cupy, (256, 2048))
        operations = 2 * (len(log_odds) - 1) * np.count_nonzero(cells.counts)
        print(
            f"{name} on {scorer.device}: {ours * 1e9:.0f} ns a tree, {theirs / ours:.1f} times CuPy's tensor form, "
            f"{operations / ours / peak:.1%} of the double-precision peak."
        )


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument("--scphylo", help="a Python that has scphylo-tools 0.1.1")
    parser.add_argument("--starts", type=int, default=1000, help="trees that climb, in `host` and `gpu`")
    run_parts(parser, cpu, sampling, seeds, climbing, host, gpu)
