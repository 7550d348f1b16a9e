"""Running the exact sum on a team: predict the time, share out the trees, gather the totals."""

import functools
import math
import time
from collections.abc import Callable

import numpy as np

from ..arrays import Floats
from ..control import Progress
from ..errors import duration
from ..parallel import Team
from ..settings import Settings
from .counting import count_trees
from .limits import check_memory, check_time, nominal_seconds_per_tree
from .normalise import normalise
from .result import ExactPosterior
from .summation import Summation, Totals, combine
from .walk import TAPE_LENGTH
from .weights import Columns, Weights

_UNIT_SECONDS = 0.05
# A job this far past the limit by the nominal cost is refused without measuring this machine.
_HOPELESS = 20


def solve(log_odds: Floats, settings: Settings, team: Team, progress: Progress) -> ExactPosterior | None:
    """Sum over all trees. Every rank calls this, and rank 0 gets the result."""
    n_cells = len(log_odds)
    columns = Columns.merge(log_odds)
    nominal = nominal_seconds_per_tree(len(columns.counts))
    if count_trees(min(n_cells, 20)) * nominal > _HOPELESS * settings.max_time * team.workers or n_cells > 16:
        check_time(n_cells, nominal, team, settings.max_time)
    check_memory(n_cells, len(columns.counts), team)
    team.from_leader(_compile)  # The other ranks then read the cache, and do not race to write it.
    deadline = time.perf_counter() + settings.max_time

    def attempt(weights: Weights, per_tree: float, stage: str) -> ExactPosterior | None:
        seconds = count_trees(n_cells) * per_tree / team.workers
        report = functools.partial(progress, f"{stage}, about {duration(max(seconds, 0.1))}")
        totals = _sum_trees(weights, n_cells, per_tree, team, report)
        return None if totals is None else normalise(totals, columns, weights, settings.tolerance)

    weights = columns.weights(careful=False)
    per_tree = team.from_leader(lambda: _seconds_per_tree(weights, n_cells, nominal))
    check_time(n_cells, per_tree, team, settings.max_time)
    result = attempt(weights, per_tree, f"Summing over {count_trees(n_cells):,} trees")
    if team.from_leader(lambda: result is not None and result.error_bound <= settings.tolerance):
        return result
    weights = columns.weights(careful=True)
    per_tree = team.from_leader(lambda: _seconds_per_tree(weights, n_cells, nominal))
    if team.from_leader(
        lambda: time.perf_counter() + count_trees(n_cells) * per_tree / team.workers > deadline
    ):
        return result
    return attempt(weights, per_tree, "The terms nearly cancel; summing again with twice the digits")


def work_units(n_trees: int, per_tree: float, workers: int) -> int:
    """How many equal runs of the walk to cut: short ones, and the same number for every worker."""
    rounds = math.ceil(n_trees * per_tree / (_UNIT_SECONDS * workers))
    return max(1, min(rounds * workers, n_trees // TAPE_LENGTH))


def _sum_trees(
    weights: Weights, n_cells: int, per_tree: float, team: Team, report: Callable[[float], None]
) -> Totals | None:
    n_trees = count_trees(n_cells)
    n_units = work_units(n_trees, per_tree, team.workers)
    mine = range(team.rank, n_units, team.size)
    sums = [Summation(weights) for _ in range(team.threads)]

    def work(thread: int, unit: int) -> None:
        first = unit * n_trees // n_units
        sums[thread].add_trees(first, (unit + 1) * n_trees // n_units - first)

    report(0.0)
    team.run(mine, work, lambda done: report(done / max(len(mine), 1)))
    return team.reduce(functools.reduce(combine, (part.totals for part in sums)), combine)


def _seconds_per_tree(weights: Weights, n_cells: int, nominal: float) -> float:
    """Time short runs spread over the walk, unless the whole job is as short."""
    n_trees = count_trees(n_cells)
    if n_trees * nominal < 0.5:
        return nominal
    count = min(max(TAPE_LENGTH, int(0.002 / nominal)), n_trees // 32 + 1)
    trial = Summation(weights)
    for _ in range(2):  # The first round pays for touching fresh memory.
        started = time.perf_counter()
        for part in range(8):
            trial.add_trees((2 * part + 1) * n_trees // 16, count)
    return (time.perf_counter() - started) / (8 * count)


@functools.cache
def _compile() -> None:
    columns = Columns.merge(np.zeros((2, 1)))
    weights = columns.weights(careful=False)
    trial = Summation(weights)
    trial.add_trees(0, 1)
    normalise(combine(trial.totals, Summation(weights).totals), columns, weights, 1.0)
