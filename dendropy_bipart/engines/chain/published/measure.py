"""What each kept state says about a set of cells.

For f, a state contributes the probability that the column move would choose the set, which varies far
less than whether the column is the set. Identical columns share their contributions.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints
from ....kernels.jit import inline, kernel
from ....kernels.simd import load, maximum, store
from ....kernels.wide import WIDTH, exp, fill_from_logs, lane_sum, log
from ..state import Tree, load_state
from ..summaries import BATCHES, Average, Summaries
from .column import ColumnScratch, weigh
from .comparisons import CONFLICTS, FITS, Comparisons
from .data import DistinctColumns


class LogNormalisers(NamedTuple):
    """For each state, minus the log of the total weight of the sets that a column could move to."""

    of_column: Floats
    """By distinct column."""
    of_sole: Floats
    """For the one mutation of an inner node, over the number of its like; by node, counted from the root."""
    sole_column: Indices
    """That mutation's distinct column."""


class SummaryScratch(NamedTuple):
    log_weights: Floats
    """Of the set in hand, in each distinct column."""
    batch: Summaries[Floats]
    """Sums over a batch."""
    run: Summaries[Floats]
    """Means over a run."""


def widths(columns: DistinctColumns) -> Summaries[int]:
    """How many numbers each quantity has for one set."""
    return Summaries(probability=len(columns.counts), expected=1, support=1, transfer=1)


def new_summary_scratch(columns: DistinctColumns) -> SummaryScratch:
    batch, run = (Summaries(*map(np.zeros, widths(columns))) for _ in range(2))
    return SummaryScratch(np.zeros(len(columns.counts)), batch, run)


@kernel
def fill_normalisers(
    states: Indices,
    by_mutation: Floats,
    columns: DistinctColumns,
    tree: Tree,
    scratch: ColumnScratch,
    normalisers: LogNormalisers,
) -> None:
    for index, state in enumerate(states):
        load_state(tree, state)
        for column, count in enumerate(columns.counts):
            members = columns.members[columns.starts[column] : columns.starts[column + 1]]
            if count == 0:
                continue
            fill_from_logs(scratch.odds, by_mutation[members[0]], 1.0)
            largest, relative, shared = np.nan, 0.0, 0
            for mutation in members:
                node = tree.place[mutation]
                if tree.root < node < tree.nowhere and tree.n_mutations[node] == 1:
                    normaliser = -log(weigh(tree, scratch, node))
                    normalisers.of_sole[index, node - tree.root] = normaliser - np.log(count)
                    normalisers.sole_column[index, node - tree.root] = column
                    largest, relative = _accumulate(largest, relative, normaliser, 1)
                else:
                    shared += 1
            if shared:
                normaliser = -log(weigh(tree, scratch, tree.nowhere))
                largest, relative = _accumulate(largest, relative, normaliser, shared)
            normalisers.of_column[index, column] = largest + np.log(relative / count)


@inline
def _accumulate(largest: float, relative: float, value: float, count: int) -> tuple[float, float]:
    """Add count * exp(value) to relative * exp(largest)."""
    if relative == 0.0:
        return value, float(count)
    if value > largest:
        return value, relative * np.exp(largest - value) + count
    return largest, relative + count * np.exp(value - largest)


@inline
def _weigh_set(members: Bools, columns: DistinctColumns, logs: Floats) -> int:
    """Sum the set's log-odds in each column, and return its size."""
    size = 0
    logs[:] = 0.0
    for cell, member in enumerate(members):
        size += member
        for block in range(len(columns.logs) if member else 0):
            store(logs, block, load(logs, block, WIDTH) + load(columns.logs[block], cell, WIDTH))
    return size


@inline
def _sum_batch(
    states: range,
    cap: int,
    distance: Indices,
    obstacle: Indices,
    counts: Floats,
    normalisers: LogNormalisers,
    scratch: SummaryScratch,
) -> None:
    """`cap` is the distance at which the transfer support falls to 0."""
    logs, batch, sums = scratch.log_weights, scratch.batch, scratch.batch.probability
    sums[:] = 0.0
    expected = support = transfer = 0.0
    for state in states:
        node = obstacle[state]
        if node == FITS:
            normaliser = normalisers.of_column[state]
            for row in range(len(logs) // WIDTH):
                share = exp(maximum(load(logs, row, WIDTH) + load(normaliser, row, WIDTH), -1000.0))
                store(sums, row, load(sums, row, WIDTH) + share)
        elif node != CONFLICTS:
            column = normalisers.sole_column[state, node]
            sums[column] += np.exp(logs[column] + normalisers.of_sole[state, node])
        support += distance[state] == 0
        transfer += max(cap - distance[state], 0) / max(cap, 1)
    for row in range(len(logs) // WIDTH):
        expected += lane_sum(load(sums, row, WIDTH) * load(counts, row, WIDTH))
    batch.expected[0], batch.support[0], batch.transfer[0] = expected, support, transfer


@kernel
def summarise(
    sets: Bools,
    rows: Ints,
    compared: Comparisons,
    n_runs: int,
    columns: DistinctColumns,
    normalisers: LogNormalisers,
    scratch: SummaryScratch,
    summaries: Summaries[Average],
) -> None:
    """Fill the summaries, which start as zeros. A set's comparisons are in row `rows[set]`."""
    length = len(normalisers.of_column) // (n_runs * BATCHES)
    for index, members in enumerate(sets):
        size = _weigh_set(members, columns, scratch.log_weights)
        cap = min(size, len(members) + 1 - size) - 1
        distance, obstacle = compared.distance[rows[index]], compared.obstacle[rows[index]]
        for run in range(n_runs):
            for batch in range(BATCHES):
                first = (run * BATCHES + batch) * length
                states = range(first, first + length)
                _sum_batch(states, cap, distance, obstacle, columns.counts, normalisers, scratch)
                for quantity in range(len(summaries)):
                    within = summaries[quantity].within[index]
                    _welford(scratch.batch[quantity], 1 / length, batch, scratch.run[quantity], within)
            for quantity in range(len(summaries)):
                average = summaries[quantity]
                _welford(scratch.run[quantity], 1.0, run, average.mean[index], average.between[index])
        for average in summaries:
            _to_standard_errors(average.between[index], n_runs * (n_runs - 1))
            _to_standard_errors(average.within[index], n_runs * (BATCHES - 1) * n_runs * BATCHES)


@inline
def _welford(values: Floats, factor: float, seen: int, mean: Floats, squares: Floats) -> None:
    share = 1 / (seen + 1)
    for column in range(len(values)):
        before = mean[column] if seen else 0.0
        change = values[column] * factor - before
        mean[column] = before + change * share
        squares[column] += change * change * (1 - share)


@inline
def _to_standard_errors(squares: Floats, divisor: int) -> None:
    for column in range(len(squares)):
        squares[column] = np.sqrt(squares[column] / divisor)
