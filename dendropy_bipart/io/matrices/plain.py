"""The text formats of SCITE, SiFit, SASC, SPhyR and ScisTree."""

import re

import numpy as np

from ...errors import InputError, naming
from ...kernels.arrays import Floats
from ...model.genotypes import check_size
from ..files import PathLike, read_text
from ..tables import Row, read_rows
from .codes import BINARY, ZYGOSITY, Meanings, decoded
from .labelled import Numbers
from .observed import Observed

SCISTREE_KEYWORDS = ("HAPLOID", "HAPLOTYPES", "TERNARY")


def _words(text: str) -> list[Row]:
    """Lines as words, without comments."""
    lines = enumerate(text.split("\n"), 1)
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


def _calls(path: PathLike, codes: Floats, meanings: Meanings, cells: list[str] | None = None) -> Observed:
    with naming(path):
        return decoded(Observed("calls", (codes,), cells), meanings)


def read_scite(path: PathLike) -> Observed:
    return _calls(path, _grid(path, read_rows(path)).T, ZYGOSITY)


def read_sifit(path: PathLike) -> Observed:
    return _calls(path, _grid(path, read_rows(path), 1).T, ZYGOSITY)


def read_sasc(path: PathLike) -> Observed:
    return _calls(path, _grid(path, read_rows(path)), {**BINARY, 2: np.nan})


def read_sphyr(path: PathLike) -> Observed:
    """In what SPhyR itself writes, which it heads '#taxa', 2 and above number the losses of a mutation."""
    text = read_text(path)
    rows = _words(text)
    codes, stated = _grid(path, rows[2:]), [" ".join(row.fields) for row in rows[:2]]
    if stated != [str(size) for size in codes.shape]:
        raise InputError(
            f"{path}: the first two lines give {' by '.join(stated)}, but the matrix is {len(codes)} by "
            f"{codes.shape[1]}. Check --format, and that the file is whole."
        )
    if re.match(r"\s*\d+\s*#taxa", text):
        return _calls(path, np.minimum(codes, 2), {**BINARY, 2: 0.0})
    return _calls(path, codes, BINARY)


def read_scistree(path: PathLike) -> Observed:
    """ScisTree's input holds the probability of genotype 0; its output of imputed genotypes holds calls."""
    lines = _words(read_text(path)) or [Row(1, [""])]
    if lines[0].fields[0] == "Lineages:":
        codes = _grid(path, [row for row in lines if row.fields[0] == "Site"], 2).T
        return _calls(path, codes, {0: 0.0, 1: 1.0, 2: 1.0}, lines[0].fields[1:] or None)
    # ScisTree passes over whatever comes before its keyword.
    start = next((index for index, row in enumerate(lines) if _is_scistree_header(row)), None)
    if start is None:
        raise InputError(
            f"{path}: no line reads 'HAPLOID sites cells' or 'TERNARY sites cells'. Check --format."
        )
    header, *rows = lines[start:]
    n_sites, n_cells = map(int, header.fields[1:3])
    stride = 2 if header.fields[0].upper() == "TERNARY" else 1
    named = bool(rows) and len(rows[0].fields) == n_cells * stride + 1
    absent = _grid(path, rows, int(named))
    if absent.shape != (n_sites, n_cells * stride):
        raise InputError(
            f"{path}: the header gives {n_sites} sites and {n_cells} cells, but there are {len(absent)} rows of "
            f"{absent.shape[1]} numbers. Check that the file is whole."
        )
    mutations = [row.fields[0] for row in rows] if named else None
    return Observed("probabilities", (1 - absent[:, ::stride].T,), header.fields[3:] or None, mutations)


def _is_scistree_header(row: Row) -> bool:
    keyword, sizes = row.fields[0].upper(), row.fields[1:3]
    return keyword in SCISTREE_KEYWORDS and len(sizes) == 2 and all(map(str.isdecimal, sizes))
