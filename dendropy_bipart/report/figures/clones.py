"""The clone tree with its sizes, mutations and supports, beside the observed matrix in its order."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ...kernels.arrays import Floats, Ints
from ...model.clone_tables import clone_names, mutations_of, subtree_ends
from ...model.findings import NO_CLONE
from ...model.posterior import SURE_PROBABILITY
from ...model.result import Result
from ..findings import chance, clone_size, counted, followed_by_the_rest, has_stars, surest_mutations
from .matrix import (
    ALL_NAMED,
    MATRIX_INCHES,
    OUTLINE,
    PLAIN,
    SUPPORT,
    draw_matrix,
    name_columns,
    outline,
    shortened,
    width_of,
)

_MOST_CLONES, _LINE_WIDTH = 50, 34
_LINE, _LETTER, _INDENT, _FUNNEL = 0.135, 0.062, 0.26, 0.35
"""Inches."""


class _Rows(NamedTuple):
    """The clones that are drawn, in preorder, with a row each."""

    clones: Ints
    parent: Ints
    """As a row."""
    of_cell: Ints
    """Each cell's row. Doublets come after the last."""
    mutations: list[list[int]]


def draw_clones(result: Result, collapse: float) -> Figure:
    result.require_findings()
    rows = _rows(result, collapse)
    most_lines = int(np.clip(40 // len(rows.clones), 1, 4))
    listed = [_wrapped(result, own, most_lines) for own in rows.mutations]
    has_doublets = bool((rows.of_cell == len(listed)).any())
    needed = _LINE * np.array([max(len(lines), 1) + 0.3 for lines in listed] + [1.3] * has_doublets)
    n_cells = len(rows.of_cell)
    height = max(needed.sum(), float(np.clip(0.12 * n_cells, 2.2, 4.6)), 0.24 * min(len(needed), 24))
    edges = np.append(0, np.cumsum(needed + (height - needed.sum()) / len(needed)))
    bands = np.append(0, np.cumsum(np.bincount(rows.of_cell, minlength=len(needed))))

    figure = Figure()
    tree, matrix = figure.add_axes((0, 0, 1, 1)), figure.add_axes((0, 0, 1, 1))
    left = _draw_tree(tree, result, rows, listed, (edges[:-1] + edges[1:]) / 2) + _FUNNEL
    _draw_funnels(tree, edges, bands * height / n_cells, left)
    tree.set(xlim=(0, left), ylim=(height, 0))
    tree.axis("off")
    key = _draw_blocks(matrix, result, rows, bands, height)
    whole = left + MATRIX_INCHES + 1.6, height + 3.4
    figure.set_size_inches(whole)
    for axes, start, width in ((tree, 0.1, left), (matrix, 0.1 + left, MATRIX_INCHES)):
        axes.set_position((start / whole[0], 1.6 / whole[1], width / whole[0], height / whole[1]))
    below: dict[str, Any] = {"bbox_to_anchor": (0, -0.25 / height), "loc": "upper left", "borderaxespad": 0}
    matrix.legend(
        handles=key, ncols=3, fontsize=7.5, frameon=False, handlelength=1.2, columnspacing=1, **below
    )
    tree.text(
        0,
        height + 0.12,
        "\n".join(_notes(result, rows, collapse)),
        va="top",
        fontsize=7,
        color="0.3",
        linespacing=1.4,
    )
    return figure


def _rows(result: Result, collapse: float) -> _Rows:
    """The cells of a clone that is not drawn join the nearest one above it."""
    clones = result.require_clones()
    running = np.append(0, np.cumsum(clones.n_cells[:, 0]))
    under = running[subtree_ends(clones)] - running[:-1]
    strong = np.flatnonzero(~(clones.support.converged & (clones.support.value < collapse)))
    drawn = np.sort(strong[np.argsort(-under[strong], kind="stable")[: _MOST_CLONES + 1]])
    row = np.full(len(clones) + 1, -1)
    row[drawn], row[NO_CLONE] = np.arange(len(drawn)), len(drawn)
    for clone in np.flatnonzero(row < 0):
        row[clone] = row[clones.parent[clone]]
    own = mutations_of(clones, result.genotypes.mutations)
    return _Rows(drawn, row[clones.parent[drawn]], row[clones.of_cell], [own[clone] for clone in drawn])


def _wrapped(result: Result, own: list[int], most_lines: int) -> list[str]:
    """As many of a clone's surest mutations as fit."""
    for count in range(min(len(own), 8 * most_lines), 0, -1):
        words = [f"{shortened(name, _LINE_WIDTH - 2)}," for name in surest_mutations(result, own, count)]
        words[-1] = words[-1][:-1] + (f" +{len(own) - count:,}" if count < len(own) else "")
        lines = words[:1]
        for word in words[1:]:
            fits = width_of(lines[-1] + word) < _LINE_WIDTH
            lines[-1:] = [f"{lines[-1]} {word}"] if fits else [lines[-1], word]
        if len(lines) <= most_lines:
            return lines
    return []


def _draw_tree(axes: Axes, result: Result, rows: _Rows, listed: list[list[str]], y: Floats) -> float:
    """Draw the tree and its table, in inches, and return their width."""
    clones, depth = result.require_clones(), np.zeros(len(listed))
    for row in range(1, len(depth)):
        depth[row] = depth[rows.parent[row]] + 1
    x = 0.14 + depth * min(_INDENT, 1.6 / max(depth.max(), 1))
    support, converged = clones.support.value[rows.clones], clones.support.converged[rows.clones]
    colours = [
        SUPPORT(value) if known and value > 0 else PLAIN
        for value, known in zip(support, converged, strict=True)
    ]
    axes.vlines(x[rows.parent[1:]], y[rows.parent[1:]], y[1 : len(x)], color="0.6", linewidth=0.9)
    for row, above in enumerate(rows.parent[1:], 1):
        style = ":" if not converged[row] else "-" if support[row] >= SURE_PROBABILITY else (0, (2, 1))
        axes.plot([x[above], x[row]], [y[row]] * 2, color=colours[row], linestyle=style, linewidth=1.5)
    sizes, widest = clones.n_cells[rows.clones, 0], min(15.0, 65 * np.diff(y, prepend=-y[0]).min())
    areas = 12 + (widest**2 - 12) * sizes / max(sizes.max(), 1)
    faces = [colour if size else "white" for colour, size in zip(colours, sizes, strict=True)]
    axes.scatter(
        x, y[: len(x)], areas, facecolors=faces, edgecolors=colours, linewidths=1, zorder=3, clip_on=False
    )
    for row, name in enumerate(clone_names(clones)[rows.clones]):
        axes.text(
            x[row] + 0.04 + np.sqrt(areas[row]) / 144, y[row], name, va="center", fontsize=8, weight="bold"
        )
    columns = {
        "Support": list(map(chance, support, converged)),
        "Cells": [clone_size(result, clone) for clone in rows.clones],
        "New mutations": ["\n".join(lines) for lines in listed],
    }
    if len(y) > len(x):
        axes.text(0.06, y[-1], "doublets", va="center", fontsize=8)
        columns["Cells"].append(
            f"{np.count_nonzero(rows.of_cell == len(x)):,}{'' if result.converged else '*'}"
        )
    title: dict[str, Any] = {"va": "bottom", "fontsize": 8, "weight": "bold"}
    axes.text(0.06, -0.05, "Clone", **title)
    left = x.max() + 0.55
    for name, texts in columns.items():
        axes.text(left, -0.05, name, **title)
        for text, height in zip(texts, y, strict=False):
            axes.text(left, height, text, va="center", fontsize=7.5)
        left += 0.1 + _LETTER * max(1.25 * len(name), *map(width_of, "\n".join(texts).split("\n")))
    return left


def _draw_funnels(axes: Axes, edges: Floats, bands: Floats, right: float) -> None:
    """Shade every other row, from the tree to its cells in the matrix."""
    step = (1 - np.cos(np.linspace(0, np.pi, 16))) / 2
    x = np.append(0, np.linspace(right - _FUNNEL, right, len(step)))
    curves = edges[:, None] + np.outer(bands - edges, np.append(0, step))
    for top, bottom in zip(curves[::2], curves[1::2], strict=False):
        axes.fill_between(x, top, bottom, color="#E9EFF7", linewidth=0, zorder=0)


def _draw_blocks(axes: Axes, result: Result, rows: _Rows, bands: Ints, height: float) -> list[Patch]:
    """Within a clone, cells stand by label and are then shuffled, as a matrix often comes sorted by its calls."""
    clones = result.require_clones()
    shuffled = np.random.default_rng(0).permutation(len(rows.of_cell))
    cells = np.lexsort((shuffled, result.labels.numbers if result.labels else 0 * shuffled, rows.of_cell))
    placed = [column for own in rows.mutations for column in own]
    columns = followed_by_the_rest(result, placed)
    key = draw_matrix(axes, result, cells, columns, height)
    name_columns(axes, result, columns, range(len(columns) if len(columns) <= ALL_NAMED else 0))
    if len(columns) > ALL_NAMED:
        axes.set_title(f"{len(columns):,} mutations", fontsize=8)
    starts = np.cumsum([0, *map(len, rows.mutations), len(columns) - len(placed)])
    last = np.searchsorted(rows.clones, subtree_ends(clones)[rows.clones])
    for row, clone in enumerate(rows.clones[1:], 1):
        outline(
            axes,
            (starts[row], starts[row + 1]),
            (bands[row], bands[last[row]]),
            "-" if clones.support.converged[clone] else ":",
        )
    wide = np.diff(bands) * height / len(cells) >= _LINE / 2
    for band in bands[1:-1][wide[:-1] | wide[1:]]:
        axes.plot([0, len(columns)], [band, band], color="0.55", linewidth=0.4)
    for name, start, end in zip(
        [*clone_names(clones)[rows.clones], "other"], starts, starts[1:], strict=False
    ):
        if (end - start) / len(columns) * MATRIX_INCHES >= _LETTER * (len(name) + 0.6):
            place = ((start + end) / 2, len(cells))
            axes.annotate(name, place, (0, -3), textcoords="offset points", ha="center", va="top", fontsize=7)
    return [*key, Patch(fill=False, edgecolor=OUTLINE, label="cells under the clone")]


def _notes(result: Result, rows: _Rows, collapse: float) -> list[str]:
    notes = [
        "Cells: the clone's own, with a 95% interval. Dashed: support below 0.95.",
        "The matrix has each cell with its likeliest clone, in no order within it.",
        "Mutations are listed by name, with their probability if it is below 0.95.",
    ]
    if hidden := len(result.require_clones()) - len(rows.clones):
        kind = f"below {collapse:g}" if len(rows.clones) <= _MOST_CLONES else "small or weak"
        notes.append(f"Not drawn: {counted(hidden, 'clone')}, {kind}; their cells are with the parent's.")
    if uncalled := np.count_nonzero(~result.called):
        notes.append(f"Not drawn: {counted(uncalled, 'mutation')} with no call.")
    return notes + ["* and dotted lines: not converged, so do not rely on them."] * has_stars(result)
