"""The four files of a result."""

from pathlib import Path
from typing import Any

from ..annotations import KEYS, SUPPORT, put_on_tree
from ..support import Support
from ..trees import clade_nodes
from .files import PathLike, check_outputs, replacing
from .hdf5 import write_result
from .tables import write_table
from .tree_text import format_trees, tree_style
from .trees import parse_trees


def result_paths(path: PathLike) -> list[Path]:
    """The tree, the two tables and the HDF5 file that `-o path` stands for."""
    tree = Path(path)
    tree_style(tree)
    return [tree, *(tree.with_suffix(ending) for ending in (".clades.tsv", ".mutations.tsv", ".h5"))]


def save(support: Support, path: PathLike, *, force: bool) -> None:
    check_outputs([Path(path)], force=force)
    with replacing([Path(path)]) as (draft,):
        write_result(draft, support)


def write(support: Support, path: PathLike, *, force: bool) -> None:
    paths = result_paths(path)
    check_outputs(paths, force=force)
    with replacing(paths) as (tree, clades, mutations, stored):
        tree.write_text(_tree_text(support, tree_style(paths[0])), encoding="utf-8")
        write_table(support.clades, clades)
        write_table(support.mutations, mutations)
        write_result(stored, support)


def _tree_text(support: Support, style: str) -> str:
    tree = parse_trees(support.nexus, "the result's tree")[0]
    put_on_tree(support, tree)
    nodes = list(tree.preorder_node_iter())
    for annotation in (item for node in nodes for item in node.annotations if item.name in KEYS):
        annotation.value = _rounded(annotation.value)
    if all(node.edge.length is None for node in nodes[1:]):
        lengths = dict(zip(clade_nodes(tree), support.expected_mutations, strict=True))
        for node in nodes:
            node.edge.length = _rounded(lengths.get(node, 0.0))
    return format_trees([tree], style, shown=SUPPORT)


def _rounded(value: Any) -> Any:
    """Viewers print what they are given, and digits past the tenth are rounding error."""
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.10g}") if isinstance(value, float) else value
