"""Reading trees from whatever an inference tool wrote."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import dendropy

from ...errors import InputError, naming
from ...model.genotypes import Genotypes
from ...trees.inferred import CellTree, Inferred, identify, name_cells
from ...trees.leaves import BY_POSITION, check_leaves_option
from ...trees.mutation_tree import MutationTree
from ...trees.nodes import root_at
from ..files import PathLike, opening_text, read_text
from ..tables import is_workbook
from .dot import read_dot
from .matrix_tree import read_matrix_tree
from .newick import choose_tree, parse_trees, stream_trees, trees_in


def read_tree(
    path: PathLike,
    *,
    index: int | None = None,
    genotypes: Genotypes | None = None,
    leaves: str | None = None,
    outgroup: Sequence[str] = (),
    assignments: PathLike | None = None,
) -> dendropy.Tree:
    """Read Newick, NEXUS, NHX, ScisTree's output, DOT, or a conflict-free matrix.

    Names are kept as typed, and our own annotations come back as numbers. `index` counts from 1, and is
    needed where the file holds several trees. Given `genotypes`, leaves that are numbered by position get
    their cells' names, and a tree of mutations gets its cells; `leaves` is "names" or "positions" to settle
    a doubt. `outgroup` roots the tree. `assignments` is COMPASS's table, if it is not beside its tree.
    """
    check_leaves_option(leaves)
    given = read_inferred(path, index=index, assignments=assignments)
    with naming(path):
        if assignments and not was_joined(given, assignments):
            raise InputError(f"assignments are for COMPASS's tree, and {assignments} needs a column 'node'.")
        found = identify(given, genotypes)
        if not isinstance(found, MutationTree):
            name_cells(found, genotypes, leaves)
            tree = found.tree
        elif genotypes is None:
            raise found.refusal("it takes the matrix to attach them. Give genotypes= too.")
        else:
            tree, _ = found.attach(genotypes, leaves)
        if outgroup:
            root_at(tree, outgroup, genotypes)
    return tree


def was_joined(given: Inferred | None, table: PathLike) -> bool:
    """Whether `table` put the cells on this tree."""
    return isinstance(given, CellTree) and given.assignments == str(table)


def read_inferred(
    path: PathLike, *, index: int | None = None, assignments: PathLike | None = None
) -> Inferred:
    return choose_tree(list(stream_inferred(path, assignments)), path, index)


def stream_inferred(path: PathLike, assignments: PathLike | None = None) -> Iterator[Inferred]:
    """Yield each tree of a file; there is at least one. Plain Newick and NEXUS are never held whole."""
    if is_workbook(path):
        yield read_matrix_tree(path, "")
    elif Path(path).is_file() and _starts_as_newick(path):  # A pipe can be read only once.
        yield from map(CellTree, stream_trees(path))
    else:
        yield from _in_text(read_text(path), path, assignments)


def _starts_as_newick(path: PathLike) -> bool:
    with opening_text(path) as lines:
        return bool(re.match(r"\s*(\(|\[&|#nexus)", next(filter(str.strip, lines), ""), re.I))


def _in_text(text: str, path: PathLike, assignments: PathLike | None) -> Iterator[Inferred]:
    if printed := re.findall(r"Constructed single cell phylogeny:(.*)", text):
        for tree in parse_trees("\n".join(printed), str(path)):
            tree.is_rooted = True
            if "SCISTREE ver. 2" in text:
                tree.comments.append(BY_POSITION)
            yield CellTree(tree)
    elif re.match(r"(?>(\s++|//.*+|/\*(?s:.*?)\*/)*)(strict\s+)?digraph\b", text):
        with naming(path):
            found = read_dot(text, path, assignments)
        yield found
    elif "\n" in text.strip() and not re.search(r"^[ \t]*[(\[]|#nexus", text, re.I | re.M):
        yield read_matrix_tree(path, text)
    else:
        yield from map(CellTree, trees_in(io.StringIO(text), str(path)))
