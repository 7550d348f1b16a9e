"""Redraw Figures 3, 5 and 6 of Chung, Perna and Ané (2013).

    python examples/recombination_figures.py FOLDER

A sampler that divides by the wrong normaliser still samples from a proper posterior, but under
another prior on beta: the intended one times (true normaliser / the one it uses).
"""

import argparse
import math
from collections.abc import Callable
from functools import cache
from itertools import combinations, product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.polynomial import Polynomial
from scipy.integrate import quad
from scipy.sparse.csgraph import shortest_path

from dendropy_bipart.recombination import GibbsPrior

Curve = Callable[[float], float]


def spr_distances() -> np.ndarray:
    """Return the SPR distances among the 15 topologies on five taxa, each given by its two cherries.

    With five taxa every SPR move can be made by moving one leaf, so two trees are one move apart
    when they agree on the other four.
    """
    trees = [pair for pair in combinations(map(set, combinations(range(5), 2)), 2) if not pair[0] & pair[1]]

    def quartet(tree: tuple[set[int], ...], leaf: int) -> set[frozenset[int]]:
        cherry = next(cherry for cherry in tree if leaf not in cherry)
        return {frozenset(cherry), frozenset(set(range(5)) - cherry - {leaf})}

    moves = [[any(quartet(a, leaf) == quartet(b, leaf) for leaf in range(5)) for b in trees] for a in trees]
    return shortest_path(np.array(moves), unweighted=True).astype(int)


@cache
def biomc2_polynomial() -> Polynomial:
    """Return exp(2 beta) times biomc2's true normaliser for five taxa and three segments."""
    distances, coefficients = spr_distances(), np.zeros(5)
    for first, second, third in product(range(15), repeat=3):
        left, right = distances[first, second], distances[second, third]
        coefficients[left + right] += 1 / (math.factorial(left) * math.factorial(right))
    return Polynomial(coefficients)


def biomc2_ratio(beta: float) -> float:
    """Divide the true normaliser by biomc2's, which sums over distances instead of over trees."""
    return biomc2_polynomial()(beta) / (1 + beta + beta**2 / 2) ** 2


def independence_ratio(beta: float) -> float:
    exact, approximate = (GibbsPrior(taxa=10, segments=10, method=name) for name in ("exact", "independence"))
    return math.exp(exact.log_z(beta) - approximate.log_z(beta))


def hyperprior_in_use(ratio: Curve, rate: float) -> tuple[Curve, float]:
    """Return the density and the mean of the prior on beta that takes the exponential's place."""

    def moment(power: int) -> float:
        end = 40 / rate
        knots = [knot for knot in (0.1, 1, 3, 10, 100) if knot < end]
        return quad(lambda beta: beta**power * ratio(beta) * math.exp(-rate * beta), 0, end, points=knots)[0]

    total = moment(0)
    return lambda beta: ratio(beta) * math.exp(-rate * beta) / total, moment(1) / total


def draw_hyperpriors(ratio: Curve, title: str) -> Figure:
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    figure.suptitle(title)
    first, *others = figure.subplots(2, 2).ravel()
    betas = np.geomspace(1e-3, 1e3, 300)
    first.semilogx(betas, [ratio(beta) for beta in betas], color="black")
    first.set(xlabel=r"$\beta$", ylabel="True normaliser / the one used")
    for axes, rate in zip(others, (100, 1, 0.01), strict=True):
        density, mean = hyperprior_in_use(ratio, rate)
        betas = np.linspace(0, 1, 300) ** 3 * 4 / rate
        axes.plot(betas, rate * np.exp(-rate * betas), color="silver", linewidth=4, label="Intended")
        axes.plot(betas, [density(beta) for beta in betas], "k--", label="In use")
        axes.plot(1 / rate, 0, "o", color="silver", markersize=10, label=f"Mean {1 / rate:.4g}")
        axes.plot(mean, 0, "k^", label=f"Mean {mean:.4g}")
        axes.set(xlabel=r"$\beta$", ylabel="Density")
        axes.legend(title=rf"$\lambda$ = {rate}", frameon=False, loc="upper right")
    return figure


def draw_approximations() -> Figure:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    betas = np.linspace(0, 8, 100)
    panels = figure.subplots(2, 3, sharex=True).ravel()
    for axes, (taxa, segments) in zip(panels, product((5, 10), (10, 100, 1000)), strict=True):
        exact = GibbsPrior(taxa=taxa, segments=segments)
        independent = GibbsPrior(taxa=taxa, segments=segments, method="independence")
        axes.plot(betas, [*map(exact.log_z, betas)], color="silver", linewidth=5, label="Exact")
        axes.plot(betas, [*map(exact.log_z_normal, betas)], "k-", linewidth=1, label="Normal")
        axes.plot(betas, [*map(independent.log_z, betas)], "k--", label="Independence")
        axes.set_title(f"{taxa} taxa, {segments:,} segments")
    panels[0].legend(frameon=False)
    figure.supxlabel(r"$\beta$")
    figure.supylabel(r"$\log Z_L$")
    return figure


def draw_all(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    draw_hyperpriors(biomc2_ratio, "biomc2: 5 taxa, 3 segments").savefig(folder / "figure3.png")
    draw_approximations().savefig(folder / "figure5.png")
    title = "The independence approximation: 10 taxa, 10 segments"
    draw_hyperpriors(independence_ratio, title).savefig(folder / "figure6.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Draw figure3.png, figure5.png and figure6.png.")
    parser.add_argument("folder", type=Path)
    draw_all(parser.parse_args().folder)
