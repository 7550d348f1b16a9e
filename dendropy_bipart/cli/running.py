"""What every command shares: messages on standard error, and exit codes."""

import contextlib
import io
import sys
import time
from collections.abc import Callable

import typer

from ..errors import InputError
from ..parallel import RankFailure, launched_rank

BAD_INPUT = 2
UNFINISHED = 3


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(app: typer.Typer, name: str | None = None) -> None:
    """Run a command line, turning bad input into one message and exit code 2."""
    try:
        app(prog_name=name)
    except (InputError, RankFailure) as error:
        say(f"Error: {error}")
        sys.exit(BAD_INPUT if isinstance(error, InputError) else 1)


def run_on_ranks(command: Callable[..., None], name: str) -> None:
    """Run one command on every rank. Rank 0 alone speaks."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(command)
    if launched_rank() == 0:
        run(app, name)
        return
    muted = io.StringIO()
    try:
        with contextlib.redirect_stdout(muted), contextlib.redirect_stderr(muted):
            run(app, name)
    except SystemExit as ending:
        if ending.code:  # A launcher may kill the job at the first failure, before rank 0 has spoken.
            time.sleep(2)
        raise
