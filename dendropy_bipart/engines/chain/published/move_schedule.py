"""The mix of moves. It rests on a model of their costs, not on the clock, so a seed fixes the result."""

import numpy as np

from ....kernels.arrays import Floats, Records
from ....kernels.wide import needs_wide
from ..tempering import ACCEPTED, TRIED
from .data import Data
from .mix import MIX
from .sweep import REGRAFT, RELINK

_SWEEP = 0.6
"""A sweep's cost, as a share of redrawing every column and every cell once."""


class MoveCosts:
    """Rough nanoseconds on one core."""

    def __init__(self, data: Data) -> None:
        self.n_cells, self.n_mutations = cells, mutations = len(data.by_cell), len(data.by_mutation)
        by_column, by_row = (
            2.5 if needs_wide(matrix) else 1.0 for matrix in (data.by_cell, data.by_mutation)
        )
        self.columns = mutations * (80 + 5 * by_column * cells)
        self.cells = cells * (60 + 5 * by_row * mutations)
        self.clade = 300 + 12 * mutations + 5 * cells + 0.05 * cells * mutations
        self.regraft_step = 2 * cells * (25 + 14 * by_column * len(data.columns.logs))
        self.relink_step = mutations * (30 + 25 * by_row * len(data.rows.logs))
        self.regraft = self.regraft_step + 30 * (cells + mutations)
        self.relink = self.relink_step + 40 * (cells + mutations)
        self.jump = self.regraft + self.regraft_step + 300 * cells
        self.sweep = _SWEEP * (self.columns + self.cells)

    def mix(self, regraft_rate: float, relink_rate: float) -> Records:
        """Give the two moves that rearrange a whole tree more time, and more steps, the more often they succeed.

        Neither ever gets none: a rare success may be the only way out of a mode.
        """
        rates = np.array([regraft_rate, relink_rate])
        shares = 0.03 + 3 * rates**2 / (1.1 - rates)
        local = _SWEEP / (1 + shares.sum())
        overheads, steps = (
            np.array([self.regraft, self.relink]),
            np.array([self.regraft_step, self.relink_step]),
        )
        n_steps = np.clip(
            np.round(overheads / steps * (0.5 + 25 * rates**2)), 1, [self.n_cells, self.n_mutations]
        )
        mix = np.zeros((), MIX)
        mix["columns"] = mix["swaps"] = local * self.n_mutations
        mix["cells"] = local * self.n_cells
        mix["clades"] = 0.08 * local * (self.columns + self.cells) / self.clade
        mix["regraft_steps"], mix["relink_steps"] = n_steps
        mix["regrafts"], mix["relinks"] = (
            shares * local * (self.columns + self.cells) / (overheads + n_steps * steps)
        )
        return mix

    def tuned(self, tallies: Floats) -> Records:
        """A mix for each level, from all runs' tallies. With few tries a rate leans towards one in five."""
        tally = tallies.sum(axis=0)
        rates = (tally[:, :, ACCEPTED] + 0.4) / (tally[:, :, TRIED] + 2)
        return np.array([self.mix(level[REGRAFT], level[RELINK]) for level in rates])
