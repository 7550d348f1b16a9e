"""Reading genotypes from a labelled table, an array or a DataFrame."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import InputError, naming
from ..genotypes import CALL_CODES, MISSING, PROBABILITY_CODES, Genotypes, Labels, check_rates, check_size
from .files import PathLike
from .tables import Row, as_typed, read_rows

_MISSING_WORDS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "<na>", "none", "null"})


class Format(StrEnum):
    TABLE = "table"
    PROBABILITIES = "probabilities"


@dataclass(frozen=True)
class Table:
    """Numbers with a name for each row and column; NaN is missing."""

    values: Floats
    rows: Labels
    columns: Labels


def read_genotypes(
    source: PathLike | pd.DataFrame | np.ndarray | Sequence[Sequence[float]],
    *,
    fp: float | None = None,
    fn: float | None = None,
    format: str = Format.TABLE,
    cell_names: Labels = None,
    mutation_names: Labels = None,
) -> Genotypes:
    """Read cells by mutations from a file, a DataFrame or an array.

    The format "table" holds calls (0, 1, and 3, ? or NA for missing) and needs the false-positive and
    false-negative rates. The format "probabilities" holds the chance that each mutation is present and
    takes no rates. An array's cells and mutations are named 1, 2, ... unless names are given.
    """
    if format not in list(Format):
        raise InputError(f"there is no format {format!r}. Choose from {', '.join(Format)}.")
    if format == Format.PROBABILITIES:
        if fp is not None or fn is not None:
            raise InputError("probabilities already allow for errors. Leave out --fp and --fn.")
    elif fp is None or fn is None:
        raise InputError(
            "calls need both error rates. Give --fp (false positives) and --fn (false negatives), "
            "or --format probabilities if the table holds probabilities."
        )
    else:
        check_rates(fp, fn)
    codes = PROBABILITY_CODES if format == Format.PROBABILITIES else CALL_CODES
    is_file = isinstance(source, str | os.PathLike)
    table = (
        read_table(source, codes) if isinstance(source, str | os.PathLike) else _from_memory(source, codes)
    )
    names = {
        "cells": table.rows if cell_names is None else cell_names,
        "mutations": table.columns if mutation_names is None else mutation_names,
    }
    with naming(source if is_file else None):
        if fp is None or fn is None:
            return Genotypes.from_probabilities(table.values, **names)
        return Genotypes.from_calls(table.values, fp=fp, fn=fn, **names)


class _Numbers(dict[Any, float]):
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


def read_table(path: PathLike, codes: str) -> Table:
    """Read a table with a header of column names, and a name at the start of each row."""
    header, *rows = read_rows(path)
    if not rows:
        raise InputError(
            f"{path}: there is only one row. Give a header of mutations and a row for each cell."
        )
    numbers = _Numbers()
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
    return Table(values, [as_typed(row.fields[0]) for row in rows], columns)


def _column_names(path: PathLike, header: Row, rows: list[Row], numbers: _Numbers) -> list[str]:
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
        if len(entries) and not (
            ((entries > 1) & (entries != MISSING)).any() and len(set(entries)) == len(entries)
        ):
            raise InputError(
                f"{path}, line {header.line}: this looks like a row of entries, not a header. Put the "
                "mutations' names in the first row, and the cells' names in the first column."
            )
    return fields[1:]


def _from_memory(source: Any, codes: str) -> Table:
    labelled = isinstance(source, pd.DataFrame)
    try:
        entries = np.asarray(source)
        if entries.dtype.kind not in "biuf":
            entries = np.vectorize(_Numbers().__getitem__, otypes=[float])(entries.astype(str))
    except ValueError as error:
        raise InputError(f"the genotypes are not a matrix of numbers ({error}). {codes}") from None
    return Table(entries, source.index if labelled else None, source.columns if labelled else None)
