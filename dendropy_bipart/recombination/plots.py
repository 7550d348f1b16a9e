"""Figures for the correlation test and for breakpoints. Importing this module imports matplotlib."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .inference.breakpoints import BreakpointPosterior


def plot_correlation(
    table: pd.DataFrame, *, segment_length: int | None = None, level: float = 0.01
) -> Figure:
    """Draw the table of `correlation_test`: mean distance by lag above, p-values below."""
    figure = Figure(figsize=(7, 5), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    apart = table["lag"] * (segment_length or 1)
    above.plot(apart, table["mean_wrf"], "o-", label="Observed")
    above.plot(apart, table["shuffled_mean_wrf"], "--", color="grey", label="Shuffled")
    above.set_ylabel("Mean weighted RF distance")
    above.legend(frameon=False)
    below.semilogy(apart, table["p_value"], "o-")
    below.axhline(level, linestyle="--", color="grey", label=f"p = {level:g}")
    below.set(xlabel=f"Distance apart ({'sites' if segment_length else 'segments'})", ylabel="p-value")
    below.xaxis.set_major_locator(MaxNLocator(integer=True))
    below.legend(frameon=False)
    return figure


def plot_breakpoints(result: BreakpointPosterior, *, sites: list[int] | None = None) -> Figure:
    """Draw breakpoints and best trees along the genome, and beta's posterior unless it was fixed.

    `sites` holds the L+1 edges of the segments; without it the axis counts segments.
    """
    figure = Figure(figsize=(8, 4.2 if result.beta_posterior is None else 6), layout="constrained")
    breaks, trees, *rest = figure.subplots(2 if result.beta_posterior is None else 3)
    count = len(result.tree_probability)
    edges = np.arange(count + 1) + 0.5 if sites is None else np.array(sites)
    along = {
        "xlim": (edges[0], edges[-1]),
        "ylim": (0, 1.05),
        "xlabel": "Segment" if sites is None else "Site",
    }
    breaks.vlines(edges[1:-1], 0, result.breakpoint_probability, linewidth=2, color="#b2182b")
    breaks.set(ylabel="P(breakpoint)", **along)

    best = result.tree_probability.argmax(axis=1)
    colours = {tree: f"C{rank % 10}" for rank, tree in enumerate(dict.fromkeys(best))}
    heights = result.tree_probability.max(axis=1)
    trees.bar(edges[:-1], heights, np.diff(edges), align="edge", color=[colours[tree] for tree in best])
    trees.set(ylabel="P(best tree)", **along)
    trees.set_title("The colour changes with the best tree", fontsize="small", loc="right")
    for axes in (breaks, trees):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))

    if result.beta_posterior is not None:
        rest[0].fill_between(result.beta_posterior["beta"], result.beta_posterior["density"], color="grey")
        rest[0].set(xlim=(0, 1.2 * result.beta_quantile(0.995)), ylim=(0, None))
        rest[0].set(xlabel=r"$\beta$", ylabel="Posterior density")
    if result.method != "exact":
        breaks.set_title("Approximate normaliser", fontsize="small", loc="right")
    return figure
