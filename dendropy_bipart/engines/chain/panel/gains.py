"""What each cell and each node of a panel would gain in log-likelihood by lying under some marks.

The marks have been taken off the tree. If that left their node bare it is *dissolved*: its cells still bear its
number, but count for its parent.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints, aligned_zeros, signed
from ....kernels.jit import routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rough import rough_log
from ....kernels.simd import filled, load, maximum, store
from ..resolving import NONE
from .clones import FREE, Clones, has_bit, has_mutation
from .data import PanelData
from .entries import Entries, fill_odds_ratios, n_blocks_of
from .panel import Panel

BOTH = 2


class Gains(NamedTuple):
    arises: Bools
    is_erased: Bools
    """What the marks do to each mutation."""
    sorted_from: Ints
    sorted_to: Ints
    first_block: Ints
    filled_to: Ints
    cell_at: Indices
    of_single: Floats
    """The single cells lie in *slots*, sorted by node. Each node starts a vector, and pads its last with 0.

    The `sorted` ranges are of the tree with all its marks."""
    n_doublets: Ints
    doublets: Ints
    nodes: Ints
    sides: Ints
    """For each half: its node, and which child of the halves' last common node holds it, if any."""
    of_doublet: Floats
    """If the first half is under the marks, if the second is, and if `BOTH` are."""
    first_half: Ints
    next_half: Ints
    first_fork: Ints
    next_fork: Ints
    """Linked lists by node: the halves (2 doublet + half) that hang from it, and the doublets that part at it."""
    of_node: Floats
    at_best: Floats
    """Of the node's subtree, and a bound on that of any part of it."""
    outside: Bools
    inside: Bools
    log_odds: Floats


def new_gains(data: PanelData, clones: Clones) -> Gains:
    room, n_cells = len(clones.parent), data.n_cells
    n_slots = 2 * data.calls.shape[1] + LANES * room
    return Gains(
        arises=np.zeros(data.n_mutations, bool),
        is_erased=np.zeros(data.n_mutations, bool),
        sorted_from=np.zeros(room, np.int64),
        sorted_to=np.zeros(room, np.int64),
        first_block=np.zeros(room, np.int64),
        filled_to=np.zeros(room, np.int64),
        cell_at=np.zeros(n_slots, np.uint32),
        of_single=aligned_zeros(n_slots),
        n_doublets=np.zeros(1, np.int64),
        doublets=np.zeros(n_cells, np.int64),
        nodes=np.zeros((n_cells, 2), np.int64),
        sides=np.zeros((n_cells, 2), np.int64),
        of_doublet=np.zeros((n_cells, 3)),
        first_half=np.zeros(room, np.int64),
        next_half=np.zeros(2 * n_cells, np.int64),
        first_fork=np.zeros(room, np.int64),
        next_fork=np.zeros(n_cells, np.int64),
        of_node=np.zeros(room),
        at_best=np.zeros(room),
        outside=np.zeros(room, bool),
        inside=np.zeros(room, bool),
        log_odds=aligned_zeros(data.calls.shape[1]),
    )


@routine
def sort_cells(panel: Panel, gains: Gains) -> None:
    """To be called whenever a cell has moved."""
    halves, n_blocks, n_doublets = panel.halves, 0, 0
    for node in range(len(gains.sorted_to)):
        gains.sorted_from[node] = gains.sorted_to[node] = n_blocks * LANES
        n_blocks += -(-panel.clones.n_single[node] // LANES) if panel.clones.parent[node] != FREE else 0
    for cell in range(halves.shape[1]):
        own = np.uint32(halves[0, cell])
        slot, is_single = gains.sorted_to[own], halves[1, cell] == NONE
        if is_single:
            gains.cell_at[np.uint32(slot)], gains.sorted_to[own] = cell, slot + 1
        else:
            gains.doublets[n_doublets], n_doublets = cell, n_doublets + 1
    gains.n_doublets[0] = n_doublets


@routine
def _lay_out(panel: Panel, dissolved: int, into: int, gains: Gains) -> None:
    """The cells of a dissolved node and of its parent are copied to the slots after all the others."""
    clones, cell_at = panel.clones, gains.cell_at
    for node in clones.order[: clones.n_nodes[0]]:
        start, stop = gains.sorted_from[node], gains.sorted_to[node]
        if node == into:
            start = stop = gains.sorted_to[NONE]
            for part in (into, dissolved):
                cells, copies = cell_at[gains.sorted_from[part] : gains.sorted_to[part]], cell_at[stop:]
                for slot in range(len(cells)):
                    copies[slot] = cells[slot]
                stop += len(cells)
        gains.first_block[node], gains.filled_to[node] = start // LANES, stop
        gains.of_single[start : stop + -stop % LANES] = 0.0
    for doublet in range(gains.n_doublets[0]):
        for half in range(2):
            node = panel.halves[half, gains.doublets[doublet]]
            gains.nodes[doublet, half] = into if node == dissolved else node
    gains.of_doublet[: gains.n_doublets[0]] = 0.0


@routine
def _add_column(clones: Clones, mutation: int, gains: Gains) -> None:
    outside, inside, log_odds = gains.outside, gains.inside, gains.log_odds
    for node in clones.order[: clones.n_nodes[0]]:
        outside[node] = has_mutation(clones, node, mutation)
        inside[node] = (gains.arises[mutation] or has_bit(clones.arisen, node, mutation)) and not (
            gains.is_erased[mutation] or has_bit(clones.erased, node, mutation)
        )
        if inside[node] != outside[node]:
            sign, start, stop = (
                1.0 if inside[node] else -1.0,
                gains.first_block[node] * LANES,
                gains.filled_to[node],
            )
            of_single, cell_at = gains.of_single[start:stop], gains.cell_at[start:stop]
            for slot in range(len(of_single)):
                of_single[slot] += sign * log_odds[cell_at[slot]]
    for doublet in range(gains.n_doublets[0]):
        first, second = gains.nodes[doublet, 0], gains.nodes[doublet, 1]
        entry, before = log_odds[gains.doublets[doublet]], signed(outside[first] | outside[second])
        gains.of_doublet[doublet, 0] += entry * (signed(inside[first] | outside[second]) - before)
        gains.of_doublet[doublet, 1] += entry * (signed(outside[first] | inside[second]) - before)
        gains.of_doublet[doublet, BOTH] += entry * (signed(inside[first] | inside[second]) - before)


@routine
def _add_doublets(clones: Clones, gains: Gains) -> None:
    for doublet in range(gains.n_doublets[0]):
        first, second, first_side, second_side = gains.nodes[doublet, 0], gains.nodes[doublet, 1], NONE, NONE
        own = gains.of_doublet[doublet]
        for half in range(1 + (first != second)):
            node = gains.nodes[doublet, half]
            gains.next_half[2 * doublet + half], gains.first_half[node] = (
                gains.first_half[node],
                2 * doublet + half,
            )
            gains.at_best[node] += max(own[0], own[1], own[BOTH], 0.0)
        gains.of_node[first] += own[0]
        gains.of_node[second] += own[1]
        while first != second:
            if clones.depth[first] > clones.depth[second]:
                first, first_side = clones.parent[first], first
            else:
                second, second_side = clones.parent[second], second
        gains.of_node[first] += own[BOTH] - own[0] - own[1]
        gains.sides[doublet, 0], gains.sides[doublet, 1] = first_side, second_side
        if first_side != NONE and second_side != NONE:
            gains.next_fork[doublet], gains.first_fork[first] = gains.first_fork[first], doublet


@routine
def fill_gains(
    panel: Panel, data: PanelData, entries: Entries, dissolved: int, into: int, gains: Gains
) -> float:
    """Returns the log-likelihood of the last column that the marks touch, if no cell had its mutation."""
    clones, log_empty = panel.clones, 0.0
    _lay_out(panel, dissolved, into, gains)
    for mutation in range(data.n_mutations):
        if gains.arises[mutation] or (gains.is_erased[mutation] and clones.place[mutation] != NONE):
            log_empty = fill_odds_ratios(data, entries, mutation, gains.log_odds)
            for block in range(n_blocks_of(data)):
                store(gains.log_odds, block, rough_log(load(gains.log_odds, block, LANES)))
            _add_column(clones, mutation, gains)
    for node in clones.order[: clones.n_nodes[0]]:
        total = best = filled(0.0, LANES)
        for block in range(gains.first_block[node], -(-gains.filled_to[node] // LANES)):
            gain = load(gains.of_single, block, LANES)
            total, best = total + gain, best + maximum(gain, 0.0)
        gains.of_node[node], gains.at_best[node] = lane_sum(total), lane_sum(best)
        gains.first_half[node] = gains.first_fork[node] = NONE
    _add_doublets(clones, gains)
    for position in range(clones.n_nodes[0] - 1, 0, -1):
        node = clones.order[position]
        gains.of_node[clones.parent[node]] += gains.of_node[node]
        gains.at_best[clones.parent[node]] += gains.at_best[node]
    return log_empty
