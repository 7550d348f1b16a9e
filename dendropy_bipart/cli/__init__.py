"""The `dendropy-bipart` command."""

from typing import Annotated

import typer

from ..version import __version__
from . import annotate, findings, plot, query, recomb, score, simulate
from .running import run

app = typer.Typer(
    help="Which clades of a single-cell tumour tree to believe.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *(annotate.annotate, query.query, findings.order, findings.genotypes, findings.compare),
    *(plot.plot, annotate.pack, score.score, simulate.simulate),
):
    app.command()(command)
app.add_typer(recomb.app, name="recomb")


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    run(app)
