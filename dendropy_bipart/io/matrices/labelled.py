"""Tables with a name for each row and column, and their counterparts in memory."""

import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError, listing, naming
from ...kernels.arrays import Floats
from ...model.genotypes import check_size
from ...model.names import Names
from ...model.observations import MISSING
from ..files import PathLike
from ..tables import Row, as_typed, read_rows
from .choices import Choices
from .observed import Observed
from .titles import Layout, are_sites, descriptive_rows, layout, names_rows, with_samples

_MISSING_WORDS = frozenset({"", "?", ".", "na", "n/a", "#n/a", "nan", "<na>", "none", "null"})


class Numbers(dict[Any, float]):
    """Entries as numbers, each spelling parsed once."""

    def __missing__(self, entry: Any) -> float:
        value = self.parse(str(entry).strip().lower())
        if len(self) < 10_000:
            self[entry] = value
        return value

    def parse(self, text: str) -> float:
        text = {"true": "1", "false": "0"}.get(text, text)
        return math.nan if text in _MISSING_WORDS else float(text.replace(",", "."))

    def unreadable(self, entries: Sequence[Any]) -> int | None:
        for position, entry in enumerate(entries):
            try:
                self[entry]
            except ValueError:
                return position
        return None


class Counts(Numbers):
    """Numbers of reads, among which 2,000 and 2.000 could each be two or two thousand."""

    def parse(self, text: str) -> float:
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            raise ValueError(f"{text} is ambiguous")
        return super().parse(text)


@dataclass(frozen=True)
class Table:
    """Numbers as they lie in the source, which may have a row for each cell or for each mutation."""

    values: Floats
    rows: list[str] | None = None
    columns: list[str] | None = None
    notes: tuple[str, ...] = ()
    rows_are_sites: bool = False

    def oriented(self, choices: Choices) -> Observed:
        if choices.transposed or self._rows_are_mutations(choices.leaves):
            notes = ("rows taken as mutations", *self.notes)
            return Observed("calls", (self.values.T,), self.columns, self.rows, notes)
        return Observed("calls", (self.values,), self.rows, self.columns, self.notes)

    def _rows_are_mutations(self, leaves: Sequence[str]) -> bool:
        rows, columns = Names(self.rows or [], "cell"), Names(self.columns or [], "cell")
        by_row, by_column = (sum(names.get(leaf) is not None for leaf in leaves) for names in (rows, columns))
        # Leaves that are bare numbers may be positions, so they settle nothing.
        if max(by_row, by_column) > len(leaves) / 2 and not all(map(str.isdecimal, leaves)):
            return by_column > by_row
        return self.rows_are_sites or (are_sites(self.rows) and not are_sites(self.columns))


def read_table(path: PathLike, codes: str) -> Observed:
    """Read a table with a header of column names, and a name at the start of each row."""
    return load_table(path, codes, Numbers()).oriented(Choices())


def load_table(source: Any, codes: str, numbers: Numbers) -> Table:
    """Read a file, a DataFrame or an array. `codes` is the remedy for an entry that is no number."""
    if isinstance(source, str | os.PathLike):
        return _from_file(source, codes, numbers)
    if not isinstance(source, pd.DataFrame):
        return Table(_from_array(source, codes, numbers))
    titles = [str(source.index.name or ""), *map(str, source.columns)]
    columns = layout(titles)
    if 0 in columns.entries:  # The index is never a column of entries.
        columns = replace(columns, entries=columns.entries[1:])
    kept, columns = _kept_rows(list(map(str, source.index)), titles, columns)
    values = _from_array(source.iloc[kept, [index - 1 for index in columns.entries]], codes, numbers)

    def labels(index: int) -> list[str]:
        return list(map(str, source.iloc[kept, index - 1] if index else source.index[kept]))

    return _named(values, titles, columns, labels)


def _from_file(path: PathLike, codes: str, numbers: Numbers) -> Table:
    header, *rows = read_rows(path)
    if not rows:
        raise InputError(
            f"{path}: there is only one row. Give a header of mutations and a row for each cell."
        )
    titles = _titles(path, header, rows, numbers)
    columns = layout(titles)
    with naming(path):
        check_size(len(rows), len(columns.entries))
    kept, columns = _kept_rows([row.fields[0] for row in rows], titles, columns)
    rows = [rows[index] for index in kept]
    values = np.empty((len(rows), len(columns.entries)))
    for index, row in enumerate(rows):
        try:
            values[index] = _entries(row, titles, columns, codes, numbers)
        except InputError as error:
            raise InputError(f"{path}, line {row.line}: {error}") from None
    return _named(values, titles, columns, lambda index: [as_typed(row.fields[index]) for row in rows])


def _kept_rows(names: list[str], titles: list[str], columns: Layout) -> tuple[list[int], Layout]:
    if columns.name != [0]:
        return list(range(len(names))), columns
    described = descriptive_rows(names, titles[0])
    left_out = [*columns.left_out, *compress(names, described)]
    return [index for index, drop in enumerate(described) if not drop], replace(columns, left_out=left_out)


def _entries(row: Row, titles: list[str], columns: Layout, codes: str, numbers: Numbers) -> list[float]:
    fields = row.fields
    if len(fields) < len(titles) or any(fields[len(titles) :]):
        raise InputError(
            f"{fields[0]!r} has {len(fields) - 1:,} entries for {len(titles) - 1:,} columns. "
            "Give every row one entry for each column, with ? where it is missing."
        )
    name, entries = fields[columns.name[0]], list(map(fields.__getitem__, columns.entries))
    if not any(entries) and len(entries) > 1:
        raise InputError(
            f"{name or fields[0]!r} has no entries. Remove the line, or fill it with ? if it is a cell."
        )
    try:
        return list(map(numbers.__getitem__, entries))
    except ValueError:
        column = columns.entries[numbers.unreadable(entries) or 0]
        raise InputError(
            f"cell {name!r} has {fields[column]!r} for mutation {titles[column]!r}. {codes} "
            "Remove the column if it is no mutation."
        ) from None


def _titles(path: PathLike, header: Row, rows: list[Row], numbers: Numbers) -> list[str]:
    fields = [as_typed(field) for field in header.fields]
    while not fields[-1]:
        fields.pop()
    if fields[0] and rows and all(len(row.fields) == len(fields) + 1 for row in rows):
        return ["", *fields]  # R writes no corner above the row names.
    one_longer = all((len(row.fields), row.margin) == (len(fields), 1) for row in rows)
    if fields[0] and rows and one_longer and not header.margin and not names_rows(fields[0]):
        raise InputError(
            f"{path}: every row ends in an empty field that the header lacks, so {fields[0]!r} may be a "
            "mutation or the title of the names. Start the header with the title 'cell'."
        )
    if fields[0] and numbers.unreadable(fields[1:]) is None:
        entries = np.array([numbers[field] for field in fields[1:]])
        if len(entries) and not ((entries > MISSING).any() and len(set(entries)) == len(entries)):
            raise InputError(
                f"{path}, line {header.line}: this looks like a row of entries, not a header. Put the "
                "mutations' names in the first row and the cells' in the first column, "
                "or give --format scite, sifit or sasc."
            )
    return fields


def _named(values: Floats, titles: list[str], columns: Layout, labels: Callable[[int], list[str]]) -> Table:
    """`labels` gives the text of a column."""
    names, notes = [":".join(parts) for parts in zip(*map(labels, columns.name), strict=True)], []
    if columns.name != [0]:
        notes.append(f"rows named by {listing(titles[index] for index in columns.name)}")
    if columns.left_out:
        notes.append(f"{listing(columns.left_out, 8)} left out as descriptive")
    if columns.sample is not None:
        names, renamed = with_samples(names, labels(columns.sample))
        notes += filter(None, [renamed])
    kept = [titles[index] for index in columns.entries]
    return Table(values, names, kept, tuple(notes), columns.rows_are_sites)


def _from_array(source: Any, codes: str, numbers: Numbers) -> Floats:
    if hasattr(source, "toarray"):
        check_size(*source.shape)
        source = source.toarray()
    try:
        entries = np.asarray(source)
        if entries.dtype.kind not in "biuf":
            entries = np.vectorize(numbers.__getitem__, otypes=[float])(entries.astype(str))
    except ValueError as error:
        raise InputError(f"the genotypes are not a matrix of numbers ({error}). {codes}") from None
    if entries.ndim != 2:
        raise InputError(
            f"the genotypes have {entries.ndim} dimensions. Give a matrix of cells by mutations."
        )
    check_size(*entries.shape)
    return entries.astype(np.float64, copy=False)
