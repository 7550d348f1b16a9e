"""Drawing the origin of each mutation on a binary tree: its branch, and whether it is stray after all."""

import math

import numpy as np

from ....kernels.arrays import Floats, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept, uniform
from ....kernels.rough import rough_exp
from ....kernels.simd import Vector, doubled, exceeds, filled, fma, load, maximum, prefetch, singled, store
from ....kernels.variates import normal
from ....kernels.wide import WIDTH, log_product, search, times
from ..resolving import NONE
from .binary import LEAST_WEIGHT, BinaryTree, count_origins, kind_at, listing_class, unless_barred
from .listing import Listing
from .priors import INNER, LEAF, STRAY, TRUNK

_SUREST, _NEVER = 600.0, -1e9
_STRAY_STEPS = 6


@routine
def _fill_log_priors(binary: BinaryTree, n_nodes: int, weighted: bool, listing: Listing) -> None:
    for node in binary.order[:n_nodes]:
        log_weight = max(binary.log_weight[node], math.log(LEAST_WEIGHT)) if weighted else 0.0
        binary.log_prior[node] = log_weight + listing.factor_logs[listing_class(binary, node)]


@inline
def _sum_block(binary: BinaryTree, n_nodes: int, block: int) -> Vector:
    """Fill in the inner nodes' sums, and `likelihoods` with the log weight of each position. Returns the greatest."""
    sums, stride, greatest = binary.sums, binary.sums.shape[1] // WIDTH, singled(filled(-math.inf, WIDTH))
    for position in range(n_nodes - 1, -1, -1):
        node = np.uint64(binary.order[np.uint64(position)])
        own, left, right = signed(node) * stride + block, binary.left[node], binary.right[node]
        prefetch(sums, own + 2, WIDTH)
        if left == NONE:
            logs = load(sums, own, WIDTH)
        else:
            logs = load(sums, left * stride + block, WIDTH) + load(sums, right * stride + block, WIDTH)
            store(sums, own, logs)
        logs += binary.log_prior[node]
        if binary.last_deletion[node] != NONE:
            logs = singled(unless_barred(binary, signed(node), block, logs, _NEVER))
        store(binary.likelihoods, position, logs)
        greatest = maximum(greatest, logs)
    return greatest


@routine
def draw_branches(rng: Generator, binary: BinaryTree, n_nodes: int, n_columns: int, listing: Listing) -> None:
    """Fill in the inner nodes' sums and the odds of straying, and draw each column's branch as if it did not."""
    running = binary.likelihoods
    _fill_log_priors(binary, n_nodes, True, listing)
    for block in range(-(-n_columns // WIDTH)):
        greatest, total = _sum_block(binary, n_nodes, block), singled(filled(0.0, WIDTH))
        for position in range(n_nodes):
            total += rough_exp(load(running, position, WIDTH) - greatest)
            store(running, position, total)
        against = maximum(
            doubled(greatest) - load(binary.sums[NONE], block, WIDTH) - binary.log_weight[NONE], -_SUREST
        )
        store(binary.stray_odds, block, rough_exp(0.0 - against) / total)
        origins, drawn = (
            binary.origin[block * WIDTH : min((block + 1) * WIDTH, n_columns)],
            running[n_nodes * WIDTH :],
        )
        for lane in range(len(origins)):
            drawn[lane] = uniform(rng)
        thresholds, positions = load(drawn, 0, WIDTH) * total, singled(filled(n_nodes - 1.0, WIDTH))
        for position in range(n_nodes - 1):
            positions -= exceeds(load(running, position, WIDTH), thresholds)
        store(drawn, 0, positions)
        for lane in range(len(origins)):
            origins[lane] = binary.order[int(drawn[lane])]


@routine
def redraw_origins(
    rng: Generator, binary: BinaryTree, n_nodes: int, n_columns: int, concentrations: Floats, listing: Listing
) -> None:
    """Column by column with the weights summed out, as a drawn weight is near 0 on most branches that are empty.

    A branch then weighs its concentration plus its other mutations. Those of the columns outside a vector are
    weighed for all its lanes at once. Fills in the inner nodes' sums.
    """
    running, likelihoods, counts, position_of = (
        binary.running,
        binary.likelihoods,
        binary.spare[1],
        binary.spare[2],
    )
    _fill_log_priors(binary, n_nodes, False, listing)
    count_origins(binary, n_columns, counts)
    binary.order[n_nodes] = NONE
    for position, node in enumerate(binary.order[: n_nodes + 1]):
        position_of[node] = position
    for block in range(-(-n_columns // WIDTH)):
        origins = binary.origin[block * WIDTH : min((block + 1) * WIDTH, n_columns)]
        for node in origins:
            counts[node] -= 1
        stray = load(binary.sums[NONE], block, WIDTH)
        greatest, total = maximum(_sum_block(binary, n_nodes, block), stray), filled(0.0, WIDTH)
        store(likelihoods, n_nodes, stray)
        for position, node in enumerate(binary.order[: n_nodes + 1]):
            likelihood = rough_exp(load(likelihoods, position, WIDTH) - greatest)
            total = fma(doubled(likelihood), concentrations[kind_at(binary, position)] + counts[node], total)
            store(likelihoods, position, likelihood)
            store(running, position, total)
        within = filled(0.0, WIDTH)
        for lane in range(len(origins)):
            store(running, n_nodes + 1, within)
            outside, later = running[n_nodes * WIDTH + lane], 0.0
            for node in origins[lane + 1 :]:
                later += likelihoods[position_of[node] * WIDTH + lane]
            rest = uniform(rng) * (outside + running[(n_nodes + 1) * WIDTH + lane] + later)
            chosen = binary.order[search(running, lane, WIDTH, n_nodes + 1, min(rest / outside, 1.0))]
            for other in range(len(origins) if rest >= outside else 0):
                if other != lane and rest >= outside:
                    chosen, rest = (
                        origins[other],
                        rest - likelihoods[position_of[origins[other]] * WIDTH + lane],
                    )
            origins[lane] = chosen
            within += load(likelihoods, position_of[chosen], WIDTH)
        for node in origins:
            counts[node] += 1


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
        proposed = log_product(product) + concentrations[STRAY] * tried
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
