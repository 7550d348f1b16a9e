"""Names and error rates that come apart from the matrix."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...errors import InputError, listing, naming
from ...kernels.arrays import Floats
from ...model.names import Names, told_apart
from ..files import PathLike, read_text
from ..tables import read_rows
from .labelled import Numbers

NameSource = PathLike | Iterable[object] | None
RateSource = float | PathLike | Sequence[float] | Floats | None


def names_from(given: NameSource, own: Sequence[str] | None, count: int) -> list[str]:
    """The names given, or else the matrix's own, or else 1, 2, ..."""
    if not isinstance(given, str | os.PathLike):
        return [str(name) for name in (given if given is not None else own or range(1, count + 1))]
    lines = [line.strip() for line in read_text(given).split("\n") if line.strip()]
    names = lines[0].split() if len(lines) == 1 and count > 1 else lines
    if len(names) != count:
        raise InputError(
            f"{given} has {len(names):,} names, and the matrix needs {count:,}. Check --format and the file."
        )
    return names


def rates_from(given: RateSource, mutations: list[str]) -> Any:
    """A file has one rate a line in the matrix's order, or a mutation's name and its rate."""
    if hasattr(given, "keys"):
        return _rates_by_name([(str(name), rate) for name, rate in dict(given).items()], mutations)  # type: ignore[arg-type]
    if not isinstance(given, str | os.PathLike):
        return given
    rows, numbers = read_rows(given), Numbers()
    rows = rows[numbers.unreadable(rows[0].fields[-1:]) is not None :]
    for row in rows:
        if len(row.fields) > 2 or numbers.unreadable(row.fields[-1:]) is not None:
            raise InputError(f"{given}, line {row.line}: expected a rate, or a mutation and its rate.")
    if all(len(row.fields) == 1 for row in rows):
        return np.array([numbers[row.fields[0]] for row in rows])
    with naming(given):
        return _rates_by_name([(row.fields[0], numbers[row.fields[-1]]) for row in rows], mutations)


def _rates_by_name(pairs: list[tuple[str, float]], mutations: list[str]) -> Floats:
    known = Names(told_apart([name for name, _ in pairs]), "mutation")
    if absent := [name for name in told_apart(mutations) if known.get(name) is None]:
        raise InputError(f"there is no rate for mutation {listing(absent)}. Give every mutation one.")
    return np.array([pairs[position][1] for position in known.find(told_apart(mutations))])
