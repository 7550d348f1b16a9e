"""Parallel tempering of a panel's tree, shares and rates, with the cells summed out.

Among thousands of cells the posterior is a thin, curved sheet in several parts. Heat acts as fewer cells would, and
thickens it. The levels follow the stand-in prior and the merged rows, so none is the posterior itself:
they only offer their states to the chain, which trades by a Metropolis test. The coldest also jumps.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....kernels.arrays import Floats, Ints, Records
from ....kernels.jit import routine
from ....kernels.rng import Generator, uniform
from ..learned.tumour import copy
from ..panel.clones import most_nodes, refresh
from ..panel.data import PanelData
from ..panel.marks import MarkScratch
from ..panel.panel import Panel, count_rates, new_panel
from ..panel.prior import Prior, fill_rising
from ..tempering import trade
from .jumps import make_jumps
from .levels import draw_levels, sum_levels
from .mixture import MOST_MUTATIONS
from .modes import Modes
from .rows import Rows
from .steps import StepScratch, make_steps
from .visits import Visits, new_visits, record_visit, visit_length

_LEVELS, _GAP = 4, 1.8
"""Hotter levels would melt whole clones, and replicas would seldom come back from them."""


class Ladder(NamedTuple):
    inverse_temperatures: Floats
    trees: Ints
    numbers: Floats
    """By replica: `parent`, `place` and `deletion` of its `Clones`; its shares, and `rates` of its `Panel`."""
    replica_at: Ints
    log_likelihoods: Floats
    tally: Floats
    rows: Rows
    visits: Visits
    panel: Panel
    """Of the replica in hand."""


def ladder_dtype(n_mutations: int, n_deletions: int, n_visits: int) -> np.dtype[Any]:
    """What is kept of a ladder and its visits between rounds. All is 0 until it has been started."""
    room, is_narrow = most_nodes(n_mutations, n_deletions) + 2, n_mutations <= MOST_MUTATIONS
    n_levels = _LEVELS if is_narrow else 1
    return np.dtype(
        [
            ("trees", np.int64, (n_levels, room + 2 * n_mutations + n_deletions)),
            ("numbers", float, (n_levels, room + count_rates(n_mutations))),
            ("visits", np.float32, (max(n_visits, 1), visit_length(n_mutations))),  # HDF5 needs a row.
            ("n_visits", np.int64),
        ]
    )


def new_ladder(data: PanelData, rows: Rows, n_visits: int) -> Ladder:
    """The more numbers the data fix, the closer the levels must lie for trades to succeed."""
    panel, kept = new_panel(data), np.zeros((), ladder_dtype(data.n_mutations, data.n_deletions, n_visits))
    n_levels, n_fixed = len(kept["trees"]), min(2**data.n_mutations - 1, 2 * data.n_mutations + 2)
    return Ladder(
        inverse_temperatures=np.exp(-_GAP / math.sqrt(n_fixed) * np.arange(n_levels)),
        trees=kept["trees"].copy(),
        numbers=kept["numbers"].copy(),
        replica_at=np.arange(n_levels),
        log_likelihoods=np.zeros(n_levels),
        tally=np.zeros((n_levels, 1, 2)),
        panel=panel,
        visits=new_visits(data.n_mutations, n_visits),
        rows=rows,
    )


def load_ladder(ladder: Ladder, kept: Records) -> None:
    ladder.trees[:], ladder.numbers[:] = kept["trees"], kept["numbers"]
    if len(ladder.visits.rows):
        ladder.visits.rows[:], ladder.visits.n_made[0] = kept["visits"], kept["n_visits"]
    ladder.replica_at.sort()


def save_ladder(ladder: Ladder, kept: Records) -> None:
    kept["trees"], kept["numbers"] = ladder.trees[ladder.replica_at], ladder.numbers[ladder.replica_at]
    if len(ladder.visits.rows):
        kept["visits"], kept["n_visits"] = ladder.visits.rows, ladder.visits.n_made[0]


@routine
def start_ladder(panel: Panel, shares: Floats, ladder: Ladder) -> None:
    """Every level gets a copy of the panel's state."""
    clones = panel.clones
    for replica in range(len(ladder.trees)):
        tree, numbers = ladder.trees[replica], ladder.numbers[replica]
        copy(clones.parent, tree)
        copy(clones.place, tree[len(shares) :])
        copy(clones.deletion, tree[len(shares) + len(clones.place) :])
        copy(shares, numbers)
        copy(panel.rates, numbers[len(shares) :])


@routine
def _swap(first: NDArray[Any], second: NDArray[Any]) -> None:
    for index in range(len(first)):
        first[index], second[index] = second[index], first[index]


@routine
def exchange(panel: Panel, shares: Floats, tree: Ints, numbers: Floats, prior: Prior) -> None:
    """Trade a panel's tree, shares and rates for those of a replica."""
    clones = panel.clones
    _swap(clones.parent, tree)
    _swap(clones.place, tree[len(shares) :])
    _swap(clones.deletion, tree[len(shares) + len(clones.place) :])
    _swap(shares, numbers)
    _swap(panel.rates, numbers[len(shares) :])
    refresh(clones)
    fill_rising(panel, prior)


@routine
def _move_replica(
    rng: Generator,
    data: PanelData,
    prior: Prior,
    mix: Records,
    modes: Modes,
    level: int,
    ladder: Ladder,
    marks: MarkScratch,
    scratch: StepScratch,
) -> float:
    """The one in hand. Returns its log-likelihood."""
    panel, rows, power = ladder.panel, ladder.rows, ladder.inverse_temperatures[level]
    sum_levels(rng, panel, data, scratch.levels)
    entries = make_steps(rng, panel, data, prior, rows, power, mix, False, marks, scratch)
    if level == 0:
        record_visit(rng, panel, data, scratch.mixture, entries, ladder.visits)
    if level == 0 and mix.jumps and len(modes.running):
        entries = make_jumps(
            rng, panel, data, prior, rows, modes, int(mix.jumps), entries, ladder.visits, scratch
        )
    draw_levels(rng, panel, data, scratch.levels)
    return entries


@routine
def climb(
    rng: Generator,
    data: PanelData,
    prior: Prior,
    mix: Records,
    modes: Modes,
    ladder: Ladder,
    marks: MarkScratch,
    scratch: StepScratch,
) -> None:
    """Each pass moves the replicas, and then lets neighbours trade. `prior` is overwritten."""
    panel, shares = ladder.panel, scratch.mixture.shares
    for _ in range(int(mix.ladder)):
        n_levels = len(ladder.replica_at) if uniform(rng) < mix.heated else 1
        for level, replica in enumerate(ladder.replica_at[:n_levels]):
            exchange(panel, shares, ladder.trees[replica], ladder.numbers[replica], prior)
            ladder.log_likelihoods[replica] = _move_replica(
                rng, data, prior, mix, modes, level, ladder, marks, scratch
            )
            exchange(panel, shares, ladder.trees[replica], ladder.numbers[replica], prior)
        for parity in range(2 * (n_levels > 1)):
            trade(
                rng,
                parity,
                ladder.inverse_temperatures,
                ladder.log_likelihoods,
                ladder.replica_at,
                ladder.tally,
            )
