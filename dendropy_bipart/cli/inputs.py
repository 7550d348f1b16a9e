"""From the files and options of a command line to a checked job."""

from dataclasses import dataclass
from pathlib import Path

import dendropy

from ..api.annotate import Job
from ..errors import InputError, naming
from ..io.groups import read_groups
from ..io.hdf5.checkpoint import CheckpointFile
from ..io.pairs import split_names
from ..io.trees.any_tree import read_inferred, was_joined
from ..runtime.settings import Settings
from ..trees.fitting import TREE_CELLS, Fitter
from ..trees.inferred import CellTree, Inferred
from ..trees.nodes import leaf_names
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

    def fitter(self, given: Inferred | None) -> tuple[Fitter, dendropy.Tree | None]:
        """Read the matrix, and any tree stored with it. The leaves of `given` may show that it is transposed."""
        with naming(self.tree):
            leaves = leaf_names(given.tree) if isinstance(given, CellTree) else []
        everyone, stored_tree = self.read_matrix(leaves)
        groups = None
        if self.groups and not was_joined(given, self.groups):
            groups = read_groups(self.groups, everyone)
        cells = self.cells if self.cells in (None, TREE_CELLS) else split_names(self.cells or "")
        outgroup = split_names(self.outgroup or "")
        if self.outgroup is not None and not outgroup:
            raise InputError("--outgroup names no leaf. Name one, or leave the option out.")
        with naming(self.matrix):
            return Fitter(
                everyone, cells=cells, groups=groups, leaves=self.leaves, outgroup=outgroup
            ), stored_tree

    def job(self) -> tuple[Job, str]:
        """The job, and a description of what was read."""
        given = (
            read_inferred(self.tree, index=self.tree_index, assignments=self.groups) if self.tree else None
        )
        fitter, stored_tree = self.fitter(given)
        tree = stored_tree if given is None else given
        if tree is None and (self.outgroup, self.leaves, self.tree_index) != (None, None, None):
            raise InputError("--outgroup, --leaves and --tree-index need a tree. Give one after the matrix.")
        with naming(" and ".join(str(path) for path in (self.matrix, self.tree) if path)):
            return Job.fitted(tree, fitter), fitter.describe()

    def settle(self, job: Job, settings: Settings, checkpoint: CheckpointFile | None = None) -> Settings:
        """`Job.settle`, naming the matrix in any error."""
        try:
            return job.settle(settings, checkpoint)
        except InputError as error:
            anew = " An .h5 file holds its own rates, so `pack` the matrix again to change them."
            raise InputError(f"{self.matrix}: {error}{anew if self.is_stored else ''}") from None
