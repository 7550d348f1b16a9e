"""What is kept of the samples as they stream past; a checkpoint is this and nothing else."""

from dataclasses import dataclass, field

import numpy as np

from ...kernels.arrays import Floats, Indices
from ...scoring.merges import tree_hashes

TAIL = 5000


@dataclass
class WeightedTrees:
    seed: int
    weights: str
    trees: Indices
    """All different."""
    log_cm: Floats
    part_offsets: Floats
    """Trees by parts: the log of the sum of 1 / q over the part's draws of the tree."""
    samples: int = 0
    log_squares: float = -np.inf
    """Of the sum of the squared importance weights."""
    tail: Floats = field(default_factory=lambda: np.zeros(0))
    """The `TAIL` largest log weights, ascending."""

    method = "bclt"

    @property
    def offsets(self) -> Floats:
        return np.logaddexp.reduce(self.part_offsets, axis=1)

    def add(self, others: list["WeightedTrees"]) -> None:
        parts = [self, *others]
        trees = np.concatenate([part.trees for part in parts])
        _, first, which = np.unique(tree_hashes(trees), return_index=True, return_inverse=True)
        offsets = np.full((len(first), self.part_offsets.shape[1]), -np.inf)
        np.logaddexp.at(offsets, which, np.concatenate([part.part_offsets for part in parts]))
        self.trees, self.part_offsets = trees[first], offsets
        self.log_cm = np.concatenate([part.log_cm for part in parts])[first]
        self.samples = sum(part.samples for part in parts)
        self.log_squares = float(np.logaddexp.reduce([part.log_squares for part in parts]))
        self.tail = np.sort(np.concatenate([part.tail for part in parts]))[-TAIL:]

    def keep(self, rows: Indices) -> None:
        self.trees, self.log_cm, self.part_offsets = (
            self.trees[rows],
            self.log_cm[rows],
            self.part_offsets[rows],
        )


def heaviest(log_weights: Floats, dropped_share: float) -> Indices:
    """The trees in falling order of weight, without the lightest, which together hold `dropped_share`."""
    order = np.argsort(log_weights, kind="stable")
    running = np.cumsum(np.exp(log_weights[order] - max(log_weights.max(), -1e300)))
    return order[min(np.searchsorted(running, dropped_share * running[-1], side="right"), len(order) - 1) :][
        ::-1
    ]


def thin(log_weights: Floats, count: int, seed: int) -> tuple[Indices, Floats]:
    """At most about `count` of the trees, each kept with a chance in proportion to its weight or else surely.

    Also returns what to add to their log weights, so that every sum keeps its expected value.
    """
    log_chances = np.minimum(log_weights - np.logaddexp.reduce(log_weights) + np.log(count), 0.0)
    running = np.random.default_rng(seed).random() + np.cumsum(np.exp(log_chances))
    rows = np.flatnonzero(np.diff(np.floor(running), prepend=0.0))
    return rows, -log_chances[rows]
