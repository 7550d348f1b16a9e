"""The likelihood of each column if a deletion on any one branch takes its site, with the origin summed out."""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, aligned_zeros
from ....kernels.jit import routine
from ....kernels.simd import (
    doubled,
    exceeds,
    filled,
    fma,
    load,
    maximum,
    power_of_two,
    prefetch,
    singled,
    store,
)
from ....kernels.wide import (
    PLAIN_RANGE,
    WIDTH,
    Numbers,
    as_wide,
    from_logs,
    get_vector,
    lane_sum,
    new_numbers,
    ones,
    plus,
    put_vector,
    scaled,
    times,
)
from ..resolving import NONE
from .binary import LEAST_WEIGHT, BinaryTree, sibling
from .tumour import Tumour


class DeletionNumbers(NamedTuple):
    """One vector for each node, for the block of columns in hand."""

    odds: Numbers
    under: Numbers
    """The weight of all origins in a node's subtree."""
    beside: Numbers
    """Of those off the path to the node, and of being stray."""
    above: Numbers
    """Of those on the path, once the node's leaves have lost the mutation."""
    totals: Numbers


class DeletionScratch(NamedTuple):
    plain: DeletionNumbers
    wide: DeletionNumbers
    weight: Floats
    n_single: Ints
    """The cells under each node that are no doublets."""
    branches: Ints
    """Where a deletion may be."""
    logs: Floats
    """Their log-likelihoods, for two sizes."""
    log_sizes: Floats
    sizes: Floats
    """Of each deletion and, last, of the sites that are spared; not normalised."""
    n_sites: Ints
    listed: Ints
    likelihoods: Floats
    """Nodes by columns: if the site is deleted there, and last if it is spared. Each column has its own scale."""
    later: Floats
    """The mixed likelihoods of the deletions after each one, which are 0 in the last two rows."""
    earlier: Floats
    others: Floats
    real: Floats
    """0 for the columns that are padding."""


def new_deletion_scratch(tumour: Tumour, binary: BinaryTree) -> DeletionScratch:
    n_nodes, width = binary.sums.shape
    n_choices = len(tumour.tree.place) - len(tumour.deletion) + 1
    return DeletionScratch(
        plain=DeletionNumbers(*(new_numbers(n_nodes * WIDTH, wide=False) for _ in range(5))),
        wide=DeletionNumbers(*(new_numbers(n_nodes * WIDTH, wide=True) for _ in range(5))),
        weight=np.zeros(n_nodes),
        n_single=np.zeros(n_nodes, np.int64),
        branches=np.zeros(n_nodes, np.int64),
        logs=np.zeros((2, n_nodes)),
        log_sizes=np.zeros(n_choices),
        sizes=np.zeros(n_choices),
        n_sites=np.zeros(n_choices, np.int64),
        listed=np.zeros(n_choices - 1, np.int64),
        likelihoods=aligned_zeros(n_nodes, width),
        later=aligned_zeros(n_choices, width),
        earlier=aligned_zeros(width),
        others=aligned_zeros(width),
        real=(np.arange(width) < len(tumour.deletion)).astype(float),
    )


@routine
def _weigh(
    binary: BinaryTree, n_nodes: int, block: int, numbers: DeletionNumbers, scratch: DeletionScratch
) -> None:
    odds, under, beside, above = numbers.odds, numbers.under, numbers.beside, numbers.above
    for position in range(n_nodes - 1, -1, -1):
        node = binary.order[position]
        left, right = binary.left[node], binary.right[node]
        if left == NONE:
            own = from_logs(odds, doubled(load(binary.sums[node], block, WIDTH)))
            total = scaled(own, scratch.weight[node])
        else:
            own = times(get_vector(odds, left), get_vector(odds, right))
            total = plus(
                scaled(own, scratch.weight[node]), plus(get_vector(under, left), get_vector(under, right))
            )
        put_vector(odds, node, own)
        put_vector(under, node, total)
    stray = doubled(load(binary.sums[NONE], block, WIDTH)) + binary.log_weight[NONE]
    put_vector(beside, binary.order[0], from_logs(odds, stray))
    put_vector(above, binary.order[0], scaled(ones(odds), LEAST_WEIGHT**2))
    for node in binary.order[1:n_nodes]:
        parent, other = binary.parent[node], sibling(binary, node)
        put_vector(beside, node, plus(get_vector(beside, parent), get_vector(under, other)))
        path = plus(get_vector(above, parent), scaled(ones(odds), scratch.weight[parent]))
        put_vector(above, node, times(path, get_vector(odds, other)))


@routine
def _fill_block(
    binary: BinaryTree,
    n_nodes: int,
    n_branches: int,
    block: int,
    numbers: DeletionNumbers,
    scratch: DeletionScratch,
) -> None:
    root, totals = binary.order[0], numbers.totals
    _weigh(binary, n_nodes, block, numbers, scratch)
    spared = plus(get_vector(numbers.beside, root), get_vector(numbers.under, root))
    put_vector(totals, n_branches, spared)
    greatest, real = as_wide(spared)[1], load(scratch.real, block, WIDTH)
    for index in range(n_branches):
        node = scratch.branches[index]
        total = plus(get_vector(numbers.beside, node), get_vector(numbers.above, node))
        put_vector(totals, index, total)
        greatest = maximum(greatest, as_wide(total)[1])
    for index in range(n_branches + 1):
        mantissa, exponent = as_wide(get_vector(totals, index))
        likelihood = mantissa * power_of_two(maximum(exponent - greatest, -600.0))
        prefetch(scratch.likelihoods[scratch.branches[index]], block + 1, WIDTH)
        store(scratch.likelihoods[scratch.branches[index]], block, fma(likelihood, real, 1.0 - real))


@routine
def fill_likelihoods(binary: BinaryTree, n_nodes: int, n_branches: int, scratch: DeletionScratch) -> None:
    scratch.branches[n_branches] = NONE
    for block in range(len(scratch.real) // WIDTH):
        bound = singled(filled(0.0, WIDTH))
        for node in binary.order[:n_nodes]:
            if binary.left[node] == NONE:
                prefetch(binary.sums[node], block + 2, WIDTH)
                bound += maximum(load(binary.sums[node], block, WIDTH), 0.0)
        if lane_sum(exceeds(maximum(bound, load(binary.sums[NONE], block, WIDTH)), PLAIN_RANGE - 60)):
            _fill_block(binary, n_nodes, n_branches, block, scratch.wide, scratch)
        else:
            _fill_block(binary, n_nodes, n_branches, block, scratch.plain, scratch)
