"""One batch scorer over two back ends."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..kernels.arrays import Floats, Ints, round_up
from ..model.cell_sets import CellSets
from .card import Card
from .cpu import CpuBackend
from .draw import Cells, Histories
from .gpu import GpuBackend
from .merges import Merges
from .neighbours import neighbour_count
from .tables import BLOCK, Sets, Tables

_BATCH_TREES, _BATCH_NEIGHBOURS, _BATCH_LOGS = 4096, 1_000_000, 4_000_000_000
"""The last is a few seconds on one core."""


class Backend(Protocol):
    name: str
    tables: Tables

    def run(self, trees: Merges, sets: Sets, offsets: Floats) -> tuple[Floats, Floats]:
        """Return log CM of each tree, and for each row of `sets` the sums of w / s and, last, of the support.

        A tree counts exp(log CM + offset) times, unless that leaves the range of a double.
        """

    def around(self, trees: Merges) -> Floats:
        """Binary trees by their neighbours: log CM, found from the parent tree alone."""

    def merger(self, cells: Cells) -> Callable[[Floats], Histories]:
        """`draw.merge_clusters` for these cells."""


@dataclass(frozen=True, eq=False)
class Scores:
    log_cm: Floats
    log_total: float
    """Of the trees' weights."""
    probability: Floats
    """Sets by mutations: the weighted mean of w / s, which is 0 in a tree without the set."""
    support: Floats


class Scorer:
    """On the `card` if one is given, and otherwise on the CPU's `threads`."""

    def __init__(self, log_odds: Floats, *, card: Card | None = None, threads: int | None = None) -> None:
        self._backend: Backend = GpuBackend(log_odds, card) if card else CpuBackend(log_odds, threads)
        self.on_gpu = card is not None
        self._tables = self._backend.tables
        self._no_sets = self._tables.sets(CellSets.none(len(log_odds)))[0]
        self.device, self.around, self.merger = self._backend.name, self._backend.around, self._backend.merger
        n_neighbours = max(1, neighbour_count(len(log_odds)))
        self.logs_around = n_neighbours * round_up(self._tables.n_distinct, BLOCK)
        """The work of `around` for one tree."""
        self.batch_size = max(
            1, min(_BATCH_TREES, _BATCH_NEIGHBOURS // n_neighbours, _BATCH_LOGS // self.logs_around)
        )
        """Trees to give `around` at once. It depends on the matrix alone, as a search's path depends on it."""

    def log_cm(self, trees: Merges) -> Floats:
        """The log probability that the matrix fits each tree."""
        return self._backend.run(trees, self._no_sets, np.full(len(trees), -np.inf))[0]

    def averager(self, sets: CellSets) -> Callable[[Merges, Floats], Scores]:
        """`_average` for these sets, whose weights are found once for any number of calls."""
        return functools.partial(self._average, *self._tables.sets(sets))

    def _average(self, table: Sets, rows: Ints, shares: Floats, trees: Merges, offsets: Floats) -> Scores:
        """Score the trees, and in the same pass average over them with weights CM * exp(offsets).

        Weights are taken relative to the first tree's. If another's is so much larger that digits
        would be lost, the pass is repeated; with the heaviest tree first it never is.
        """
        reference = max((self.log_cm(trees[:1]) + offsets[:1]).max(), -1e300)
        log_cm, sums = self._backend.run(trees, table, offsets - reference)
        log_weights = log_cm + offsets
        if log_weights.max() > reference + 600:
            reference = log_weights.max()
            _, sums = self._backend.run(trees, table, offsets - reference)
        total = np.exp(log_weights - reference).sum()
        with np.errstate(divide="ignore", invalid="ignore"):
            means = np.minimum(sums[rows] / total, 1.0)
            probability = np.take(means[:, :-1] * shares, self._tables.column, axis=1)
            return Scores(
                log_cm, np.log(total) + reference, probability, np.where(rows > 0, means[:, -1], np.nan)
            )
