"""Making a matrix and its trees agree: which cells are used, how they are pooled, and where the root is."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import dendropy

from ..errors import InputError, naming
from ..model.genotypes import Genotypes
from ..model.names import Names
from .inferred import CellTree, Inferred, identify, name_cells
from .leaves import BY_POSITION, check_leaves_option
from .mutation_tree import MutationTree
from .nodes import keep_cells, keep_leaves, leaf_names, root_at
from .pooling import Groups, is_on_cells, pool_leaves, root_between_clusters
from .rooting import is_unrooted, root_by_fit

if TYPE_CHECKING:
    from .root_scores import RootScorer

TREE_CELLS = "tree"
"""In place of a list of cells: those on the tree."""


class Fitter:
    """Turns what a tool wrote into a rooted tree on the rows of `genotypes`.

    The first tree may narrow the cells down, so read `genotypes` after fitting it.
    """

    def __init__(
        self,
        everyone: Genotypes,
        *,
        cells: Iterable[str] | None = None,
        groups: Groups | None = None,
        leaves: str | None = None,
        outgroup: Sequence[str] = (),
    ) -> None:
        check_leaves_option(leaves)
        if isinstance(cells, str) and cells != TREE_CELLS:
            raise InputError(f"cells is a list of names, or {TREE_CELLS!r}, and not {cells!r}.")
        self._everyone, self._groups, self._leaves, self._outgroup = everyone, groups, leaves, outgroup
        self.follows_tree = isinstance(cells, str)
        self._listed = cells is not None and not self.follows_tree
        self._chosen, self._doublets = everyone, set[int]()
        self._notes: dict[str, None] = {}
        self._n_trees, self._n_unrooted, self._rooting = 0, 0, ""
        if cells is not None and self._listed:
            names = list(cells)
            if groups and set(names) <= set(groups.cluster_of.values()):
                names = groups.cells_in(names)
            with naming("--cells"):
                self._chosen = everyone.select(names)
        if groups:
            self._leave_out(groups.doublets)

    @cached_property
    def genotypes(self) -> Genotypes:
        """The chosen cells, pooled if there are groups."""
        return self._groups.pool(self._chosen) if self._groups else self._chosen

    @property
    def leaves_cells_out(self) -> bool:
        return self._chosen is not self._everyone

    @property
    def notes(self) -> list[str]:
        """What was done to the matrix and the trees, in sentences."""
        lines = []
        if self.leaves_cells_out:
            doublets = f" Doublets left out: {len(self._doublets):,}." if self._doublets else ""
            lines.append(f"Using {len(self._chosen.cells):,} of the cells.{doublets}")
        if self._groups:
            lines.append(f"Pooled them into {len(self.genotypes.cells):,} clusters.")
        rooting = self._rooting
        if self._n_unrooted and self._n_trees > 1:
            rooting = (
                f"{self._n_unrooted:,} of the trees are marked or shaped as unrooted. Rooted each where the matrix "
                "fits best; --outgroup chooses one root for all."
            )
        return [line for line in (*lines, *self._notes, rooting) if line]

    def describe(self) -> str:
        return "\n".join([self._everyone.describe(), *self.notes])

    def fit(self, given: Inferred | dendropy.Tree) -> dendropy.Tree:
        """A `dendropy.Tree` is matched by name only, and is changed in place."""
        self._n_trees += 1
        found = given if isinstance(given, dendropy.Tree) else identify(given, self._everyone)
        if isinstance(found, MutationTree):
            tree, note = found.attach(self.genotypes, self._leaves)
            self._notes[note] = None
            if self._outgroup:
                root_at(tree, self._outgroup, self.genotypes)
            return tree
        tree = found.tree if isinstance(found, CellTree) else found
        on_cells = not self._groups or is_on_cells(tree, self._everyone, self._groups.cluster_of)
        if isinstance(found, CellTree) and on_cells:
            self._leave_out(name_cells(found, self._everyone, self._leaves))
            self._notes |= dict.fromkeys(found.notes)
        if self.follows_tree and self._n_trees == 1:
            self._keep_cells_of(tree, on_cells)
        # Pruning and pooling change the shape, so the tree is judged first.
        unrooted = not self._outgroup and is_unrooted(tree)
        if self._outgroup:
            root_at(tree, self._outgroup, self._chosen if on_cells else self.genotypes)
        elif not unrooted and tree.is_rooted is None and tree.seed_node.num_child_nodes() > 2:
            self._notes[
                "Took the root, with its three or more children, as written; [&U] marks a tree unrooted."
            ] = None
        self._prune(tree, on_cells)
        if self._groups and on_cells:
            if unrooted:
                root_between_clusters(tree, self._chosen, self._groups.cluster_of)
            pool_leaves(tree, self._chosen, self._groups.cluster_of)
        if unrooted:
            self._rooting = root_by_fit(tree, self.genotypes, self._root_scorer)
            self._n_unrooted += 1
        return tree

    @cached_property
    def _root_scorer(self) -> "RootScorer":
        from .root_scores import RootScorer

        return RootScorer(self.genotypes.log_odds)

    def _leave_out(self, doublets: Sequence[str]) -> None:
        if rows := {row for name in doublets if (row := self._everyone.cell_names.get(name)) is not None}:
            self._doublets |= rows
            names = {self._everyone.cells[row] for row in rows}
            self._chosen = self._chosen.select(cell for cell in self._chosen.cells if cell not in names)

    def _keep_cells_of(self, tree: dendropy.Tree, on_cells: bool) -> None:
        """Leaves that match nothing stay on the tree, to be reported when it is matched."""
        leaves, cells = leaf_names(tree), self._everyone.cells
        if self._groups and not on_cells:
            clusters = list(dict.fromkeys(self._groups.cluster_of.values()))
            rows = map(Names(clusters, "cluster").get, leaves)
            kept = set(self._groups.cells_in(clusters[row] for row in rows if row is not None))
        elif BY_POSITION in tree.comments and len(leaves) != len(cells):
            raise InputError(
                f"the tree numbers its {len(leaves):,} cells by position, so it does not say which of the matrix's "
                f"{len(cells):,} they are. Give the matrix that it was inferred from."
            )
        else:
            kept = {cells[row] for row in map(self._everyone.cell_names.get, leaves) if row is not None}
        if kept and not kept.issuperset(self._chosen.cells):
            self._chosen = self._chosen.select(kept.intersection(self._chosen.cells))

    def _prune(self, tree: dendropy.Tree, on_cells: bool) -> None:
        if self._listed and self._groups and not on_cells:
            keep_cells(
                tree, self.genotypes, set(self._groups.cluster_of.values()) - set(self.genotypes.cells)
            )
        elif self._listed:
            keep_cells(tree, self._chosen, set(self._everyone.cells) - set(self._chosen.cells))
        elif self._doublets and on_cells:
            leaves = zip(
                tree.leaf_node_iter(), map(self._everyone.cell_names.get, leaf_names(tree)), strict=True
            )
            keep_leaves(tree, {leaf for leaf, row in leaves if row not in self._doublets})
