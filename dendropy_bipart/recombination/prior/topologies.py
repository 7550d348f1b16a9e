"""Unrooted topologies as sets of splits, and the ways between them and DendroPy trees.

A split is an integer whose bit i is set when taxon i lies on the side without taxon 0.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import dendropy
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...errors import InputError, listing, naming
from ...runtime.control import Progress, no_progress
from ...trees.nodes import leaf_names, node_name

Topology = frozenset[int]


def count_topologies(taxa: int) -> int:
    """Return (2N-5)!!, the number of unrooted binary topologies on N taxa."""
    return math.prod(range(1, 2 * taxa - 4, 2))


def taxa_of(tree: dendropy.Tree, place: str) -> list[str]:
    """Return the sorted names of a tree's leaves, which must exist and differ."""
    with naming(place):
        return sorted(leaf_names(tree))


def split_within(side: int, kept: int) -> int:
    """Return the split that `side` makes of the taxa in `kept`, or 0 where it is trivial."""
    side &= kept
    if side & kept & -kept:
        side ^= kept
    return side if 2 <= side.bit_count() <= kept.bit_count() - 2 else 0


def node_splits(tree: dendropy.Tree, bits: dict[str, int]) -> Iterator[tuple[dendropy.Node, int]]:
    """Yield each node below a non-trivial split. Two nodes beside a root share their split."""
    below: dict[dendropy.Node, int] = {}
    for node in tree.postorder_node_iter():
        children = node.child_nodes()
        below[node] = sum(below[child] for child in children) if children else bits[str(node_name(node))]
    for node, side in below.items():
        if split := split_within(side, below[tree.seed_node]):
            yield node, split


def taxon_bits(taxa: Iterable[str]) -> dict[str, int]:
    return {name: 1 << index for index, name in enumerate(taxa)}


def numbered(count: int) -> list[str]:
    """Say where each of several trees is, for messages, where no file is known."""
    return ["The tree"] if count == 1 else [f"Tree {number}" for number in range(1, count + 1)]


def children_of(topology: Topology, taxa: int) -> dict[int, list[int]]:
    """Hang a topology from taxon 0: each clade and its two children, small clades first."""
    largest = {1 << index: 1 << index for index in range(1, taxa)}  # By each clade's lowest bit.
    children = {}
    for clade in [*sorted(topology, key=lambda split: (split.bit_count(), split)), (1 << taxa) - 2]:
        first = largest[clade & -clade]
        children[clade] = [first, clade ^ first]
        largest[clade & -clade] = clade
    return children


def nni_neighbours(topology: Topology, taxa: int) -> Iterator[Topology]:
    """Yield the 2(N-3) topologies that differ from this one in a single split."""
    children = children_of(topology, taxa)
    for parent, pair in children.items():
        for clade in pair:
            for moved in children.get(clade, ()):
                yield topology - {clade} | {parent ^ moved}


@dataclass(frozen=True)
class Topologies:
    """Binary topologies on the same taxa, which are sorted by name."""

    taxa: tuple[str, ...]
    members: tuple[Topology, ...]

    @classmethod
    def from_trees(cls, trees: Sequence[dendropy.Tree], places: Sequence[str] | None = None) -> "Topologies":
        """Drop roots and lengths. `places` names the trees in messages; the trees are not changed."""
        if not len(trees):
            raise InputError("There are no trees. Give at least one.")
        places = places or numbered(len(trees))
        taxa = taxa_of(trees[0], places[0])
        if len(taxa) < 4:
            raise InputError(f"{places[0]} has {len(taxa)} taxa. Topologies differ only with 4 or more.")
        bits, members = taxon_bits(taxa), []
        for tree, place in zip(trees, places, strict=True):
            if (names := taxa_of(tree, place)) != taxa:
                raise InputError(
                    f"{place} and the first tree differ in the taxa "
                    f"{listing(sorted(set(names) ^ set(taxa)))}. Give trees on the same taxa."
                )
            members.append(frozenset(split for _, split in node_splits(tree, bits)))
            if len(members[-1]) != len(taxa) - 3:
                raise InputError(
                    f"{place} has a polytomy: {len(members[-1])} internal edges, where a binary tree on "
                    f"{len(taxa)} taxa has {len(taxa) - 3}. Give a fully resolved tree."
                )
        return cls(tuple(taxa), tuple(members))

    def incidence(self) -> tuple[list[int], sparse.csr_array]:
        """Return every split, and the members-by-splits matrix of which member holds which."""
        splits = sorted(set().union(*self.members))
        column = {split: index for index, split in enumerate(splits)}
        columns = [column[split] for member in self.members for split in member]
        rows = np.repeat(np.arange(len(self.members)), len(self.taxa) - 3)
        return splits, sparse.csr_array((np.ones(len(rows), np.int16), (rows, columns)))

    def distances(self) -> NDArray[np.int16]:
        """Return half the Robinson-Foulds distance between every two members."""
        _, holds = self.incidence()
        shared = [(holds[start : start + 512] @ holds.T).toarray() for start in range(0, holds.shape[0], 512)]
        return len(self.taxa) - 3 - np.concatenate(shared)

    def side(self, split: int) -> list[str]:
        """Return the taxa on the side of a split that lacks the first taxon."""
        return [name for index, name in enumerate(self.taxa) if split >> index & 1]

    def to_trees(self, progress: Progress = no_progress) -> dendropy.TreeList:
        """Return the members as unrooted trees without branch lengths."""
        namespace = dendropy.TaxonNamespace(self.taxa, is_case_sensitive=True)
        trees = dendropy.TreeList(taxon_namespace=namespace)
        for done, member in enumerate(self.members):
            progress("Building trees", done / len(self.members))
            nodes = {1 << index: dendropy.Node(taxon=taxon) for index, taxon in enumerate(namespace)}
            for clade, pair in children_of(member, len(self.taxa)).items():
                nodes[clade] = dendropy.Node()
                nodes[clade].set_child_nodes([nodes[child] for child in pair])
            root = nodes[(1 << len(self.taxa)) - 2]
            root.insert_child(0, nodes[1])
            trees.append(dendropy.Tree(seed_node=root, taxon_namespace=namespace, is_rooted=False))
        return trees
