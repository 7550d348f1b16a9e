"""Finding the binary trees that carry weight, by nearest-neighbour interchanges from sampled ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..kernels.arrays import Floats
from .merges import Merges, tree_hashes
from .neighbours import neighbour_hashes, neighbours
from .scorer import Scorer

_CUTOFF, _WIDENING, _KEPT = 12.0, 2.0, 36.0
"""Log units below the best tree."""
_TIE = 1e-9
"""Scores this close count as equal, so that rounding does not choose the path."""


def climb(trees: Merges, scorer: Scorer, go_on: Callable[[], bool]) -> tuple[Merges, bool]:
    """Take each tree uphill until no neighbour is better. Returns the peaks, and whether all were reached."""
    trees, scores = trees.copy(), scorer.log_cm(trees)
    climbing = np.arange(len(trees) if trees.shape[1] > 1 else 0)
    while len(climbing) and go_on():
        batch, climbing = np.split(climbing, [scorer.batch_size])
        around = scorer.around(trees[batch])
        best = around.max(axis=1)
        moves, better = (around >= best[:, None] - _TIE).argmax(axis=1), best > scores[batch] + 2 * _TIE
        risen = batch[better]
        trees[risen], scores[risen] = neighbours(trees, risen, moves[better]), best[better]
        climbing = np.concatenate([risen, climbing])
    return trees, not len(climbing)


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    trees: Merges
    log_cm: Floats
    obstacle: str
    """Why it stopped early, or "" if it is complete."""


def expand_neighbours(
    peaks: Merges,
    scorer: Scorer,
    around: Callable[[Merges], Floats],
    frontier_share: float,
    most_trees: float,
    go_on: Callable[[], bool],
) -> Neighbourhood:
    """Score the neighbours of every tree within `_CUTOFF` of the best, until no such tree is left.

    Poor trees can outweigh good ones by their number, so the cutoff widens until the trees whose
    neighbours were not looked at hold less than the share `frontier_share` of the weight.
    `around` gives what the scorer's does, and may share out the work.
    """
    known, first = np.unique(tree_hashes(peaks), return_index=True)
    trees, scores, cutoff = peaks[first], scorer.log_cm(peaks[first]), _CUTOFF
    opened = np.zeros(len(trees), bool)
    while scores.max() > -np.inf:
        if len(trees) > most_trees:
            return Neighbourhood(trees, scores, "memory")
        due = np.flatnonzero(~opened & (scores >= scores.max() - cutoff))
        if not len(due):
            weights = np.exp(scores - scores.max())
            if weights[~opened].sum() <= frontier_share * weights.sum():
                return Neighbourhood(trees, scores, "")
            cutoff += _WIDENING
            continue
        if not go_on():
            return Neighbourhood(trees, scores, "time")
        due = due[np.argsort(-scores[due], kind="stable")[: scorer.batch_size]]
        opened[due], batch = True, trees[due]
        found = around(batch)
        parents, moves = np.nonzero(found >= scores.max() - _KEPT)
        hashes, first = np.unique(neighbour_hashes(batch, parents, moves), return_index=True)
        places = np.searchsorted(known, hashes)
        new = known[np.minimum(places, len(known) - 1)] != hashes
        known, parents, moves = (
            np.insert(known, places[new], hashes[new]),
            parents[first[new]],
            moves[first[new]],
        )
        # If that is more than there is room for, the best are kept, and the next round ends the search.
        best = np.argsort(-found[parents, moves], kind="stable")[: int(most_trees) + 1 - len(trees)]
        trees = np.concatenate([trees, neighbours(batch, parents[best], moves[best])])
        scores, opened = (
            np.append(scores, found[parents, moves][best]),
            np.append(opened, np.zeros(len(best), bool)),
        )
    return Neighbourhood(trees, scores, "impossible")
