"""The figure: the tree coloured by support, beside the observed matrix in the tree's order."""

from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from scipy.special import expit

from ..errors import InputError
from ..kernels.arrays import Floats, Ints
from ..model.result import FAIR_PROBABILITY, Result

# From orange through grey to dark blue, darkening all the way, so it reads without colour vision too.
_SUPPORT = LinearSegmentedColormap.from_list("support", ["#F5A623", "#8C8F94", "#0B3C8C"])
_CALLS = {"absent": "#E3E3E3", "missing": "#FFFFFF", "present": "#303030"}
_PLAIN, _OUTLINE = "#B5B5B5", "#D55E00"
_TREE_INCHES, _MATRIX_INCHES, _ALL_NAMED = 3.6, 4.6, 100


def draw(result: Result, colour: str | None = None) -> Figure:
    """`colour` is "support" or "transfer"; if None, transfer support for over 30 cells, where it is known."""
    nodes, n_cells = result.nodes, len(result.genotypes.cells)
    has_transfer = not np.isnan(result.values.transfer.value).all()
    if colour not in (None, "support", "transfer") or (colour == "transfer" and not has_transfer):
        raise InputError(
            f"this result cannot be coloured by {colour!r}. Use support, or for the chain, transfer."
        )
    by_transfer = colour == "transfer" or (colour is None and has_transfer and n_cells > 30)
    shown = result.values.transfer if by_transfer else result.values.support

    height = float(np.clip(0.24 * n_cells, 2.4, 5.5) + np.clip(0.05 * (n_cells - 30), 0, 3.5))
    row_points = 72 * height / n_cells
    figure = Figure(figsize=(_TREE_INCHES + _MATRIX_INCHES + 0.9, height + 1.7), layout="constrained")
    grid = figure.add_gridspec(
        2, 2, width_ratios=[_TREE_INCHES, _MATRIX_INCHES], height_ratios=[height, 0.12]
    )
    tree, matrix = figure.add_subplot(grid[0, 0]), figure.add_subplot(grid[0, 1])
    _draw_tree(tree, result, np.where(shown.converged, shown.value, np.nan), row_points)
    _draw_matrix(matrix, figure.add_subplot(grid[1, 1]), result)
    if row_points >= 4.5:
        names = [_short(result.genotypes.cells[cell], 20) for cell in nodes.leaf_order]
        matrix.set_yticks(range(n_cells), names, fontsize=min(9, 0.8 * row_points), parse_math=False)
    else:
        matrix.set_yticks([])
        matrix.set_ylabel(f"{n_cells:,} cells", fontsize=9)
    label = "Transfer support" if by_transfer else "Clade support"
    if result.method == "bclt":
        label += " (binary-tree approximation)"
    if not shown.converged.all():
        label += "; dotted where not converged"
    bar = figure.colorbar(
        ScalarMappable(Normalize(0, 1), _SUPPORT), figure.add_subplot(grid[1, 0]), orientation="horizontal"
    )
    bar.set_label(label, fontsize=9)
    bar.ax.tick_params(labelsize=8)
    return figure


def save(figure: Figure, target: Path | IO[Any], kind: str) -> None:
    """Text stays text in SVG and PDF, so that it can be searched and edited.

    An SVG file has no date and no random names, so one result always gives the same report.
    """
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dendropy-bipart", "pdf.fonttype": 42}):
        figure.savefig(target, format=kind, dpi=200, metadata={"Date": None} if kind == "svg" else None)


def _short(name: str, length: int) -> str:
    return name if len(name) <= length else name[: length - 1] + "…"


def _layout(result: Result) -> tuple[Floats, Floats, Floats]:
    """Each node's x, with the leaves at 0, its y, and the least and greatest y of its children."""
    nodes = result.nodes
    x, y = np.zeros(len(nodes)), nodes.start.astype(float)
    span = np.tile([np.inf, -np.inf], (len(nodes), 1))
    for node in range(len(nodes) - 1, -1, -1):
        if nodes.cell[node] < 0:
            y[node] = span[node].mean()
        if (parent := nodes.parent[node]) >= 0:
            x[parent] = min(x[parent], x[node] - 1)
            span[parent] = min(span[parent, 0], y[node]), max(span[parent, 1], y[node])
    # In a deep tree, long ladders would squeeze all the small clades against the leaves.
    return x if x[0] > -40 else -np.sqrt(-x), y, span


def _draw_tree(axes: Axes, result: Result, values: Floats, row_points: float) -> None:
    nodes, (x, y, span) = result.nodes, _layout(result)
    left = np.where(nodes.parent >= 0, x[nodes.parent], x[0] - max(1, -x[0] / 20))
    width = float(np.clip(0.25 * row_points, 0.7, 2.6))
    for node_set, style in (
        (~nodes.non_trivial, "-"),
        (nodes.non_trivial & np.isnan(values), ":"),
        (~np.isnan(values), "-"),
    ):
        chosen, coloured = np.flatnonzero(node_set), not np.isnan(values[node_set]).any()
        forks = [node for node in chosen if nodes.cell[node] < 0]
        lines = [[(left[node], y[node]), (x[node], y[node])] for node in chosen]
        lines += [[(x[node], span[node, 0]), (x[node], span[node, 1])] for node in forks]
        colours = _SUPPORT(values[[*chosen, *forks]]) if coloured else _PLAIN
        widths = width if coloured or style == ":" else min(1.0, row_points / 5)
        axes.add_collection(
            LineCollection(lines, colors=colours, linewidths=widths, linestyles=style, capstyle="round")
        )
    axes.set(xlim=(left[0] * 1.01, 0), ylim=(len(nodes.leaf_order) - 0.5, -0.5))
    axes.axis("off")
    if row_points < 10:
        return
    points = 72 * _TREE_INCHES / -left[0]
    for node in np.flatnonzero(nodes.cell < 0).tolist():
        room, place = (x[node] - left[node]) * points, (x[node], y[node])
        style_of_text: dict[str, Any] = {
            "textcoords": "offset points",
            "fontsize": 7,
            "ha": "right",
            "parse_math": False,
        }
        if not np.isnan(values[node]) and room >= 16:
            axes.annotate(f"{values[node]:.2f}", place, (-2.5, -2.5), va="top", **style_of_text)
        leading = result.leading_mutations(node)[:1]
        if len(leading) and result.values.probability.value[node, leading[0]] >= 0.5:
            name = result.genotypes.mutations[leading[0]]
            if 4.4 * len(name) <= room - 3:
                axes.annotate(name, place, (-2.5, 2), va="bottom", style="italic", **style_of_text)


def _named_columns(result: Result, order: Ints, best: Ints) -> list[int]:
    """All columns if they fit; else each node's leading mutation, the surest nodes first, while there is room."""
    if len(order) <= _ALL_NAMED:
        return list(range(len(order)))
    chance = result.values.probability.value[best[order], order]
    node_of = np.where(chance >= FAIR_PROBABILITY, best[order], -1)
    named: list[int] = []
    for node in sorted(np.unique(node_of[node_of >= 0]), key=lambda node: -np.sum(node_of == node)):
        columns = np.flatnonzero(node_of == node)
        # Of equally probable mutations, the one nearest the middle of its block.
        column = int(columns[np.lexsort((np.abs(columns - columns.mean()), -chance[columns].round(2)))[0]])
        if all(abs(column - other) > len(order) / 42 for other in named):
            named.append(column)
    return sorted(named)


def _draw_matrix(axes: Axes, key: Axes, result: Result) -> None:
    nodes, genotypes, f = result.nodes, result.genotypes, result.values.probability.value
    best = f.argmax(axis=0)
    placed = np.where(result.values.probability.converged, f, 0.0).max(axis=0) >= 0.5
    order = np.lexsort(
        (-f.max(axis=0), -(genotypes.log_odds > 0).sum(axis=0) * ~placed, np.where(placed, best, len(nodes)))
    )
    log_odds = genotypes.log_odds[np.ix_(nodes.leaf_order, order)]
    if not genotypes.are_calls:
        image, colours = expit(log_odds), mpl.colormaps["Greys"]
        entries = [
            Patch(facecolor=colours(value), edgecolor="0.5", label=f"P = {value:g}")
            for value in (0.0, 0.5, 1.0)
        ]
    else:
        image, colours = (np.sign(log_odds) + 1) / 2, ListedColormap(list(_CALLS.values()))
        entries = [
            Patch(facecolor=_CALLS[name], edgecolor="0.5", label=name)
            for name in ("present", "absent", "missing")
        ]
    axes.imshow(
        image,
        cmap=colours,
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="none" if len(order) < 900 else "nearest",
    )
    for node in np.unique(best[placed]).tolist():
        columns = np.flatnonzero((best[order] == node) & placed[order])
        corner = (columns[0] - 0.5, nodes.start[node] - 0.5)
        axes.add_patch(
            Rectangle(
                corner,
                len(columns),
                nodes.size[node],
                fill=False,
                edgecolor=_OUTLINE,
                linewidth=1.1,
                zorder=3,
                clip_on=False,
            )
        )
    named = _named_columns(result, order, best)
    size = min(8, 0.95 * 72 * _MATRIX_INCHES / max(len(named), 1))
    axes.set_xticks(
        named,
        [_short(genotypes.mutations[order[column]], 22) for column in named],
        rotation=90,
        fontsize=size,
        parse_math=False,
    )
    axes.tick_params(top=len(named) < len(order), bottom=False, labeltop=True, labelbottom=False, left=False)
    axes.spines[:].set(color="0.6", linewidth=0.6)
    entries.append(Patch(fill=False, edgecolor=_OUTLINE, label="seeds the clade, f ≥ 0.5"))
    key.legend(
        handles=entries,
        loc="upper center",
        ncols=4,
        fontsize=8,
        frameon=False,
        borderaxespad=0,
        handlelength=1.2,
        columnspacing=1,
    )
    key.axis("off")
