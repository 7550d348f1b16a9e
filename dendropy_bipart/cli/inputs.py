"""From the files and options of a command line to a checked job."""

from dataclasses import dataclass, field
from pathlib import Path

import dendropy

from ..annotate import Job
from ..errors import InputError, naming
from ..genotypes import Genotypes
from ..groups import is_on_cells, pool_leaves
from ..io.any_tree import read_tree
from ..io.groups import read_groups
from ..io.pairs import split_names
from ..leaves import name_leaves
from ..trees import keep_cells, leaf_names, root_at
from .matrix_inputs import MatrixInputs


@dataclass(frozen=True)
class Inputs(MatrixInputs):
    """The fields are the options of the same names."""

    tree: Path | None = None
    cells: str | None = None
    groups: Path | None = None
    outgroup: str | None = None
    leaves: str | None = None
    tree_index: int | None = None

    @property
    def paths(self) -> list[Path]:
        return super().paths + [path for path in (self.tree, self.groups) if path]

    def source(self, tree: dendropy.Tree | None) -> "Source":
        """Read the matrix; the leaves of `tree` may show that it is transposed."""
        with naming(self.tree):
            leaves = [] if tree is None else leaf_names(tree)
        everyone, stored_tree = self.read_matrix(leaves)
        cluster_of = read_groups(self.groups, everyone) if self.groups else None
        chosen = everyone
        if self.cells is not None:
            names = split_names(self.cells)
            if cluster_of and set(names) <= set(cluster_of.values()):
                names = [cell for cell, cluster in cluster_of.items() if cluster in names]
            with naming(f"{self.matrix}, --cells"):
                chosen = everyone.select(names)
        if cluster_of is None:
            return Source(self, everyone, chosen, chosen, None, stored_tree)
        with naming(self.groups):
            pooled = chosen.pool({cell: cluster_of[cell] for cell in chosen.cells if cell in cluster_of})
        return Source(self, everyone, chosen, pooled, cluster_of, stored_tree)

    def job(self) -> tuple[Job, str]:
        """The job, and a description of what was read."""
        given = read_tree(self.tree, index=self.tree_index) if self.tree else None
        source = self.source(given)
        tree = source.stored_tree if given is None else given
        if tree is None and (self.outgroup, self.leaves, self.tree_index) != (None, None, None):
            raise InputError("--outgroup, --leaves and --tree-index need a tree. Give one after the matrix.")
        tree = None if tree is None else source.fitted(tree)
        with naming(" and ".join(str(path) for path in (self.matrix, self.tree) if path)):
            return Job.prepare(tree, source.genotypes), source.describe()


@dataclass(frozen=True, eq=False)
class Source:
    """The matrix as read and as used, and how to make a tree follow suit."""

    inputs: Inputs
    everyone: Genotypes
    chosen: Genotypes
    genotypes: Genotypes
    """The chosen cells, pooled if there are groups."""
    cluster_of: dict[str, str] | None
    stored_tree: dendropy.Tree | None
    notes: set[str] = field(default_factory=set)

    def fitted(self, tree: dendropy.Tree) -> dendropy.Tree:
        inputs, known, kept = self.inputs, set(self.everyone.cells), self.chosen
        with naming(inputs.tree or inputs.matrix):
            on_cells = not self.cluster_of or is_on_cells(tree, self.everyone, self.cluster_of)
            if self.cluster_of and not on_cells:
                known, kept = set(self.cluster_of.values()), self.genotypes
            elif inputs.tree:
                self.notes.add(name_leaves(tree, self.everyone, inputs.leaves))
            if inputs.outgroup is not None:
                root_at(tree, split_names(inputs.outgroup), kept)
            elif tree.is_rooted is None and tree.seed_node.num_child_nodes() == 3:
                self.notes.add(
                    "The root has three children. If the tree is unrooted, as CellPhy's are, give --outgroup."
                )
            if inputs.cells is not None:
                keep_cells(tree, kept, known - set(kept.cells))
            if self.cluster_of and on_cells:
                pool_leaves(tree, self.chosen, self.cluster_of)
        return tree

    def describe(self) -> str:
        lines = [self.everyone.describe()]
        if self.chosen is not self.everyone:
            lines.append(f"Using {len(self.chosen.cells):,} of the cells.")
        if self.cluster_of:
            lines.append(f"Pooled them into {len(self.genotypes.cells):,} clusters.")
        return "\n".join([*lines, *sorted(filter(None, self.notes))])
