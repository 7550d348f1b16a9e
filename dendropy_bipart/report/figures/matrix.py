"""What both figures share: the observed matrix, its names, the strip of labels, and the colours."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.patches import Patch, Rectangle
from scipy.special import expit

from ...kernels.arrays import Floats, Indices, Ints
from ...model.result import Result

# From orange through grey to dark blue, darkening all the way, so it reads without colour vision too.
SUPPORT = LinearSegmentedColormap.from_list("support", ["#F5A623", "#8C8F94", "#0B3C8C"])
PLAIN, OUTLINE = "#B5B5B5", "#D55E00"
MATRIX_INCHES, ALL_NAMED = 3.6, 50
_CALLS = {"absent": "#E3E3E3", "missing": "#FFFFFF", "present": "#303030"}
_LABELS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#F0E442", "#7F3C8D", "#000000"]
_MOST_PIXELS, _STRIP = 1200, 0.035
"""The width of the strip is a share of the matrix's."""


def width_of(text: str) -> int:
    """In Latin letters."""
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def shortened(name: str, width: int) -> str:
    """Both ends are kept, as barcodes and sites differ at either."""
    kept = min(len(name), width)
    text = name
    while width_of(text) > width:
        kept -= 1
        text = f"{name[: kept - kept // 2]}…{name[len(name) - kept // 2 :]}"
    return text


def draw_matrix(axes: Axes, result: Result, rows: Ints, columns: Ints, inches: float) -> list[Patch]:
    """Draw these cells and mutations, so many `inches` high, with any labels to the right. Returns the key."""
    genotypes, shape = result.genotypes, (len(rows), len(columns))
    log_odds = genotypes.log_odds[np.ix_(rows, columns)]
    if genotypes.are_calls:
        image, colours = (np.sign(log_odds) + 1).astype(np.uint8), to_rgba_array(list(_CALLS.values()))
        key = [_swatch(_CALLS[name], name) for name in ("present", "absent", "missing")]
    else:
        greys = mpl.colormaps["Greys"]
        image, colours = (255 * expit(log_odds)).round().astype(np.uint8), greys(np.arange(256))
        key = [_swatch(greys(value), f"P = {value:g}") for value in (0.0, 0.5, 1.0)]
    _show(axes, image, colours, 0, shape[1])
    right = float(shape[1])
    if labels := result.labels:
        many = len(labels.names) > len(_LABELS)
        colours = (
            mpl.colormaps["turbo"](np.linspace(0, 1, len(labels.names))) if many else to_rgba_array(_LABELS)
        )
        right *= 1 + 1.4 * _STRIP
        _show(
            axes,
            labels.numbers[rows, None],
            np.vstack([colours, np.ones(4)]),
            right - _STRIP * shape[1],
            right,
        )
        key += [_swatch(colours[number], shortened(name, 24)) for number, name in enumerate(labels.names)]
    axes.add_patch(
        Rectangle((0, 0), shape[1], shape[0], fill=False, edgecolor="0.6", linewidth=0.6, clip_on=False)
    )
    axes.set(xlim=(0, right), ylim=(shape[0], 0), frame_on=False)
    axes.tick_params(length=0, labeltop=True, labelbottom=False, labelleft=False, labelright=True)
    axes.yaxis.set_label_position("right")
    if (points := 72 * inches / shape[0]) >= 5:
        names = [shortened(genotypes.cells[row], 24) for row in rows]
        axes.set_yticks(np.arange(shape[0]) + 0.5, names, fontsize=min(8, 0.85 * points))
    else:
        axes.set_yticks([])
        axes.set_ylabel(f"{shape[0]:,} cells", fontsize=8)
    return key


def _swatch(colour: Any, label: str) -> Patch:
    # A legend passes over a label that starts with an underscore.
    return Patch(
        facecolor=colour, edgecolor="0.5", linewidth=0.6, label=f" {label}" if label[0] == "_" else label
    )


def _show(axes: Axes, image: Indices, colours: Floats, left: float, right: float) -> None:
    """Past the pixels that can be seen, neighbours are averaged, so that none is dropped."""
    starts = [np.linspace(0, size, min(size, _MOST_PIXELS) + 1).astype(int) for size in image.shape]
    channels = [
        np.add.reduceat(np.add.reduceat(channel[image], starts[0][:-1], axis=0), starts[1][:-1], axis=1)
        for channel in colours.T[:3].astype(np.float32)
    ]
    pixels = np.clip(np.dstack(channels) / np.outer(*map(np.diff, starts))[..., None], 0, 1)
    axes.imshow(pixels, aspect="auto", interpolation="none", extent=(left, right, len(image), 0))


def name_columns(axes: Axes, result: Result, columns: Ints, named: Sequence[int]) -> None:
    """`named` are positions among the `columns`."""
    names = [shortened(result.genotypes.mutations[columns[position]], 26) for position in named]
    size = min(8, 0.9 * 72 * MATRIX_INCHES / max(len(named), 1))
    axes.set_xticks(np.add(named, 0.5), names, rotation=90, fontsize=size)
    axes.tick_params("x", top=True, length=2 * (len(named) < len(columns)))


def outline(axes: Axes, columns: tuple[int, int], rows: tuple[int, int], style: str = "-") -> None:
    """Each pair is a start and an end."""
    size = columns[1] - columns[0], rows[1] - rows[0]
    axes.add_patch(
        Rectangle(
            (columns[0], rows[0]),
            *size,
            fill=False,
            edgecolor=OUTLINE,
            linewidth=0.7,
            linestyle=style,
            zorder=3,
            clip_on=False,
        )
    )
