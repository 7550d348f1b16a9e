"""Tables with a name for each row and column, and their counterparts in memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError, naming
from ...genotypes import MISSING, check_size
from ..files import PathLike
from ..tables import Row, as_typed, read_rows
from .observed import Observed

_MISSING_WORDS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "<na>", "none", "null"})


class Numbers(dict[Any, float]):
    """Entries as numbers, each spelling parsed once."""

    def __missing__(self, entry: Any) -> float:
        text = str(entry).strip().lower()
        text = {"true": "1", "false": "0"}.get(text, text)
        value = math.nan if text in _MISSING_WORDS else float(text.replace(",", "."))
        if len(self) < 10_000:
            self[entry] = value
        return value

    def unreadable(self, entries: Sequence[Any]) -> int | None:
        for position, entry in enumerate(entries):
            try:
                self[entry]
            except ValueError:
                return position
        return None


def read_table(path: PathLike, codes: str) -> Observed:
    """Read a table with a header of column names, and a name at the start of each row."""
    header, *rows = read_rows(path)
    if not rows:
        raise InputError(
            f"{path}: there is only one row. Give a header of mutations and a row for each cell."
        )
    numbers = Numbers()
    columns = _column_names(path, header, rows, numbers)
    with naming(path):
        check_size(len(rows), len(columns))
    values = np.empty((len(rows), len(columns)))
    for index, row in enumerate(rows):
        name, entries = row.fields[0], row.fields[1:]
        if len(entries) < len(columns) or any(entries[len(columns) :]):
            raise InputError(
                f"{path}, line {row.line}: {name!r} has {len(entries):,} entries for {len(columns):,} "
                "mutations. Give every row one entry for each mutation, with ? where it is missing."
            )
        if not any(entries) and len(columns) > 1:
            raise InputError(
                f"{path}, line {row.line}: {name!r} has no entries. Remove the line, or fill it with ? if it is a cell."
            )
        try:
            values[index] = list(map(numbers.__getitem__, entries[: len(columns)]))
        except ValueError:
            column = numbers.unreadable(entries) or 0
            raise InputError(
                f"{path}, line {row.line}: cell {name!r} has {entries[column]!r} for mutation "
                f"{columns[column]!r}. {codes}"
            ) from None
    return Observed("calls", (values,), [as_typed(row.fields[0]) for row in rows], columns)


def _column_names(path: PathLike, header: Row, rows: list[Row], numbers: Numbers) -> list[str]:
    fields = [as_typed(field) for field in header.fields]
    while not fields[-1]:
        fields.pop()
    if (
        fields[0]
        and all(len(row.fields) == len(fields) + 1 for row in rows)
        and any(row.fields[-1] for row in rows)
    ):
        return fields  # R writes no corner above the row names.
    if fields[0] and numbers.unreadable(fields[1:]) is None:
        entries = np.array([numbers[field] for field in fields[1:]])
        if len(entries) and not ((entries > MISSING).any() and len(set(entries)) == len(entries)):
            raise InputError(
                f"{path}, line {header.line}: this looks like a row of entries, not a header. Put the "
                "mutations' names in the first row and the cells' in the first column, "
                "or give --format scite, sifit or sasc."
            )
    return fields[1:]


def from_memory(source: Any, codes: str) -> Observed:
    labelled = isinstance(source, pd.DataFrame)
    try:
        entries = np.asarray(source)
        if entries.dtype.kind not in "biuf":
            entries = np.vectorize(Numbers().__getitem__, otypes=[float])(entries.astype(str))
    except ValueError as error:
        raise InputError(f"the genotypes are not a matrix of numbers ({error}). {codes}") from None
    if entries.ndim != 2:
        raise InputError(
            f"the genotypes have {entries.ndim} dimensions. Give a matrix of cells by mutations."
        )
    names = [list(map(str, axis)) for axis in source.axes] if labelled else [[], []]
    return Observed("calls", (entries,), names[0] or None, names[1] or None)
