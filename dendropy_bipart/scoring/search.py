"""Finding the binary trees that carry weight, by nearest-neighbour interchanges from sampled ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..kernels.arrays import Floats
from .merges import Merges, neighbours, tree_hashes
from .scorer import Scorer

_BATCH_BYTES = 16e6
_CUTOFF, _WIDENING, _KEPT = 12.0, 2.0, 36.0
"""Log units below the best tree."""


def _batch_size(trees: Merges) -> int:
    return 1 + int(_BATCH_BYTES / (16 * (trees.shape[1] + 1) ** 2))


def climb(trees: Merges, scorer: Scorer, go_on: Callable[[], bool]) -> tuple[Merges, bool]:
    """Take each tree uphill until no neighbour is better. Returns the peaks, and whether all were reached."""
    trees, scores = trees.copy(), scorer.log_cm(trees)
    climbing = np.arange(len(trees) if trees.shape[1] > 1 else 0)
    while len(climbing) and go_on():
        batch, climbing = np.split(climbing, [_batch_size(trees)])
        around = neighbours(trees[batch])
        around_scores = scorer.log_cm(around).reshape(len(batch), -1)
        best = around_scores.argmax(axis=1) + np.arange(len(batch)) * around_scores.shape[1]
        better = around_scores.flat[best] > scores[batch] + 1e-9
        trees[batch[better]], scores[batch[better]] = around[best[better]], around_scores.flat[best[better]]
        climbing = np.concatenate([batch[better], climbing])
    return trees, not len(climbing)


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    trees: Merges
    log_cm: Floats
    obstacle: str
    """Why it stopped early, or "" if it is complete."""


def expand_neighbours(
    peaks: Merges, scorer: Scorer, frontier_share: float, most_trees: float, go_on: Callable[[], bool]
) -> Neighbourhood:
    """Score the unseen neighbours of every tree within `_CUTOFF` of the best, until there are none.

    Poor trees can outweigh good ones by their number, so the cutoff widens until the trees whose
    neighbours were not looked at hold less than the share `frontier_share` of the weight.
    """
    seen, first = np.unique(tree_hashes(peaks), return_index=True)
    trees, scores, cutoff = peaks[first], scorer.log_cm(peaks[first]), _CUTOFF
    opened = np.zeros(len(trees), bool)
    while scores.max() > -np.inf:
        due = np.flatnonzero(~opened & (scores >= scores.max() - cutoff))
        if not len(due):
            weights = np.exp(scores - scores.max())
            if weights[~opened].sum() <= frontier_share * weights.sum():
                return Neighbourhood(trees, scores, "")
            cutoff += _WIDENING
            continue
        if len(seen) > most_trees or not go_on():
            return Neighbourhood(trees, scores, "memory" if len(seen) > most_trees else "time")
        due = due[np.argsort(-scores[due], kind="stable")[: _batch_size(trees)]]
        opened[due], around = True, neighbours(trees[due])
        hashes, first = np.unique(tree_hashes(around), return_index=True)
        places = np.searchsorted(seen, hashes)
        new = seen[np.minimum(places, len(seen) - 1)] != hashes
        seen, around = np.insert(seen, places[new], hashes[new]), around[first[new]]
        around_scores = scorer.log_cm(around)
        worth = around_scores >= scores.max() - _KEPT
        trees, scores = np.concatenate([trees, around[worth]]), np.append(scores, around_scores[worth])
        opened = np.append(opened, np.zeros(worth.sum(), bool))
    return Neighbourhood(trees, scores, "impossible")
