"""Reading one tree of cells from whatever an inference tool wrote."""

import re
from collections.abc import Sequence

import dendropy
import numpy as np

from ..certainty import Conflict, complete
from ..clades import Clades
from ..errors import InputError, listing, naming
from ..genotypes import Genotypes
from ..leaves import BY_POSITION, check_has_cells, name_leaves
from ..trees import build_tree, root_at
from .dot import parse_dot
from .files import PathLike, read_text
from .matrices.labelled import read_table
from .matrices.plain import read_scistree, read_sphyr
from .matrix import Format, recognise
from .tables import is_workbook
from .trees import choose_tree, parse_trees


def read_tree(
    path: PathLike,
    *,
    index: int | None = None,
    genotypes: Genotypes | None = None,
    leaves: str | None = None,
    outgroup: Sequence[str] = (),
) -> dendropy.Tree:
    """Read Newick, NEXUS, NHX, ScisTree's output, DOT with attached cells, or a conflict-free matrix.

    Names are kept as typed, and our own annotations come back as numbers. `index` counts from 1, and is
    needed where the file holds several trees. Given `genotypes`, leaves that are numbered by position get
    their cells' names, and `outgroup` roots the tree; `leaves` is "names" or "positions" to settle a doubt.
    """
    tree = choose_tree(_trees(path), path, index)
    with naming(path):
        check_has_cells(tree)
        if genotypes is not None:
            name_leaves(tree, genotypes, leaves)
        if outgroup:
            root_at(tree, outgroup, genotypes)
    return tree


def _trees(path: PathLike) -> list[dendropy.Tree]:
    text = "" if is_workbook(path) else read_text(path)
    if printed := re.findall(r"Constructed single cell phylogeny:(.*)", text):
        trees = parse_trees("\n".join(printed), str(path))
        for tree in trees if re.search(r"SCISTREE ver\. 2", text) else ():
            tree.comments.append(BY_POSITION)
        return trees
    if re.match(r"\s*(strict\s+)?digraph\b", text):
        with naming(path):
            return [build_tree(*parse_dot(text))]
    lines = text.split("\n")
    if is_workbook(path) or (
        sum(map(bool, lines)) > 1 and not re.search(r"^\s*[(\[]|#nexus", text, re.I | re.M)
    ):
        return [_from_matrix(path)]
    return parse_trees(text, str(path))


def _from_matrix(path: PathLike) -> dendropy.Tree:
    remedy = "A matrix serves as a tree only if it is all 0 and 1 and conflict-free; give the inferred one."
    readers = {Format.SPHYR: read_sphyr, Format.SCISTREE: read_scistree}
    kind = recognise(path)
    table = readers[kind](path, True) if kind in readers else read_table(path, remedy)
    present = table.arrays[0] == 1
    with naming(path):
        if not np.isin(table.arrays[0], (0, 1)).all():
            raise InputError(f"some entries are neither 0 nor 1. {remedy}")
        try:
            complete(present, ~present)
        except Conflict as conflict:
            names = [
                table.mutations[column] if table.mutations else str(column + 1) for column in conflict.columns
            ]
            raise InputError(f"there are conflicts among mutations {listing(names, 8)}. {remedy}") from None
    tree = build_tree(
        Clades.from_columns(present), table.cells or [str(row + 1) for row in range(len(present))]
    )
    tree.comments += [] if table.cells else [BY_POSITION]
    return tree
