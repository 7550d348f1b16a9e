"""What inference tools write in place of a plain tree of cells, and turning it into one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import dendropy
import numpy as np

from ..errors import InputError, listing
from ..kernels.arrays import Bools
from ..model.certainty import Conflict, complete
from ..model.clades import Clades
from ..model.genotypes import Genotypes
from .leaves import BY_POSITION, name_leaves
from .mutation_tree import MutationTree, numbered_mutation_tree
from .nodes import build_tree, keep_leaves, node_name

MATRIX_AS_TREE = (
    "A matrix serves as a tree only if it is all 0 and 1 and conflict-free. Give the inferred one, or where "
    "mutations were allowed to be lost, the tool's tree."
)


@dataclass(eq=False)
class CellTree:
    """A tree whose leaves are cells or clusters, by name or by position."""

    tree: dendropy.Tree
    doublets: list[dendropy.Node] = field(default_factory=list)
    """Leaves that are to be left out, once they have their names."""
    assignments: str = ""
    """The file that put the cells on a tree of clones."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class BareMatrix:
    """Inferred genotypes with no names, which do not say whether their rows are cells."""

    present: Bools

    def oriented(self, genotypes: Genotypes | None) -> Bools:
        """Cells by mutations. The observed matrix's shape decides, or if that is square, its entries."""
        if genotypes is None:
            return self.present
        log_odds = genotypes.log_odds
        fitting = [grid for grid in (self.present, self.present.T) if grid.shape == log_odds.shape]
        if not fitting:
            raise InputError(
                f"this matrix with no names is {len(self.present):,} by {self.present.shape[1]:,}, and the observed "
                f"one has {len(log_odds):,} cells and {log_odds.shape[1]:,} mutations. Give the genotypes that "
                "were inferred from it."
            )
        return max(fitting, key=lambda grid: np.sign(log_odds[grid]).sum())


Inferred = CellTree | MutationTree | BareMatrix


def tree_of_matrix(
    present: Bools, cells: Sequence[str] | None, mutations: Sequence[str] | None
) -> dendropy.Tree:
    """The tree that a conflict-free matrix of cells by mutations yields."""
    try:
        complete(present, ~present)
    except Conflict as conflict:
        names = [mutations[column] if mutations else str(column + 1) for column in conflict.columns]
        raise InputError(
            f"there are conflicts among mutations {listing(names, 8)}. {MATRIX_AS_TREE}"
        ) from None
    tree = build_tree(Clades.from_columns(present), cells or [str(row + 1) for row in range(len(present))])
    if not cells:
        tree.comments.append(BY_POSITION)
    return tree


def identify(inferred: Inferred, genotypes: Genotypes | None) -> CellTree | MutationTree:
    """Settle what only the matrix can tell: which way a bare one lies, and what numbered nodes stand for."""
    if isinstance(inferred, BareMatrix):
        return CellTree(tree_of_matrix(inferred.oriented(genotypes), None, None))
    if isinstance(inferred, CellTree):
        return numbered_mutation_tree(inferred.tree, genotypes) or inferred
    return inferred


def name_cells(given: CellTree, genotypes: Genotypes | None, how: str | None) -> list[str]:
    """Give numbered leaves their cells' names, prune the doublets, and return the names of those."""
    if genotypes is not None:
        given.notes.append(name_leaves(given.tree, genotypes, how))
    if given.doublets:
        keep_leaves(given.tree, set(given.tree.leaf_node_iter()) - set(given.doublets))
    return [node_name(leaf) or "" for leaf in given.doublets]
