"""Speed of the batch scorer and of the paper's tree sampler. Run with OPENBLAS_NUM_THREADS=1."""

import argparse
import importlib.util
import subprocess
from typing import Any

import numpy as np

import dendropy_bipart as bp
from dendropy_bipart.kernels.arrays import Floats
from dendropy_bipart.kernels.rng import new_generator
from dendropy_bipart.scoring.draw import draw_trees, new_cells
from dendropy_bipart.scoring.merges import Merges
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


def gpu(options: argparse.Namespace) -> None:
    if not importlib.util.find_spec("cupy"):
        print("Left out: CuPy is not installed.")
        return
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
        cells, scorer = new_cells(log_odds), Scorer(log_odds, device="gpu")
        drawing = best_time(lambda cells=cells: draw_trees(new_generator(0), cells, 2000)) / 2000
        trees = np.tile(draw_trees(new_generator(0), cells, 10_000)[0], (200, 1, 1))
        ours = best_time(lambda scorer=scorer, trees=trees: scorer.log_cm(trees)) / len(trees)
        theirs = _tensor_seconds(log_odds, trees[:8192], cupy, (256, 2048))
        operations = 2 * (len(log_odds) - 1) * np.count_nonzero(cells.counts)
        print(
            f"{name} on {scorer.device}: {ours * 1e9:.0f} ns a tree, {theirs / ours:.1f} times CuPy's tensor form, "
            f"{operations / ours / peak:.1%} of the double-precision peak. Drawing takes {drawing * 1e6:.0f} µs a core."
        )


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument("--scphylo", help="a Python that has scphylo-tools 0.1.1")
    run_parts(parser, cpu, sampling, seeds, gpu)
