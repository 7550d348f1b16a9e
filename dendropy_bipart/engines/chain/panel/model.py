"""The panel sampler, as the chain's machinery sees it."""

import math
import threading
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Ints, Records, pad_columns
from ....kernels.lanes import LANES
from ....kernels.references import Reference
from ....model.soft_calls import SoftCalls
from ..chain import Chain, PanelChain
from ..learned.data import Data
from ..learned.priors import CELL, N_DELETIONS
from ..learned.records import TRACE, Output
from ..learned.sampler import FIRST_CONCENTRATION, FIRST_SPREAD, LearnedSampler, kept_bytes, scale_moves
from ..model import Costs, Round, Run
from ..state import distinct_clades
from ..summed.ladder import ladder_dtype, load_ladder, save_ladder
from ..summed.mixture import MOST_MUTATIONS
from ..summed.modes import fit_modes, unpacked
from ..summed.rows import Rows, merge_rows
from .clones import most_nodes
from .data import new_panel_data
from .panel import count_rates
from .records import MIX
from .result import PanelPosterior
from .sweep import advance, new_workspace

_FEWEST_CELLS = 16
_SEARCHED_CELLS = 3000
"""A sweep of fewer cells is repeated, until it has cost as much as one of so many."""
_FEW_CELLS = 300
"""Below so many, the moves that pass over all cells cost little beside the others."""
_MANY_CELLS = 500
"""From so many on it pays to sum them all out."""
_SUMMED = {
    "heated": 0.15,
    "summed": 40,
    "jumps": 20,
    "in_place": 0.05,
    "concentrations": 4,
}
_SCOUTED_CELLS, _CLIMBED_CELLS = 25_000, 2000
"""So many pay for a scout in each sweep of warm-up, and for a pass of the ladder."""
_LATE_SCOUTS = 0.015
"""Their share once sampling has begun. Their visits would else blur the modes."""
_VISITS = 1024
"""That each run holds, for modes to be fitted to. Checkpoints depend on it."""
_FEW_CALLS = 20
"""A mutation with fewer is often on a node of one or two cells, which makes that move fail."""
_DENSE = 0.6
_BY_COMMONNESS = {"cells": 0.8, "origins": -0.6, "rates": -0.4, "trunk": 1.0}
_BY_COMMONNESS |= dict.fromkeys(("companies", "sites", "nodes", "qualities"), 1.7)
"""Where most mutations are rare, their places and the rates hold each other, and must be drawn by turns most often."""


class _Sample(NamedTuple):
    """The cells that take part at some temperature."""

    cells: Ints
    data: Any
    rows: Rows
    spaces: dict[int, Any]
    """Each thread's working memory."""


class PanelModel(LearnedSampler):
    """In place of heat there are fewer cells: at an inverse temperature b, the share b of them takes part.

    The others copy those, so that a replica always holds a whole tree.
    """

    chain_type: type[Chain] = PanelChain
    posterior_type = PanelPosterior
    slow_sweeps = math.inf

    def __init__(self, calls: SoftCalls, assume: Collection[str] = (), *, data: Data | None = None) -> None:
        super().__init__(calls, assume, data=data)
        n_cells, n_mutations = self.log_odds.shape
        self._nowhere = most_nodes(n_mutations, self._data.n_deletions)
        self._n_parents = 2 * n_cells + self._nowhere
        state = (
            "state",
            np.min_scalar_type(self._nowhere),
            (2 * (n_cells + self._nowhere) - 1 + n_mutations,),
        )
        self._shuffled = np.random.default_rng(0).permutation(n_cells)
        self._sample: _Sample | None = None
        self._lock = threading.Lock()
        self._n_calls = np.count_nonzero(self.log_odds > 0, axis=0)
        self._sums_cells = (
            self._data.learns_rates
            and n_mutations <= MOST_MUTATIONS
            and n_cells >= _MANY_CELLS
            and np.count_nonzero(self._n_calls < _FEW_CALLS) <= 2
        )
        self._n_visits = _VISITS if self._sums_cells else 0
        self._replica = np.dtype(
            [
                state,
                ("cell_effects", float, (2, n_cells)),
                ("parameters", float, (count_rates(n_mutations),)),
                ("ladder", ladder_dtype(n_mutations, self._data.n_deletions, self._n_visits)),
            ]
        )
        self.melting_point = min(1.0, _FEWEST_CELLS / n_cells)
        costs = self._costs(n_cells, n_mutations)
        ladder = 100_000 * (1 + 2**n_mutations / 40) if self._sums_cells else 0
        self.costs = replace(costs, sweep=costs.sweep + ladder)

    @staticmethod
    def _costs(n_cells: int, n_mutations: int) -> Costs:
        return Costs(
            sweep=20_000 + 5000 * n_mutations + n_cells * (120 + 6 * n_mutations),
            measure=n_cells * (22 + n_mutations / 3) + 5000 + n_mutations**2 / 3,
        )

    @staticmethod
    def working_bytes(n_cells: int, n_mutations: int, threads: int) -> float:
        return 8 * n_cells * (n_mutations + 16) * 24 + 600 * n_cells * threads

    @staticmethod
    def state_bytes(n_cells: int, n_mutations: int) -> float:
        none = most_nodes(n_mutations, N_DELETIONS)
        return kept_bytes(np.min_scalar_type(none).itemsize * (2 * n_cells + 3 * none))

    def replica_of(self, matrix: Bools, cooled: Records | None = None) -> Records:
        """The cells' effects and their spreads, which settle slowly, are those of `cooled`."""
        data, replica = self._data, np.zeros((), self._replica)
        cells, seconds, parent, place, deletion = np.split(
            replica["state"], np.cumsum([data.n_cells, data.n_cells, self._nowhere, self._nowhere - 1])
        )
        seconds[:] = parent[:] = place[:] = self._nowhere
        deletion[:] = data.n_deletions
        clades, which = distinct_clades(np.column_stack([np.ones(data.n_cells, bool), matrix]))
        for node, members in enumerate(clades[1:], 1):
            parent[node], cells[members] = cells[members[0]], node
        place[: data.n_mutations] = np.where(which[1:] < 0, self._nowhere, which[1:])
        replica["parameters"][-10:] = [
            *data.centres,
            *[FIRST_SPREAD * data.learns_rates] * 4,
            *[FIRST_CONCENTRATION] * 4,
        ]
        replica["parameters"][: data.n_mutations] = (self._n_calls + 0.5) / (data.n_cells + 1)
        if cooled is not None:
            replica["cell_effects"], spreads = cooled["cell_effects"], np.s_[-8 + CELL : -4 : 2]
            replica["parameters"][spreads] = cooled["parameters"][spreads]
        return replica[()]

    def blank_sums(self) -> tuple[Floats, Floats]:
        return np.zeros((1, 2)), np.zeros(2 * sum(self.log_odds.shape) + 1)

    def mixes(self, tallies: Floats | None, *, annealing: bool) -> Records:
        data, mixes = self._data, np.zeros(1, MIX)
        mixes["in_place"], mixes["cells"], mixes["doublets"] = 1, 2, data.has_doublets
        mixes["nodes"] = 40 + data.n_cells * data.n_mutations / 1000
        # With many mutations to a clone, few of them are in doubt.
        attempts = min(data.n_mutations, 6 + data.n_mutations / 6 + 3000 / data.n_cells)
        mixes["origins"], mixes["companies"] = 0.6 * attempts, 0.7 * attempts
        mixes["sites"] = 0.3 * attempts * (data.n_deletions > 0)
        few = _FEW_CELLS / max(data.n_cells, _FEW_CELLS / 6)
        amounts = np.multiply((1.0, 0.5 + min(few, 1), 0.4 + few / 2), data.learns_rates)
        mixes["ridges"], mixes["qualities"], mixes["rates"] = amounts
        mixes["trunk"] = 0.3 * data.learns_rates
        # Each round on the rates moves the concentrations too.
        mixes["concentrations"] = np.maximum(4 - 2 * mixes["rates"], 1)
        if self._sums_cells:
            mixes[list(_SUMMED)] = tuple(_SUMMED.values())
            mixes["ladder"] = 2 if annealing else np.clip(round(data.n_cells / _CLIMBED_CELLS), 3, 8)
            mixes["scouts"] = np.clip(data.n_cells / _SCOUTED_CELLS, 0.15, 1)
            # Only the summed moves keep the strays' frequencies, so no other may make a stray.
            mixes[["origins", "qualities", "trunk", "rates"]] = 0
        return mixes

    def _sample_of(self, count: int) -> _Sample:
        with self._lock:
            if self._sample is None or len(self._sample.cells) != count:
                cells = None if count == self._data.n_cells else self._shuffled[:count]
                data = new_panel_data(self._data, cells)
                rows = merge_rows(
                    data.calls[: data.n_mutations * (data.n_mutations <= MOST_MUTATIONS), :count]
                )
                self._sample = _Sample(
                    np.arange(count) if cells is None else cells, Reference(data), rows, {}
                )
            return self._sample

    def modes(self, replicas: Records) -> Records:
        if not self._n_visits:
            return np.zeros(0)
        return fit_modes(
            np.concatenate(replicas["ladder"]["visits"]), self._data.n_mutations, self._data.has_doublets
        )

    def sampling_mixes(self, mixes: Records, replicas: Records) -> Records:
        lighter = mixes.copy()
        lighter["scouts"] = np.minimum(mixes["scouts"], _LATE_SCOUTS)
        commonness = self._sample_of(self._data.n_cells).data.value.commonness.mean()
        scale_moves(lighter, np.clip(commonness / _DENSE, 0.3, 1), _BY_COMMONNESS)
        return lighter

    def advance(self, thread: int, round_: Round, run: Run) -> tuple[Records, Floats]:
        (n_cells, n_mutations), replica = self.log_odds.shape, run.replicas[0]
        count, n_kept = round(round_.inverse_temperatures[0] * n_cells), round_.sweeps.n_kept
        cells, data, rows, spaces = self._sample_of(count)
        if thread not in spaces:
            spaces[thread] = Reference(new_workspace(data.value, rows, self._n_visits * (count == n_cells)))
        space, panel = spaces[thread], spaces[thread].value.panel
        halves, tree = replica["state"][: 2 * n_cells].reshape(2, -1), replica["state"][2 * n_cells :]
        state = np.append(halves[:, cells], tree)
        panel.cell_effects[:, :count] = replica["cell_effects"][:, cells]
        panel.rates[:] = replica["parameters"]
        load_ladder(space.value.summed.ladder, replica["ladder"])
        by_cell, by_mutation = self._split(run.totals)
        output = Output(
            np.zeros((n_kept, len(state)), state.dtype),
            np.zeros((n_kept, len(TRACE.names or ()))),
            np.zeros(n_kept),
            pad_columns(by_cell, LANES),
            by_mutation,
        )
        least = self._costs(min(n_cells, _SEARCHED_CELLS), n_mutations).sweep
        repeats = 1 if self._sums_cells else max(1, int(least / self._costs(count, n_mutations).sweep))
        modes: Any = Reference(unpacked(round_.modes))
        advance(
            run.generator,
            state,
            round_.mixes,
            modes,
            round_.sweeps,
            repeats,
            data,
            space,
            output,
        )
        copied = np.arange(n_cells)
        if count < n_cells:
            copied[self._shuffled] = copied % count
        halves[:], tree[:] = state[: 2 * count].reshape(2, -1)[:, copied], state[2 * count :]
        replica["cell_effects"] = panel.cell_effects[:, copied]
        replica["parameters"] = panel.rates
        save_ladder(space.value.summed.ladder, replica["ladder"])
        by_cell[:] = output.cell_rates[:, :n_cells]
        return self._keep(run, output.states if count == n_cells else replica["state"], output)
