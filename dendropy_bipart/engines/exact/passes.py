"""One pass over the trees, as work units that any thread of any rank can take."""

import threading
import time
from dataclasses import dataclass

import numpy as np

from ...runtime.parallel import Team, Unit
from .bounds import new_bounds
from .branches import DROPPED, EFFORT, Stack, new_stack
from .counting import count_trees
from .limits import SECONDS_PER_EFFORT, nominal_seconds_per_tree
from .memory import check_memory
from .search import search
from .summation import Summation, tally_size
from .totals import Totals, combine, no_trees
from .units import NO_SEARCH, WHOLE_SEARCH, rest_of_search, rest_of_stretch, stretches
from .walk import TAPE_LENGTH
from .weights import Columns

UNIT_SECONDS = 0.025
_HASTE = 32
"""While work is scarce, a search and then each of its pieces get this fraction of a unit's time. Most pieces are
tiny, and end here sooner than they could reach another rank."""


@dataclass(frozen=True)
class Pass:
    threshold: float
    """The log of the largest bound to drop; minus infinity to sum over every tree."""
    careful: bool

    @property
    def prunes(self) -> bool:
        return self.threshold > -np.inf

    def first_units(self, n_cells: int, workers: int) -> list[Unit]:
        return [WHOLE_SEARCH] if self.prunes else stretches(n_cells, workers)


class Worker:
    """One rank's side of a pass."""

    def __init__(self, columns: Columns, pass_: Pass, team: Team) -> None:
        self.pass_, self._team, self.weights = pass_, team, columns.weights(careful=pass_.careful)
        self._columns, self._n_cells, self._lock = columns, len(columns.log_odds), threading.Lock()
        self._bounds = new_bounds(columns) if pass_.prunes else None
        seconds = max(UNIT_SECONDS, 4e-4 * team.workers)  # So that rank 0 can keep up with the mail.
        seconds /= 3 if pass_.careful or columns.n_extreme else 1
        self.trees_per_unit = max(TAPE_LENGTH, int(seconds / nominal_seconds_per_tree(len(columns.counts))))
        self.effort_per_unit = seconds / SECONDS_PER_EFFORT
        self._start_again()

    def _start_again(self) -> None:
        self._sums: dict[int, Summation] = {}
        self._stacks: dict[int, Stack] = {}
        self._totals = no_trees(len(self.weights.values))

    def work(self, thread: int, unit: Unit, split: bool) -> tuple[list[Unit], float]:
        if thread not in self._sums:
            self._sums[thread] = Summation(self.weights, self._keep)
        summation = self._sums[thread]
        if self._bounds is None:
            count = min(unit[1], self.trees_per_unit)
            summation.add_trees(unit[0], count)
            return rest_of_stretch(unit, count, split=split), count
        if thread not in self._stacks:
            self._stacks[thread] = new_stack(self._bounds, self.pass_.threshold)
        stack = self._stacks[thread]

        def advance(piece: Unit, split: bool) -> list[Unit]:
            floor, last, *path = piece
            levels = search(stack, summation, np.array(path), floor, last, effort)
            return rest_of_search(piece, levels, split=split)

        before, effort = stack.counts[EFFORT], self.effort_per_unit / (_HASTE if split else 1)
        pieces = advance(unit, split)
        if split:
            pieces = [rest for piece in pieces for rest in advance(piece, False)]
        return pieces, float(stack.counts[EFFORT] - before)

    def add(self, one: Totals, other: Totals, places: int = 0) -> Totals:
        """Their sum, if memory allows. The plan has checked as much as one tally holds."""
        if not one.n_terms[0] and not places:
            return other
        rows, sets = one.table.shape[1] + other.table.shape[1], len(one.sets) + len(other.sets)
        size = tuple(min(count, 2**self._n_cells) for count in (rows, max(sets, places)))
        if np.greater(size, tally_size(self._n_cells)).any():
            check_memory(self._columns, self._team, *size)
        return combine(one, other)

    def _keep(self, totals: Totals, places: int) -> None:
        with self._lock:
            self._totals = self.add(self._totals, totals, places)

    def warm_up(self, thread: int) -> None:
        """Compile and allocate, with a unit that holds no tree."""
        self.work(thread, NO_SEARCH if self._bounds else (0, 0), False)
        if self._team.size > 1:
            combine(self._totals, self._totals)

    def pace(self) -> float:
        """Seconds for each tree, or each unit of effort, from trial units whose sums are thrown away."""
        n_trees, whole = count_trees(self._n_cells), (self.trees_per_unit, self.effort_per_unit)
        self.trees_per_unit, self.effort_per_unit = whole[0] // 10, whole[1] / 2
        eighths: list[Unit] = [(part * n_trees // 8, n_trees // 8 or 1) for part in range(8)]
        units = [WHOLE_SEARCH] if self._bounds else eighths
        for _ in range(2):  # The first round pays for fresh memory.
            started = time.perf_counter()
            left, amounts = zip(*(self.work(0, unit, False) for unit in units), strict=True)
            seconds = time.perf_counter() - started
            units = [unit for pieces in left for unit in pieces] or units
        self.trees_per_unit, self.effort_per_unit = whole
        self._start_again()
        return seconds / sum(amounts)

    def hand_in(self) -> tuple[Totals, float] | None:
        """Gather on rank 0 all totals and dropped bounds since the last time, and start again from zero."""
        while self._sums:
            self._keep(self._sums.popitem()[1].totals(), 0)
        mine = self._totals, float(sum(stack.counts[DROPPED] for stack in self._stacks.values()))
        self._start_again()
        return self._team.reduce(mine, lambda one, other: (self.add(one[0], other[0]), one[1] + other[1]))
