"""Reading each segment's log-likelihood of each candidate tree, from IQ-TREE or from a table."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...errors import InputError, listing
from ...io.files import PathLike, opening_text
from ...io.tables import Row, as_typed, read_rows
from ...kernels.arrays import Floats
from ...runtime.control import Progress, no_progress
from ..limits import check_memory
from .segments import segment_ranges

_DESCRIPTIONS = ("segment", "start", "end")
_STAGE = "Reading likelihoods"


class SegmentLikelihoods(NamedTuple):
    """Log-likelihoods as segments by trees, and each `segment`'s name, with `start` and `end` if known."""

    values: Floats
    segments: pd.DataFrame


def read_likelihoods(
    path: PathLike,
    tree_names: Sequence[str | None],
    *,
    segment_length: int | None = None,
    progress: Progress = no_progress,
) -> SegmentLikelihoods:
    """Read IQ-TREE's `.sitelh` (cut by `segment_length`) or `.partlh`, or with any other ending a table.

    `tree_names` has each candidate's label, or None. A table has a row per segment, and a column per
    tree, headed by the tree's label or its number: 3, Tree3 or tree_3.
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".sitelh" and segment_length is None:
        raise InputError(f"{path} has a value for every site. Say how to cut them with --segment-length.")
    if suffix != ".sitelh" and segment_length is not None:
        raise InputError(
            f"{path} does not end in .sitelh, so it is read as one value per segment. Drop --segment-length, "
            "or give IQ-TREE's .sitelh file."
        )
    if suffix in (".sitelh", ".partlh"):
        with opening_text(path) as lines:
            result = _read_iqtree(path, filter(str.strip, lines), len(tree_names), segment_length, progress)
    else:
        result = _read_table(path, tree_names, progress)
    if result.values.min() >= 0 and result.values.max() > 0:
        raise InputError(
            f"{path} has no negative value, so it seems to hold probabilities or negated log-likelihoods. "
            "Give natural logs of likelihoods."
        )
    return result


def _number(field: str, place: str) -> float:
    try:
        value = float(field.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not value < math.inf:
        raise InputError(
            f"{place}: {field!r} is not a log-likelihood. Give a number for every tree and segment, with a "
            "decimal point and no thousands separator."
        )
    return value


def _read_iqtree(
    path: PathLike, lines: Iterator[str], trees: int, segment_length: int | None, progress: Progress
) -> SegmentLikelihoods:
    header = next(lines, "")
    sizes = re.fullmatch(r"\s*([0-9]{1,12})\s+([1-9][0-9]{0,11})\s*", header)
    if not sizes:
        raise InputError(
            f"{path} does not start with the numbers of trees and of columns. Give IQ-TREE's own file."
        )
    if int(sizes[1]) != trees:
        raise InputError(
            f"{path} scores {int(sizes[1]):,} trees, but there are {trees:,} candidates. Give the tree file "
            "that IQ-TREE read with -z, and run it again if that file has changed."
        )
    width = int(sizes[2])
    ranges = None if segment_length is None else np.array(segment_ranges(width, segment_length))
    count = width if ranges is None else len(ranges)
    # The values twice, and one row as text and as numbers.
    check_memory(
        16 * count * trees + 120 * width, f"Reading {path}", "Use longer segments or a shorter region."
    )
    columns = []
    for number, line in enumerate(lines, 1):
        progress(_STAGE, min(number / trees, 1.0))
        name, *fields = line.split()
        if name.lower() != f"tree{number}" or len(fields) != width:
            raise InputError(
                f"{path}: row {number} is {name!r} with {len(fields):,} values, not 'Tree{number}' with "
                f"{width:,}. Check that IQ-TREE finished, and that the file is as it was written."
            )
        place = f"{path}, {name}"
        values = np.array([_number(field, place) for field in fields])
        columns.append(values if ranges is None else np.add.reduceat(values, ranges[:, 0] - 1))
    if len(columns) != trees:
        raise InputError(f"{path} has {len(columns):,} of its {trees:,} rows. Check that IQ-TREE finished.")
    segments = pd.DataFrame({"segment": range(1, count + 1)})
    if ranges is not None:
        segments[["start", "end"]] = ranges
    return SegmentLikelihoods(np.column_stack(columns), segments)


def _read_table(path: PathLike, tree_names: Sequence[str | None], progress: Progress) -> SegmentLikelihoods:
    header, *rows = read_rows(path)
    names = [as_typed(name) for name in header.fields]
    names[0] = names[0] or "segment"  # Row names, as R and pandas write them.
    columns = _tree_columns(names, tree_names, f"{path}, line {header.line}")
    if not rows:
        raise InputError(f"{path} has a header and no rows. Give a row for each segment.")
    for row in rows:
        if len(row.fields) != len(names):
            raise InputError(
                f"{path}, line {row.line}: {len(row.fields)} fields under a header of {len(names)}. "
                "Give a value for every tree in every segment."
            )
    values = np.empty((len(rows), len(columns)))
    for done, row in enumerate(rows):
        progress(_STAGE, done / len(rows))
        place = f"{path}, line {row.line}"
        values[done] = [_number(row.fields[index], place) for index in columns]
    if len(rows) > 2 and _ends_in_totals(values):
        raise InputError(
            f"{path}, line {rows[-1].line}: this row is the sum of the others. Remove the totals."
        )
    segments = pd.DataFrame({"segment": range(1, len(rows) + 1)})
    described = {name.lower(): index for index, name in enumerate(names) if index not in columns}
    if "segment" in described:
        labels = segments["segment"] = [as_typed(row.fields[described["segment"]]) for row in rows]
        if all(re.fullmatch(r"[0-9]{1,15}", label) for label in labels):
            _ascending(path, rows, described["segment"], "segment")
    for name in ("start", "end"):
        if name in described:
            segments[name] = _ascending(path, rows, described[name], name)
    return SegmentLikelihoods(values, segments)


def _ends_in_totals(values: Floats) -> bool:
    finite = values[:, np.isfinite(values).all(axis=0)]
    summed = np.count_nonzero(finite[:-1].any(axis=1))
    return bool(summed > 1 and np.allclose(finite[-1], finite[:-1].sum(axis=0), rtol=1e-6))


def _tree_columns(names: list[str], tree_names: Sequence[str | None], place: str) -> list[int]:
    """Return the column of each tree. Matching by name keeps a transposed table from passing."""
    headings = [(index, name) for index, name in enumerate(names) if name.lower() not in _DESCRIPTIONS]
    by_label = {name: tree for tree, name in enumerate(tree_names)}
    if all(name in by_label for _, name in headings):
        trees = [by_label[name] for _, name in headings]
    else:
        numbers = [re.fullmatch(r"(?:tree|t)?[ _]?([0-9]{1,9})", name.lower()) for _, name in headings]
        trees = [int(number[1]) - 1 if number else -1 for number in numbers]
    if sorted(trees) != list(range(len(tree_names))):
        raise InputError(
            f"{place}: the columns {listing((name for _, name in headings), 6)} do not name each of the "
            f"{len(tree_names):,} candidates once. Head them Tree1, Tree2, ... or by the trees' labels; the "
            "only other columns are segment, start and end. IQ-TREE's files must end in .sitelh or .partlh."
        )
    return [index for _, (index, _) in sorted(zip(trees, headings, strict=True))]


def _ascending(path: PathLike, rows: list[Row], column: int, name: str) -> list[int]:
    numbers: list[int] = []
    for row in rows:
        field = row.fields[column]
        if not re.fullmatch(r"[0-9]{1,15}(\.0)?", field) or (numbers and float(field) <= numbers[-1]):
            raise InputError(
                f"{path}, line {row.line}: the {name} {field!r} is not a whole number above the one before. "
                "Write it in plain digits, and put the rows in genome order."
            )
        numbers.append(int(float(field)))
    return numbers
