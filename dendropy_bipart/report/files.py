"""The files of a result."""

import filecmp
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import dendropy

from ..errors import InputError
from ..io.files import PathLike
from ..io.hdf5.results import plain_tree, write_result
from ..io.outputs import claiming, drafting, publish, replacing
from ..io.tables import write_table
from ..io.trees.writing import format_trees, losses, tree_style
from ..model.result import Result
from ..trees.annotations import KEYS, SUPPORT, put_on_tree
from ..trees.clones import build_clone_tree
from ..trees.nodes import clade_nodes, contract
from .learning import describe_model, describe_rates
from .overview import OPENING, summary_json

_TREE, _STORED = "", ".h5"
_TABLES = {
    ".clades.tsv": "clades",
    ".mutations.tsv": "mutations",
    ".clones.tsv": "clones",
    ".cells.tsv": "cells",
    ".counts.tsv": "label_counts",
    ".lineages.tsv": "lineages",
}
_OPENINGS = {
    ".summary.json": OPENING,
    ".clones.tsv": "clone\tparent\tsupport\tn_cells\t",
    ".clones.nex": "#NEXUS\n[Clone tree. ",
    ".cells.tsv": "cell\tclone\tprobability\trunner_up\t",
    ".counts.tsv": "clone\tlabel\tn_cells\texpected_cells\t",
    ".lineages.tsv": "label\tlineages\tprobability\t",
}
"""How the files begin that a run may have been without, and whose names the user may since have taken."""


def result_paths(path: PathLike, *, chain: bool, labels: bool, report: bool) -> dict[str, Path]:
    """The files that `-o path` stands for, by their endings."""
    tree = Path(path)
    tree_style(tree)
    endings = [".clades.tsv", ".mutations.tsv", _STORED, ".summary.json"]
    endings += [".clones.tsv", ".clones.nex", ".cells.tsv"] * chain
    endings += [".counts.tsv", ".lineages.tsv"] * (chain and labels) + [".html"] * report
    return {_TREE: tree} | {ending: tree.with_suffix(ending) for ending in endings}


def paths_of(result: Result, path: PathLike, report: bool) -> dict[str, Path]:
    return result_paths(path, chain=result.findings is not None, labels=bool(result.labels), report=report)


def foreign(paths: dict[str, Path]) -> list[Path]:
    """The files that are in the way, and that no earlier run wrote."""

    def begins(path: Path, opening: str) -> bool:
        with path.open("rb") as file:
            return file.read(len(opening)) == opening.encode()

    present = {ending: path for ending, path in paths.items() if ending in _OPENINGS and path.is_file()}
    return [path for ending, path in present.items() if not begins(path, _OPENINGS[ending])]


def save(result: Result, path: PathLike, *, force: bool) -> None:
    with claiming([Path(path)], force=force), replacing([Path(path)]) as (draft,):
        write_result(draft, result, describe_rates(result))


def check_threshold(collapse: float | None) -> None:
    if collapse is not None and not 0 <= collapse <= 1:
        raise InputError(f"--collapse is {collapse:g}. Give a support from 0 to 1, not a percentage.")


def write(result: Result, path: PathLike, *, force: bool, collapse: float | None, report: bool) -> list[str]:
    paths = paths_of(result, path, report)
    check_threshold(collapse)
    # The HDF5 file is renamed first, as `restore` can make the others from it.
    in_turn = {_STORED: paths[_STORED]} | paths
    with claiming(list(paths.values()), force=force), replacing(list(in_turn.values())) as drafts:
        return _fill(result, zip(in_turn, drafts, strict=True), paths[_TREE], collapse)


def restore(
    result: Result, path: Path, *, force: bool, collapse: float | None, report: bool, relabelled: bool
) -> list[Path]:
    """Make the files beside a stored result what `write` would, and return those that were not."""
    paths = paths_of(result, path, report)
    stored = paths[_STORED] if relabelled else paths.pop(_STORED)
    with drafting(list(paths.values())) as leases:
        _fill(result, zip(paths, (lease.draft for lease in leases), strict=True), path, collapse)
        wanted = [
            lease
            for lease in leases
            if not (lease.output.exists() and filecmp.cmp(lease.draft, lease.output, shallow=False))
        ]
        for lease in wanted:
            if lease.output.exists() and not force:
                fault = (
                    "has other labels"
                    if relabelled
                    else f"{lease.output} is not what this command writes from it"
                )
                raise InputError(
                    f"{stored} is finished, but {fault}. Add --force to write it again, which computes nothing."
                )
        publish(wanted)
    return [lease.output for lease in wanted]


def _fill(
    result: Result, drafts: Iterable[tuple[str, Path]], output: Path, collapse: float | None
) -> list[str]:
    """Write each ending's draft, with the tree in the style that `output` names. Returns notes on that tree."""
    comment, notes = f"{describe_model(result)} {describe_rates(result)}", []
    for ending, draft in drafts:
        if ending == _STORED:
            write_result(draft, result, describe_rates(result))
        elif ending in _TABLES:
            write_table(getattr(result, _TABLES[ending]), draft)
        elif ending == _TREE:
            notes = _write_tree(result, draft, tree_style(output), comment, collapse)
        elif ending == ".clones.nex":
            clones = build_clone_tree(result, collapse)
            text = format_trees([clones], "nexus", shown="bipart_clone", comment=f"Clone tree. {comment}")
            draft.write_text(text, encoding="utf-8")
        elif ending == ".summary.json":
            draft.write_text(summary_json(result), encoding="utf-8")
        else:
            from .page import report_html

            draft.write_text(report_html(result, collapse=collapse), encoding="utf-8")
    return notes


def _write_tree(result: Result, draft: Path, style: str, comment: str, collapse: float | None) -> list[str]:
    tree = plain_tree(result)
    notes = losses(tree, style) + _finish(tree, result, collapse)
    draft.write_text(format_trees([tree], style, shown=SUPPORT, comment=comment), encoding="utf-8")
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
