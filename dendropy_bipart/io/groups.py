"""Reading which cluster each cell belongs to, or which of COMPASS's clones."""

from ..errors import InputError, naming
from ..model.genotypes import Genotypes
from ..trees.pooling import Groups
from .files import PathLike
from .tables import Row, as_typed, read_rows

CELL_TITLES = ("cell", "cells", "cell_id", "barcode")
_CLUSTER_TITLES = ("cluster", "group", "clone", "cluster_id", "node")
_IS_DOUBLET = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


def read_groups(path: PathLike, genotypes: Genotypes) -> Groups:
    """Read a table with the columns `cell` and `cluster`; with two columns the header may be left out."""
    rows = read_rows(path)
    cell, cluster = find_column(rows[0], CELL_TITLES), find_column(rows[0], _CLUSTER_TITLES)
    if len(rows[0].fields) > 2 and cluster is None:
        raise InputError(
            f"{path}, line {rows[0].line}: no column is headed 'cluster'. Head two columns 'cell' and 'cluster'."
        )
    is_compass = cluster is not None and cluster == find_column(rows[0], ("node",))
    doublet = find_column(rows[0], ("doublet",)) if is_compass else None
    if cluster is None:
        cluster = 0 if cell == 1 else 1
    if cell is None:
        cell = 0 if cluster else 1
    first = rows[0].fields
    has_header = len(first) <= cell or genotypes.cell_names.get(as_typed(first[cell])) is None
    return _groups(path, rows[has_header:], cell, cluster, doublet, genotypes)


def read_assignments(path: PathLike) -> Groups | None:
    """Read COMPASS's table of `cell`, `node` and `doublet`; None for a table with no column `node`."""
    header, *rows = read_rows(path)
    cell, node = find_column(header, CELL_TITLES), find_column(header, ("node",))
    if node is None:
        return None
    if cell is None or not rows:
        raise InputError(
            f"{path}, line {header.line}: give a column 'cell' beside 'node', and a row for each cell."
        )
    return _groups(path, rows, cell, node, find_column(header, ("doublet",)), None)


def find_column(header: Row, known: tuple[str, ...]) -> int | None:
    titles = [title.lower() for title in header.fields]
    return next((titles.index(title) for title in known if title in titles), None)


def _groups(
    path: PathLike, rows: list[Row], cell: int, cluster: int, doublet: int | None, genotypes: Genotypes | None
) -> Groups:
    cluster_of: dict[str, str] = {}
    doublets = []
    for row in rows:
        with naming(f"{path}, line {row.line}"):
            if len(row.fields) <= max(cell, cluster) or not (row.fields[cell] and row.fields[cluster]):
                raise InputError(
                    "the row names no cluster, or no cell. Give each row a cell and its cluster."
                )
            name, group = as_typed(row.fields[cell]), as_typed(row.fields[cluster])
            if genotypes is not None:
                name = genotypes.cells[genotypes.cell_names.find([name])[0]]
            if cluster_of.setdefault(name, group) != group:
                raise InputError(f"cell {name!r} is in two clusters. Keep one.")
            if doublet is not None and _is_doublet("".join(row.fields[doublet : doublet + 1])):
                doublets.append(name)
    return Groups(cluster_of, doublets, str(path))


def _is_doublet(entry: str) -> bool:
    if entry.lower() not in _IS_DOUBLET:
        raise InputError(f"the column 'doublet' holds {entry!r}. Give yes or no.")
    return _IS_DOUBLET[entry.lower()]
