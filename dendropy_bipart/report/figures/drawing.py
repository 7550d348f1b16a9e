"""Choosing a figure, finding fonts for its names, and saving it."""

import warnings
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from ...errors import InputError
from ...model.result import Result
from .clades import draw_clades
from .clones import draw_clones

CLONES, CLADES = "clones", "clades"


def chosen_view(result: Result, view: str | None, colour: str | None) -> str:
    if view not in (None, CLONES, CLADES):
        raise InputError(f"there is no view {view!r}. Choose {CLONES} or {CLADES}.")
    if view == CLONES and colour:
        raise InputError("--colour belongs to the view of clades. Leave out either that or --view clones.")
    return view or (CLONES if colour is None and len(result.clone_tree or ()) > 1 else CLADES)


def draw(result: Result, view: str | None, colour: str | None, collapse: float | None) -> Figure:
    if chosen_view(result, view, colour) == CLONES:
        figure = draw_clones(result, collapse or 0.0)
    else:
        figure = draw_clades(result, colour or "support", collapse or 0.0)
    families, _ = _fonts_for(figure)
    for text in figure.findobj(Text):
        text.set_parse_math(False)
        if not text.get_text().isascii():
            text.set_fontfamily(families)
    return figure


def _fonts_for(figure: Figure) -> tuple[list[str], list[str]]:
    """The usual family, and others for the characters that it lacks; and the characters that no font has."""
    lacking = {ord(char) for text in figure.findobj(Text) for char in text.get_text() if not char.isascii()}
    families = list(mpl.rcParams["font.family"])
    lacking -= (
        font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap().keys()
    )
    for font in sorted(
        font_manager.fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)
    ):
        # Matplotlib's font of last resort draws a box for every character.
        if (
            lacking
            and font.style == "normal"
            and "Last Resort" not in font.name
            and Path(font.fname).exists()
        ):
            found = lacking & font_manager.get_font(font.fname).get_charmap().keys()
            families += [font.name] * bool(found)
            lacking -= found
    return families, list(map(chr, sorted(lacking)))


def save(figure: Figure, target: Path | IO[Any], kind: str) -> list[str]:
    """Returns the characters that could not be drawn. In SVG that is left to the viewer's fonts.

    Text stays text in SVG and PDF, so that it can be searched and edited. An SVG file has no date and no
    random names, so one result always gives the same report.
    """
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "dendropy-bipart", "pdf.fonttype": 42}
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(
            target,
            format=kind,
            dpi=200,
            bbox_inches="tight",
            metadata={"Date": None} if kind == "svg" else None,
        )
    return [] if kind == "svg" else _fonts_for(figure)[1]
