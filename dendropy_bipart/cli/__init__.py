"""The `dendropy-bipart` command."""

import typer

from .running import run

app = typer.Typer(
    help="Which clades of a single-cell tumour tree to believe.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
    run(app)
