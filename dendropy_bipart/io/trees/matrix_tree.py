"""Inferred genotypes, which are a tree if they are conflict-free."""

import re

import numpy as np

from ...errors import InputError, naming
from ...trees.inferred import MATRIX_AS_TREE, BareMatrix, CellTree, tree_of_matrix
from ..files import PathLike
from ..matrices.formats import Format, recognise
from ..matrices.labelled import read_table
from ..matrices.plain import read_scistree
from ..tables import read_rows

_SPHYR_SIZES = re.compile(r"\s*(\d{1,9})[ \t]*(?:#.*)?\n\s*(\d{1,9})[ \t]*(?:#.*)?\n")
_CODES = frozenset({"0", "1", "2", "3", "-1"})


def read_matrix_tree(path: PathLike, text: str) -> CellTree | BareMatrix:
    """`text` is the file's, and empty for a workbook."""
    if sizes := _SPHYR_SIZES.match(text):
        with naming(path):
            return _sphyr(re.sub("#.*", "", text[sizes.end() :]).split(), int(sizes[1]), int(sizes[2]))
    if recognise(path) == Format.SCISTREE:
        table = read_scistree(path)
    elif (bare := _bare(path)) is not None:
        return bare
    else:
        table = read_table(path, MATRIX_AS_TREE)
    with naming(path):
        if not np.isin(table.arrays[0], (0, 1)).all():
            raise _not_binary()
        return CellTree(tree_of_matrix(table.arrays[0] == 1, table.cells, table.mutations))


def _bare(path: PathLike) -> BareMatrix | None:
    """A grid with no names, such as SASC's expected matrix."""
    rows = read_rows(path)
    first = rows[0].fields
    is_header = len(set(first)) == len(first) and not all(set(row.fields) <= {"0", "1"} for row in rows)
    if is_header or not _CODES.issuperset(first):
        return None
    for row in rows:
        with naming(f"{path}, line {row.line}"):
            if len(row.fields) != len(first) or not all(row.fields):
                raise InputError(
                    f"expected {len(first):,} entries, as on line {rows[0].line}. Check that it is whole."
                )
            if not set(row.fields) <= {"0", "1"}:
                raise _not_binary()
    return BareMatrix(np.array([row.fields for row in rows]) == "1")


def _sphyr(entries: list[str], n_cells: int, n_mutations: int) -> CellTree:
    """An entry of 2 or more is a mutation that was gained and then lost, and says which of its losses it is."""
    if len(entries) != n_cells * n_mutations or not entries:
        raise InputError(
            f"the first two lines give {n_cells:,} cells and {n_mutations:,} mutations, but {len(entries):,} "
            "entries follow. Check that the file is whole."
        )
    if not all(re.fullmatch("[0-9]{1,3}", entry) for entry in set(entries)):
        raise _not_binary()
    states = np.array(entries).astype(np.int64).reshape(n_cells, n_mutations)
    losses = [
        (column, state) for column in range(n_mutations) for state in set(states[:, column]) if state > 1
    ]
    present = np.column_stack([states > 0, *(states[:, column] == state for column, state in losses)])
    names = [str(column + 1) for column in range(n_mutations)] + [
        f"{column + 1} (lost)" for column, _ in losses
    ]
    return CellTree(tree_of_matrix(present, None, names))


def _not_binary() -> InputError:
    return InputError(f"some entries are neither 0 nor 1. {MATRIX_AS_TREE}")
