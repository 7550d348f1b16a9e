"""What every command shares: messages on standard error, and exit codes."""

import sys

import typer

from ..errors import InputError

BAD_INPUT = 2
UNFINISHED = 3


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(app: typer.Typer, name: str | None = None) -> None:
    """Run a command line, turning bad input into one message and exit code 2."""
    try:
        app(prog_name=name)
    except InputError as error:
        say(f"Error: {error}")
        sys.exit(BAD_INPUT)
