"""Parallel tempering of a panel's tree, shares and rates, with the cells summed out.

Among thousands of cells the posterior is a thin, curved sheet in several parts. Heat acts as fewer cells would, and
thickens it. The levels follow the stand-in prior and the merged rows, so none is the posterior itself:
they only offer their states to the chain, which trades by a Metropolis test.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....kernels.arrays import Floats, Ints, Records
from ....kernels.jit import routine
from ....kernels.rng import Generator
from ..learned.concentrations import Occupancy, new_occupancy, scale_concentrations
from ..learned.priors import INNER, STRAY, TRUNK
from ..learned.tumour import copy
from ..panel.clones import most_nodes, refresh
from ..panel.data import PanelData
from ..panel.marks import MarkScratch
from ..panel.panel import Panel, count_rates, new_panel
from ..panel.prior import Prior, fill_rising
from ..resolving import NONE
from ..tempering import trade
from .mixture import MOST_MUTATIONS
from .rows import Rows, merge_rows
from .steps import StepScratch, make_steps, n_leaves_of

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
    panel: Panel
    occupancy: Occupancy
    """These two are of the replica in hand."""


def ladder_dtype(n_mutations: int, n_deletions: int) -> np.dtype[Any]:
    """What is kept of a ladder between rounds. All is 0 until it has been started."""
    room, is_narrow = most_nodes(n_mutations, n_deletions) + 2, n_mutations <= MOST_MUTATIONS
    n_levels = _LEVELS if is_narrow else 1
    return np.dtype(
        [
            ("trees", np.int64, (n_levels, room + 2 * n_mutations + n_deletions)),
            ("numbers", float, (n_levels, room + count_rates(n_mutations))),
        ]
    )


def new_ladder(data: PanelData) -> Ladder:
    """The more numbers the data fix, the closer the levels must lie for trades to succeed."""
    panel, kept = new_panel(data), np.zeros((), ladder_dtype(data.n_mutations, data.n_deletions))
    n_levels, n_fixed = len(kept["trees"]), min(2**data.n_mutations - 1, 2 * data.n_mutations + 2)
    return Ladder(
        inverse_temperatures=np.exp(-_GAP / math.sqrt(n_fixed) * np.arange(n_levels)),
        trees=kept["trees"].copy(),
        numbers=kept["numbers"].copy(),
        replica_at=np.arange(n_levels),
        log_likelihoods=np.zeros(n_levels),
        tally=np.zeros((n_levels, 1, 2)),
        panel=panel,
        rows=merge_rows(data.calls[: data.n_mutations * (n_levels > 1), : data.n_cells]),
        occupancy=new_occupancy(len(panel.clones.parent)),
    )


def load_ladder(ladder: Ladder, kept: Records) -> None:
    ladder.trees[:], ladder.numbers[:] = kept["trees"], kept["numbers"]
    ladder.replica_at.sort()


def save_ladder(ladder: Ladder, kept: Records) -> None:
    kept["trees"], kept["numbers"] = ladder.trees[ladder.replica_at], ladder.numbers[ladder.replica_at]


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
def _move_concentrations(rng: Generator, panel: Panel, n_leaves: int, occupancy: Occupancy) -> None:
    clones, count = panel.clones, 0
    for position in range(clones.n_nodes[0] + 1):
        node = clones.order[position - 1] if position else NONE
        occupancy.kinds[count] = INNER if position > 1 else TRUNK if position else STRAY
        occupancy.counts[count] = clones.n_mutations[node]
        count += clones.n_mutations[node] > 0
    scale_concentrations(rng, panel.concentrations, n_leaves, occupancy, count)


@routine
def climb(
    rng: Generator,
    data: PanelData,
    prior: Prior,
    mix: Records,
    ladder: Ladder,
    marks: MarkScratch,
    scratch: StepScratch,
) -> None:
    """Each pass makes some steps at every level, and then lets neighbours trade. `prior` is overwritten."""
    panel, shares = ladder.panel, scratch.mixture.shares
    for number in range(int(mix.ladder)):
        for level, replica in enumerate(ladder.replica_at):
            power = ladder.inverse_temperatures[level]
            exchange(panel, shares, ladder.trees[replica], ladder.numbers[replica], prior)
            ladder.log_likelihoods[replica] = make_steps(
                rng, panel, data, prior, ladder.rows, power, int(mix.summed), marks, scratch
            )
            if mix.concentrations:
                _move_concentrations(rng, panel, n_leaves_of(data, shares), ladder.occupancy)
            exchange(panel, shares, ladder.trees[replica], ladder.numbers[replica], prior)
        trade(
            rng, number, ladder.inverse_temperatures, ladder.log_likelihoods, ladder.replica_at, ladder.tally
        )
