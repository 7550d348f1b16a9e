"""Leaves that are numbered by their cells' positions in the matrix."""

import re
from enum import StrEnum

import dendropy

from .errors import InputError
from .genotypes import Genotypes
from .io.dot import NO_CELLS
from .io.tree_text import node_name
from .trees import leaf_names

BY_POSITION = "leaves by position"
"""A comment on a tree whose source is known to number its leaves."""


class Leaves(StrEnum):
    NAMES = "names"
    POSITIONS = "positions"


def check_has_cells(tree: dendropy.Tree) -> None:
    """SCITE numbers every node of a mutation tree. In its tree of cells, the leaves come first."""
    nodes = list(tree.preorder_node_iter())
    if len(nodes) > 2 and {node_name(node) for node in nodes} == {
        str(number + 1) for number in range(len(nodes))
    }:
        numbers = [int(name) for name in leaf_names(tree)]
        if max(numbers) != len(numbers) or any(node.num_child_nodes() == 1 for node in nodes):
            raise InputError(NO_CELLS)


def name_leaves(tree: dendropy.Tree, genotypes: Genotypes, how: str | None) -> str:
    """Give numbered leaves their cells' names, and say how they were matched; "" if by name."""
    if how not in (None, *Leaves):
        raise InputError(f"leaves are matched by {' or '.join(Leaves)}, not by {how!r}.")
    names, cells = leaf_names(tree), genotypes.cells
    prefix = ".*?" if how == Leaves.POSITIONS else "(?:s_?|sc|cell)?"
    numbers = [int(match[1]) for name in names if (match := re.fullmatch(prefix + r"(0|[1-9]\d{0,8})", name))]
    first = min(numbers, default=0)
    numbered = (
        len(names) == len(cells) and first < 2 and sorted(numbers) == list(range(first, first + len(cells)))
    )
    if how == Leaves.POSITIONS and not numbered:
        raise InputError(
            f"the leaves are not numbered 1 to {len(cells)}, or from 0. Leave out --leaves positions."
        )
    if (
        not numbered
        or how == Leaves.NAMES
        or tree.find_node(lambda node: node.annotations.get_value("bipart_node"))
    ):
        return ""
    by_name, by_position = (
        [genotypes.cell_names.get(name) for name in names],
        [number - first for number in numbers],
    )
    if by_name == by_position:
        return ""
    if how is None and BY_POSITION not in tree.comments and any(row is not None for row in by_name):
        if None not in by_name and not names[0].isdecimal():
            return ""
        raise InputError(
            "the leaves are numbers, and so are some cells' names, but a name and a position would give different "
            "cells. Say which is meant with --leaves names or --leaves positions."
        )
    tree.taxon_namespace = dendropy.TaxonNamespace(is_case_sensitive=True)
    for leaf, row in zip(tree.leaf_node_iter(), by_position, strict=True):
        leaf.taxon = tree.taxon_namespace.new_taxon(cells[row])
    return f"Matched the leaves by position: {names[by_position.index(0)]!r} is the matrix's first cell, {cells[0]!r}."
