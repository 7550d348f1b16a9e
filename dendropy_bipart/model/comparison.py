"""Comparing trees clade by clade."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..kernels.arrays import Floats, Ints
from .cell_sets import CellSets
from .clades import Clades
from .names import joined
from .result import Result

MAJORITY = "majority"
"""In place of a tree's name: a clade whose support exceeds one half, and that no given tree has."""


def comparison_table(result: Result, trees: Mapping[str, Clades]) -> pd.DataFrame:
    """A row for each non-trivial clade of each tree."""
    parts = [*(tree.sets()[tree.non_trivial] for tree in trees.values()), result.posterior.majority()]
    sets = CellSets.concatenate(parts)
    source = np.repeat(np.array([*trees, MAJORITY], object), list(map(len, parts)))
    node = np.array(
        [f"n{row + 1}" for part in parts[:-1] for row in range(len(part))] + [None] * len(parts[-1])
    )
    _, first, which = np.unique(sets.hashes(), return_index=True, return_inverse=True)
    distinct, given = sets[first], np.s_[: len(sets) - len(parts[-1])]
    values, own = result.posterior.values(distinct), which[given]
    holders: list[list[str]] = [[] for _ in first]
    for name, row in zip(source[given], own, strict=True):
        holders[row].append(name)
    rival = _best_conflicts(distinct, values.support.value)[own]
    settled = values.support.converged & values.transfer.converged
    cells = np.array(result.cell_lists(distinct), object)

    def of_rival(column: np.ndarray, absent: object = None) -> np.ndarray:
        return np.append(column, np.array([absent]))[rival]

    return pd.DataFrame(
        {
            "tree": source[given],
            "node": node[given],
            "n_cells": distinct.size[own],
            "support": values.support.value[own],
            "support_se": values.support.se[own],
            "transfer_support": values.transfer.value[own],
            "shared_by": np.array(list(map(joined, holders)), object)[own],
            "conflict_tree": of_rival(source[first]),
            "conflict_node": of_rival(node[first]),
            "conflict_support": of_rival(values.support.value, np.nan),
            "cells": cells[own],
            "conflict_cells": of_rival(cells),
            "converged": settled[own] & of_rival(settled, True),
        }
    )


def _best_conflicts(sets: CellSets, support: Floats) -> Ints:
    """For each set, the best-supported one that overlaps it with neither holding the other; -1 if none does."""
    rival = np.full(len(sets), -1)
    for row in np.argsort(-support, kind="stable"):
        shared = sets.sums(sets[row : row + 1].rows()[0].astype(np.int64))
        rival[(rival < 0) & (shared > 0) & (shared < np.minimum(sets.size, sets.size[row]))] = row
    return rival
