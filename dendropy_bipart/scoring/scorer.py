"""One batch scorer over two back ends."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..kernels.arrays import Floats
from ..model.cell_sets import CellSets
from ..runtime.settings import Device
from .cpu import CpuBackend
from .gpu import GpuBackend
from .merges import Merges
from .tables import Sets, Tables


class Backend(Protocol):
    name: str

    def run(self, trees: Merges, sets: Sets, offsets: Floats) -> tuple[Floats, Floats]:
        """Return log CM of each tree, and for each row of `sets` the sums of w / s and, last, of the support.

        A tree counts exp(log CM + offset) times, unless that leaves the range of a double.
        """


@dataclass(frozen=True, eq=False)
class Scores:
    log_cm: Floats
    log_total: float
    """Of the trees' weights."""
    probability: Floats
    """Sets by mutations: the weighted mean of w / s, which is 0 in a tree without the set."""
    support: Floats


class Scorer:
    def __init__(
        self, log_odds: Floats, *, device: str = Device.AUTO, threads: int | None = None, local_rank: int = 0
    ) -> None:
        self._tables = Tables(log_odds)
        # "auto" means the CPU until the kernel has been checked on real GPUs.
        on_gpu = device == Device.GPU
        self._backend: Backend = (
            GpuBackend(self._tables, local_rank) if on_gpu else CpuBackend(self._tables, threads)
        )
        self._no_sets = self._tables.sets(CellSets.none(len(log_odds)))[0]
        self.device = self._backend.name

    def log_cm(self, trees: Merges) -> Floats:
        """The log probability that the matrix fits each tree."""
        return self._backend.run(trees, self._no_sets, np.full(len(trees), -np.inf))[0]

    def score(self, trees: Merges, sets: CellSets, offsets: Floats) -> Scores:
        """Score the trees, and in the same pass average over them with weights CM * exp(offsets).

        Weights are taken relative to the first tree's. If another's is so much larger that digits
        would be lost, the pass is repeated; with the heaviest tree first it never is.
        """
        table, rows, shares = self._tables.sets(sets)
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
