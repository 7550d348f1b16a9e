"""Redraw Figures 3, 4 and 5 of Bridgers et al. (WABI 2025) from our engines, with the chain as a further series.

python examples/paper_figures.py FOLDER [--replicates 10] [--device gpu]
"""

import argparse
import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dendropy_bipart as bp
from dendropy_bipart.kernels.rng import new_generator
from dendropy_bipart.scoring.card import Card
from dendropy_bipart.scoring.draw import draw_trees, new_cells
from dendropy_bipart.scoring.scorer import Scorer

MUTATIONS, FALSE_NEGATIVES = (8, 20, 50), (0.2, 0.4)
SERIES = {
    "1,000 weighted trees": ("#E69F00", {"method": "bclt", "weights": "importance", "samples": 1000}),
    "10,000 weighted trees": ("#56B4E9", {"method": "bclt", "weights": "importance", "samples": 10_000}),
    "Markov chain": ("#000000", {"method": "mcmc"}),
}


def estimates(n_mutations: int, fn: float, missing: float, seed: int) -> pd.DataFrame:
    """f of each mutation and its true clade, exactly and by each series, converged or not."""
    data = bp.simulate(8, n_mutations, fp=0.001, fn=fn, missing=missing, seed=seed)
    pairs = [(data.truth.index[data.truth[name] == 1], name) for name in data.truth]
    methods = {"exact": {"method": "exact"}} | {name: settings for name, (_, settings) in SERIES.items()}
    results = {
        name: bp.annotate(data.tree, data.genotypes, model="published", seed=seed, **chosen)
        for name, chosen in methods.items()
    }
    return pd.DataFrame({name: result.query(pairs)["probability"] for name, result in results.items()})


def accuracy(missing: float, replicates: int) -> Figure:
    figure = Figure(figsize=(9, 6.6), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    for panel, (fn, n_mutations) in zip(
        panels.flat, itertools.product(FALSE_NEGATIVES, MUTATIONS), strict=True
    ):
        table = pd.concat(estimates(n_mutations, fn, missing, seed) for seed in range(replicates))
        panel.axline((0, 0), (1, 1), color="0.8", linewidth=1, zorder=0)
        for line, (name, (colour, _)) in enumerate(SERIES.items()):
            panel.scatter(table["exact"], table[name], s=7, color=colour, linewidths=0, label=name)
            error = (table[name] - table["exact"]).abs().mean()
            panel.text(0.99, 0.16 - 0.065 * line, f"MAE {error:.4f}", color=colour, ha="right", fontsize=9)
        panel.set_title(f"{n_mutations} mutations, false negatives {fn}", fontsize=10)
    figure.legend(
        *panels[0, 0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=3,
        markerscale=2.5,
        frameon=False,
        title=f"8 cells, {missing:.0%} of entries missing",
    )
    figure.supxlabel("Exact value")
    figure.supylabel("Estimate")
    return figure


def clade_matrices(trees: np.ndarray) -> np.ndarray:
    """Trees by 2n clades by cells, the empty clade last."""
    n_cells, each = trees.shape[1] + 1, np.arange(len(trees))
    matrices = np.tile(np.eye(2 * n_cells, n_cells), (len(trees), 1, 1))
    for row in range(n_cells - 1):
        matrices[:, n_cells + row] = matrices[each, trees[:, row, 0]] + matrices[each, trees[:, row, 1]]
    return matrices


def tensor_log_cm(matrices: Any, log_present: Any, log_absent: Any, xp: Any = np) -> Any:
    """The paper's way to score a batch, in NumPy or CuPy."""
    return xp.log(xp.exp(matrices @ log_present + (1 - matrices) @ log_absent).sum(axis=1)).sum(axis=1)


def _seconds(job: Callable[..., object], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - started


def speed(device: str, most_seconds: float) -> Figure:
    data = bp.simulate(24, 1689, fp=1e-4, fn=0.075, missing=0.003, seed=1)
    log_odds = data.genotypes.log_odds
    trees = draw_trees(new_generator(0), new_cells(log_odds), 1000)[0]
    matrices, logs = clade_matrices(trees[:10]), (-np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds))
    scorers = {
        f"Our scorer on {scorer.device}": scorer
        for scorer in [Scorer(log_odds), *([Scorer(log_odds, card=Card())] if device == "gpu" else [])]
    }
    jobs = {
        "Tensor form in NumPy": lambda count: [tensor_log_cm(matrices, *logs) for _ in range(count // 10)]
    }
    jobs |= {
        name: lambda count, s=scorer: s.log_cm(np.resize(trees, (count, 23, 2)))
        for name, scorer in scorers.items()
    }
    figure = Figure(figsize=(6.5, 4.2), layout="constrained")
    panel = figure.subplots(
        subplot_kw={"xscale": "log", "yscale": "log", "xlabel": "Trees scored", "ylabel": "Seconds"}
    )
    for (name, job), colour in zip(jobs.items(), ("#E69F00", "#0072B2", "#009E73"), strict=False):
        job(10)
        times: dict[int, float] = {}
        for count in (int(round(10 ** (power / 2), -1)) for power in range(4, 14)):
            if max(times.values(), default=0) < most_seconds:
                times[count] = _seconds(job, count)
        panel.plot(list(times), list(times.values()), "o-", color=colour, label=name)
    whole = min(_seconds(bp.annotate, data.tree, data.genotypes, model="published", seed=1) for _ in range(2))
    panel.axhline(whole, color="black", linestyle="--", label="Markov chain: every value to ±0.01")
    panel.legend(frameon=False, loc="lower right")
    panel.set_title("24 simulated cells by 1,689 mutations", fontsize=10)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--replicates", type=int, default=10)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    speed(options.device, 1.0).savefig(options.folder / "paper-figure-5.png", dpi=110)
    for number, missing in ((3, 0.25), (4, 0.5)):
        accuracy(missing, options.replicates).savefig(options.folder / f"paper-figure-{number}.png", dpi=100)
