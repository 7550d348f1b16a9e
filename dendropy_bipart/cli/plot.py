"""The command `plot`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..api.support import load
from ..errors import InputError
from ..io.outputs import claiming, replacing
from . import options as opt


def plot(
    result: Annotated[Path, Argument(help="The .h5 file of a result.")],
    output: Annotated[
        Path, Option("--output", "-o", help="A .pdf, .svg or .png figure, or an .html report.")
    ],
    colour: Annotated[
        Literal["support", "transfer"] | None,
        Option(help="What colours the tree; transfer for over 30 cells if not given."),
    ] = None,
    force: opt.Force = False,
) -> None:
    """Draw the tree, coloured by support, beside the observed matrix."""
    from ..report.figure import save
    from ..report.page import report_html

    kind = output.suffix[1:].lower()
    if kind not in ("pdf", "svg", "png", "html"):
        raise InputError(
            f"{output}: the ending names no kind of figure. End the name with .pdf, .svg, .png or .html."
        )
    with claiming([output], inputs=[result], force=force), replacing([output]) as (draft,):
        support = load(result)
        if kind == "html":
            draft.write_text(report_html(support, colour), encoding="utf-8")
        else:
            save(support.plot(colour=colour), draft, kind)
