"""The text formats of SCITE, SiFit, SASC, SPhyR, ScisTree and COMPASS."""

import re

import numpy as np

from ...arrays import Floats
from ...errors import InputError, naming
from ...genotypes import check_size
from ..files import PathLike, read_text
from ..tables import Row, read_rows
from .labelled import Numbers
from .observed import ZYGOSITY, Observed, decoded

COMPASS_COLUMNS = ["CHR", "POS", "REF", "ALT", "REGION", "NAME", "FREQ"]


def _words(path: PathLike) -> list[Row]:
    """Lines as words, without comments."""
    lines = enumerate(read_text(path).split("\n"), 1)
    return [Row(number, words) for number, line in lines if (words := line.partition("#")[0].split())]


def _grid(path: PathLike, rows: list[Row], first: int = 0) -> Floats:
    """The numbers from field `first` on."""
    with naming(path):
        check_size(len(rows), len(rows[0].fields) - first if rows else 0)
    numbers, grid = Numbers(), np.empty((len(rows), len(rows[0].fields) - first))
    for values, row in zip(grid, rows, strict=True):
        entries = row.fields[first:]
        if len(entries) != len(values):
            raise InputError(
                f"{path}, line {row.line}: {len(entries):,} entries, where line {rows[0].line} has {len(values):,}. "
                "Give every row the same number."
            )
        try:
            values[:] = list(map(numbers.__getitem__, entries))
        except ValueError:
            entry = entries[numbers.unreadable(entries) or 0]
            raise InputError(f"{path}, line {row.line}: {entry!r} is not a number. Check --format.") from None
    return grid


def read_scite(path: PathLike, calls: bool) -> Observed:
    codes = _grid(path, read_rows(path)).T
    with naming(path):
        return decoded(codes, ZYGOSITY | {-1: np.nan})  # SPhyR's converter writes -1 for missing.


def read_sifit(path: PathLike, calls: bool) -> Observed:
    codes = _grid(path, read_rows(path), 1).T
    with naming(path):
        return decoded(codes, ZYGOSITY)


def read_sasc(path: PathLike, calls: bool) -> Observed:
    codes = _grid(path, read_rows(path))
    with naming(path):
        return decoded(codes, {0: 0.0, 1: 1.0, 2: np.nan})


def read_sphyr(path: PathLike, calls: bool) -> Observed:
    rows = _words(path)
    codes, stated = _grid(path, rows[2:]), [" ".join(row.fields) for row in rows[:2]]
    with naming(path):
        if stated != [str(size) for size in codes.shape]:
            raise InputError(
                f"the first two lines give {stated}, but the matrix is {codes.shape}. Check that it is whole."
            )
        return decoded(codes, {0: 0.0, 1: 1.0, -1: np.nan})


def read_scistree(path: PathLike, calls: bool) -> Observed:
    """ScisTree's input holds the probability of genotype 0; its output of imputed genotypes holds calls."""
    header, *rows = _words(path) or [Row(1, [""])]
    if header.fields[0] == "Lineages:":
        codes = _grid(path, [row for row in rows if row.fields[0] == "Site"], 2).T
        return decoded(codes, {0: 0.0, 1: 1.0, 2: 1.0}, header.fields[1:] or None)
    keyword, sizes = header.fields[0].upper(), header.fields[1:3]
    if (
        keyword not in ("HAPLOID", "HAPLOTYPES", "TERNARY")
        or len(sizes) < 2
        or not all(map(str.isdecimal, sizes))
    ):
        raise InputError(
            f"{path}, line {header.line}: expected 'HAPLOID sites cells' or 'TERNARY sites cells'. Check --format."
        )
    (n_sites, n_cells), stride = map(int, sizes), 1 + (keyword == "TERNARY")
    named = bool(rows) and len(rows[0].fields) == n_cells * stride + 1
    absent = _grid(path, rows, int(named))
    if absent.shape != (n_sites, n_cells * stride):
        raise InputError(
            f"{path}: the header gives {n_sites} sites and {n_cells} cells, but there are {len(absent)} rows of "
            f"{absent.shape[1]} numbers. Check that the file is whole."
        )
    mutations = [row.fields[0] for row in rows] if named else None
    return Observed("probabilities", (1 - absent[:, ::stride].T,), header.fields[3:] or None, mutations)


def read_compass(path: PathLike, calls: bool) -> Observed:
    """Entries are reference reads, mutant reads and perhaps a call, joined by colons."""
    header, *rows = read_rows(path)
    first, titles = len(COMPASS_COLUMNS), [title.upper() for title in header.fields]
    if titles[:first] != COMPASS_COLUMNS:
        raise InputError(
            f"{path}, line {header.line}: expected the columns {', '.join(COMPASS_COLUMNS)}. Check --format."
        )
    pattern = re.compile(r"\d+:\d+:\d" if calls else r"\d+:\d+(:\d)?")
    for row in rows:
        if len(row.fields) != len(titles) or not all(map(pattern.fullmatch, row.fields[first:])):
            form = "ref:alt:genotype, as --fp and --fn ask for calls" if calls else "ref:alt"
            raise InputError(
                f"{path}, line {row.line}: give each of the {len(titles) - first} cells one entry {form}."
            )

    def part(index: int) -> Floats:
        return _grid(
            path, [Row(row.line, [entry.split(":")[index] for entry in row.fields[first:]]) for row in rows]
        ).T

    names = header.fields[first:], [row.fields[5] or ":".join(row.fields[:4]) for row in rows]
    if not calls:
        return Observed("counts", (part(1), part(0) + part(1)), *names)
    codes = part(2)
    with naming(path):
        return decoded(codes, ZYGOSITY, *names)
