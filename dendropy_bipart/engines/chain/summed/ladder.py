"""Parallel tempering of a panel's tree, shares and rates, with the cells summed out.

Among thousands of cells the posterior is a thin, curved sheet in several parts. Heat acts as fewer cells would, and
thickens it. The levels follow the stand-in prior and the merged rows, so none is the posterior itself:
the coldest only offers its state to the chain, which takes it by a Metropolis test.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, Records
from ....kernels.jit import routine
from ....kernels.rng import Generator
from ..learned.concentrations import Occupancy, new_occupancy, scale_concentrations
from ..learned.priors import INNER, STRAY, TRUNK
from ..panel.clones import FREE, most_nodes, refresh
from ..panel.data import PanelData
from ..panel.marks import MarkScratch
from ..panel.panel import Panel, new_panel
from ..panel.prior import Prior, fill_rising
from ..resolving import NONE
from ..tempering import trade
from .rows import Rows, new_rows
from .steps import StepScratch, make_steps, n_leaves_of

_LEVELS, _GAP = 4, 1.8
"""Hotter levels would melt whole clones, and replicas would seldom come back from them."""


class Ladder(NamedTuple):
    inverse_temperatures: Floats
    trees: Ints
    numbers: Floats
    """By replica, as in `new_replicas`."""
    replica_at: Ints
    log_likelihoods: Floats
    tally: Floats
    panel: Panel
    rows: Rows
    occupancy: Occupancy
    """These three are of the replica in hand."""


def space_levels(n_mutations: int) -> Floats:
    """Inverse temperatures. The more numbers the data fix, the closer they must lie for trades to succeed."""
    n_fixed = min(2**n_mutations - 1, 2 * n_mutations + 2)
    return np.exp(-_GAP / math.sqrt(n_fixed) * np.arange(_LEVELS))


def new_replicas(
    n_levels: int, rates: Floats, n_mutations: int, n_deletions: int, doublets: float
) -> Records:
    """With every mutation on the trunk. A `tree` is the nodes' parents, the marks' places and the sites' deletions;
    the `numbers` are the shares, and then the `rates` of a `Panel`."""
    room = most_nodes(n_mutations, n_deletions) + 2
    tree = np.repeat([NONE, FREE, 0, NONE, n_deletions], [1, room - 1, n_mutations, n_deletions, n_mutations])
    numbers = np.concatenate([np.repeat([1, 0, doublets], [1, room - 2, 1]), rates])
    return np.array(
        [(tree, numbers)] * n_levels, [("tree", int, tree.shape), ("numbers", float, numbers.shape)]
    )


def new_ladder(data: PanelData, inverse_temperatures: Floats) -> Ladder:
    panel, n_levels = new_panel(data), len(inverse_temperatures)
    replicas = new_replicas(n_levels, panel.rates, data.n_mutations, data.n_deletions, 0.0)
    return Ladder(
        inverse_temperatures=inverse_temperatures,
        trees=replicas["tree"].copy(),
        numbers=replicas["numbers"].copy(),
        replica_at=np.arange(n_levels),
        log_likelihoods=np.zeros(n_levels),
        tally=np.zeros((n_levels, 1, 2)),
        panel=panel,
        rows=new_rows(data.n_mutations if n_levels else 0),
        occupancy=new_occupancy(len(panel.clones.parent)),
    )


@routine
def _swap(first: Floats, second: Floats) -> None:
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
