"""The true state of the sampled cells: mutations, deletions, doublets and stray sites."""

from dataclasses import dataclass, replace

import numpy as np

from ...kernels.arrays import Bools, Ints
from .design import Design
from .genealogy import Genealogy, of_cells, of_clones


@dataclass(frozen=True, eq=False)
class Tumour:
    genealogy: Genealogy
    places: Ints
    """2 by cells: the branch of each half of a row. The second is -1 unless the row is a doublet."""
    branch: Ints
    """Where each mutation arose; -1 for a stray."""
    carried: Bools
    """2 by cells by mutations: what each half holds in the end."""

    @property
    def is_doublet(self) -> Bools:
        return self.places[1] >= 0

    def under(self) -> Bools:
        """2 by cells by mutations: which halves descend from each mutation's branch."""
        return np.array([self.genealogy.under(places, self.branch) for places in self.places])

    def listing(self, columns: Bools) -> "Tumour":
        return replace(self, branch=self.branch[columns], carried=self.carried[:, :, columns])


def grow(n_cells: int, n_mutations: int, design: Design, rng: np.random.Generator) -> Tumour:
    # Each complication has a stream of its own, so that one switched off draws nothing from `rng`.
    pairing, deleting, straying = rng.spawn(3)
    doublets = np.flatnonzero(pairing.random(n_cells) < design.doublets)
    n_halves = n_cells + len(doublets)
    if design.clones is None:
        genealogy = of_cells(n_halves, design.branches, rng)
    else:
        genealogy = of_clones(n_halves, design.clones, design.branches, rng)
        rng.shuffle(genealogy.place[:n_cells])
    places = np.array([genealogy.place[:n_cells], np.full(n_cells, -1)])
    places[1, doublets] = genealogy.place[n_cells:]

    branch = genealogy.pick(n_mutations, rng)
    strays = np.flatnonzero(straying.random(n_mutations) < design.strays)
    branch[strays] = -1
    carried = np.array([genealogy.under(half, branch) for half in places])
    carried[0][:, strays] = straying.random((n_cells, len(strays))) < straying.beta(1, 3, len(strays))

    width = round(design.deletion_size * n_mutations)
    for struck in (
        genealogy.pick(design.deletions, deleting, trunk=False) if len(genealogy.parent) > 1 else ()
    ):
        sites = deleting.integers(n_mutations - width + 1) + np.arange(width)
        older = genealogy.under(np.array([genealogy.parent[struck]]), branch[sites])[0]
        for half, held in zip(places, carried, strict=True):
            held[np.ix_(genealogy.under(half, np.array([struck]))[:, 0], sites[older])] = False
    return Tumour(genealogy, places, branch, carried)
