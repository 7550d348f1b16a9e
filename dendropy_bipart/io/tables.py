"""Delimited text: rows as people save them, and TSV as we write it."""

import csv
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import pandas as pd

from ..errors import InputError, listing, naming
from ..model.genotypes import MAX_ENTRIES
from .files import PathLike, read_text
from .matrices.observed import optional_module

_FORMULA_START = r"[=+\-@]"


@dataclass(frozen=True)
class Row:
    """The stripped fields of one row, and the line of the file on which it ends."""

    line: int
    fields: list[str]
    margin: int = 0
    """How many empty fields were cut from its end."""


def read_rows(path: PathLike) -> list[Row]:
    """Read a table separated by tabs, semicolons, commas or spaces; the first row is its header.

    Empty rows, empty margins and the title lines above the header are left out.
    """
    rows = _workbook_rows(path) if is_workbook(path) else _text_rows(path)
    rows = [row for row in rows if any(row.fields)]
    if not rows:
        raise InputError(f"{path}: the file is empty. Give a table with a header row.")
    return _without_margins(_without_titles(rows))


def is_workbook(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".xlsx", ".xlsm")


def _workbook_rows(path: PathLike) -> list[Row]:
    with naming(path):
        optional_module("openpyxl", "xlsx")
        try:
            sheets = pd.read_excel(
                Path(path), sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
            )
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise InputError(
                f"cannot be read as a workbook ({error}). Check the path, and that it is whole."
            ) from None
        filled = {name: sheet for name, sheet in sheets.items() if sheet.size}
        if len(filled) > 1:
            raise InputError(
                f"the workbook has the sheets {listing(filled)}. Save the one that you mean on its own."
            )
    lines = (fields for sheet in filled.values() for fields in sheet.to_numpy().tolist())
    return [Row(number, [str(field).strip() for field in fields]) for number, fields in enumerate(lines, 1)]


def _text_rows(path: PathLike) -> list[Row]:
    text = read_text(path)
    separator = _separator(text)
    if text.count(separator) > 1.1 * MAX_ENTRIES:
        raise InputError(
            f"{path} is past the limit of {MAX_ENTRIES:,} entries. Filter the mutations or the cells first."
        )
    reader = csv.reader(text.splitlines(keepends=True), delimiter=separator, skipinitialspace=True)
    try:
        return [Row(reader.line_num, list(map(str.strip, fields))) for fields in reader]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}: not a table ({error}). Look for an unclosed quotation mark."
        ) from None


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
    return [Row(row.line, row.fields[left:right], len(row.fields[right:])) for row in rows]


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

    guarded = table.copy(deep=False)
    for position, kind in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            guarded.isetitem(position, table.iloc[:, position].map(guard))
    guarded.rename(columns=guard).to_csv(target, sep="\t", index=False, lineterminator="\n")
