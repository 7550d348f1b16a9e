"""A set of cells by name, its support, and the well-supported sets that are nearly the same."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..kernels.arrays import Bools, Ints
from .cell_sets import CellSets
from .clone_tables import cells_under, clone_names
from .result import Result

CLONE_PREFIX = "clone:"
"""Tells a clone from a cell of the same name."""


def named_cells(result: Result, name: str) -> Bools:
    """The cells of a node, or of a clone and its descendants. A cell's own name comes first."""
    if result.genotypes.cell_names.get(name) is None:
        if name in result.node_names:
            return result.nodes.sets()[[result.node_names.index(name)]].rows()[0]
        if result.findings:
            clones = result.require_findings().clones
            for clone in np.flatnonzero(clone_names(clones) == name.removeprefix(CLONE_PREFIX)):
                return cells_under(clones, int(clone))
    try:
        return result.genotypes.members([name])
    except InputError as error:
        raise InputError(f"{error} No node or clone has that name either.") from None


def support_table(result: Result, members: Bools) -> pd.DataFrame:
    """One row. Unless the support exceeds one half, it names the nearest set whose support does, and clone."""
    values = result.posterior.values(CellSets.from_rows(members[None]))
    row: dict[str, Any] = {
        "n_cells": members.sum(),
        "support": values.support.value[0],
        "se": values.support.se[0],
        "transfer_support": values.transfer.value[0],
    }
    for kind in ("nearest", "clone"):
        row |= {kind: None, f"{kind}_support": np.nan, f"{kind}_adds": None, f"{kind}_drops": None}
    converged = bool(values.support.converged[0] & values.transfer.converged[0])

    def fill(kind: str, name: str | None, cells: Bools, support: float) -> None:
        adds, drops = (
            result.cell_list(np.flatnonzero(part)) for part in (cells & ~members, members & ~cells)
        )
        row.update({kind: name, f"{kind}_support": support, f"{kind}_adds": adds, f"{kind}_drops": drops})

    if row["support"] <= 0.5 and not result.warming_up:
        nodes = result.nodes.sets()
        sets = CellSets.concatenate([nodes[result.values.support.value > 0.5], result.posterior.majority()])
        for index in _nearest(sets.size, sets.sums(members.astype(np.int64)), members.sum()):
            found = sets[[index]]
            support = result.posterior.values(found).support
            name = next(
                (result.node_names[node] for node in np.flatnonzero(nodes.hashes() == found.hashes())), None
            )
            fill("nearest", name, found.rows()[0], support.value[0])
            converged &= bool(support.converged[0])
        if clones := result.clone_tree:
            sets = CellSets.from_rows(np.array([cells_under(clones, clone) for clone in range(len(clones))]))[
                1:
            ]
            for index in _nearest(sets.size, sets.sums(members.astype(np.int64)), members.sum()):
                clone = index + 1
                fill(
                    "clone",
                    clone_names(clones)[clone],
                    cells_under(clones, clone),
                    clones.support.value[clone],
                )
                converged &= bool(clones.support.converged[clone])
    return pd.DataFrame([row | {"converged": converged}])


def _nearest(sizes: Ints, shared: Ints, size: int) -> list[int]:
    """The set that differs in the fewest cells, of those that share at least as many as they differ in."""
    distance = sizes + size - 2 * shared
    near = np.flatnonzero(distance <= shared)
    return near[np.argsort(distance[near], kind="stable")[:1]].tolist()
