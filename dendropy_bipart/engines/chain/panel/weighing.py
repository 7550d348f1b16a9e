"""Weighing all nodes for a vector of cells.

Gamma(d - 1/2) is the integral of w^(d - 3/2) exp(-w), so given a weight w for each node, cells choose their nodes
independently.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, aligned_zeros
from ....kernels.bits import lowest_bit
from ....kernels.jit import routine
from ....kernels.lanes import LANES
from ....kernels.rng import Generator, uniform
from ....kernels.rough import rough_exp
from ....kernels.simd import exceeds, filled, fma, load, maximum, store, where_bit
from ....kernels.variates import log_gamma
from .clones import Clones, degree_of, genotype_word

NEVER = -1e9
"""The log of a weight of 0."""


class Weighing(NamedTuple):
    log_weights: Floats
    changes_end: Ints
    changed: Ints
    signs: Floats
    """For the nodes in order, the mutations that each gains (1) or loses (-1)."""
    log_odds: Floats
    """This and the rest hold vectors for the cells in hand. The caller fills in the first two."""
    other_half: Ints
    other_lanes: Floats
    """The genotype of the cell's other half as words of bits, and the same memory for `where_bit`."""
    sums: Floats
    running: Floats
    greatest: Floats
    """The running totals of the weights by position in the order, over exp(greatest)."""
    positions: Floats


def new_weighing(clones: Clones) -> Weighing:
    (room, n_words), n_mutations = clones.arisen.shape, len(clones.deletion)
    other_lanes = aligned_zeros(n_words, LANES)
    return Weighing(
        log_weights=np.zeros(room),
        changes_end=np.zeros(room, np.int64),
        changed=np.zeros(2 * n_mutations, np.int64),
        signs=np.zeros(2 * n_mutations),
        log_odds=aligned_zeros(n_mutations, LANES),
        other_half=other_lanes.view(np.int64),
        other_lanes=other_lanes,
        sums=aligned_zeros(room, LANES),
        running=aligned_zeros(room, LANES),
        greatest=aligned_zeros(LANES),
        positions=aligned_zeros(LANES),
    )


@routine
def draw_weights(rng: Generator, clones: Clones, weighing: Weighing) -> None:
    count = 0
    for position, node in enumerate(clones.order[: clones.n_nodes[0]]):
        weighing.log_weights[node] = log_gamma(rng, degree_of(clones, node) - 0.5)
        for word in range(clones.arisen.shape[1]):
            own = genotype_word(clones, node, word)
            changed = own ^ genotype_word(clones, clones.parent[node], word)
            while changed:
                bit = changed & -changed
                weighing.changed[count] = 64 * word + lowest_bit(changed)
                weighing.signs[count] = 1.0 if own & bit else -1.0
                count, changed = count + 1, changed ^ bit
        weighing.changes_end[position] = count


@routine
def weigh_nodes(clones: Clones, log_absent: float, weighing: Weighing) -> None:
    """After the nodes comes being on none, with the weight exp(log_absent)."""
    sums, running, n_nodes, change = weighing.sums, weighing.running, clones.n_nodes[0], 0
    greatest = filled(log_absent, LANES)
    store(running, n_nodes, greatest)
    for position in range(n_nodes):
        node = clones.order[position]
        total = load(sums, clones.parent[node], LANES) if position else filled(0.0, LANES)
        while change < weighing.changes_end[position]:
            mutation = weighing.changed[change]
            gained = fma(load(weighing.log_odds, mutation, LANES), weighing.signs[change], total)
            total = where_bit(load(weighing.other_lanes, mutation >> 6, LANES), mutation, total, gained)
            change += 1
        store(sums, node, total)
        total += weighing.log_weights[node]
        store(running, position, total)
        greatest = maximum(greatest, total)
    total = filled(0.0, LANES)
    for position in range(n_nodes + 1):
        total += rough_exp(load(running, position, LANES) - greatest)
        store(running, position, total)
    store(weighing.greatest, 0, greatest)


@routine
def draw_positions(rng: Generator, n_nodes: int, weighing: Weighing) -> None:
    for lane in range(LANES):
        weighing.positions[lane] = uniform(rng)
    threshold = load(weighing.running, n_nodes, LANES) * load(weighing.positions, 0, LANES)
    chosen = filled(0.0, LANES)
    for position in range(n_nodes):
        chosen += exceeds(threshold, load(weighing.running, position, LANES))
    store(weighing.positions, 0, chosen)
