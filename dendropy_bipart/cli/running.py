"""What every command shares: messages on standard error, and exit codes."""

import contextlib
import gc
import io
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

import pandas as pd
import typer

from ..errors import InputError, Unfinished
from ..io.tables import write_table
from ..runtime.parallel import RankFailure, launched_rank
from .streams import guarding_messages, guarding_results

BAD_INPUT = 2
UNFINISHED = 3


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_marked(table: pd.DataFrame, exit_zero: bool) -> None:
    """Print a table whose last column is `converged`, which is left out if every row has."""
    if table.iloc[:, -1].all():
        write_table(table.iloc[:, :-1], sys.stdout)
        return
    write_table(table, sys.stdout)
    say("The answers marked False under 'converged' are short of the accuracy asked for.")
    raise typer.Exit(0 if exit_zero else UNFINISHED)


@contextlib.contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Turn Ctrl-C and SIGTERM into a request to stop. A second Ctrl-C ends the command at once."""

    def request(number: int, frame: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def run(app: typer.Typer, name: str | None = None) -> None:
    """Run a command line, turning bad input into one message and exit code 2."""
    gc.set_threshold(100_000, 20, 100)  # Frequent collections slow the compiling of a first run.
    with guarding_messages():
        try:
            with guarding_results():
                app(prog_name=name)
        except Unfinished as ending:
            say(str(ending))
            sys.exit(UNFINISHED)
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
