"""The depth-first walk over all cell lineage trees.

The walk starts at the star, and each step adds one clade, so every position is a tree. A step takes
its clade from an *opening*: the cells of one node that may still be grouped. It closes the openings
listed before that one, and leaves only cells above the clade's lowest open in the same node, so that
each tree is reached once. The root's opening comes first: trees that share a first-level partition
follow one another. The number of trees below any position is known, so the walk can start anywhere.

Trees are handed on in batches, as a *tape* whose entries say "an earlier entry, plus this clade".
"""

from math import factorial
from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Ints, Records
from ...kernels.bits import count_bits, lowest_bit
from ...kernels.jit import inline, kernel
from .counting import MAX_UNPRUNED, count_forests, count_trees

TAPE_LENGTH = 512

_OPENING = np.dtype([("node", "i8"), ("cells", "i8"), ("children", "i8")])
# `open` is a mask of openings, the highest bit first in the list; `untried` is those not yet used up,
# and `cursor` the last clade taken from the lowest of them.
_LEVEL = np.dtype(
    [(name, "i8") for name in ("clade", "node", "open", "untried", "cursor", "entry")] + [("mu", "f8")]
)
# The first entry stands for the trivial clades, and has 0 for its clade and node.
# `row` is that of the clade's weights. `extended`: the next entry is this one's child.
# `completes`: the ancestors of which it is the last.
_ENTRY = np.dtype(
    [("clade", "i8"), ("node", "i8"), ("mu", "f8"), ("row", "i2"), ("parent", "i2")]
    + [(name, "i1") for name in ("depth", "extended", "completes")],
    align=True,
)


class Walk(NamedTuple):
    levels: Records
    openings: Records
    tape: Records
    node_factor: Floats
    """(-1)^k (k - 1)!, a node's share of mu when it has k children."""
    trees: Ints
    forests: Ints


def new_walk(n_cells: int) -> Walk:
    sizes = range(n_cells + 1)
    return Walk(
        levels=np.zeros(n_cells + 1, _LEVEL),
        openings=np.zeros(2 * n_cells + 2, _OPENING),
        tape=np.zeros(TAPE_LENGTH, _ENTRY),
        node_factor=np.array([(-1.0) ** size * factorial(size - 1) if size > 1 else 1.0 for size in sizes]),
        trees=np.array([count_trees(size) for size in sizes[: MAX_UNPRUNED + 1]]),
        forests=np.array([count_forests(size) for size in sizes[: MAX_UNPRUNED + 1]]),
    )


@inline
def _open(walk: Walk, index: int, node: int, cells: int, children: int) -> int:
    """Record an opening, and return its bit if a clade can be taken from it."""
    opening = walk.openings[index]
    opening.node, opening.cells, opening.children = node, cells, children
    return int(count_bits(cells) > 1 + (cells == node)) << index


@inline
def descend(walk: Walk, depth: int) -> bool:
    """Put the next child of the tree at `depth` on the level below, if it has one left."""
    level = walk.levels[depth]
    while level.untried:
        index = lowest_bit(level.untried)
        opening = walk.openings[index]
        cells = opening.cells
        clade = (level.cursor - cells) & cells
        while count_bits(clade) == 1:
            clade = (clade - cells) & cells
        if clade == 0 or clade == opening.node:
            level.untried &= level.untried - 1
            level.cursor = 0
            continue
        level.cursor = clade
        size = count_bits(clade)
        children = opening.children - size + 1
        child = walk.levels[depth + 1]
        child.clade, child.node, child.cursor = clade, opening.node, 0
        factor = walk.node_factor
        child.mu = level.mu / factor[opening.children] * factor[children] * factor[size]
        left = cells & ~clade & -(clade & -clade)
        child.open = child.untried = (
            level.open & ((1 << index) - 1)
            | _open(walk, 2 * depth + 2, clade, clade, size)
            | _open(walk, 2 * depth + 3, opening.node, left, children)
        )
        return True
    return False


@inline
def _trees_below(walk: Walk, depth: int) -> int:
    """The tree at `depth` and all that the walk reaches from it."""
    count, remaining = 1, walk.levels[depth].open
    while remaining:
        opening = walk.openings[lowest_bit(remaining)]
        size = count_bits(opening.cells)
        count *= walk.trees[size] if opening.cells == opening.node else walk.forests[size]
        remaining &= remaining - 1
    return count


@kernel
def seek(walk: Walk, position: int) -> int:
    """Go to the tree at `position`, counted from 0, and return its depth."""
    n_cells = len(walk.node_factor) - 1
    everyone = (1 << n_cells) - 1
    star = walk.levels[0]
    star.clade, star.node, star.cursor, star.mu = 0, 0, 0, walk.node_factor[n_cells]
    star.open = star.untried = _open(walk, 0, everyone, everyone, n_cells)
    depth = 0
    while position:
        position -= 1
        while descend(walk, depth) and _trees_below(walk, depth + 1) <= position:
            position -= _trees_below(walk, depth + 1)
        depth += 1
    return depth


@inline
def write_entry(
    tape: Records, length: int, clade: int, node: int, parent: int, depth: int, mu: float
) -> None:
    """Append to a tape the tree of entry `parent` plus a clade taken from `node`."""
    entry = tape[length]
    entry.clade, entry.node, entry.parent, entry.depth, entry.mu = clade, node, parent, depth, mu
    entry.extended, entry.completes = 0, depth
    if length:
        previous = tape[length - 1]
        previous.extended, previous.completes = depth > previous.depth, max(previous.depth - depth, 0)


@inline
def _append(walk: Walk, length: int, depth: int, counted: bool) -> None:
    level = walk.levels[depth]
    parent = walk.levels[depth - 1].entry if depth else 0
    write_entry(walk.tape, length, level.clade, level.node, parent, depth, level.mu if counted else 0.0)
    level.entry = length


@kernel
def record(walk: Walk, depth: int, wanted: int) -> tuple[int, int, int]:
    """Fill the tape with up to `wanted` trees, from the one at `depth` on.

    The tape opens with that tree's ancestors, at mu = 0. Returns the length of the tape, the number of
    trees on it, and the depth of the next tree.
    """
    for ancestor in range(depth):
        _append(walk, ancestor, ancestor, False)
    start = depth
    length = min(TAPE_LENGTH, start + wanted)
    for position in range(start, length):
        _append(walk, position, depth, True)
        while depth >= 0 and not descend(walk, depth):
            depth -= 1
        depth += 1
    return length, length - start, depth
