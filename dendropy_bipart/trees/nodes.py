"""Between DendroPy trees and `Clades`. Nothing here recurses, as inferred trees are often ladders."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import dendropy
import numpy as np

from ..errors import InputError, listing
from ..model.clades import Clades
from ..model.genotypes import Genotypes
from ..model.names import Names, repeated

UNSAFE = re.compile(r"[^A-Za-z0-9_.\-+/>|%]")
"""The characters that some reader of trees refuses inside a comment."""


def clade_nodes(tree: dendropy.Tree) -> list[dendropy.Node]:
    """The nodes that stand for clades, in preorder: of a chain of one-child nodes, the lowest."""
    return [node for node in tree.preorder_node_iter() if node.num_child_nodes() != 1]


def node_name(node: dendropy.Node) -> str | None:
    """Return a node's taxon label, or failing that its own label."""
    name = node.label if node.taxon is None else node.taxon.label
    return None if name is None else str(name)


def safe_name(name: str) -> str:
    """Reduce a name to the characters that every reader accepts inside a comment."""
    letters = (char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    return UNSAFE.sub("_", "".join(letters)) or "_"


def leaf_names(tree: dendropy.Tree) -> list[str]:
    names = [node_name(leaf) or "" for leaf in tree.leaf_node_iter()]
    if not all(names):
        raise InputError(
            f"leaf {names.index('') + 1} of the tree has no name. Name every leaf after its cell or taxon."
        )
    if twice := repeated(names):
        raise InputError(f"more than one leaf is named {listing(twice)}. Give every leaf a name of its own.")
    return names


def match_tree(tree: dendropy.Tree, genotypes: Genotypes) -> Clades:
    """Match the leaves to the cells by name, one to one. The tree is not changed."""
    cells = iter(_match_leaves(leaf_names(tree), genotypes))
    nodes = clade_nodes(tree)
    position = {node: index for index, node in enumerate(nodes)}
    above = {None: -1}
    for node in tree.preorder_node_iter():
        above[node] = position.get(node, above[node.parent_node])
    return Clades(
        parent=np.array([above[node.parent_node] for node in nodes]),
        cell=np.array([next(cells) if node.is_leaf() else -1 for node in nodes]),
    )


def _match_leaves(leaves: list[str], genotypes: Genotypes) -> list[int]:
    rows = [genotypes.cell_names.get(leaf) for leaf in leaves]
    strangers = [leaf for leaf, row in zip(leaves, rows, strict=True) if row is None]
    found = [row for row in rows if row is not None]
    if twice := repeated(genotypes.cells[row] for row in found):
        raise InputError(
            f"more than one leaf matches cell {listing(twice)}. Name the leaves as in the matrix."
        )
    absent = [genotypes.cells[row] for row in sorted(set(range(len(genotypes.cells))) - set(found))]
    if not strangers and not absent:
        return found
    causes = [f"Leaves with no cell: {listing(strangers)}."] if strangers else []
    causes += [f"Cells with no leaf: {listing(absent)}."] if absent else []
    remedy = "Use the same names in both, or choose shared cells with --cells."
    if not strangers:
        remedy = "Keep only the tree's cells with --cells tree."
    elif not absent:
        remedy = "If those leaves are an outgroup, give --outgroup; --cells prunes them too."
    elif not found and genotypes.cells == tuple(str(row + 1) for row in range(len(genotypes.cells))):
        remedy = "The matrix's cells are only numbered. Give their names with --cell-names."
    if not found and all(genotypes.mutation_names.get(leaf) is not None for leaf in leaves):
        remedy = (
            "The leaves are the matrix's columns: give a tree of cells, and a matrix with a row per cell."
        )
    raise InputError(" ".join(["the tree and the matrix do not match.", *causes, remedy]))


def build_tree(clades: Clades, cells: Sequence[str]) -> dendropy.Tree:
    tree = dendropy.Tree(taxon_namespace=dendropy.TaxonNamespace(is_case_sensitive=True), is_rooted=True)
    nodes = [tree.seed_node, *(dendropy.Node() for _ in range(len(clades) - 1))]
    for node, parent, cell in zip(nodes, clades.parent.tolist(), clades.cell.tolist(), strict=True):
        if parent >= 0:
            append_child(nodes[parent], node)
        if cell >= 0:
            node.taxon = tree.taxon_namespace.new_taxon(cells[cell])
    return tree


def append_child(parent: dendropy.Node, child: dendropy.Node) -> None:
    """For a node that is not yet a child. DendroPy's `add_child` searches all others, and a clone may have 100,000."""
    child._parent_node = parent
    parent._child_nodes.append(child)


def set_children(parent: dendropy.Node, children: Sequence[dendropy.Node]) -> None:
    parent.clear_child_nodes()
    for child in children:
        append_child(parent, child)


def keep_cells(tree: dendropy.Tree, genotypes: Genotypes, dropped: set[str]) -> None:
    """Prune the leaves that are not among the cells of `genotypes`, and those named in `dropped`."""
    leaves = zip(tree.leaf_node_iter(), leaf_names(tree), strict=True)
    kept = {
        leaf for leaf, name in leaves if name not in dropped and genotypes.cell_names.get(name) is not None
    }
    if kept:  # With nothing in common, matching gives the better message.
        keep_leaves(tree, kept)


def keep_leaves(tree: dendropy.Tree, kept: set[dendropy.Node]) -> None:
    alive = set(kept)
    for node in list(tree.postorder_node_iter()):
        if children := [child for child in node.child_nodes() if child in alive]:
            alive.add(node)
            set_children(node, children)
    tree.suppress_unifurcations()


def root_at(tree: dendropy.Tree, outgroup: Sequence[str], genotypes: Genotypes | None) -> None:
    """Put the root on the branch to the outgroup, whose leaves stay only if they are cells."""
    names = leaf_names(tree)
    index, leaves = Names(names, "leaf"), list(tree.leaf_node_iter())
    if unknown := [name for name in outgroup if index.get(name) is None]:
        raise InputError(f"the outgroup {listing(unknown)} is no leaf. Choose from {listing(names)}.")
    outside = {leaves[position]: names[position] for position in index.find(outgroup)}
    rooting, tree.is_rooted = tree.is_rooted, True
    tree.suppress_unifurcations()
    counts: dict[dendropy.Node, np.ndarray] = {}
    for node in tree.postorder_node_iter():
        counts[node] = sum(
            map(counts.__getitem__, node.child_nodes()), np.array([node in outside, node.is_leaf()], int)
        )
    sides = ((len(outside), len(outside)), (0, len(leaves) - len(outside)))
    below = next((node for node in counts if node.parent_node and tuple(counts[node]) in sides), None)
    if below is None:
        tree.is_rooted = rooting
        raise InputError(
            f"no branch separates the outgroup {listing(outgroup)} from the other leaves. Name one leaf, "
            "or all the leaves on one side of a branch."
        )
    reroot_above(tree, below)
    strangers = {
        leaf for leaf, name in outside.items() if genotypes and genotypes.cell_names.get(name) is None
    }
    keep_leaves(tree, set(leaves) - strangers)


def reroot_above(tree: dendropy.Tree, node: dendropy.Node) -> None:
    """Put the root on the branch above `node`, in a tree with no one-child node.

    Lengths, labels and annotations describe branches, so they stay with them as the path turns over.
    """
    path = [node, *node.ancestor_iter()]
    root = upper = dendropy.Node()
    for lower, parent in pairwise(path):
        turned = upper.new_child(edge_length=lower.edge.length)
        parent.remove_child(lower)
        set_children(turned, parent.child_nodes())
        if not lower.is_leaf():
            turned.label, turned.comments = lower.label, list(lower.comments)
            for annotation in lower.annotations:
                turned.annotations.add_new(annotation.name, annotation.value)
        upper = turned
    if node.edge.length is not None:
        node.edge.length = root.child_nodes()[0].edge.length = node.edge.length / 2
    root.insert_child(0, node)
    tree.seed_node, tree.bipartition_encoding = root, None
    tree.suppress_unifurcations()


def contract(tree: dendropy.Tree, weak: set[dendropy.Node]) -> None:
    """Replace these inner nodes by their children, keeping every distance from the root."""
    for node in list(tree.postorder_internal_node_iter()):
        children = []
        for child in node.child_nodes():
            for heir in child.child_nodes() if child in weak else [child]:
                if heir is not child and child.edge.length is not None:
                    heir.edge.length = (heir.edge.length or 0.0) + child.edge.length
                children.append(heir)
        set_children(node, children)
