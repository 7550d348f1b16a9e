"""Estimating what a search will cost and drop, from a random sample of its branches.

It goes down a few cells at a time with a beam of runs, each standing for those left out. Runs with
large bounds have large subtrees, so they are sampled more often.
"""

from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats, Ints
from ...kernels.jit import kernel
from ...kernels.membership import without_highest
from .bounds import Bounds
from .branches import DROPPED, EFFORT, Stack, finishes, new_stack, next_choice, replay, take_run

_CELLS = 4
_DEPTH, _UNDECIDED, _PATH = 0, 1, 2
"""The row of a run: its level, its undecided cells, and its path, which ends in its first choice."""


class Survey(NamedTuple):
    effort: float
    dropped: float
    """The dropped bounds over the threshold."""
    trees: float
    """Those kept."""
    own_effort: float
    """What the survey took."""


_EFFORT, _DROPPED, _TREES, _OWN_EFFORT = range(4)


def survey(bounds: Bounds, threshold: float, beam: int, most_effort: float) -> Survey:
    """Gives up once the estimate passes `most_effort`."""
    stack, rng, totals = new_stack(bounds, threshold), np.random.default_rng(0), np.zeros(4)
    found = np.zeros((beam << _CELLS, _PATH + len(stack.levels)), np.int64)
    found_weights, margins = np.zeros((2, len(found)))
    runs, weights = found[:1].copy(), np.ones(1)
    runs[0, _UNDECIDED] = -1
    while len(runs) and totals[_EFFORT] <= most_effort:
        count = _divide(stack, runs, weights, found, found_weights, margins, totals)
        sizes = found_weights[:count] * (2 + margins[:count]) ** 3
        priorities = sizes / (1 - rng.random(count))
        cut = np.sort(priorities)[-beam - 1] if count > beam else 0.0
        chosen = np.flatnonzero(priorities > cut)
        runs, weights = found[chosen], found_weights[chosen] * np.maximum(1.0, cut / sizes[chosen])
    return Survey(*totals.tolist())


@kernel
def _divide(
    stack: Stack,
    runs: Ints,
    weights: Floats,
    found: Ints,
    found_weights: Floats,
    margins: Floats,
    totals: Floats,
) -> int:
    """Decide more cells of each run, and return how many of the shorter runs are kept and go on."""
    count = depth = 0
    for index, run in enumerate(runs):
        path, known = run[_PATH : _PATH + run[_DEPTH] + 1], 0
        while known < min(depth, run[_DEPTH]) and stack.levels[known].cursor == path[known]:
            known += 1
        replay(stack, path, known)
        depth, first = run[_DEPTH], path[-1]
        level = stack.levels[depth]
        others = level.rest & (level.rest - 1)
        undecided = shortest = run[_UNDECIDED] & others
        for _ in range(_CELLS):
            shortest = without_highest(shortest)
        level.cursor = (first - 1) & others if first else -1
        stack.counts[EFFORT] = stack.counts[DROPPED] = 0.0
        while 0 <= next_choice(level) <= first | undecided:
            margin = take_run(stack, depth, without_highest(undecided), shortest)
            if margin < 0:
                continue
            if not shortest and finishes(level):
                totals[_TREES] += weights[index]
                continue
            child = found[count]
            for field in range(_PATH + depth):
                child[field] = run[field]
            child[_PATH + depth], child[_PATH + depth + 1] = level.cursor ^ shortest, 0
            child[_DEPTH], child[_UNDECIDED] = (depth, shortest) if shortest else (depth + 1, -1)
            found_weights[count], margins[count], count = weights[index], margin, count + 1
        totals[_EFFORT] += weights[index] * stack.counts[EFFORT]
        totals[_DROPPED] += weights[index] * stack.counts[DROPPED]
        totals[_OWN_EFFORT] += stack.counts[EFFORT]
    return count
