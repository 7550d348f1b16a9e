"""Leaves that are numbered by their cells' positions in the matrix."""

import re
from enum import StrEnum

import dendropy

from ..errors import InputError
from ..model.genotypes import Genotypes
from .nodes import leaf_names

BY_POSITION = "leaves by position"
"""A comment on a tree whose source is known to number its leaves."""


class Leaves(StrEnum):
    NAMES = "names"
    POSITIONS = "positions"


def check_leaves_option(how: str | None) -> None:
    if how not in (None, *Leaves):
        raise InputError(f"leaves are matched by {' or '.join(Leaves)}, not by {how!r}.")


def positions_in(names: list[str], prefix: str, count: int) -> list[int]:
    """The positions from 0, if after the pattern `prefix` the names count to `count`, from 1 or 0; else []."""
    pattern = re.compile(prefix + r"(0|[1-9]\d{0,8})")
    numbers = [int(match[1]) for name in names if (match := pattern.fullmatch(name))]
    first = min(numbers, default=0)
    if len(names) != count or first > 1 or sorted(numbers) != list(range(first, first + count)):
        return []
    return [number - first for number in numbers]


def name_leaves(tree: dendropy.Tree, genotypes: Genotypes, how: str | None) -> str:
    """Give numbered leaves their cells' names, and say how they were matched; "" if by name."""
    names, cells = leaf_names(tree), genotypes.cells
    by_position = positions_in(names, ".*?" if how == Leaves.POSITIONS else "(?:s_?|sc|cell)?", len(cells))
    if how == Leaves.POSITIONS and not by_position:
        raise InputError(
            f"the leaves are not numbered 1 to {len(cells)}, or from 0. Leave out --leaves positions."
        )
    if (
        not by_position
        or how == Leaves.NAMES
        or tree.find_node(lambda node: node.annotations.get_value("bipart_node"))
    ):
        return ""
    by_name = [genotypes.cell_names.get(name) for name in names]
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
