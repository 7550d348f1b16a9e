"""Trees in the DOT that SCITE, infSCITE, SASC, SCIPhI and COMPASS write."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError, listing
from ...kernels.arrays import Ints
from ...model.clades import Clades, common_ancestors
from ...model.names import repeated
from ...trees.inferred import CellTree
from ...trees.mutation_tree import Mutation, MutationTree
from ...trees.nodes import build_tree
from ..files import PathLike
from ..groups import read_assignments
from .dot_graph import Graph, parse_graph

_CELL_SHAPES = ("box", "diamond")


@dataclass(frozen=True, eq=False)
class _Skeleton:
    """The graph without its cells and its counts of cells."""

    number: dict[str, int]
    """Of each node, in preorder."""
    parent: Ints


def read_dot(text: str, path: PathLike, assignments: PathLike | None) -> CellTree | MutationTree:
    """`assignments` is a table that may be COMPASS's; if it is not, that is looked for beside `path`."""
    graph = parse_graph(text)
    inner = {parent for above in graph.parents.values() for parent in above}
    tips = [node for node in graph.parents if node not in inner]
    if counts := [node for node in tips if re.match(r"\d+ cells\b", graph.get(node, "label"))]:
        return _compass(graph, counts, Path(path), assignments)
    if counts := [node for node in tips if _is_infscite_count(graph, node)]:
        advice = "From 200 cells on, infSCITE writes only counts of cells."
        return _mutation_tree(graph, _skeleton(graph, counts), advice)
    if cells := _cells(graph, tips):
        return _cell_tree(graph, cells)
    if any(attributes.get("label") == "germline" for attributes in graph.attributes.values()):
        return _mutation_tree(
            graph, _skeleton(graph, []), "Run SASC with -l for its own placement of the cells."
        )
    advice = "Run SCITE or infSCITE with -a for its own placement of the cells."
    return _mutation_tree(graph, _skeleton(graph, []), advice)


def _is_infscite_count(graph: Graph, node: str) -> bool:
    return node.startswith("s_") and graph.get(node, "label").isdecimal() and bool(graph.get(node, "width"))


def _cells(graph: Graph, tips: list[str]) -> list[str]:
    """SASC and SCIPhI give each cell a shape. SCITE and infSCITE draw cells grey and mutations pink."""
    if shaped := [node for node in graph.parents if graph.get(node, "shape") in _CELL_SHAPES]:
        if twice := [node for node in shaped if graph.declarations[node] > 1]:
            raise InputError(
                f"{listing(twice)} names a cell, and another cell or a node as well. Give each cell a name of "
                "its own that is not a number, and rerun."
            )
        return [node for node in tips if graph.get(node, "shape") in _CELL_SHAPES]
    colours = {node: graph.defaults[node].get("color") for node in tips}
    if {"lightgrey", "deeppink4"} & set(colours.values()):
        return [node for node in tips if colours[node] == "lightgrey"]
    return [node for node in tips if re.fullmatch(r"s_?\d+", graph.label(node))]


def _skeleton(graph: Graph, attached: list[str]) -> _Skeleton:
    left_out = set(attached)
    parents = {node: above for node, above in graph.parents.items() if node not in left_out}
    # SCITE uses a mutation's name as its node, so two of one name merge, even if they have the same parent.
    if twice := [graph.label(node) for node, above in parents.items() if len(above) > 1]:
        raise InputError(
            f"more than one branch leads to mutation {listing(twice)}, so the graph does not say which is which. "
            "Give each mutation a name of its own, and rerun."
        )
    children: dict[str, list[str]] = {}
    for node, (parent,) in parents.items():
        children.setdefault(parent, []).append(node)
    pending = sorted({node for above in graph.parents.values() for node in above} - graph.parents.keys())
    if len(pending) > 1:
        raise InputError(
            f"the graph has the roots {listing(pending)}, so it is no tree. Check that it is whole."
        )
    number: dict[str, int] = {}
    while pending:
        node = pending.pop()
        number[node] = len(number)
        pending += reversed(children.get(node, []))
    if not graph.parents:
        raise InputError("the graph has no edges, so it is no tree. Check that it is whole.")
    if len(number) <= len(parents):
        raise InputError(
            "the graph has a cycle, so it is no tree. If a mutation is named like the root, rename it and rerun."
        )
    return _Skeleton(
        number, np.array([number[parents[node][0]] if node in parents else -1 for node in number])
    )


def _cell_tree(graph: Graph, cells: list[str]) -> CellTree:
    """A cell with several places goes to their common ancestor."""
    skeleton = _skeleton(graph, cells)
    options = [[skeleton.number[node] for node in graph.parents[cell]] for cell in cells]
    places = common_ancestors(
        skeleton.parent, np.array(list(map(min, options))), np.array(list(map(max, options)))
    )
    names = [
        graph.label(cell).partition("\\n")[0] for cell in cells
    ]  # SCIPhI adds a cell's private mutations.
    if twice := repeated(names):
        raise InputError(f"more than one cell is named {listing(twice)}. Give every cell a name of its own.")
    return CellTree(build_tree(Clades.from_places(skeleton.parent, places), names))


def _mutation_tree(graph: Graph, skeleton: _Skeleton, advice: str) -> MutationTree:
    """infSCITE numbers the mutations as the matrix does, then any second copy of one, and then the root."""
    root, *nodes = skeleton.number
    numbered = graph.get(root, "label") == "Root" and root == str(len(nodes))
    numbered = numbered and set(nodes) == set(map(str, range(len(nodes))))
    mutations = []
    for index, node in enumerate(nodes, 1):
        name = graph.label(node)
        if numbered and node == str(len(nodes) - 1) and name.endswith("_copy"):
            mutations.append(Mutation(index, name.removesuffix("_copy"), again=True))
        else:
            is_loss = graph.get(node, "color") == "indianred1"  # SASC's
            mutations.append(Mutation(index, name, int(node) if numbered else None, is_loss))
    return MutationTree(skeleton.parent, mutations, advice)


def _compass(graph: Graph, counts: list[str], path: Path, table: PathLike | None) -> CellTree | MutationTree:
    skeleton = _skeleton(graph, counts)
    beside = path.with_name(re.sub(r"(_tree)?\.gv(\.\w+)?$", "", path.name) + "_cellAssignments.tsv")
    assignments = read_assignments(table) if table else None
    if assignments is None and beside.exists():
        assignments = read_assignments(beside)
        if assignments is None:
            raise InputError(f"{beside} has no column headed 'node'. Give it as COMPASS wrote it.")
    if assignments is None:
        advice = f"For COMPASS's own placement of the cells, put {beside.name} beside it, or give it with --groups."
        return MutationTree(skeleton.parent, _compass_mutations(graph, skeleton, advice), advice)
    doublets = set(assignments.doublets)
    node_of = {
        cell: node.removesuffix(".0") for cell, node in assignments.cluster_of.items()
    }  # As pandas saves it.
    room = {graph.parents[node][0]: int(graph.label(node).split()[0]) for node in counts}
    for cell, node in node_of.items():
        room[node] = room.get(node, 0) - (cell not in doublets)
        if node not in skeleton.number or room[node] < 0:
            raise InputError(
                f"{assignments.source} puts more cells on node {node!r} than the tree has there. Give the tree and "
                "the assignments of one run, with their column 'doublet'."
            )
    places = np.array([skeleton.number[node] for node in node_of.values()])
    tree = build_tree(Clades.from_places(skeleton.parent, places), list(node_of))
    return CellTree(
        tree,
        [leaf for leaf in tree.leaf_node_iter() if leaf.taxon.label in doublets],
        assignments.source,
        [f"Put each cell on its clone, from {assignments.source}."],
    )


def _compass_mutations(graph: Graph, skeleton: _Skeleton, advice: str) -> list[Mutation]:
    """A label has a line for each event. A variant's is its name, perhaps after its row and before its chromosome."""
    mutations = []
    for node, index in list(skeleton.number.items())[1:]:
        for line in re.sub("</?B>", "", graph.get(node, "label")[1:-1]).split("<br/>"):
            if re.match(r"(Gain|Loss|CNLOH|CNV[+-]\d) ", line):
                raise InputError(
                    f"this tree of clones has no cells on it, and the matrix cannot place them by changes of copy "
                    f"number such as {line!r}. {advice}"
                )
            if name := re.sub(r"^\d+: |\(chr\w*\)$", "", line.strip()):
                mutations.append(Mutation(index, name))
    return mutations
