"""Reading which cluster each cell belongs to."""

from ..errors import InputError, naming
from ..genotypes import Genotypes
from .files import PathLike
from .tables import as_typed, read_rows

_CELL_TITLES = ("cell", "cells", "cell_id", "barcode")
_CLUSTER_TITLES = ("cluster", "group", "clone")


def read_groups(path: PathLike, genotypes: Genotypes) -> dict[str, str]:
    """Read a table with the columns `cell` and `cluster`; with two columns the header may be left out."""
    rows = read_rows(path)
    titles = [title.lower() for title in rows[0].fields]
    cell, cluster = (
        next((titles.index(t) for t in known if t in titles), None)
        for known in (_CELL_TITLES, _CLUSTER_TITLES)
    )
    if len(titles) > 2 and cluster is None:
        raise InputError(
            f"{path}, line {rows[0].line}: no column is headed 'cluster'. Head two columns 'cell' and 'cluster'."
        )
    if cluster is None:
        cluster = 0 if cell == 1 else 1
    if cell is None:
        cell = 0 if cluster else 1
    has_header = len(titles) <= cell or genotypes.cell_names.get(as_typed(rows[0].fields[cell])) is None
    cluster_of: dict[str, str] = {}
    for row in rows[has_header:]:
        with naming(f"{path}, line {row.line}"):
            if len(row.fields) <= max(cell, cluster) or not row.fields[cluster]:
                raise InputError("the row names no cluster. Give each row a cell and its cluster.")
            name = genotypes.cells[genotypes.cell_names.find([as_typed(row.fields[cell])])[0]]
            if cluster_of.setdefault(name, as_typed(row.fields[cluster])) != as_typed(row.fields[cluster]):
                raise InputError(f"cell {name!r} is in two clusters. Keep one.")
    return cluster_of
