"""Reading the tissue, time point or sample of each cell."""

from ..errors import InputError, listing, naming
from ..model.genotypes import Genotypes
from ..model.labels import Labels
from .files import PathLike
from .groups import CELL_TITLES, find_column
from .tables import as_typed, read_rows

_LABEL_TITLES = ("label", "tissue", "sample", "time_point", "timepoint", "site")


def read_labels(path: PathLike, genotypes: Genotypes) -> Labels:
    """Read a table with the columns `cell` and `label`; with two columns the header may be left out."""
    rows = read_rows(path)
    header = rows[0]
    cell, label = find_column(header, CELL_TITLES) or 0, find_column(header, _LABEL_TITLES)
    if len(header.fields) == 2:
        label = 1 - cell
    if label is None or label == cell:
        raise InputError(
            f"{path}, line {header.line}: found the columns {listing(header.fields)}. "
            "Head two columns 'cell' and 'label'."
        )
    pairs = (
        (as_typed(row.fields[cell]), as_typed(row.fields[label]))
        for row in rows
        if len(row.fields) > max(cell, label) and row.fields[label] != "NA"
    )
    with naming(path):
        return Labels.matched(pairs, genotypes)
