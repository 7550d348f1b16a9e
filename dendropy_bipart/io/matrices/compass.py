"""COMPASS's table of variants: a row for each, and entries of the form ref:alt or ref:alt:genotype."""

import re
from functools import lru_cache

import numpy as np

from ...errors import InputError, listing, naming
from ...model.genotypes import check_size
from ...model.observations import MISSING
from ..files import PathLike
from ..tables import Row, read_rows
from .choices import Choices, Use
from .codes import ZYGOSITY, decoded
from .observed import Observed
from .titles import is_descriptive

COMPASS_COLUMNS = ("CHR", "POS", "REF", "ALT", "REGION", "NAME", "FREQ")
"""These describe the variant. Any may be absent or stand anywhere; every other column is a cell."""

_ENTRY = re.compile(r"([0-9]{1,15}):([0-9]{1,15})(?::([0-9]))?")


def read_compass(path: PathLike, choices: Choices) -> Observed:
    header, *rows = read_rows(path)
    titles = [title.upper() for title in header.fields]
    described = {title: index for index, title in enumerate(titles) if title in COMPASS_COLUMNS}
    left_out = [title for title in header.fields if is_descriptive(title)]
    others = {"", *COMPASS_COLUMNS, *map(str.upper, left_out)}
    columns = [index for index, title in enumerate(titles) if title not in others]
    notes = (f"{listing(left_out, 8)} left out as descriptive",) if left_out else ()
    with naming(path):
        check_size(len(columns), len(rows))
    entries = np.empty((len(rows), len(columns), 3))
    for values, row in zip(entries, rows, strict=True):
        with naming(f"{path}, line {row.line}"):
            values[:] = _entries(row, header, columns)
    reference, mutant, genotypes = entries.T
    cells = [header.fields[index] for index in columns]
    mutations = [_name(row, described) or str(number) for number, row in enumerate(rows, 1)]
    if choices.use != Use.CALLS:
        return Observed("counts", (mutant, reference + mutant), cells, mutations, notes)
    with naming(path):
        if (genotypes == MISSING).all():
            raise InputError("no entry has a genotype. Read the counts: --use reads, with no --fp or --fn.")
        return decoded(Observed("calls", (genotypes,), cells, mutations, notes), ZYGOSITY)


def _entries(row: Row, header: Row, columns: list[int]) -> list[tuple[int, int, int] | None]:
    if len(row.fields) != len(header.fields):
        raise InputError(
            f"{len(row.fields):,} fields, where the header has {len(header.fields):,}. "
            "Give every row one for each column."
        )
    entries = [_entry(row.fields[index]) for index in columns]
    if None in entries:
        index = columns[entries.index(None)]
        raise InputError(
            f"column {header.fields[index]!r} has {row.fields[index]!r}. Every column but "
            f"{', '.join(COMPASS_COLUMNS)} is a cell, with entries ref:alt or ref:alt:genotype; 0:0 is missing."
        )
    return entries


@lru_cache(maxsize=2**14)
def _entry(text: str) -> tuple[int, int, int] | None:
    parts = _ENTRY.fullmatch(text)
    return (int(parts[1]), int(parts[2]), int(parts[3] or MISSING)) if parts else None


def _name(row: Row, described: dict[str, int]) -> str:
    fields = {title: row.fields[index] for title, index in described.items() if row.fields[index]}
    site = ":".join(fields[title] for title in COMPASS_COLUMNS[:4] if title in fields)
    return fields.get("NAME") or (site if "POS" in fields else fields.get("REGION", ""))
