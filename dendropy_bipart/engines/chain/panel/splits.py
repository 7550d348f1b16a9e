"""Proposing a new node under an old one, with the cells that it takes summed out.

If it takes s of the d children, cells among them, the prior changes by

    Gamma(d) / (Gamma(d - 1/2) sqrt(pi))  times the integral of  x^(s - 3/2) (1 - x)^(d - s - 1/2) dx.

Given the *fraction* x and which nodes join, the cells join independently. The fraction is proposed near the best
one, and each proposal gets its importance weight.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Ints, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rng import Generator, uniform
from ....kernels.rough import rough_exp, softplus
from ....kernels.simd import exceeds, filled, fma, load, maximum, store
from ....kernels.variates import log_add, log_beta, log_beta_density
from ..resolving import NONE
from .clones import Clones, degree_of
from .gains import BOTH, Gains

_FITTED, _TINY = 0.65, 0.25
"""The shares of fractions from near the best one, and from near 1 / d. The rest come from the arcsine law."""
_SUREST_CHILD = 7.0


class Splits(NamedTuple):
    """One proposal for each node."""

    joins: Bools
    """By node: whether it joins the proposal of its parent."""
    n_joined: Ints
    hazards: Floats
    half_hazards: Floats
    """By slot, and by doublet: minus the log of the chance of staying. For two halves on one node, the second
    has its hazard if the first stays, and then that if it joins."""
    total_hazard: Floats
    slot_joins: Bools
    half_joins: Bools


def new_splits(gains: Gains) -> Splits:
    room, n_slots, n_cells = len(gains.of_node), len(gains.of_single), len(gains.doublets)
    return Splits(
        joins=np.zeros(room, bool),
        n_joined=np.zeros(room, np.int64),
        hazards=aligned_zeros(n_slots),
        half_hazards=np.zeros((n_cells, 3)),
        total_hazard=np.zeros(room),
        slot_joins=np.zeros(n_slots, bool),
        half_joins=np.zeros((n_cells, 2), bool),
    )


@routine
def _fit_fraction(gains: Gains, node: int, odds: Floats) -> tuple[float, float]:
    """A beta distribution a little wider than the likelihood of the single cells times the arcsine law."""
    start, stop = gains.first_block[node], -(-gains.filled_to[node] // LANES)
    n_single, favoured = gains.filled_to[node] - start * LANES, filled(0.0, LANES)
    for block in range(start, stop):
        gain = load(gains.of_single, block, LANES)
        store(odds, block, rough_exp(0.0 - maximum(0.0 - gain, -200.0)))
        favoured += exceeds(gain, 0.0)
    lead = (lane_sum(favoured) + 0.5) / (n_single - lane_sum(favoured) + 0.5)
    fraction = curvature = 0.5
    for _ in range(10):
        fraction, slopes, squares = lead / (1 + lead), filled(0.0, LANES), filled(0.0, LANES)
        for block in range(start, stop):
            joining = load(odds, block, LANES) * lead
            excess = joining / (joining + 1.0) - fraction
            slopes, squares = slopes + excess, fma(excess, excess, squares)
        slope = lane_sum(slopes) + 0.5 - fraction
        curvature = lane_sum(squares) + 0.5 * (1 - fraction) ** 2 + 0.5 * fraction**2
        if slope**2 < 0.2 * curvature:
            break
        lead = lead * (1 + slope / curvature) if slope > 0 else lead / (1 - slope / curvature)
    return 0.8 * curvature / (1 - fraction), 0.8 * curvature / fraction


@routine
def _draw_fraction(
    rng: Generator, gains: Gains, node: int, degree: int, taken: int, splits: Splits
) -> tuple[float, float, float]:
    """log x, log(1 - x), and the log density with which logit x is proposed."""
    first, second = _fit_fraction(gains, node, splits.hazards)
    choice = uniform(rng)
    if taken:
        above, beneath = log_beta(rng, taken - 0.5, degree - taken + 0.5)
    elif choice < _FITTED:
        above, beneath = log_beta(rng, first, second)
    else:
        above, beneath = log_beta(rng, 0.5, float(degree) if choice < _FITTED + _TINY else 0.5)
    density = log_add(
        math.log(_FITTED) + log_beta_density(first, second, above, beneath),
        math.log(_TINY) + log_beta_density(0.5, float(degree), above, beneath),
    )
    return above, beneath, log_add(density, math.log((1 - _FITTED - _TINY) / math.pi) + (above + beneath) / 2)


@routine
def _fill_hazards(gains: Gains, node: int, logit: float, splits: Splits) -> float:
    start, stop, total = gains.first_block[node], -(-gains.filled_to[node] // LANES), filled(0.0, LANES)
    for block in range(start, stop):
        store(splits.hazards, block, softplus(load(gains.of_single, block, LANES) + logit))
    splits.hazards[gains.filled_to[node] : stop * LANES] = 0.0
    for block in range(start, stop):
        total += load(splits.hazards, block, LANES)
    of_halves, entry = 0.0, gains.first_half[node]
    while entry != NONE:
        doublet, half = entry >> 1, entry & 1
        own, hazards, side = (
            gains.of_doublet[doublet],
            splits.half_hazards[doublet],
            gains.sides[doublet, 1 - half],
        )
        gain = own[half]
        if gains.nodes[doublet, 1 - half] == node:
            hazards[1], hazards[BOTH] = softplus(own[1] + logit), softplus(own[BOTH] - own[0] + logit)
            gain, of_halves = gain + hazards[BOTH] - hazards[1], of_halves + hazards[1]
        elif gains.sides[doublet, half] == NONE and splits.joins[side]:
            gain = own[BOTH] - own[1 - half]
        hazards[half] = softplus(gain + logit)
        of_halves, entry = of_halves + hazards[half], gains.next_half[entry]
    return lane_sum(total) + of_halves


@routine
def weigh_split(rng: Generator, clones: Clones, gains: Gains, node: int, taken: int, splits: Splits) -> float:
    """The log weight of a proposal, but for its marks' prior.

    If `taken` is not 0 the proposal is the dissolved node, which had that many children, and its `joins` are set.
    """
    degree, n_joined = degree_of(clones, node), 0
    above, beneath, density = _draw_fraction(rng, gains, node, degree, taken, splits)
    total, child = (
        math.lgamma(degree) - math.lgamma(degree - 0.5) - math.log(math.pi) / 2 - density,
        clones.first_child[node],
    )
    while child != NONE:
        logit = min(max(gains.of_node[child] + above - beneath, -_SUREST_CHILD), _SUREST_CHILD)
        log_staying = -softplus(logit)
        if not taken:
            splits.joins[child] = uniform(rng) >= math.exp(log_staying)
        total -= log_staying + splits.joins[child] * (logit - gains.of_node[child])
        n_joined, child = n_joined + splits.joins[child], clones.next_sibling[child]
    doublet = gains.first_fork[node]
    while doublet != NONE:
        if splits.joins[gains.sides[doublet, 0]] and splits.joins[gains.sides[doublet, 1]]:
            total += (
                gains.of_doublet[doublet, BOTH] - gains.of_doublet[doublet, 0] - gains.of_doublet[doublet, 1]
            )
        doublet = gains.next_fork[doublet]
    hazard = splits.total_hazard[node] = _fill_hazards(gains, node, above - beneath, splits)
    splits.n_joined[node] = n_joined
    total += hazard + (n_joined - 0.5) * above + (degree - n_joined + 0.5) * beneath
    return total if n_joined else total + math.log(-math.expm1(-hazard)) if hazard > 0 else -math.inf


@inline
def _wait(rng: Generator) -> float:
    return -math.log(1 - uniform(rng))


@routine
def draw_members(rng: Generator, clones: Clones, gains: Gains, node: int, spare: int, splits: Splits) -> bool:
    """Draw the cells of a proposal, at least one if no node joins it, and describe it in the node `spare`.

    Returns whether a tree can have it.
    """
    n_joined, n_single, n_halves, cell_sum = splits.n_joined[node], 0, 0, 0
    rest = _wait(rng) if n_joined else -math.log1p(uniform(rng) * math.expm1(-splits.total_hazard[node]))
    start, stop = gains.first_block[node] * LANES, gains.filled_to[node]
    splits.slot_joins[start:stop] = False
    for block in range(gains.first_block[node], -(-stop // LANES)):
        hazard = lane_sum(load(splits.hazards, block, LANES))
        if hazard <= rest:
            rest -= hazard
            continue
        for slot in range(block * LANES, (block + 1) * LANES):
            rest -= splits.hazards[slot]
            if rest < 0:
                splits.slot_joins[slot], rest = True, _wait(rng)
                n_single, cell_sum = n_single + 1, cell_sum + gains.cell_at[slot]
    entry = gains.first_half[node]
    while entry != NONE:
        doublet, joined = entry >> 1, False
        for half in range(entry & 1, 1 + (gains.nodes[doublet, 1] == node)):
            rest -= splits.half_hazards[doublet, BOTH if joined else half]
            joined = splits.half_joins[doublet, half] = rest < 0
            if joined:
                n_halves, cell_sum, rest = n_halves + 1, cell_sum + gains.doublets[doublet], _wait(rng)
        entry = gains.next_half[entry]
    n_halves += n_single
    clones.size[spare], clones.single_under[spare], clones.cell_sum[spare] = n_halves, n_single, cell_sum
    child = clones.first_child[node]
    while child != NONE:
        clones.size[spare] += splits.joins[child] * clones.size[child]
        clones.single_under[spare] += splits.joins[child] * clones.single_under[child]
        child = clones.next_sibling[child]
    return (n_halves > 0 or n_joined > 1) and n_halves + n_joined < degree_of(clones, node)
