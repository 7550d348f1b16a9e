"""Reading the clades and mutations that `query` is asked about."""

import csv

import numpy as np

from ..errors import InputError, listing, naming
from ..model.genotypes import Genotypes
from ..model.names import repeated, told_apart
from ..model.questions import Questions
from .files import PathLike
from .matrices.labelled import read_table
from .tables import as_typed, read_rows


def split_names(text: str) -> list[str]:
    """Split a comma-separated list, in which a name that holds a comma stands in double quotes."""
    fields = next(csv.reader([text.replace("\n", ",")], skipinitialspace=True), [])
    return [name.strip() for name in fields if name.strip()]


def read_pairs(path: PathLike, genotypes: Genotypes) -> Questions:
    """Read a table with the columns `mutation` and `clade`; any others are ignored."""
    header, *rows = read_rows(path)
    titles = [title.lower() for title in header.fields]
    if titles.count("mutation") != 1 or titles.count("clade") != 1 or not rows:
        raise InputError(
            f"{path}, line {header.line}: found the columns {listing(header.fields)} and {len(rows)} rows. "
            "Give one column 'mutation', one column 'clade' of comma-separated cells, and a row for each pair."
        )
    mutation, clade = titles.index("mutation"), titles.index("clade")
    width = max(position for position, title in enumerate(titles, 1) if title)
    sets, mutations = [], []
    for row in rows:
        with naming(f"{path}, line {row.line}"):
            if len(row.fields) <= max(mutation, clade) or any(row.fields[width:]):
                raise InputError(
                    "the row does not fit the header. Put the clade in double quotes, or use tabs."
                )
            sets.append(genotypes.members(split_names(as_typed(row.fields[clade]))))
            mutations += genotypes.mutation_names.find([as_typed(row.fields[mutation])])
    return Questions(np.array(sets), np.array(mutations))


def read_clade_matrix(path: PathLike, genotypes: Genotypes, *, subset: bool) -> Questions:
    """Read a 0/1 table of cells by mutations, each column of which is a clade to ask about.

    With `subset`, the table may have more cells than `genotypes`.
    """
    codes = "Each column is a clade, so every entry must be 0 or 1."
    table = read_table(path, codes)
    (values,), cells, mutations = table.arrays, table.cells or [], table.mutations or []
    with naming(path):
        if len(illegal := np.argwhere(~np.isin(values, (0, 1)))):
            row, column = illegal[0]
            raise InputError(
                f"cell {cells[row]!r} has neither 0 nor 1 for mutation {mutations[column]!r}. {codes}"
            )
        kept = [
            row for row, cell in enumerate(cells) if not subset or genotypes.cell_names.get(cell) is not None
        ]
        positions = genotypes.cell_names.find(cells[row] for row in kept)
        named = [genotypes.cells[position] for position in positions]
        if wrong := repeated(named) + sorted(set(genotypes.cells) - set(named)):
            raise InputError(f"cell {listing(wrong)} has no row, or more than one. Give each cell one row.")
        columns = genotypes.mutation_names.find(told_apart(mutations))
    return Questions(values[kept][np.argsort(positions)].T == 1, np.array(columns))
