"""The four files of a result."""

from pathlib import Path
from typing import Any

import dendropy

from ..annotations import KEYS, SUPPORT, put_on_tree
from ..errors import InputError
from ..support import Support
from ..trees import clade_nodes, contract
from .files import PathLike, check_outputs, replacing
from .hdf5 import write_result
from .tables import write_table
from .tree_text import format_trees, losses, tree_style
from .trees import parse_trees


def result_paths(path: PathLike, *, report: bool = False) -> list[Path]:
    """The tree, the two tables, the HDF5 file and perhaps the report that `-o path` stands for."""
    tree = Path(path)
    tree_style(tree)
    return [
        tree,
        *(
            tree.with_suffix(ending)
            for ending in (".clades.tsv", ".mutations.tsv", ".h5", *[".html"] * report)
        ),
    ]


def save(support: Support, path: PathLike, *, force: bool) -> None:
    check_outputs([Path(path)], force=force)
    with replacing([Path(path)]) as (draft,):
        write_result(draft, support)


def check_threshold(collapse: float | None) -> None:
    if collapse is not None and not 0 <= collapse <= 1:
        raise InputError(f"--collapse is {collapse:g}. Give a support from 0 to 1, not a percentage.")


def write(
    support: Support, path: PathLike, *, force: bool, collapse: float | None, report: bool
) -> list[str]:
    paths = result_paths(path, report=report)
    check_threshold(collapse)
    check_outputs(paths, force=force)
    tree, style = parse_trees(support.nexus, "the result's tree")[0], tree_style(paths[0])
    notes = losses(tree, style) + _finish(tree, support, collapse)
    with replacing(paths) as (text, clades, mutations, stored, *pages):
        text.write_text(format_trees([tree], style, shown=SUPPORT), encoding="utf-8")
        write_table(support.clades, clades)
        write_table(support.mutations, mutations)
        write_result(stored, support)
        for page in pages:
            from .report import report_html

            page.write_text(report_html(support), encoding="utf-8")
    return notes


def _finish(tree: dendropy.Tree, support: Support, collapse: float | None) -> list[str]:
    put_on_tree(support, tree)
    nodes = list(tree.preorder_node_iter())
    if support.converged and all(node.edge.length is None for node in nodes[1:]):
        lengths = dict(zip(clade_nodes(tree), support.expected_mutations, strict=True))
        for node in nodes:
            node.edge.length = _rounded(lengths.get(node, 0.0))
    for annotation in (item for node in nodes for item in node.annotations if item.name in KEYS):
        annotation.value = _rounded(annotation.value)
    if collapse is None:
        return []
    weak = {node for node in nodes if node.annotations.get_value(SUPPORT, 1.0) < collapse}
    count = len(weak)
    for node in reversed(nodes):  # A one-child node repeats its child's clade.
        if node.num_child_nodes() == 1 and node.child_nodes()[0] in weak:
            weak.add(node)
    contract(tree, weak)
    return [
        f"Contracted {count:,} clades with a support below {collapse:g} in the tree; the tables keep them."
    ]


def _rounded(value: Any) -> Any:
    """Viewers print what they are given, and digits past the tenth are rounding error."""
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.10g}") if isinstance(value, float) else value
