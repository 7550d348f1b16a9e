"""Trees of mutations with no cells on them, and attaching each cell at its best node."""

from collections.abc import Sequence
from dataclasses import dataclass

import dendropy
import numpy as np

from ..errors import InputError, listing
from ..kernels.arrays import Floats, Ints
from ..model.clades import Clades, common_ancestors
from ..model.genotypes import Genotypes
from ..model.names import repeated
from .leaves import Leaves, positions_in
from .nodes import build_tree, node_name

_BLOCK_ENTRIES = 4_000_000
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Mutation:
    node: int
    name: str
    """Empty where the file gives only the column."""
    column: int | None = None
    """Where the file states it."""
    again: bool = False
    """A further event at a site: a loss where the lineage has the mutation, and otherwise a second gain."""


@dataclass(frozen=True, eq=False)
class MutationTree:
    parent: Ints
    """In preorder, with -1 for the root."""
    mutations: Sequence[Mutation]
    """Those of the root, which all cells share, are left out."""
    advice: str
    """Why the file has no cells, or how to get one that has."""

    def refusal(self, cause: str) -> InputError:
        return InputError(f"this is a tree of mutations with no cells on it, and {cause} {self.advice}")

    def attach(self, genotypes: Genotypes, how: str | None) -> tuple[dendropy.Tree, str]:
        """Return the tree of the cells, each at the node whose genotype is likeliest for it, and a note.

        A cell with several equally good nodes goes to their common ancestor.
        """
        columns, by_position = self._columns(genotypes, how)
        changes = self._changes(columns)
        log_odds, block = genotypes.log_odds, 1 + _BLOCK_ENTRIES // len(self.parent)
        places = [
            self._best_nodes(log_odds[row : row + block], changes) for row in range(0, len(log_odds), block)
        ]
        tree = build_tree(Clades.from_places(self.parent, np.concatenate(places)), genotypes.cells)
        matched = "position" if by_position else "name"
        return tree, (
            f"The tree is of mutations, which were matched by {matched}. Attached each cell at its best node. "
            f"{self.advice}"
        )

    def _columns(self, genotypes: Genotypes, how: str | None) -> tuple[list[int], bool]:
        """The column of each of `mutations`, and whether they were matched by position."""
        firsts = [mutation for mutation in self.mutations if not mutation.again]
        names, count = [mutation.name for mutation in firsts], len(genotypes.mutations)
        by_name = [genotypes.mutation_names.get(name) for name in names]
        named = [column for column in by_name if column is not None]
        stated = [mutation.column for mutation in firsts if mutation.column is not None]
        positions = stated if len(stated) == count else positions_in(names, "(?:m|mut|snv)?_?", count)
        all_named = len(set(named)) == len(names)
        if all_named and (not positions or positions == named or how == Leaves.NAMES):
            by_position = False
        elif not positions or (how == Leaves.NAMES and any(names)):
            raise self.refusal(_mismatch(names, genotypes))
        elif how == Leaves.POSITIONS or all(
            column in (None, position) for column, position in zip(by_name, positions, strict=True)
        ):
            by_position = True
        elif all_named and not all(map(str.isdecimal, names)):
            by_position = False
        else:
            raise self.refusal(
                "its mutations' names and their positions give different columns of the matrix. Say which is "
                "meant with --leaves names or --leaves positions."
            )
        columns = positions if by_position else named
        column_of = dict(zip(names, columns, strict=True))
        later = {mutation.name for mutation in self.mutations if mutation.again}
        if unclear := sorted(later - (set(names) - set(repeated(names)))):
            raise self.refusal(f"it is not clear which mutation {listing(unclear)} is lost or gained again.")
        pending = iter(columns)
        return [column_of[item.name] if item.again else next(pending) for item in self.mutations], by_position

    def _changes(self, columns: list[int]) -> list[dict[int, int]]:
        """For each node, the columns that it gains (+1) or loses (-1)."""
        changes: list[dict[int, int]] = [{} for _ in self.parent]
        for mutation, column in zip(self.mutations, columns, strict=True):
            changes[mutation.node][column] = 1
        lineage: list[int] = []
        carried: set[int] = set()
        for node, parent in enumerate(self.parent):
            while lineage and lineage[-1] != parent:
                carried ^= changes[lineage.pop()].keys()
            changes[node] = {column: -1 if column in carried else 1 for column in changes[node]}
            carried ^= changes[node].keys()
            lineage.append(node)
        return changes

    def _best_nodes(self, log_odds: Floats, changes: list[dict[int, int]]) -> Ints:
        """Certain entries come first: of the nodes that contradict the fewest, the others choose."""
        shape = len(self.parent), len(log_odds)
        certain, likelihood = np.zeros(shape), np.zeros(shape)
        for node in range(1, len(self.parent)):
            entries = log_odds[:, list(changes[node])] * list(changes[node].values())
            infinite, parent = np.isinf(entries), self.parent[node]
            certain[node] = certain[parent] + np.sign(entries).sum(axis=1, where=infinite)
            likelihood[node] = likelihood[parent] + entries.sum(axis=1, where=~infinite)
        likelihood[certain < certain.max(axis=0)] = -np.inf
        best = likelihood.max(axis=0)
        tied = likelihood >= best - _ROUNDING * (1 + np.abs(best))
        return common_ancestors(self.parent, tied.argmax(axis=0), len(tied) - 1 - tied[::-1].argmax(axis=0))


def _mismatch(names: list[str], genotypes: Genotypes) -> str:
    if len(names) != len(genotypes.mutations) and (not any(names) or all(map(str.isdecimal, names))):
        return (
            f"it has {len(names):,} numbered mutations where the matrix has {len(genotypes.mutations):,}. "
            "Give the matrix that it was inferred from."
        )
    if twice := repeated(names):
        return f"several are named {listing(twice)}. Give each mutation a name of its own, and rerun."
    if all(genotypes.cell_names.get(name) is not None for name in names):
        return "its mutations are the matrix's rows. Give --transposed."
    unknown = [name for name in names if genotypes.mutation_names.get(name) is None]
    return (
        f"the matrix has no mutation {listing(unknown or names, 8)}. Give the matrix the tree's names with "
        "--mutation-names."
    )


def numbered_mutation_tree(tree: dendropy.Tree, genotypes: Genotypes | None) -> MutationTree | None:
    """SCITE's Newick as a tree of mutations, or None if `tree` is one of cells.

    SCITE numbers all the nodes of both kinds, the root last. Its tree of cells is binary, with the leaves
    first. A tree of mutations may look like that by chance, and then the matrix's size decides.
    """
    if not (node_name(tree.seed_node) or "").isdecimal():
        return None
    nodes = list(tree.preorder_node_iter())
    numbers = positions_in([node_name(node) or "" for node in nodes], "", len(nodes))
    if len(nodes) < 3 or not numbers or node_name(tree.seed_node) != str(len(nodes)):
        return None
    leaves = [number for node, number in zip(nodes, numbers, strict=True) if node.is_leaf()]
    if max(leaves) < len(leaves) and all(node.num_child_nodes() != 1 for node in nodes):
        if genotypes is None or len(nodes) != len(genotypes.mutations) + 1:
            return None
        if len(nodes) == 2 * len(leaves) - 1 and len(leaves) == len(genotypes.cells):
            return None
    position = {node: index for index, node in enumerate(nodes)}
    return MutationTree(
        np.array([position.get(node.parent_node, -1) for node in nodes]),
        [Mutation(node, "", column) for node, column in enumerate(numbers) if node],
        "For the tool's own placement, give the .gv file that SCITE or infSCITE writes with -a.",
    )
