"""The tree of cells coloured by support, beside the observed matrix in the tree's order."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ...errors import InputError
from ...kernels.arrays import Bools, Floats, Ints
from ...model.clades import Clades
from ...model.posterior import FAIR_PROBABILITY
from ...model.result import Result
from .matrix import (
    ALL_NAMED,
    MATRIX_INCHES,
    OUTLINE,
    PLAIN,
    SUPPORT,
    draw_matrix,
    name_columns,
    outline,
    width_of,
)

_TREE_INCHES, _MOST_LINES = 3.6, 2000
_BESIDE: dict[str, Any] = {"textcoords": "offset points", "fontsize": 7, "ha": "right"}


def draw_clades(result: Result, colour: str, collapse: float) -> Figure:
    values, n_cells = result.values, len(result.genotypes.cells)
    if colour != "support" and (colour != "transfer" or result.findings is None):
        raise InputError(
            f"this result cannot be coloured by {colour!r}. Use support, or for the chain, transfer."
        )
    shown = values.support if colour == "support" else values.transfer
    kept = ~(values.support.converged & (values.support.value < collapse))

    height = float(np.clip(0.24 * n_cells, 2.4, 5.5) + np.clip(0.05 * (n_cells - 30), 0, 3.5))
    whole = np.array([_TREE_INCHES + MATRIX_INCHES + 1.8, height + 3.4] * 2)
    figure = Figure(figsize=tuple(whole[:2]))
    tree, matrix, scale = (
        figure.add_axes(tuple(inches / whole))
        for inches in (
            (0.1, 1.6, _TREE_INCHES, height),
            (0.15 + _TREE_INCHES, 1.6, MATRIX_INCHES, height),
            (0.2, 1.35, _TREE_INCHES - 0.4, 0.1),
        )
    )
    _draw_tree(tree, result, kept, np.where(shown.converged, shown.value, np.nan), 72 * height / n_cells)
    key = _draw_blocks(matrix, result, kept, height)
    below: dict[str, Any] = {"bbox_to_anchor": (0, -0.1 / height), "loc": "upper left", "borderaxespad": 0}
    matrix.legend(
        handles=key, ncols=4, fontsize=7.5, frameon=False, handlelength=1.2, columnspacing=1, **below
    )
    label = ["Clade support" if colour == "support" else "Transfer support"]
    label += ["Binary-tree approximation"] * (result.method == "bclt")
    label += ["Dotted where not converged"] * (not shown.converged.all())
    label += [f"Clades with a support below {collapse:g} are contracted"] * (not kept.all())
    bar = figure.colorbar(ScalarMappable(Normalize(0, 1), SUPPORT), scale, orientation="horizontal")
    bar.set_label("\n".join(label), fontsize=8)
    bar.ax.tick_params(labelsize=7.5)
    return figure


def _layout(nodes: Clades, kept: Bools) -> tuple[Floats, Floats, Floats, Floats]:
    """Where each node's branch starts and ends, with the leaves at 0; its y; and the span of its children's."""
    parent = nodes.parent.tolist()
    for node in range(1, len(nodes)):
        parent[node] = parent[node] if kept[parent[node]] else parent[parent[node]]
    x, y = [0.0] * len(nodes), (nodes.start + 0.5).tolist()
    low, high = [np.inf] * len(nodes), [-np.inf] * len(nodes)
    for node in np.flatnonzero(kept)[::-1].tolist():
        if x[node]:
            y[node] = (low[node] + high[node]) / 2
        if (above := parent[node]) >= 0:
            x[above] = min(x[above], x[node] - 1)
            low[above], high[above] = min(low[above], y[node]), max(high[above], y[node])
    # In a deep tree, long ladders would squeeze all the small clades against the leaves.
    right = np.array(x) if x[0] > -40 else -np.sqrt(np.negative(x))
    left = np.append(right[0] - max(1, -right[0] / 20), right[parent[1:]])
    return left, right, np.array(y), np.column_stack([low, high])


def _draw_tree(axes: Axes, result: Result, kept: Bools, values: Floats, row_points: float) -> None:
    nodes = result.nodes
    left, x, y, span = _layout(nodes, kept)
    width = float(np.clip(0.25 * row_points, 0.7, 2.6))
    for node_set, style in (
        (~nodes.non_trivial, "-"),
        (nodes.non_trivial & np.isnan(values), ":"),
        (~np.isnan(values), "-"),
    ):
        chosen, coloured = np.flatnonzero(node_set & kept), not np.isnan(values[node_set]).any()
        forks = chosen[nodes.cell[chosen] < 0]
        ends = np.vstack(
            [np.column_stack([left, y, x, y])[chosen], np.column_stack([x, span[:, 0], x, span[:, 1]])[forks]]
        )
        lines = LineCollection(
            list(ends.reshape(-1, 2, 2)),
            colors=SUPPORT(values[np.append(chosen, forks)]) if coloured else PLAIN,
            linewidths=width if coloured or style == ":" else np.clip(row_points / 5, 0.1, 1.0),
            linestyles=style,
            capstyle="round",
            rasterized=len(ends) > _MOST_LINES,
        )
        axes.add_collection(lines, autolim=False)
    axes.set(xlim=(left[0] * 1.01, 0), ylim=(len(nodes.leaf_order), 0))
    axes.axis("off")
    points = 72 * _TREE_INCHES / -left[0]
    if row_points >= 10:
        _name_nodes(
            axes, result, kept & (nodes.cell < 0), values, np.column_stack([x, y]), (x - left) * points
        )
        return
    named: list[int] = []
    likely = np.flatnonzero(kept & (values > 0.5))
    for node in likely[np.argsort(-values[likely], kind="stable")].tolist():
        if np.all(
            (np.abs(y[named] - y[node]) * row_points > 10) | (np.abs(x[named] - x[node]) * points > 50)
        ):
            named.append(node)
            text, ground = (
                f"{result.node_names[node]} {values[node]:.2f}",
                {"color": "white", "pad": 0.5, "alpha": 0.85},
            )
            axes.annotate(text, (x[node], y[node]), (-4, 2), va="bottom", bbox=ground, **_BESIDE)
    axes.scatter(x[named], y[named], 14, SUPPORT(values[named]), zorder=3)


def _name_nodes(
    axes: Axes, result: Result, chosen: Bools, values: Floats, places: Floats, room: Floats
) -> None:
    """Write above and below each branch what fits its `room`, in points."""
    for node in np.flatnonzero(chosen).tolist():
        value = "" if np.isnan(values[node]) else f"{values[node]:.2f}"
        name, leading = result.node_names[node], result.leading_mutations(node)[:1]
        above = [name]
        if len(leading) and result.values.probability.value[node, leading[0]] >= 0.5:
            above.insert(0, f"{name} {result.genotypes.mutations[leading[0]]}")
        for choices, rise, side in ((above, 2, "bottom"), ([value], -2.5, "top")):
            for text in [text for text in choices if 0 < 4.4 * width_of(text) <= room[node] - 3][:1]:
                axes.annotate(text, tuple(places[node]), (-2.5, rise), va=side, **_BESIDE)


def _named_columns(result: Result, order: Ints, best: Ints) -> list[int]:
    """All columns if they fit; else each node's leading mutation, the surest nodes first, while there is room."""
    if len(order) <= 2 * ALL_NAMED:
        return list(range(len(order)))
    chance = result.values.probability.value[best[order], order]
    settled = result.values.probability.converged[best[order], order]
    node_of = np.where(settled & (chance >= FAIR_PROBABILITY), best[order], -1)
    named: list[int] = []
    for node in sorted(np.unique(node_of[node_of >= 0]), key=lambda node: -np.sum(node_of == node)):
        columns = np.flatnonzero(node_of == node)
        # Of equally probable mutations, the one nearest the middle of its block.
        column = int(columns[np.lexsort((np.abs(columns - columns.mean()), -chance[columns].round(2)))[0]])
        if all(abs(column - other) > len(order) / 42 for other in named):
            named.append(column)
    return sorted(named)


def _draw_blocks(axes: Axes, result: Result, kept: Bools, height: float) -> list[Patch]:
    """Mutations stand by node and then by name: sorted by their calls, they would look like a lineage."""
    nodes, f = result.nodes, result.values.probability
    best, columns = f.value.argmax(axis=0), np.arange(f.value.shape[1])
    placed = f.converged[best, columns] & (f.value[best, columns] >= 0.5) & kept[best]
    block = np.where(placed, best, len(nodes))
    order = np.lexsort((np.array(result.genotypes.mutations), block))
    order = order[result.called[order]]
    key = draw_matrix(axes, result, nodes.leaf_order, order, height)
    for node in np.unique(best[placed]).tolist():
        start, end = np.searchsorted(block[order], [node, node + 1])
        outline(axes, (start, end), (nodes.start[node], nodes.start[node] + nodes.size[node]))
    name_columns(axes, result, order, _named_columns(result, order, best))
    return [*key, Patch(fill=False, edgecolor=OUTLINE, label="seeds the clade, f ≥ 0.5")]
