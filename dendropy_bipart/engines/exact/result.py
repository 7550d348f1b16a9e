"""The exact engine's answer: f and the support of every set of cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...kernels.arrays import Bools, Floats, Ints
from ...model.cell_sets import CellSets
from ...model.posterior import CladeValues, Estimate


@dataclass(frozen=True, eq=False)
class ExactPosterior:
    """Sets of cells are masks here: bit i stands for row i of the matrix."""

    n_cells: int
    masks: Ints
    """The sets that have a row, ascending. For any other, f and the support are 0 within the bound."""
    probability: Floats
    """Masks by distinct columns."""
    column: Ints
    """Each mutation's distinct column."""
    support: Floats
    """NaN for the trivial clades."""
    log_z: float
    error_bound: float
    tolerance: float
    dropped_bound: float
    """The part of the error bound that is due to pruning."""

    method = "exact"

    def values(self, sets: CellSets) -> CladeValues:
        rows, held = self._rows(sets)
        return CladeValues(
            probability=self._estimate(self.probability[np.ix_(rows, self.column)] * held[:, None]),
            support=self._estimate(np.where(held, self.support[rows], 0.0)),
            transfer=self._estimate(np.full(len(rows), np.nan)),
            expected_se=np.zeros(len(rows)),
        )

    def pairs(self, sets: Bools, mutations: Ints) -> Estimate:
        rows, held = self._rows(CellSets.from_rows(sets))
        return self._estimate(self.probability[rows, self.column[mutations]] * held)

    def majority(self) -> CellSets:
        # Two conflicting clades can tie at one half, and rounding must not admit both.
        return CellSets.from_rows(self._sets(self.masks[self.support > 0.5 + self.error_bound]))

    def favourites(self, mutations: Ints) -> Bools:
        return self._sets(self.masks[self.probability[:, self.column[mutations]].argmax(axis=0)])

    def _sets(self, masks: Ints) -> Bools:
        return (masks[:, None] >> np.arange(self.n_cells) & 1).astype(bool)

    def chosen_settings(self) -> dict[str, Any]:
        return {}

    def verdict(self) -> str:
        how = "Exact, with negligible trees pruned" if self.dropped_bound else "Exact"
        text = f"{how}: every probability and support is within {self.error_bound:.1e}; log Z = {self.log_z:.10g}."
        if self.error_bound > self.tolerance:
            text += f" Rounding alone keeps that above --tolerance {self.tolerance:g}: raise it."
        return text

    def _rows(self, sets: CellSets) -> tuple[Ints, Bools]:
        masks = sets.sums(1 << np.arange(self.n_cells))
        rows = np.searchsorted(self.masks, masks)
        return rows, self.masks[rows] == masks

    def _estimate(self, value: Floats) -> Estimate:
        return Estimate(value, value * 0.0, np.isnan(value) | (self.error_bound <= self.tolerance))
