"""The four files of a result."""

import filecmp
from pathlib import Path
from typing import Any

import dendropy

from ..errors import InputError
from ..io.files import PathLike
from ..io.hdf5.results import write_result
from ..io.outputs import claiming, drafting, publish, replacing
from ..io.tables import write_table
from ..io.trees.newick import parse_trees
from ..io.trees.writing import format_trees, losses, tree_style
from ..model.result import Result
from ..trees.annotations import KEYS, SUPPORT, put_on_tree
from ..trees.nodes import clade_nodes, contract
from .findings import describe_model, describe_rates


def result_paths(path: PathLike, *, report: bool = False) -> list[Path]:
    """The tree, the two tables, the HDF5 file and perhaps the report that `-o path` stands for."""
    tree = Path(path)
    tree_style(tree)
    endings = [".clades.tsv", ".mutations.tsv", ".h5"]
    if report:
        endings.append(".html")
    return [tree, *map(tree.with_suffix, endings)]


def save(result: Result, path: PathLike, *, force: bool) -> None:
    with claiming([Path(path)], force=force), replacing([Path(path)]) as (draft,):
        write_result(draft, result, describe_rates(result))


def check_threshold(collapse: float | None) -> None:
    if collapse is not None and not 0 <= collapse <= 1:
        raise InputError(f"--collapse is {collapse:g}. Give a support from 0 to 1, not a percentage.")


def write(result: Result, path: PathLike, *, force: bool, collapse: float | None, report: bool) -> list[str]:
    paths = result_paths(path, report=report)
    tree, clades, mutations, stored, *pages = paths
    check_threshold(collapse)
    # The HDF5 file is renamed first, as `restore` can make the others from it.
    with (
        claiming(paths, force=force),
        replacing([stored, tree, clades, mutations, *pages]) as (draft, *views),
    ):
        write_result(draft, result, describe_rates(result))
        return _write_views(result, views, tree, collapse)


def restore(result: Result, path: Path, *, force: bool, collapse: float | None, report: bool) -> list[Path]:
    """Make the files beside a stored result what `write` would, and return those that were not."""
    tree, clades, mutations, stored, *pages = result_paths(path, report=report)
    with drafting([tree, clades, mutations, *pages]) as leases:
        _write_views(result, [lease.draft for lease in leases], tree, collapse)
        wanted = [
            lease
            for lease in leases
            if not (lease.output.exists() and filecmp.cmp(lease.draft, lease.output, shallow=False))
        ]
        for lease in wanted:
            if lease.output.exists() and not force:
                raise InputError(
                    f"{stored} is finished, but {lease.output} is not what this command writes from it. "
                    "Add --force to write that file again, which computes nothing."
                )
        publish(wanted)
    return [lease.output for lease in wanted]


def _write_views(result: Result, drafts: list[Path], output: Path, collapse: float | None) -> list[str]:
    """Write the tree in the style that `output` names, the two tables, and perhaps the report."""
    text, clades, mutations, *pages = drafts
    tree, style = parse_trees(result.nexus, "the result's tree")[0], tree_style(output)
    notes = losses(tree, style) + _finish(tree, result, collapse)
    comment = f"{describe_model(result)} {describe_rates(result)}"
    text.write_text(format_trees([tree], style, shown=SUPPORT, comment=comment), encoding="utf-8")
    write_table(result.clades, clades)
    write_table(result.mutations, mutations)
    for page in pages:
        from .page import report_html

        page.write_text(report_html(result), encoding="utf-8")
    return notes


def _finish(tree: dendropy.Tree, result: Result, collapse: float | None) -> list[str]:
    put_on_tree(result, tree)
    nodes = list(tree.preorder_node_iter())
    if result.converged and all(node.edge.length is None for node in nodes[1:]):
        lengths = dict(zip(clade_nodes(tree), result.expected_mutations, strict=True))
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
