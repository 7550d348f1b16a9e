"""Drawing binary trees by merging clusters at random, the closer the likelier.

Each cluster has a profile, at first its cell's row of P. A pair's distance is the Euclidean distance of
the profiles less 10 times the sum of their smaller entries. At each step the distances are shifted and
scaled to run from 0 to 10, and a pair is drawn in proportion to exp(-distance).

Each step takes one uniform number. Those are made beforehand, so that a GPU draws the same trees.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..kernels.arrays import Floats, Indices, Ints, aligned_zeros, distinct_columns, pad_columns
from ..kernels.jit import inline, kernel
from ..kernels.lanes import lane_max
from ..kernels.rng import Generator, uniform
from ..kernels.simd import filled, fma, halves, load, maximum, store
from ..kernels.wide import WIDTH, exp, lane_sum
from .merges import Merges, OrderScratch, new_order_scratch, put_in_stack_order

SHARED, SPAN, KEEP_SMALLER = 10.0, 10.0, 0.8
ALL_EQUAL = 1e-12
"""Distances within this share of one another differ by rounding only."""


class Cells(NamedTuple):
    profiles: Floats
    """Cells by distinct columns, padded."""
    counts: Floats
    distances: Floats
    """Pair (i, j) with j < i is at i (i - 1) / 2 + j, so the pairs of the first k clusters come first."""


class Histories(NamedTuple):
    """How some trees were built."""

    rows: Merges
    """In the order of merging."""
    steps: Floats
    """For each merge: the least distance, the scale, the total weight, and the merged pair's distance."""


class _Scratch(NamedTuple):
    profiles: Floats
    distances: Floats
    weights: Floats
    nodes: Ints


def new_cells(log_odds: Floats) -> Cells:
    distinct, _, counts = distinct_columns(log_odds)
    distances = np.zeros(len(log_odds) ** 2 // 2 + WIDTH)
    cells = Cells(pad_columns(expit(distinct), WIDTH), pad_columns(counts, WIDTH), distances)
    _fill_distances(cells)
    return cells


def draw_trees(rng: Generator, cells: Cells, count: int) -> tuple[Merges, Floats]:
    """All three stages, on the CPU."""
    return trees_of(merge_clusters(cells, draw_uniforms(rng, cells, count)))


def draw_uniforms(rng: Generator, cells: Cells, count: int) -> Floats:
    """Trees by steps."""
    uniforms = np.zeros((count, len(cells.profiles) - 1))
    fill_uniforms(rng, uniforms.ravel())
    return uniforms


def merge_clusters(cells: Cells, uniforms: Floats) -> Histories:
    n_pairs, nodes = len(cells.distances), np.zeros(len(cells.profiles), np.int64)
    scratch = _Scratch(
        aligned_zeros(*cells.profiles.shape), aligned_zeros(n_pairs), aligned_zeros(n_pairs), nodes
    )
    histories = Histories(np.zeros((*uniforms.shape, 2), np.int32), np.zeros((*uniforms.shape, 4)))
    _merge_clusters(cells, uniforms, scratch, histories)
    return histories


def trees_of(histories: Histories) -> tuple[Merges, Floats]:
    """Return the trees and log q, such that 1 / q has expectation 1 for every binary tree."""
    trees, log_q = np.zeros_like(histories.rows), np.zeros(len(histories.rows))
    _fill_trees(histories, new_order_scratch(trees.shape[1] + 1), trees, log_q)
    return trees, log_q


@kernel
def fill_uniforms(rng: Generator, uniforms: Floats) -> None:
    for index in range(len(uniforms)):
        uniforms[index] = uniform(rng)


@inline
def _pair(one: int, other: int) -> int:
    high = max(one, other)
    return high * (high - 1) // 2 + min(one, other)


@inline
def _distance(first: Floats, second: Floats, counts: Floats) -> float:
    squares = smaller = filled(0.0, WIDTH)
    for row in range(len(counts) // WIDTH):
        one, other, count = load(first, row, WIDTH), load(second, row, WIDTH), load(counts, row, WIDTH)
        squares = fma((one - other) * count, one - other, squares)
        smaller = fma(one + other - maximum(one, other), count, smaller)
    return math.sqrt(lane_sum(squares)) - SHARED * lane_sum(smaller)


@kernel
def _fill_distances(cells: Cells) -> None:
    for one in range(len(cells.profiles)):
        for other in range(one):
            cells.distances[_pair(one, other)] = _distance(
                cells.profiles[one], cells.profiles[other], cells.counts
            )


@inline
def _draw_pair(share: float, n_pairs: int, scratch: _Scratch, step: Floats) -> int:
    distances, weights, n_rows = scratch.distances, scratch.weights, -(-n_pairs // WIDTH)
    for pair in range(n_pairs, n_rows * WIDTH):
        distances[pair] = distances[0]
    highest, lowest = filled(-np.inf, WIDTH), filled(-np.inf, WIDTH)
    for row in range(n_rows):
        highest = maximum(highest, load(distances, row, WIDTH))
        lowest = maximum(lowest, 0.0 - load(distances, row, WIDTH))
    least, greatest = -lane_max(maximum(*halves(lowest))), lane_max(maximum(*halves(highest)))
    scale = SPAN / (greatest - least) if greatest - least > ALL_EQUAL * abs(least) else 0.0
    for row in range(n_rows):
        store(weights, row, exp((least - load(distances, row, WIDTH)) * scale))
    for pair in range(n_pairs, n_rows * WIDTH):
        weights[pair] = 0.0
    lanes = filled(0.0, WIDTH)
    for row in range(n_rows):
        lanes += load(weights, row, WIDTH)
    total = lane_sum(lanes)
    rest, pair = share * total, 0
    while pair + WIDTH < n_pairs and rest >= lane_sum(load(weights, pair // WIDTH, WIDTH)):
        rest -= lane_sum(load(weights, pair // WIDTH, WIDTH))
        pair += WIDTH
    while pair + 1 < n_pairs and rest >= weights[pair]:
        rest -= weights[pair]
        pair += 1
    step[0], step[1], step[2], step[3] = least, scale, total, distances[pair]
    return pair


@inline
def _merge(low: int, high: int, last: int, counts: Floats, scratch: _Scratch) -> None:
    """Put the merged cluster at `low`, and move the last one to `high`."""
    profiles, distances = scratch.profiles, scratch.distances
    for row in range(len(counts) // WIDTH):
        one, other = load(profiles[low], row, WIDTH), load(profiles[high], row, WIDTH)
        larger = maximum(one, other)
        store(profiles[low], row, fma(one + other - larger, KEEP_SMALLER, larger * (1 - KEEP_SMALLER)))
        store(profiles[high], row, load(profiles[last], row, WIDTH))
    scratch.nodes[high] = scratch.nodes[last]
    for other in range(last):
        if other != high and high != last:
            distances[_pair(high, other)] = distances[_pair(last, other)]
    for other in range(last):
        if other != low:
            distances[_pair(low, other)] = _distance(profiles[low], profiles[other], counts)


@inline
def _log_q(rows: Indices, steps: Floats) -> float:
    """The product over the steps of the chance of any pair that is, sooner or later, merged."""
    log_q = 0.0
    for step in range(len(rows)):
        weight = 0.0
        for row in range(step, len(rows)):
            if max(rows[row, 0], rows[row, 1]) <= len(rows) + step:
                weight += math.exp((steps[step, 0] - steps[row, 3]) * steps[step, 1])
        log_q += math.log(weight / steps[step, 2])
    return log_q


@kernel
def _merge_clusters(cells: Cells, uniforms: Floats, scratch: _Scratch, histories: Histories) -> None:
    n_cells, nodes = len(cells.profiles), scratch.nodes
    for tree in range(len(uniforms)):
        rows, steps = histories.rows[tree], histories.steps[tree]
        for row in range(cells.profiles.size // WIDTH):
            store(scratch.profiles, row, load(cells.profiles, row, WIDTH))
        for pair in range(len(cells.distances)):
            scratch.distances[pair] = cells.distances[pair]
        for cell in range(n_cells):
            nodes[cell] = cell
        for step in range(n_cells - 1):
            live = n_cells - step
            low, high = _draw_pair(uniforms[tree, step], live * (live - 1) // 2, scratch, steps[step]), 1
            while low >= high:
                low, high = low - high, high + 1
            rows[step, 0], rows[step, 1], nodes[low] = nodes[low], nodes[high], n_cells + step
            _merge(low, high, live - 1, cells.counts, scratch)


@kernel
def _fill_trees(histories: Histories, scratch: OrderScratch, trees: Merges, log_q: Floats) -> None:
    for tree in range(len(trees)):
        log_q[tree] = _log_q(histories.rows[tree], histories.steps[tree])
        put_in_stack_order(histories.rows[tree], scratch, trees[tree])
