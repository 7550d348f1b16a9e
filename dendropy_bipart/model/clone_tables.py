"""The clone tree in tables: of its clones, and of the cells and mutations in them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..kernels.arrays import Bools, Ints
from .findings import NO_CLONE, CloneTree
from .names import joined
from .posterior import FAIR_PROBABILITY, Estimate


def unknown_clones(n_cells: int, n_mutations: int) -> CloneTree:
    """A bare root, for a run that has kept no state."""

    def unknown(*shape: int) -> Estimate:
        return Estimate(np.full(shape, np.nan), np.full(shape, np.nan), np.zeros(shape, bool))

    sizes: Any = np.full((1, 3), np.nan)
    nowhere = np.full(n_mutations, NO_CLONE)
    return CloneTree(np.array([-1]), unknown(1), sizes, nowhere, unknown(n_mutations), unknown(n_cells, 1))


def clone_names(clones: CloneTree) -> Any:
    """An array in which `NO_CLONE` finds None."""
    return np.array(["root", *(f"c{number}" for number in range(1, len(clones))), None], object)


def subtree_ends(clones: CloneTree) -> Ints:
    """A clone's descendants are those between it and its end."""
    ends = np.arange(1, len(clones) + 1)
    for clone in range(len(clones) - 1, 0, -1):
        ends[clones.parent[clone]] = max(ends[clones.parent[clone]], ends[clone])
    return ends


def cells_under(clones: CloneTree, clone: int) -> Bools:
    """The cells of a clone and of its descendants. The root has all."""
    return (clone == 0) | ((clone <= clones.of_cell) & (clones.of_cell < subtree_ends(clones)[clone]))


def mutations_of(clones: CloneTree, names: Sequence[str]) -> list[list[int]]:
    """Each clone's columns, by name: those of one branch have no known order."""
    columns: list[list[int]] = [[] for _ in range(len(clones))]
    for column in sorted(np.flatnonzero(clones.of_mutation != NO_CLONE).tolist(), key=names.__getitem__):
        columns[clones.of_mutation[column]].append(column)
    return columns


def clone_table(clones: CloneTree, mutations: Sequence[str]) -> pd.DataFrame:
    names, sizes = clone_names(clones), pd.DataFrame(clones.n_cells, dtype="Int64")
    listed = [joined(mutations[column] for column in own) for own in mutations_of(clones, mutations)]
    return pd.DataFrame(
        {
            "clone": names[:-1],
            "parent": names[clones.parent],
            "support": clones.support.value,
            "n_cells": sizes[0],
            "n_cells_low": sizes[1],
            "n_cells_high": sizes[2],
            "mutations": listed,
            "support_se": clones.support.se,
            "converged": clones.support.converged,
        }
    )


def with_cells_clones(cells: pd.DataFrame, clones: CloneTree) -> pd.DataFrame:
    names, rows, placed = clone_names(clones), np.arange(len(cells)), clones.of_cell != NO_CLONE
    others = clones.cell_probability.value.copy()
    probability = np.where(placed, others[rows, clones.of_cell], np.nan)
    others[rows[placed], clones.of_cell[placed]] = 0.0
    found = {
        "clone": names[clones.of_cell],
        "probability": probability,
        "runner_up": np.where(others.max(axis=1) >= FAIR_PROBABILITY, names[others.argmax(axis=1)], None),
    }
    table = cells.assign(**found, converged=clones.cell_probability.converged.all(axis=1))
    return table[["cell", *found, *cells.columns[1:], "converged"]]


def with_mutations_clones(mutations: pd.DataFrame, clones: CloneTree) -> pd.DataFrame:
    return mutations.assign(
        clone=clone_names(clones)[clones.of_mutation],
        clone_probability=clones.mutation_probability.value,
        clone_converged=clones.mutation_probability.converged,
    )
