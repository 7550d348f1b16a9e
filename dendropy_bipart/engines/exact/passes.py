"""One pass over the trees, as work units that any thread of any rank can take."""

import functools
import itertools
import time
from dataclasses import dataclass

import numpy as np

from ...runtime.parallel import Team, Unit
from .bounds import Bounds, new_bounds
from .counting import count_trees
from .limits import nominal_seconds_per_tree
from .plan import SECONDS_PER_EFFORT
from .search import DROPPED, EFFORT, WHOLE, Search
from .summation import Summation, Totals, combine, new_totals, trimmed
from .walk import TAPE_LENGTH
from .weights import Columns

UNIT_SECONDS = 0.05
_SHARES = (0.6, 0.25, 0.1, 0.05)
"""Of a full pass, for each worker's first units: smaller ones even out the end."""


@dataclass(frozen=True)
class Pass:
    threshold: float
    """The log of the largest bound to drop; minus infinity to sum over every tree."""
    careful: bool


def first_units(pass_: Pass, n_cells: int, workers: int) -> list[Unit]:
    """The units of a new pass, the first to be dealt last. A full pass's are (first tree, count)."""
    if pass_.threshold > -np.inf:
        return [WHOLE]
    n_trees = count_trees(n_cells)
    shares = np.repeat(_SHARES, min(workers, 1 + n_trees // TAPE_LENGTH))
    cuts = [int(cut * n_trees) // TAPE_LENGTH * TAPE_LENGTH for cut in np.cumsum(shares)[:-1] / shares.sum()]
    return [
        (first, stop - first) for stop, first in itertools.pairwise(sorted({0, *cuts, n_trees}, reverse=True))
    ]


def rest_of_run(unit: Unit, done: int, *, split: bool) -> list[Unit]:
    first, count = unit[0] + done, unit[1] - done
    half = count // 2 if split and count > done / 4 else 0
    return [piece for piece in ((first + half, count - half), (first, half)) if piece[1]]


class Worker:
    """One rank's side of a pass."""

    def __init__(self, columns: Columns, pass_: Pass, team: Team, bounds: Bounds | None) -> None:
        self.pass_, self._team, self.weights = pass_, team, columns.weights(careful=pass_.careful)
        self.bounds = bounds or (new_bounds(columns, team) if pass_.threshold > -np.inf else None)
        seconds = max(UNIT_SECONDS, 4e-4 * team.workers)  # So that rank 0 can keep up with the mail.
        seconds /= 3 if pass_.careful or columns.n_extreme else 1
        self.trees_per_unit = max(TAPE_LENGTH, int(seconds / nominal_seconds_per_tree(len(columns.counts))))
        self.effort_per_unit = seconds / SECONDS_PER_EFFORT
        self._sums: dict[int, Summation] = {}
        self._searches: dict[int, Search] = {}

    def work(self, thread: int, unit: Unit, split: bool) -> tuple[list[Unit], float]:
        if thread not in self._sums:
            self._sums[thread] = Summation(self.weights)
        summation = self._sums[thread]
        if self.bounds is None:
            count = min(unit[1], self.trees_per_unit)
            summation.add_trees(unit[0], count)
            return rest_of_run(unit, count, split=split), count
        if thread not in self._searches:
            self._searches[thread] = Search(self.bounds, self.pass_.threshold)
        search = self._searches[thread]
        before = search.sums[EFFORT]
        pieces = search.work(unit, self.effort_per_unit, summation, split=split)
        return pieces, float(search.sums[EFFORT] - before)

    def pace(self, *, glance: bool) -> float:
        """Seconds for each tree, or each unit of effort, from trial units whose sums are thrown away."""
        n_trees, whole = count_trees(len(self.weights.log_odds)), (self.trees_per_unit, self.effort_per_unit)
        self.trees_per_unit, self.effort_per_unit = (1, 1.0) if glance else (whole[0] // 20, whole[1] / 5)
        units = (
            [WHOLE]
            if self.bounds
            else [(part * n_trees // 8, n_trees // 8 or 1) for part in range(1 if glance else 8)]
        )
        for _ in range(1 if glance else 2):  # The first round pays for compiling and for fresh memory.
            started = time.perf_counter()
            amount = sum(self.work(0, unit, False)[1] for unit in units)
            seconds = time.perf_counter() - started
        combine(self._sums[0].totals, new_totals(self.weights))
        (self.trees_per_unit, self.effort_per_unit), self._sums, self._searches = whole, {}, {}
        return seconds / amount

    def hand_in(self) -> tuple[Totals, float] | None:
        """Gather on rank 0 all totals and dropped bounds since the last time, and start again from zero."""
        parts = [part.totals for part in self._sums.values()] or [new_totals(self.weights)]
        dropped = float(sum(search.sums[DROPPED] for search in self._searches.values()))
        self._sums, self._searches = {}, {}
        mine = trimmed(functools.reduce(combine, parts)), dropped
        return self._team.reduce(
            mine, lambda one, other: (trimmed(combine(one[0], other[0])), one[1] + other[1])
        )
