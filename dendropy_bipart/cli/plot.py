"""The command `plot`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from ..api.support import load
from ..errors import InputError, listing
from ..io.outputs import claiming, replacing
from ..report.files import check_threshold
from . import options as opt
from .running import say


def plot(
    result: opt.Stored,
    output: Annotated[
        Path, Option("--output", "-o", help="A .pdf, .svg or .png figure, or an .html report.")
    ],
    view: Annotated[
        Literal["clones", "clades"] | None, Option(help="Which tree to draw; the clones, if there are any.")
    ] = None,
    colour: Annotated[
        Literal["support", "transfer"] | None, Option(help="Draw the clades, coloured by this.")
    ] = None,
    collapse: opt.Collapse = None,
    labels: opt.LabelFile = None,
    force: opt.Force = False,
) -> None:
    """Draw the clones or the clades, with their support, beside the observed matrix."""
    from ..report.figures.drawing import save
    from ..report.page import report_html

    check_threshold(collapse)
    kind = output.suffix[1:].lower()
    if kind not in ("pdf", "svg", "png", "html"):
        raise InputError(
            f"{output}: the ending names no kind of figure. End the name with .pdf, .svg, .png or .html."
        )
    inputs = [result, labels] if labels else [result]
    with claiming([output], inputs=inputs, force=force), replacing([output]) as (draft,):
        support = load(result).with_labels(labels) if labels else load(result)
        if kind == "html":
            draft.write_text(report_html(support, view, colour, collapse), encoding="utf-8")
        elif lacking := save(support.plot(view=view, colour=colour, collapse=collapse), draft, kind):
            say(f"No installed font has {listing(lacking, 5)}. Install one that has, or write .svg.")
