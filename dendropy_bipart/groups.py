"""Trees for cells that are pooled into clusters."""

from collections import Counter
from collections.abc import Mapping

import dendropy

from .errors import InputError
from .genotypes import Genotypes
from .names import Names
from .trees import leaf_names, match_tree


def is_on_cells(tree: dendropy.Tree, genotypes: Genotypes, cluster_of: Mapping[str, str]) -> bool:
    """Whether there is a leaf for every cell, or more leaves are named after cells than after clusters."""
    leaves, clusters = leaf_names(tree), Names(sorted(set(cluster_of.values())), "cluster")
    numbered = len(leaves) == len(genotypes.cells) > len(set(cluster_of.values()))
    return numbered or sum(genotypes.cell_names.get(leaf) is not None for leaf in leaves) > sum(
        clusters.get(leaf) is not None for leaf in leaves
    )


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
                    "or no tree, to get the majority-support one."
                )
            make_leaf(children[0], cluster)
        merged = {child for children in parts.values() for child in children[1:]}
        node.set_child_nodes([child for child in node.child_nodes() if child not in merged])
    if tree.seed_node in pure:
        make_leaf(tree.seed_node, clusters[0])
    tree.taxon_namespace = names
