"""Delimited text: rows as people save them, and TSV as we write it."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import pandas as pd

from ..errors import InputError
from .files import PathLike, read_text

_FORMULA_START = r"[=+\-@]"


@dataclass(frozen=True)
class Row:
    """The stripped fields of one row, and the line of the file on which it ends."""

    line: int
    fields: list[str]


def read_rows(path: PathLike) -> list[Row]:
    """Read a table separated by tabs, semicolons, commas or spaces; the first row is its header.

    Empty rows, empty margins and the title lines above the header are left out.
    """
    text = read_text(path)
    separator = _separator(text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, [field.strip() for field in fields]) for fields in reader]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}: not a table ({error}). Look for an unclosed quotation mark."
        ) from None
    rows = [row for row in rows if any(row.fields)]
    if not rows:
        raise InputError(f"{path}: the file is empty. Give a table with a header row.")
    return _without_margins(_without_titles(rows))


def _separator(text: str) -> str:
    """Pick the separator that most of the last lines hold, as titles come first."""
    lines = [re.sub(r'"[^"]*"', "", line) for line in text.strip().rsplit("\n", 40)[-40:] if line.strip()]
    for separator in "\t;,":
        if 2 * sum(separator in line for line in lines) > len(lines):
            return separator
    return next((separator for separator in "\t;," if lines and separator in lines[-1]), " ")


def _without_titles(rows: list[Row]) -> list[Row]:
    widths = sorted(_width(row) for row in rows)
    usual = widths[3 * len(widths) // 4]
    for start, row in enumerate(rows):
        comment = row.fields[0].startswith("#") and _width(row) != usual
        if not comment and (_width(row) == usual or _width(row) > max(1, usual // 2)):
            return rows[start:]
    return rows


def _without_margins(rows: list[Row]) -> list[Row]:
    left = min(next(index for index, field in enumerate(row.fields) if field) for row in rows)
    right = max(_width(row) for row in rows)
    return [Row(row.line, row.fields[left:right]) for row in rows]


def _width(row: Row) -> int:
    width = len(row.fields)
    while not row.fields[width - 1]:
        width -= 1
    return width


def as_typed(field: str) -> str:
    """Undo the apostrophe that `write_table` puts before text that looks like a formula."""
    return re.sub(f"^'(?={_FORMULA_START})", "", field)


def write_table(table: pd.DataFrame, target: Path | TextIO) -> None:
    """Write TSV at full precision. Text that a spreadsheet would run gets a leading apostrophe."""

    def guard(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and re.match(_FORMULA_START, value) else value

    guarded = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        guarded[column] = table[column].map(guard)
    guarded.rename(columns=guard).to_csv(target, sep="\t", index=False, lineterminator="\n")
