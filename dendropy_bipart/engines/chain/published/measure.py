"""What each kept state says about a set of cells.

For f, a state contributes the probability that the column move would choose the set, which varies far
less than whether the column is the set. Identical columns share their contributions.
"""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints
from ....kernels.bits import count_bits
from ....kernels.jit import inline, kernel
from ....kernels.simd import load, maximum, store
from ....kernels.wide import WIDTH, exp, fill_from_logs, lane_sum, log
from ..result import BETWEEN, EXPECTED, MEAN, SUPPORT, TRANSFER, WITHIN
from .column import ColumnScratch, weigh
from .data import DistinctColumns
from .state import Tree, load_state

FITS, CONFLICTS = 0, -1
"""A set fits all of a state, or conflicts with several mutations; else the one node in the way is given."""

BATCHES = 8
"""Each run is cut into this many batches."""


class LogNormalisers(NamedTuple):
    """For each state, minus the log of the total weight of the sets that a column could move to."""

    of_group: Floats
    of_sole: Floats
    """For the one mutation of an inner node, over the size of its group; by node, counted from the top."""
    sole_group: Indices


@kernel
def fill_chances(
    states: Indices,
    by_mutation: Floats,
    groups: DistinctColumns,
    tree: Tree,
    scratch: ColumnScratch,
    chances: LogNormalisers,
) -> None:
    for index, state in enumerate(states):
        load_state(tree, state)
        for group, count in enumerate(groups.counts):
            members = groups.members[groups.starts[group] : groups.starts[group + 1]]
            if count == 0:
                continue
            fill_from_logs(scratch.odds, by_mutation[members[0]], 1.0)
            first, relative, shared = np.nan, 0.0, 0
            for mutation in members:
                node = tree.place[mutation]
                if tree.top < node < tree.nowhere and tree.n_mutations[node] == 1:
                    chance = -log(weigh(tree, scratch, node))
                    chances.of_sole[index, node - tree.top] = chance - np.log(count)
                    chances.sole_group[index, node - tree.top] = group
                    first, relative = _accumulate(first, relative, chance, 1)
                else:
                    shared += 1
            if shared:
                first, relative = _accumulate(
                    first, relative, -log(weigh(tree, scratch, tree.nowhere)), shared
                )
            chances.of_group[index, group] = first + np.log(relative / count)


@inline
def _accumulate(top: float, relative: float, value: float, count: int) -> tuple[float, float]:
    """Add count * exp(value) to relative * exp(top)."""
    if relative == 0.0:
        return value, float(count)
    if value > top:
        return value, relative * np.exp(top - value) + count
    return top, relative + count * np.exp(value - top)


@kernel
def fill_comparisons(
    states: Indices,
    first: int,
    sets: Ints,
    sizes: Ints,
    tree: Tree,
    scratch: Ints,
    distance: Indices,
    obstacle: Indices,
) -> None:
    """Compare sets, as words of bits, with the states: results go to [set, first + state].

    The distance is the fewest cells by which a column of two or more differs from the set.
    """
    top, n_words = tree.top, sets.shape[1]
    size, overlap = scratch[n_words], scratch[n_words + 1]
    for index, state in enumerate(states):
        load_state(tree, state)
        n_inner, carried = tree.n_inner[0], tree.n_mutations[top:]
        for row in scratch:
            for node in range(n_inner):
                row[node] = 0
        for cell in range(top):
            scratch[cell >> 6, tree.parent[cell] - top] |= 1 << (cell & 63)
            size[tree.parent[cell] - top] += 1
        for node in range(n_inner - 1, 0, -1):
            for word in range(n_words + 1):
                scratch[word, tree.parent[top + node] - top] += scratch[word, node]
        for query, wanted in enumerate(sizes):
            for node in range(n_inner):
                overlap[node] = 0
            for word in range(n_words):
                bits, row = sets[query, word], scratch[word]
                if bits:
                    for node in range(n_inner):
                        overlap[node] += count_bits(row[node] & bits)
            nearest, in_the_way, culprit = top, 0, 0
            for node in range(1, n_inner):
                both = overlap[node]
                nearest = min(nearest, size[node] + wanted - 2 * both)
                crosses = (both > 0) & (both < size[node]) & (both < wanted)
                in_the_way += crosses * carried[node]
                culprit += crosses * node
            distance[query, first + index] = nearest
            obstacle[query, first + index] = culprit if in_the_way < 2 else CONFLICTS


@inline
def _add_batch(
    states: range,
    logs: Floats,
    cap: int,
    distance: Indices,
    obstacle: Indices,
    chances: LogNormalisers,
    sums: Floats,
) -> None:
    for state in states:
        node = obstacle[state]
        if node == FITS:
            chance = chances.of_group[state]
            for row in range(len(logs) // WIDTH):
                share = exp(maximum(load(logs, row, WIDTH) + load(chance, row, WIDTH), -1000.0))
                store(sums, row, load(sums, row, WIDTH) + share)
        elif node != CONFLICTS:
            group = chances.sole_group[state, node]
            sums[group] += np.exp(logs[group] + chances.of_sole[state, node])
        sums[SUPPORT] += distance[state] == 0
        sums[TRANSFER] += max(cap - distance[state], 0) / max(cap, 1)


@kernel
def summarise(
    sets: Indices,
    rows: Ints,
    distance: Indices,
    obstacle: Indices,
    n_runs: int,
    groups: DistinctColumns,
    chances: LogNormalisers,
    scratch: Floats,
    summaries: Floats,
) -> None:
    """Fill a summary for each set, whose comparisons are in row `rows[set]`."""
    n_groups, length = len(groups.counts), len(chances.of_group) // (n_runs * BATCHES)
    logs, batch, run_mean = scratch[0, :n_groups], scratch[1], scratch[2]
    for query, summary in enumerate(summaries):
        size = 0
        logs[:] = 0.0
        for cell, member in enumerate(sets[query]):
            size += member
            for block in range(len(groups.logs) if member else 0):
                store(logs, block, load(logs, block, WIDTH) + load(groups.logs[block], cell, WIDTH))
        cap = min(size, sets.shape[1] + 1 - size) - 1
        mean, between, within = summary[MEAN], summary[BETWEEN], summary[WITHIN]
        for run in range(n_runs):
            for part in range(BATCHES):
                batch[:] = 0.0
                first = (run * BATCHES + part) * length
                states = range(first, first + length)
                _add_batch(states, logs, cap, distance[rows[query]], obstacle[rows[query]], chances, batch)
                for block in range(len(groups.logs)):
                    batch[EXPECTED] += lane_sum(load(batch, block, WIDTH) * load(groups.counts, block, WIDTH))
                _welford(batch, 1 / length, part, run_mean, within)
            _welford(run_mean, 1.0, run, mean, between)
        for column in range(len(mean)):
            between[column] = np.sqrt(between[column] / (n_runs * (n_runs - 1)))
            within[column] = np.sqrt(within[column] / (n_runs * (BATCHES - 1) * n_runs * BATCHES))


@inline
def _welford(values: Floats, factor: float, seen: int, mean: Floats, squares: Floats) -> None:
    share = 1 / (seen + 1)
    for column in range(len(values)):
        before = mean[column] if seen else 0.0
        change = values[column] * factor - before
        mean[column] = before + change * share
        squares[column] += change * change * (1 - share)


@kernel
def fill_hashes(states: Indices, keys: Ints, nowhere: int, hashes: Ints) -> None:
    """Hash each inner node's clade as the sum of its cells' keys; by node, counted from the top."""
    top = len(keys)
    for index, state in enumerate(states):
        for cell in range(top):
            hashes[index, state[cell] - top] += keys[cell]
        for node in range(nowhere - 1, top, -1):
            if state[node] != nowhere:
                hashes[index, state[node] - top] += hashes[index, node - top]
