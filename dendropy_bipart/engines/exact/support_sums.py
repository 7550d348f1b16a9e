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
from ...kernels.jit import inline, kernel, routine
from .counting import MAX_CELLS
from .double_double import Pair, add_to, pair_at, times
from .set_index import SetIndex, new_index, place_of
from .walk import TAPE_LENGTH

DENOMINATOR = float(lcm(*range(1, 21)))
"""The sums are scaled by it, so that their factors are exact for nodes of up to 22 children. A wider node
has over 1e25 resolutions that fit at least as well, so in a sum that can finish its term is negligible."""

_SIZES = range(MAX_CELLS + 1)
_FACTORS = np.array(
    [
        [DENOMINATOR / comb(children - 1, size - 1) if 2 <= size < children else 0.0 for size in _SIZES]
        for children in _SIZES
    ]
)


class SupportSums(NamedTuple):
    places: SetIndex
    support: Floats
    flat: Floats
    """Both by place, as in `Totals`."""
    below: Floats
    """For each entry of a tape, the terms of its tree and all the trees that extend it."""
    settled: Floats
    """Of those, the trees that add nothing more to the node that the entry divided."""
    unions: Ints


def new_support_sums(n_cells: int, n_places: int) -> SupportSums:
    support, flat = np.zeros((2, n_places, 2))
    below, settled = np.zeros((2, TAPE_LENGTH, 2))
    return SupportSums(
        new_index(n_cells, n_places), support, flat, below, settled, np.zeros(n_places, np.int64)
    )


@inline
def _count_unions(tape: Records, index: int) -> int:
    """Of the children of the node that an entry divided, if it is divided no further."""
    node = tape[index].node
    children = count_bits(node)
    while tape[index].node == node:
        children -= count_bits(tape[index].clade) - 1
        index = tape[index].parent
    return 1 << min(children, 48)


@kernel
def most_sets(tape: Records) -> int:
    """An upper bound on the sets that a tape adds to."""
    count = len(tape)
    for index in range(1, len(tape)):
        entry = tape[index]
        if entry.mu != 0.0:
            count += _count_unions(tape, index)
        if entry.parent and tape[entry.parent].node != entry.node:
            count += _count_unions(tape, entry.parent)
    return count


@inline
def _extend(unions: Ints, count: int, child: int) -> int:
    for subset in range(count):
        unions[count + subset] = unions[subset] | child
    return 2 * count


@inline
def _add_to_unions(tape: Records, index: int, term: Pair, sums: SupportSums) -> None:
    """Finish with single cells the node that an entry divided, and credit the unions of its children."""
    node, unions = tape[index].node, sums.unions
    count, cells = 1, node
    while tape[index].node == node:
        count = _extend(unions, count, tape[index].clade)
        cells ^= tape[index].clade
        index = tape[index].parent
    while cells:
        count = _extend(unions, count, cells & -cells)
        cells &= cells - 1
    factors = _FACTORS[lowest_bit(count)]
    for subset in range(3, count - 1):
        if subset & (subset - 1):
            place = place_of(sums.places, unions[subset])
            add_to(sums.support, place, times(term, factors[count_bits(subset)]))


@routine
def add_tape(tape: Records, terms: Floats, negligible: float, sums: SupportSums) -> Pair:
    """Add a tape's trees, passing over sums below `negligible`. Returns the sum of the terms."""
    below, settled = sums.below, sums.settled
    for index in range(len(tape)):
        for part in range(2):
            below[index, part] = settled[index, part] = terms[index, part]
    for index in range(len(tape) - 1, 0, -1):
        entry, total, own = tape[index], pair_at(below, index), pair_at(settled, index)
        if max(abs(total[0]), abs(own[0])) < negligible:
            continue
        place = place_of(sums.places, entry.clade)
        add_to(below, entry.parent, total)
        add_to(sums.support, place, times(total, DENOMINATOR))
        add_to(sums.flat, place, total)
        if tape[entry.parent].node != entry.node:
            add_to(settled, entry.parent, total)
            add_to(sums.flat, place_of(sums.places, entry.node), (-total[0], -total[1]))
        if own[0] != 0.0:  # Otherwise no tree stops here, and the cells left may be very many.
            _add_to_unions(tape, index, own, sums)
    add_to(sums.flat, place_of(sums.places, (1 << sums.places.n_cells) - 1), pair_at(below, 0))
    return pair_at(below, 0)


@kernel
def add_flat_nodes(nodes: Ints, flat: Floats, masks: Ints, support: Floats) -> None:
    """Credit each of the ascending `masks` with the nodes around it whose children are all cells."""
    for index, node in enumerate(nodes):
        if flat[index, 0] != 0.0:
            factors = _FACTORS[count_bits(node)]
            for row, cells in enumerate(masks):
                if cells >= node:
                    break
                if cells & ~node == 0:
                    add_to(support, row, times(pair_at(flat, index), factors[count_bits(cells)]))
