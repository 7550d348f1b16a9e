"""`Labels`: the tissue, time point or sample of each cell, and how they spread over the clones."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..kernels.arrays import Floats, Ints
from .clone_tables import clone_names
from .findings import CloneTree
from .genotypes import Genotypes

MOST_LABELS = 100


@dataclass(frozen=True)
class Labels:
    of_cell: tuple[str, ...]
    """Empty for a cell with no label."""

    @classmethod
    def matched(cls, pairs: Iterable[tuple[object, object]], genotypes: Genotypes) -> "Labels":
        """Names that are no cell's are passed over, as a sample sheet also lists the cells that failed."""
        labels = [""] * len(genotypes.cells)
        for cell, given in pairs:
            row, label = genotypes.cell_names.get(str(cell)), " ".join(str(given).split())
            if row is None or pd.isna(given) or not label:
                continue
            if re.search(r"[\x00-\x1f]", label):
                raise InputError(
                    f"cell {cell!r} has the label {label!r}. Give it one with no control character."
                )
            if labels[row] not in ("", label):
                raise InputError(f"cell {cell!r} has two labels. Keep one.")
            labels[row] = label
        found = cls(tuple(labels))
        if not found.names:
            raise InputError(
                f"no cell has a label. Name the cells as the matrix does, such as {listing(genotypes.cells[:3])}."
            )
        if len(found.names) > MOST_LABELS:
            raise InputError(
                f"{len(found.names):,} labels are past the limit of {MOST_LABELS}. Give each cell's tissue, "
                "time point or sample, in a column headed 'label'."
            )
        return found

    @cached_property
    def names(self) -> list[str]:
        return sorted(set(self.of_cell) - {""})

    @cached_property
    def numbers(self) -> Ints:
        """Each cell's place in `names`, or -1."""
        return pd.Index(self.names).get_indexer(self.of_cell).astype(np.int64)

    def count_table(self, clones: CloneTree) -> pd.DataFrame:
        estimate, groups = clones.cell_probability, [self.numbers == k for k in range(len(self.names))]
        by_label = {
            "n_cells": [
                np.bincount(clones.of_cell[own] + 1, minlength=len(clones) + 1)[1:] for own in groups
            ],
            "expected_cells": [estimate.value[own].sum(axis=0) for own in groups],
            "converged": [estimate.converged[own].all(axis=0) for own in groups],
        }
        rows = pd.MultiIndex.from_product([clone_names(clones)[:-1], self.names], names=["clone", "label"])
        table = pd.DataFrame({name: np.transpose(part).ravel() for name, part in by_label.items()}, rows)
        return table.reset_index().dropna(ignore_index=True)

    def lineage_table(self, shares: Floats, converged: bool) -> pd.DataFrame:
        """`shares` is labels by numbers of lineages."""
        label, count = np.nonzero(shares)
        return pd.DataFrame(
            {
                "label": np.array(self.names, object)[label],
                "lineages": count,
                "probability": shares[label, count],
                "converged": converged,
            }
        )
