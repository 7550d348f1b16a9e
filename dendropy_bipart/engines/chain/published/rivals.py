"""Where runs disagree on the tree, and the versions of each such region that the jump move proposes."""

from collections import Counter, defaultdict
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints
from ....model.cell_sets import cell_keys
from ..hashes import fill_hashes
from .data import log_resolutions

_SURE, _ABSENT = 0.75, 0.1
"""A clade is disputed if one run holds it at least that often, and another at most this often."""
_THRESHOLDS = (0.5, 0.75, 0.95)
_STATES_PER_RUN = 6
_MOST_REGIONS = 64

Skeleton = dict[int, list[int]]
"""A tree with polytomies: the children of each clade, all named by their hashes."""


class Rivals(NamedTuple):
    """Regions are clades, and each has several versions: trees on its cells, with polytomies."""

    keys: Ints
    """Each cell's hash."""
    clades: Ints
    """The hashes of all clades that occur, ascending."""
    region_starts: Ints
    """Where each region's versions start."""
    version_starts: Ints
    """Where each version's nodes start. They stand in postorder, so the last is the region itself."""
    n_children: Ints
    members: Ints
    """A leaf's cell, or an inner node's place in `clades`."""
    densities: Floats
    """Minus the log of the number of ways to resolve each version."""


class _Run:
    """The clades of one run's states."""

    def __init__(self, states: Indices, keys: Ints, nowhere: int) -> None:
        self._states, self._keys, self._nowhere = states.astype(np.uint32), keys, nowhere
        self._hashes = np.zeros((len(states), nowhere - len(keys)), np.int64)
        fill_hashes(self._states, keys, nowhere, self._hashes)
        self.root = int(self._hashes[0, 0])
        self._sizes: dict[int, int] = {}
        counts: Counter[int] = Counter()
        self._parents = [self._parents_in(index) for index in range(len(states))]
        for parents in self._parents:
            counts.update(parents.keys())
        self.frequency = {clade: count / len(states) for clade, count in counts.items()} | {self.root: 1.0}

    def _parents_in(self, index: int) -> dict[int, int]:
        """Each cell's and clade's parent, clades first and from the top down."""
        n_cells, state = len(self._keys), self._states[index].tolist()
        names = self._keys.tolist() + self._hashes[index].tolist()
        nodes = (*range(n_cells + 1, self._nowhere), *range(n_cells))
        return {
            names[node]: names[state[node]]
            for node in nodes
            if state[node] != self._nowhere and names[node] != self.root
        }

    def consensus(self, threshold: float) -> dict[int, int]:
        """The parents in the tree of the clades held more often than `threshold`, which is at least 1/2.

        Any two such clades share a state, so a clade's parent is the smallest that any state has above it.
        """
        sizes, parent = self._clade_sizes(), dict[int, int]()
        for parents in self._parents:
            holder = {self.root: self.root}
            for clade, above in parents.items():
                held = self.frequency[clade] > threshold
                holder[clade] = clade if held else holder[above]
                if held and (clade not in parent or sizes[holder[above]] < sizes[parent[clade]]):
                    parent[clade] = holder[above]
        return parent

    def _clade_sizes(self) -> dict[int, int]:
        if not self._sizes:
            sizes = np.zeros_like(self._hashes)
            fill_hashes(self._states, np.ones_like(self._keys), self._nowhere, sizes)
            self._sizes = dict(zip(self._hashes.ravel().tolist(), sizes.ravel().tolist(), strict=True))
        return self._sizes

    def skeletons(self) -> list[Skeleton]:
        step = -(-len(self._parents) // _STATES_PER_RUN)
        skeletons = []
        for parents in (*map(self.consensus, _THRESHOLDS), *self._parents[::step]):
            skeletons.append(defaultdict[int, list[int]](list))
            for clade, above in sorted(parents.items()):
                skeletons[-1][above].append(clade)
        return [dict(skeleton) for skeleton in skeletons]


def no_rivals(n_cells: int) -> Rivals:
    return _tabulate(cell_keys(n_cells), [], [])


def find_rivals(states: Indices, n_cells: int, nowhere: int) -> Rivals:
    """`states` is runs by states by the length of one."""
    keys = cell_keys(n_cells)
    runs = [_Run(run, keys, nowhere) for run in states]
    majorities = [run.consensus(0.5) for run in runs]
    regions: Counter[int] = Counter()
    for (one, parent), (other, _) in permutations(zip(runs, majorities, strict=True), 2):
        found = set()
        for clade in parent:
            if one.frequency[clade] >= _SURE and other.frequency.get(clade, 0.0) <= _ABSENT:
                while other.frequency.get(clade, 0.0) <= 0.5:
                    clade = parent[clade]
                found.add(clade)
        regions.update(sorted(found))
    if not regions:
        return no_rivals(n_cells)
    chosen = {runs[0].root, *(region for region, _ in regions.most_common(_MOST_REGIONS))}
    return _tabulate(keys, sorted(chosen), [skeleton for run in runs for skeleton in run.skeletons()])


def _postorder(skeleton: Skeleton, region: int) -> tuple[tuple[int, int], ...]:
    """Each node's hash and number of children."""
    nodes, pending = [], [region]
    while pending:
        children = skeleton.get(clade := pending.pop(), [])
        nodes.append((clade, len(children)))
        pending += children
    return tuple(reversed(nodes))


def _tabulate(keys: Ints, regions: list[int], skeletons: list[Skeleton]) -> Rivals:
    versions: list[tuple[tuple[int, int], ...]] = []
    region_starts = [0]
    for region in regions:
        found = {_postorder(skeleton, region) for skeleton in skeletons if region in skeleton}
        cells = sorted(node for node in min(found) if not node[1])
        # With the star among them, every binary tree can be proposed.
        versions += sorted(found | {(*cells, (region, len(cells)))})
        region_starts.append(len(versions))
    hashes, n_children = np.array([node for nodes in versions for node in nodes], np.int64).reshape(-1, 2).T
    clades, by_key = np.unique(hashes[n_children > 0]), np.argsort(keys)
    members = np.searchsorted(clades, hashes)
    members[n_children == 0] = by_key[np.searchsorted(keys[by_key], hashes[n_children == 0])]
    version_starts = np.cumsum([0, *map(len, versions)])
    densities = -np.diff(np.append(0, np.cumsum(log_resolutions(len(keys))[n_children]))[version_starts])
    return Rivals(
        keys, clades, np.array(region_starts), version_starts, n_children.copy(), members, densities
    )
