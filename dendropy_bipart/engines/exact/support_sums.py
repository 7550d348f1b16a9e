"""Z times the support of every clade, from the terms of the trees.

A tree adds its term to each of its clades. At a node with k children it also adds the term over
binom(k - 1, a - 1) to each union of a of them, for 2 <= a < k. Terms are summed along the tape first,
so that the unions of a node are visited once for all trees that share its children, and those of
nodes whose children are all cells only at the very end.
"""

from math import comb, lcm
from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Ints, Records
from ...kernels.bits import count_bits, lowest_bit
from ...kernels.jit import inline, kernel
from .double_double import Pair, add_to, pair_at, times
from .limits import MAX_CELLS
from .walk import TAPE_LENGTH

DENOMINATOR = float(lcm(*range(1, MAX_CELLS + 1)))
"""A multiple of every binomial in use. The sums are scaled by it, so that their factors are exact."""

_FACTORS = np.array(
    [
        [
            DENOMINATOR / comb(children - 1, size - 1) if 2 <= size < children else 0.0
            for size in range(MAX_CELLS + 1)
        ]
        for children in range(MAX_CELLS + 1)
    ]
)


class SupportScratch(NamedTuple):
    below: Floats
    """For each entry, the terms of its tree and all the trees that extend it."""
    settled: Floats
    """Of those, the trees that add nothing more to the node that the entry divided."""
    unions: Ints


def new_support_scratch(n_cells: int) -> SupportScratch:
    return SupportScratch(
        np.zeros((TAPE_LENGTH, 2)), np.zeros((TAPE_LENGTH, 2)), np.zeros(2**n_cells, np.int64)
    )


@inline
def _extend(unions: Ints, count: int, child: int) -> int:
    for subset in range(count):
        unions[count + subset] = unions[subset] | child
    return 2 * count


@inline
def _add_to_unions(support: Floats, unions: Ints, count: int, cells: int, term: Pair) -> None:
    """Finish the node's children with the single `cells`, and credit their unions."""
    while cells:
        count = _extend(unions, count, cells & -cells)
        cells &= cells - 1
    factors = _FACTORS[lowest_bit(count)]
    for subset in range(3, count - 1):
        if subset & (subset - 1):
            add_to(support, unions[subset], times(term, factors[count_bits(subset)]))


@kernel
def add_tape(
    tape: Records, terms: Floats, negligible: float, scratch: SupportScratch, support: Floats, flat: Floats
) -> Pair:
    """Add a tape's trees to `support`, and to `flat` the nodes with only cells as children.

    Sums below `negligible` are passed over. Returns the sum of the terms.
    """
    below, settled = scratch.below, scratch.settled
    for index in range(len(tape)):
        for part in range(2):
            below[index, part] = settled[index, part] = terms[index, part]
    for index in range(len(tape) - 1, 0, -1):
        entry, total, own = tape[index], pair_at(below, index), pair_at(settled, index)
        if max(abs(total[0]), abs(own[0])) < negligible:
            continue
        add_to(below, entry.parent, total)
        add_to(support, entry.clade, times(total, DENOMINATOR))
        add_to(flat, entry.clade, total)
        if tape[entry.parent].node != entry.node:
            add_to(settled, entry.parent, total)
            add_to(flat, entry.node, (-total[0], -total[1]))
        count, cells, sibling = 1, entry.node, index
        while tape[sibling].node == entry.node:
            count = _extend(scratch.unions, count, tape[sibling].clade)
            cells ^= tape[sibling].clade
            sibling = tape[sibling].parent
        _add_to_unions(support, scratch.unions, count, cells, own)
    add_to(flat, len(flat) - 1, pair_at(below, 0))
    return pair_at(below, 0)


@kernel
def add_flat_nodes(flat: Floats, unions: Ints, support: Floats) -> None:
    for node in range(len(flat)):
        if flat[node, 0] != 0.0:
            _add_to_unions(support, unions, 1, node, pair_at(flat, node))
