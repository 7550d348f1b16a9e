"""The error raised for anything that the user can put right, and help with wording it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the place, the cause and the remedy; commands exit with 2."""


class Unfinished(Exception):
    """Time ran out before there was any value to give. Commands exit with 3."""


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Start any message about bad input with the place where it was found."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None


def listing(names: Iterable[str], limit: int = 20) -> str:
    """Quote names for a message, cutting a long list short."""
    items = list(names)
    shown = ", ".join(repr(name) for name in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def duration(seconds: float) -> str:
    """Round a time to the unit that a person would use."""
    for unit, length in (("years", 31_557_600), ("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"
