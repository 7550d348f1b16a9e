"""Mutation trees with attached cells, in the DOT that SCITE, infSCITE and SASC write.

Those files are read line by line, since some are not valid DOT.
"""

import re
from collections import defaultdict

import numpy as np

from ..clades import Clades
from ..errors import InputError, listing

NO_CELLS = (
    "this is a tree of mutations with no cells on it, and its clades are not clades of cells. Run SCITE or "
    "infSCITE with -a and give the .gv file, or with -transpose; or run SASC with -x."
)
_EDGE = re.compile(r'\s*"?(.+?)"?\s*->\s*"?(.+?)"?\s*(?:\[.*\])?\s*;?\s*')
_NODE = re.compile(r'\s*"?([^"\[]+?)"?\s*\[(.*)\]\s*;?\s*')


def parse_dot(text: str) -> tuple[Clades, list[str]]:
    """Return the tree of the cells, and their names. A cell with several places goes to their common ancestor."""
    parents: dict[str, list[str]] = defaultdict(list)
    labels, boxes = {}, set()
    for line in text.split("\n"):
        if edge := _EDGE.fullmatch(line):
            parents[edge[2]].append(edge[1])
        elif (node := _NODE.fullmatch(line)) and node[1] != "node":
            if label := re.search(r'label\s*=\s*(?:"([^"]*)"|([^,\s\]]*))', node[2]):
                labels[node[1]] = label[1] or label[2]
            if re.search(r'shape\s*=\s*"?box', node[2]):
                boxes.add(node[1])
    inner = {parent for above in parents.values() for parent in above}
    tips = [node for node in parents if node not in inner]
    cells = [node for node in tips if node in boxes]
    cells = cells or [node for node in tips if re.fullmatch(r"s_?\d+", labels.get(node) or node)]
    if not cells:
        raise InputError(NO_CELLS)
    if twice := [labels.get(node) or node for node in inner if len(set(parents.get(node, ()))) > 1]:
        raise InputError(
            f"mutation {listing(twice)} has several parents. Give each mutation a name of its own, and rerun."
        )

    def lineage(node: str) -> list[str]:
        path = [node]
        while path[-1] in parents:
            path.append(parents[path[-1]][0])
            if len(path) > len(parents) + 1:
                raise InputError("the graph has a cycle, so it is no tree. Check the file.")
        return path

    members = {node: np.zeros(len(cells), bool) for node in sorted(inner)}
    for index, cell in enumerate(cells):
        for ancestor in set.intersection(*(set(lineage(place)) for place in parents[cell])):
            members[ancestor][index] = True
    return Clades.from_columns(np.array(list(members.values())).T), [
        labels.get(cell) or cell for cell in cells
    ]
