"""Drawing the origin of each mutation on a binary tree: its branch, and whether it is stray after all."""

import math

from ....kernels.arrays import Floats
from ....kernels.jit import routine
from ....kernels.rng import Generator, accept, uniform
from ....kernels.rough import rough_exp
from ....kernels.simd import filled, fma, load, maximum, store
from ....kernels.variates import normal
from ....kernels.wide import WIDTH, lane_sum, log, search, times
from ..resolving import NONE
from .binary import LEAST_WEIGHT, BinaryTree, listing_class
from .listing import Listing
from .priors import INNER, LEAF, STRAY, TRUNK

_SUREST = 600.0
_STRAY_STEPS = 6


@routine
def draw_branches(rng: Generator, binary: BinaryTree, n_nodes: int, n_columns: int, listing: Listing) -> None:
    """Fill in the inner nodes' sums and the odds of straying, and draw each column's branch as if it did not."""
    sums, running, order = binary.sums, binary.running, binary.order
    stride = sums.shape[1] // WIDTH
    for node in order[:n_nodes]:
        log_weight = max(binary.log_weight[node], math.log(LEAST_WEIGHT))
        binary.log_prior[node] = log_weight + listing.factor_logs[listing_class(binary, node)]
    for block in range(-(-n_columns // WIDTH)):
        greatest = filled(-math.inf, WIDTH)
        for position in range(n_nodes - 1, -1, -1):
            node = order[position]
            if binary.left[node] == NONE:
                logs = load(sums, node * stride + block, WIDTH)
            else:
                logs = load(sums, binary.left[node] * stride + block, WIDTH)
                logs += load(sums, binary.right[node] * stride + block, WIDTH)
                store(sums, node * stride + block, logs)
            logs += binary.log_prior[node]
            store(running, position, logs)
            greatest = maximum(greatest, logs)
        total = filled(0.0, WIDTH)
        for position in range(n_nodes):
            total += rough_exp(load(running, position, WIDTH) - greatest)
            store(running, position, total)
        against = maximum(greatest - load(sums[NONE], block, WIDTH) - binary.log_weight[NONE], -_SUREST)
        store(binary.stray_odds, block, rough_exp(0.0 - against) / total)
        for lane in range(min(WIDTH, n_columns - block * WIDTH)):
            binary.origin[block * WIDTH + lane] = order[search(running, lane, WIDTH, n_nodes, uniform(rng))]


@routine
def reweigh_strays(
    rng: Generator, binary: BinaryTree, n_nodes: int, n_columns: int, concentrations: Floats
) -> None:
    """Metropolis steps on the strays' weight, with which columns they are summed out. For the whole tree only."""
    odds, on_tree = binary.stray_odds, 0.0
    odds[n_columns:] = 0.0
    for node in binary.order[:n_nodes]:
        on_tree += math.exp(binary.log_weight[node])
    exponent = (n_nodes + 1) // 2 * concentrations[LEAF] + (n_nodes - 3) // 2 * concentrations[INNER]
    exponent += concentrations[TRUNK] + concentrations[STRAY] + n_columns
    log_factor, current = 0.0, -math.inf
    for step in range(_STRAY_STEPS):
        tried = log_factor + (normal(rng) * 3 / 2.0**step if step else 0.0)
        factor, product = math.exp(tried), (filled(1.0, WIDTH), filled(0.0, WIDTH))
        for block in range(len(odds) // WIDTH):
            product = times(product, (fma(load(odds, block, WIDTH), factor, 1.0), filled(0.0, WIDTH)))
        proposed = lane_sum(log(product)) + concentrations[STRAY] * tried
        proposed -= exponent * math.log(on_tree + math.exp(binary.log_weight[NONE] + tried))
        if accept(rng, proposed - current):
            log_factor, current = tried, proposed
    binary.log_weight[NONE] += log_factor
    factor = math.exp(log_factor)
    for column in range(n_columns):
        odds[column] *= factor


@routine
def draw_strays(rng: Generator, binary: BinaryTree, n_columns: int) -> None:
    for column in range(n_columns):
        if uniform(rng) * (1 + binary.stray_odds[column]) > 1:
            binary.origin[column] = NONE
