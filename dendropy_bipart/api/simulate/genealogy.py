"""The descent of a tumour's cells, with the time that each branch had to gather mutations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...kernels.arrays import Bools, Floats, Ints
from ...model.clades import Clades
from .design import Branches

TRUNK = 0.1
"""The trunk's length, as a share of all the other branches together."""
GROWTH = 100.0
"""The exponential rate at which a growing tumour grows, in the time unit of the coalescent."""


@dataclass(frozen=True, eq=False)
class Genealogy:
    """Branches in preorder; branch 0 is the trunk."""

    parent: Ints
    length: Floats
    place: Ints
    """The branch at whose end each cell stands."""

    @cached_property
    def stop(self) -> Ints:
        """The branches from b up to `stop[b]` are b and those below it."""
        stop = list(range(1, len(self.parent) + 1))
        for branch, parent in zip(range(len(stop) - 1, 0, -1), self.parent[:0:-1].tolist(), strict=True):
            stop[parent] = max(stop[parent], stop[branch])
        return np.array(stop)

    def under(self, places: Ints, branches: Ints) -> Bools:
        """Places by branches. Nothing is under branch -1, and place -1 is under nothing."""
        stop = np.where(branches < 0, -1, self.stop[branches])
        return (branches <= places[:, None]) & (places[:, None] < stop)

    def pick(self, count: int, rng: np.random.Generator, *, trunk: bool = True) -> Ints:
        """Branches, each with a chance in proportion to its length."""
        first = 0 if trunk else 1
        length = self.length[first:]
        if np.ptp(length) == 0:
            return first + rng.integers(len(length), size=count)
        return first + rng.choice(len(length), size=count, p=length / length.sum())

    def clades(self, n_cells: int) -> Clades:
        """The tree of the first cells."""
        places = self.place[:n_cells]
        branching = np.bincount(self.parent[1:], minlength=len(self.parent))
        if (branching == 1).any() or not np.array_equal(np.sort(places), np.flatnonzero(branching == 0)):
            return Clades.from_places(self.parent, places)
        cell = np.full(len(self.parent), -1)
        cell[places] = np.arange(n_cells)
        return Clades(self.parent, cell)


def of_cells(n_cells: int, branches: str, rng: np.random.Generator) -> Genealogy:
    """A binary tree with a tip for each cell."""
    clades = _random_tree(n_cells, rng)
    place = np.flatnonzero(clades.cell >= 0)[np.argsort(clades.leaf_order)]
    if branches == Branches.EVEN or n_cells == 1:
        return Genealogy(clades.parent, np.ones(len(clades)), place)
    age = _coalescent_ages(clades, rng)
    if branches == Branches.GROWTH:
        age = np.log1p(GROWTH * age) / GROWTH
    length = age[clades.parent] - age
    length[0] = TRUNK * length[1:].sum()
    return Genealogy(clades.parent, length, place)


def of_clones(n_cells: int, n_clones: int, branches: str, rng: np.random.Generator) -> Genealogy:
    """Each clone arises from any earlier one, which lives on. The first cells cover every clone."""
    children: list[list[int]] = [[] for _ in range(n_clones)]
    for clone in range(1, n_clones):
        children[rng.integers(clone)].append(clone)
    parents: list[int] = []
    pending = [(-1, 0)]
    while pending:
        parent, clone = pending.pop()
        pending += [(len(parents), child) for child in children[clone]]
        parents.append(parent)
    length = np.ones(n_clones) if branches == Branches.EVEN else rng.gamma(2.0, size=n_clones)
    others = rng.choice(n_clones, size=n_cells - n_clones, p=rng.dirichlet(np.full(n_clones, 2.0)))
    return Genealogy(np.array(parents), length, np.concatenate([np.arange(n_clones), others]))


def _random_tree(n_cells: int, rng: np.random.Generator) -> Clades:
    """Splitting every group at a uniform size gives the same trees as merging random pairs."""
    order = rng.permutation(n_cells)
    parents: list[int] = []
    cells: list[int] = []
    pending = [(-1, 0, n_cells)]
    while pending:
        parent, start, stop = pending.pop()
        if stop - start > 1:
            cut = int(rng.integers(start + 1, stop))
            pending += [(len(parents), cut, stop), (len(parents), start, cut)]
        parents.append(parent)
        cells.append(order[start] if stop - start == 1 else -1)
    return Clades(np.array(parents), np.array(cells))


def _coalescent_ages(clades: Clades, rng: np.random.Generator) -> Floats:
    """Kingman's coalescent given its shape: k lineages last an exponential time with rate k (k - 1) / 2."""
    inner = np.flatnonzero(clades.cell < 0)
    # Every order of the splits is equally likely if a group of s cells splits at rate s - 1.
    clock = np.zeros(len(clades))
    clock[inner] = rng.exponential(1 / (clades.size[inner] - 1))
    for node in inner[1:]:
        clock[node] += clock[clades.parent[node]]
    lineages = np.arange(len(inner) + 1.0, 1, -1)
    age = np.zeros(len(clades))
    age[inner[np.argsort(-clock[inner])]] = np.cumsum(rng.exponential(2 / (lineages * (lineages - 1))))
    return age
