"""From the files and options of a command line to a checked job."""

from dataclasses import dataclass
from pathlib import Path

import dendropy

from ..annotate import Job
from ..errors import InputError, naming
from ..genotypes import Genotypes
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
    outgroup: str | None = None
    tree_index: int | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.matrix, self.tree) if path]

    def job(self) -> Job:
        genotypes, tree = self._read_matrix()
        if self.tree:
            tree = read_tree(self.tree, index=self.tree_index)
        if tree is None and (self.outgroup is not None or self.tree_index is not None):
            raise InputError("--outgroup and --tree-index need a tree. Give one after the matrix.")
        if tree is not None and self.outgroup is not None:
            with naming(self.tree or self.matrix):
                root_at(tree, split_names(self.outgroup), genotypes)
        if self.cells is not None:
            with naming(f"{self.matrix}, --cells"):
                everyone, genotypes = genotypes, genotypes.select(split_names(self.cells))
            if tree is not None:
                with naming(self.tree or self.matrix):
                    keep_cells(tree, genotypes, set(everyone.cells) - set(genotypes.cells))
        with naming(" and ".join(map(str, self.paths))):
            return Job.prepare(tree, genotypes)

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
