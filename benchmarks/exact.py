"""Speed and memory of the exact engine, summing over every tree."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np

import dendropy_bipart as bp
from dendropy_bipart.engines.exact.counting import count_trees
from dendropy_bipart.engines.exact.engine import solve
from dendropy_bipart.io.hdf5.results import write_input
from dendropy_bipart.kernels.arrays import Floats, aligned_zeros
from dendropy_bipart.runtime.control import Control
from dendropy_bipart.runtime.parallel import Team

from .common import REFERENCE, best_time, reference_case, reference_genotypes, run_parts

SETTINGS = bp.Settings(method="exact", tolerance=0, max_time=3600)


def whole_table(log_odds: Floats, threads: int = 1) -> None:
    solve(log_odds, SETTINGS, Team(threads), Control())


def hardest(n_cells: int, n_mutations: int) -> Floats:
    """All columns differ, and no tree is so poor that its term underflows and saves work."""
    return np.random.default_rng(0).normal(0, 0.1, (n_cells, n_mutations))


def authors(options: argparse.Namespace) -> None:
    if options.authors is None:
        print("Left out: give --authors, a checkout of john-db/bipartf-exact.")
        return
    case, source = reference_case("authors_n7_m50"), options.authors / "src"
    pair, genotypes = case["pairs"][0], reference_genotypes("authors_n7_m50")
    with tempfile.NamedTemporaryFile("w") as trees:
        subprocess.run([sys.executable, source / "gen_trees.py", "-n", "7"], stdout=trees, check=True)
        words = ["-i", REFERENCE / case["matrix"], "-c", ",".join(pair["clade"]), "-m", pair["mutation"]]
        words += ["-fp", str(case["fp"]), "-fn", str(case["fn"]), "-t", trees.name]
        theirs = best_time(
            lambda: subprocess.run([sys.executable, source / "exact_partf.py", *words], check=True), 1
        )
    ours = best_time(lambda: whole_table(genotypes.log_odds), 10)
    print(
        f"Our value: {bp.annotate(None, genotypes, model='published').probability(pair['clade'], pair['mutation'])}"
    )
    print(
        f"One entry by the authors: {theirs:.1f} s. Our whole table: {ours * 1e3:.1f} ms. {theirs / ours:,.0f} times."
    )


@numba.njit(fastmath=True, error_model="numpy")
def _bare(first: Floats, second: Floats, result: Floats, rounds: int) -> None:
    for round_ in range(rounds):
        for index in range(len(result)):
            result[index] = round_ / (first[index] + second[index]) * second[index]


def arithmetic(options: argparse.Namespace) -> None:
    arrays, trees = [aligned_zeros(1024) for _ in range(3)], count_trees(8)
    arrays[0] += 1
    bare = best_time(lambda: _bare(*arrays, trees), 5) / trees / 1024
    print(f"Bare add, multiply and divide: {bare * 1e9:.3f} ns an element.")
    for n_mutations in (100, 300, 1000, 3000, 10_000):
        log_odds = hardest(8, n_mutations)
        each = (
            best_time(lambda log_odds=log_odds: whole_table(log_odds), 3 + 9000 // max(n_mutations, 1000))
            / trees
            / n_mutations
        )
        print(
            f"8 cells, {n_mutations:>6,} mutations: {each * 1e9:.3f} ns a tree and mutation, {each / bare:.2f} times."
        )


def table(options: argparse.Namespace) -> None:
    print("Seconds for the whole table. Cells down; 8, 20, 50, 100, 500 and 1,000 mutations across.")
    for n_cells in (5, 6, 7, 8):
        sizes = (8, 20, 50, 100, 500, 1000)
        data = [
            bp.simulate(n_cells, size, fp=0.001, fn=0.2, missing=0.25, seed=1).genotypes for size in sizes
        ]
        print(n_cells, *(f"{best_time(lambda g=g: whole_table(g.log_odds)):.2g}" for g in data), sep="\t")


def _launch(genotypes: bp.Genotypes, ranks: int, threads: int) -> tuple[float, float]:
    """The whole command's seconds, and the computation's."""
    with tempfile.TemporaryDirectory() as folder:
        packed = Path(folder) / "input.h5"
        write_input(packed, genotypes, None)
        words = [
            sys.executable,
            "-m",
            "dendropy_bipart.exact",
            packed,
            "-q",
            "--tolerance",
            "0",
            "--threads",
            str(threads),
        ]
        started = time.perf_counter()
        subprocess.run(["mpiexec", "-n", str(ranks), *words], check=True)
        return time.perf_counter() - started, bp.load(packed.with_suffix(".support.h5")).provenance["seconds"]


def cores(options: argparse.Namespace) -> None:
    genotypes = reference_genotypes("n10_m50")
    rounds = [{shape: _launch(genotypes, *shape) for shape in ((1, 1), (1, 2), (2, 1))} for _ in range(2)]
    times = {shape: min(one[shape] for one in rounds) for shape in rounds[0]}
    for (ranks, threads), (whole, computing) in times.items():
        print(
            f"{ranks} rank(s) of {threads} thread(s): computation {computing:.1f} s, {times[1, 1][1] / computing:.2f} "
            f"times; with start-up and files {whole:.1f} s, {times[1, 1][0] / whole:.2f} times."
        )


def memory(options: argparse.Namespace) -> None:
    log_odds = hardest(10, 1000)
    seconds, _ = _launch(bp.Genotypes(log_odds, range(10), range(1000)), 2, 1)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"10 cells by 1,000 distinct mutations on 2 ranks: {seconds:.0f} s, at most {peak:.0f} MiB a rank.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--authors", type=Path, help="a checkout of john-db/bipartf-exact")
    whole_table(hardest(3, 3))
    run_parts(parser, arithmetic, table, cores, memory, authors)
