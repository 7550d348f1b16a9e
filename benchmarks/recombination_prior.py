"""Time and memory of the normaliser at 1,000 segments, beside the sum over all labelled topologies.

    python -m benchmarks.recombination_prior [METHOD:TAXA ...]

Each row comes from a new process. `first_s` includes building the tables; `next_s` is one more beta.
Brute force multiplies by the full matrix between topologies, which has 10,395 rows at 8 taxa and
would take 146 GB at 9. The method `counts` times the distance distribution of one random tree.
"""

import math
import random
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from dendropy_bipart.recombination import GibbsPrior, distance_counts
from tests.recombination import literal

SEGMENTS, BETA = 1000, 2.0
CASES = "brute:7 exact:7 brute:8 exact:8 exact:12 exact:16 independence:16 exact:18 independence:18"
CASES += " independence:200 independence:1000 counts:200 counts:500 counts:1000"


def brute_force(taxa: int, beta: float) -> float:
    matrix = np.exp(-beta * np.arange(taxa - 2))[literal.all_distances(taxa)]
    ends, total = np.ones(len(matrix)), 0.0
    for _ in range(SEGMENTS - 1):
        ends = matrix @ ends
        total += math.log(ends.max())
        ends /= ends.max()
    return total + math.log(ends.sum())


def measure(method: str, taxa: int) -> tuple[float, float, float, float]:
    value = later = math.nan
    if method == "counts":
        distance_counts(literal.parse("((A,B),C,D);"))  # Compiles the kernel.
        tree = literal.parse(literal.random_newick(taxa, random.Random(0)))
    start = time.perf_counter()
    if method == "counts":
        distance_counts(tree)
    elif method == "brute":
        value = brute_force(taxa, BETA)
    else:
        prior = GibbsPrior(taxa=taxa, segments=SEGMENTS, method=method)
        value = prior.log_z(BETA)
    first = time.perf_counter() - start
    if method in ("exact", "independence"):
        betas, start = np.linspace(0, 10, 30), time.perf_counter()
        for beta in betas:
            prior.log_z(beta)
        later = (time.perf_counter() - start) / len(betas)
    return value, first, later, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    print("method\ttaxa\tlog_z\tfirst_s\tnext_s\tpeak_gb\ttimes_faster_than_brute")
    baseline = {}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for case in sys.argv[1:] or CASES.split():
            method, taxa = case.split(":")
            value, first, later, memory = pool.submit(measure, method, int(taxa)).result()
            if method == "brute":
                baseline[taxa] = first
            ratio = baseline.get(taxa, math.nan) / first
            row = f"{method}\t{taxa}\t{value!r}\t{first:.3g}\t{later:.2g}\t{memory:.2f}\t{ratio:.0f}"
            print(row.replace("nan", ""), flush=True)
