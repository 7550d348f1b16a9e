"""From the files and options of a command line to a checked job."""

from dataclasses import dataclass
from pathlib import Path

import dendropy

from ..annotate import Job
from ..errors import InputError, naming
from ..genotypes import Genotypes
from ..groups import is_on_cells, pool_leaves
from ..io.groups import read_groups
from ..io.hdf5 import is_hdf5, read_input
from ..io.matrix import Format, read_genotypes
from ..io.pairs import split_names
from ..io.trees import read_tree
from ..trees import keep_cells, root_at


@dataclass(frozen=True)
class Inputs:
    matrix: Path
    tree: Path | None = None
    fp: float | None = None
    fn: float | None = None
    format: Format | None = None
    cells: str | None = None
    groups: Path | None = None
    outgroup: str | None = None
    tree_index: int | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.matrix, self.tree, self.groups) if path]

    def source(self) -> "Source":
        everyone, tree = self._read_matrix()
        cluster_of = read_groups(self.groups, everyone) if self.groups else None
        chosen = everyone
        if self.cells is not None:
            names = split_names(self.cells)
            if cluster_of and set(names) <= set(cluster_of.values()):
                names = [cell for cell, cluster in cluster_of.items() if cluster in names]
            with naming(f"{self.matrix}, --cells"):
                chosen = everyone.select(names)
        if cluster_of is None:
            return Source(self, everyone, chosen, chosen, None, tree)
        with naming(self.groups):
            pooled = chosen.pool({cell: cluster_of[cell] for cell in chosen.cells if cell in cluster_of})
        return Source(self, everyone, chosen, pooled, cluster_of, tree)

    def job(self) -> Job:
        source = self.source()
        tree = read_tree(self.tree, index=self.tree_index) if self.tree else source.stored_tree
        if tree is None and (self.outgroup is not None or self.tree_index is not None):
            raise InputError("--outgroup and --tree-index need a tree. Give one after the matrix.")
        tree = None if tree is None else source.fitted(tree)
        with naming(" and ".join(map(str, self.paths))):
            return Job.prepare(tree, source.genotypes)

    def _read_matrix(self) -> tuple[Genotypes, dendropy.Tree | None]:
        if not is_hdf5(self.matrix):
            return read_genotypes(
                self.matrix, fp=self.fp, fn=self.fn, format=self.format or Format.TABLE
            ), None
        stored = read_input(self.matrix)
        if (self.fp, self.fn, self.format) != (None, None, None):
            raise InputError(
                f"{self.matrix} already holds its error rates. Leave out --fp, --fn and --format."
            )
        return stored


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

    def fitted(self, tree: dendropy.Tree) -> dendropy.Tree:
        inputs, known, kept = self.inputs, set(self.everyone.cells), self.chosen
        with naming(inputs.tree or inputs.matrix):
            on_cells = not self.cluster_of or is_on_cells(tree, self.everyone, self.cluster_of)
            if self.cluster_of and not on_cells:
                known, kept = set(self.cluster_of.values()), self.genotypes
            if inputs.outgroup is not None:
                root_at(tree, split_names(inputs.outgroup), kept)
            if inputs.cells is not None:
                keep_cells(tree, kept, known - set(kept.cells))
            if self.cluster_of and on_cells:
                pool_leaves(tree, self.chosen, self.cluster_of)
        return tree
