"""Trees for cells that are pooled into clusters."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import dendropy

from ..errors import InputError, naming
from ..model.genotypes import Genotypes
from ..model.names import Names
from .nodes import contract, leaf_names, match_tree, reroot_above


@dataclass(frozen=True, eq=False)
class Groups:
    cluster_of: dict[str, str]
    doublets: list[str]
    source: str
    """The table's path."""

    def cells_in(self, clusters: Iterable[str]) -> list[str]:
        wanted = set(clusters)
        return [cell for cell, cluster in self.cluster_of.items() if cluster in wanted]

    def pool(self, genotypes: Genotypes) -> Genotypes:
        with naming(self.source):
            return genotypes.pool(
                {cell: self.cluster_of[cell] for cell in genotypes.cells if cell in self.cluster_of}
            )


def is_on_cells(tree: dendropy.Tree, genotypes: Genotypes, cluster_of: Mapping[str, str]) -> bool:
    """Whether there is a leaf for every cell, or more leaves are named after cells than after clusters."""
    leaves, clusters = leaf_names(tree), Names(sorted(set(cluster_of.values())), "cluster")
    numbered = len(leaves) == len(genotypes.cells) > len(set(cluster_of.values()))
    return numbered or sum(genotypes.cell_names.get(leaf) is not None for leaf in leaves) > sum(
        clusters.get(leaf) is not None for leaf in leaves
    )


def root_between_clusters(tree: dendropy.Tree, genotypes: Genotypes, cluster_of: Mapping[str, str]) -> None:
    """If an unrooted tree is written from inside a cluster, move its root to where that meets the others."""
    clusters = [cluster_of[genotypes.cells[row]] for row in match_tree(tree, genotypes).leaf_order]
    tree.suppress_unifurcations()
    only: dict[dendropy.Node, str | None] = dict(zip(tree.leaf_node_iter(), clusters, strict=True))
    size = dict.fromkeys(only, 1)
    for node in tree.postorder_internal_node_iter():
        kinds = {only[child] for child in node.child_nodes()}
        only[node] = kinds.pop() if len(kinds) == 1 else None
        size[node] = sum(size[child] for child in node.child_nodes())
    root, sizes, passed = tree.seed_node, Counter(clusters), set[str | None]()
    while True:
        mixed = [child for child in root.child_nodes() if only[child] is None]
        passed |= {only[child] for child in root.child_nodes()} - {None}
        if len(mixed) != 1 or len(passed) != 1:
            break
        if root is tree.seed_node and len(clusters) - size[mixed[0]] == sizes[str(*passed)]:
            break  # The whole cluster hangs from the root.
        root = mixed[0]
    if root is not tree.seed_node:
        length = root.edge.length
        reroot_above(tree, root)
        root.edge.length, root.sibling_nodes()[0].edge.length = None, length
        contract(tree, {root})
        tree.is_rooted = False  # The root as written is gone, so it has no claim to be kept.


def pool_leaves(tree: dendropy.Tree, genotypes: Genotypes, cluster_of: Mapping[str, str]) -> None:
    """Turn a tree of cells into one of clusters, each of which must be a clade or part of a polytomy."""
    clusters = [cluster_of[genotypes.cells[row]] for row in match_tree(tree, genotypes).leaf_order]
    sizes, names = Counter(clusters), dendropy.TaxonNamespace(is_case_sensitive=True)
    # For each node whose cells are all of one cluster, that cluster and how many of its cells these are.
    pure = {leaf: (cluster, 1) for leaf, cluster in zip(tree.leaf_node_iter(), clusters, strict=True)}

    def make_leaf(node: dendropy.Node, cluster: str) -> None:
        node.clear_child_nodes()
        node.label, node.taxon = None, names.new_taxon(cluster)

    for node in list(tree.postorder_internal_node_iter()):
        parts: dict[str, list[dendropy.Node]] = {}
        for child in node.child_nodes():
            if child in pure:
                parts.setdefault(pure[child][0], []).append(child)
        counts = {cluster: sum(pure[child][1] for child in children) for cluster, children in parts.items()}
        if [len(children) for children in parts.values()] == [node.num_child_nodes()]:
            pure[node] = counts.popitem()
            continue
        for cluster, children in parts.items():
            if counts[cluster] < sizes[cluster]:
                raise InputError(
                    f"the cells of cluster {cluster!r} are not a clade of the tree. Give a tree of the clusters, "
                    "or no tree, to get a consensus."
                )
            make_leaf(children[0], cluster)
        merged = {child for children in parts.values() for child in children[1:]}
        node.set_child_nodes([child for child in node.child_nodes() if child not in merged])
    if tree.seed_node in pure:
        make_leaf(tree.seed_node, clusters[0])
    tree.taxon_namespace = names
