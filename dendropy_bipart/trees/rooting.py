"""Telling unrooted trees from rooted ones, and rooting them where the matrix fits best."""

from typing import TYPE_CHECKING

import dendropy
import numpy as np

from ..errors import listing
from ..kernels.arrays import Ints
from ..model.clades import Clades
from ..model.genotypes import Genotypes
from .nodes import append_child, clade_nodes, match_tree, node_name, reroot_above

if TYPE_CHECKING:
    from .root_scores import RootScorer

_NEARLY_AS_GOOD = np.log(2)
_ROUNDING = 1e-10


def has_unrooted_shape(tree: dendropy.Tree) -> bool:
    """Three children at the top and two everywhere else, which is how Newick holds a binary unrooted tree.

    Other polytomies show that the tree's maker writes real ones, and three leaves alone show nothing.
    """
    if tree.seed_node.num_child_nodes() != 3:
        return False
    below = tree.preorder_internal_node_iter(exclude_seed_node=True)
    return {node.num_child_nodes() for node in below} == {2}


def is_unrooted(tree: dendropy.Tree) -> bool:
    """A mark decides. Without one the shape does, unless our annotations show that the tree was rooted."""
    if tree.is_rooted is not None:
        return not tree.is_rooted
    return has_unrooted_shape(tree) and not tree.seed_node.annotations.get_value("bipart_node")


def root_by_fit(tree: dendropy.Tree, genotypes: Genotypes, scorer: "RootScorer") -> str:
    """Put the root on the branch that gives the largest CM, and say what was done.

    A root on a branch has one clade more than a root at either end of it, so it never fits worse, even
    where the root truly has three children. A tree that only its shape shows to be unrooted therefore
    keeps its root if that fits at least half as well as the best.
    """
    clades, marked = match_tree(tree, genotypes), tree.is_rooted is False
    tree.is_rooted = True
    if len(genotypes.cells) < 3:
        return ""
    misfits, log_cm = scorer.scores(clades)
    log_cm[misfits > misfits.min()] = -np.inf
    best = log_cm.max()
    if not marked and log_cm[0] >= best - _NEARLY_AS_GOOD:
        return (
            "The tree is shaped as unrooted. Kept its root as written, since no other fits the matrix twice "
            "as well; --outgroup chooses another."
        )
    branches, below_root = np.arange(1, len(clades)), np.flatnonzero(clades.parent == 0)
    if len(below_root) == 2:  # Their two branches are one.
        branches = branches[branches != below_root[1]]
    chosen = _first_branch(clades, branches[log_cm[branches] >= best - _ROUNDING * (1 + abs(best))])
    if len(below_root) > 2 or chosen != below_root[0]:
        node = clade_nodes(tree)[chosen]
        tree.suppress_unifurcations()
        reroot_above(tree, node)
    side = np.zeros(len(genotypes.cells), bool)
    side[clades.cells_of(chosen)] = True
    smaller = np.flatnonzero(side if 2 * side.sum() <= len(side) else ~side)
    sentences = [
        f"The tree is {'marked' if marked else 'shaped as'} unrooted. Rooted it where the matrix fits best, "
        f"between {listing((genotypes.cells[row] for row in smaller), 4)} and the rest."
    ]
    if rivals := np.count_nonzero(log_cm[branches] >= best - _NEARLY_AS_GOOD) - 1:
        sentences.append(f"That is in doubt: {rivals:,} of the other branches fit at least half as well.")
    return " ".join([*sentences, "--outgroup chooses another root, and [&R] before the tree keeps its own."])


def _first_branch(clades: Clades, tied: Ints) -> int:
    """Break a tie in a way that does not depend on how the tree was written.

    Of each branch take the side without the matrix's first cell. The largest side wins, and of equal ones,
    which are disjoint, that with the earliest cell.
    """
    order, start, end = clades.leaf_order, clades.start[tied], (clades.start + clades.size)[tied]
    first_cell = order.argmin()
    sizes = np.where((start <= first_cell) & (first_cell < end), len(order) - (end - start), end - start)

    def earliest_cell(index: int) -> int:
        if start[index] <= first_cell < end[index]:
            return np.concatenate([order[: start[index]], order[end[index] :]]).min()
        return order[start[index] : end[index]].min()

    return int(tied[min(np.flatnonzero(sizes == sizes.max()).tolist(), key=earliest_cell)])


def copy_shape(tree: dendropy.Tree) -> dendropy.Tree:
    """The shape, the leaves' names and the rooting. DendroPy's own copying recurses."""
    copy = dendropy.Tree(is_rooted=tree.is_rooted if is_unrooted(tree) else True)
    twins = {tree.seed_node: copy.seed_node}
    for node in tree.preorder_node_iter():
        twins[node].label = node_name(node)
        for child in node.child_nodes():
            twins[child] = dendropy.Node()
            append_child(twins[node], twins[child])
    return copy
