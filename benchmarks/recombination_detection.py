"""How often the documented route through IQ-TREE finds true breakpoints, and reports false ones.

    python -m benchmarks.recombination_detection [--first SEED] [--count N]

Alignments have 8 taxa and 50 segments of 500 sites. A call is a change of the best tree, and is right
within one segment's length of a true breakpoint. The baseline scores the same candidates with one set
of branch lengths for the whole alignment.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from examples.recombination_alignment import simulate
from tests.recombination.route import find_breakpoints, iqtree, recomb, table

LENGTH, SITES = 500, 25_000
# Whether the tree changes at three random sites, and the mean branch length.
CASES = {
    "recombinant": (True, 0.05),
    "recombinant, low divergence": (True, 0.005),
    "one tree": (False, 0.05),
    "one tree, low divergence": (False, 0.005),
    "one tree, changing lengths": (False, 0.05),
}


def score(boundaries: pd.DataFrame, truth: list[int]) -> dict[str, float]:
    calls = boundaries.loc[boundaries["best_tree_changes"], "after_site"].to_numpy()
    near = np.abs(np.subtract.outer(calls, truth)) <= LENGTH
    return {
        "alignments": 1,
        "true": len(truth),
        "found": near.any(axis=0).sum(),
        "false_calls": (~near.any(axis=1)).sum(),
        "alignments_with_false_call": int((~near.any(axis=1)).any()),
        "expected_breakpoints": boundaries["probability"].sum(),
    }


def replicate(case: str, seed: int) -> list[dict[str, object]]:
    recombinant, scale = CASES[case]
    sites = (np.array([4000, 10_500, 17_000]) + np.random.default_rng(seed).integers(4000, size=3)).tolist()
    changes = sites if recombinant or "changing" in case else []
    fasta = simulate(taxa=8, sites=SITES, breakpoints=changes, seed=seed, scale=scale, regraft=recombinant)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        routes = {"per segment": find_breakpoints(folder, fasta, LENGTH)}
        iqtree(folder, "-z candidates.nwk -n 0 -wsl --prefix whole")
        files = folder / "candidates.nwk", folder / "whole.sitelh"
        routes["whole alignment"] = table(recomb("breakpoints", *files, "--segment-length", LENGTH)[0])
    truth = sites if recombinant else []
    return [{"case": case, "lengths": route, **score(found, truth)} for route, found in routes.items()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Rates of true and false breakpoints; columns are totals.")
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--count", type=int, default=20, help="alignments per case")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    rows = pd.DataFrame([row for case in CASES for seed in seeds for row in replicate(case, seed)])
    print(rows.groupby(["case", "lengths"], sort=False).sum().to_csv(sep="\t"), end="")
