"""Drawing which of all the mutations on the trunk or among the strays are which.

Where the data hardly follow a tree, most columns fit both. Their numbers then make a slow random walk, which the
concentrations must follow. So each column is weighed once, and then many steps cost next to nothing. For that a
stray gets an effect on fn that would suit it on the trunk, and its weight is corrected.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints
from ....kernels.jit import routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rng import Generator, uniform
from ....kernels.simd import filled
from ....kernels.variates import normal
from ....kernels.wide import log, times
from ..learned.concentrations import Occupancy
from ..learned.listed import LARGE
from ..learned.priors import FN, FP, MUTATION, STRAY, TRUNK
from ..resolving import NONE
from .concentrations import move_concentrations
from .data import PanelData
from .entries import RUN, Entries, fill_column_odds, likelihoods_at, n_blocks_of
from .panel import Panel
from .prior import Prior, fill_listing, log_listing_of
from .trunk import fit_effect, log_underrating, refresh_entries

_ROUNDS, _PASSES = 3, 4
"""After so many passes over the mutations, the concentrations move."""


class InheritedScratch(NamedTuple):
    mutations: Ints
    odds: Floats
    """Of each being on the trunk, apart from the origins' prior."""


def new_inherited_scratch(data: PanelData) -> InheritedScratch:
    return InheritedScratch(np.zeros(data.n_mutations, np.int64), np.zeros(data.n_mutations))


@routine
def _log_in_every_cell(data: PanelData, entries: Entries, mutation: int) -> float:
    product, n_blocks = (filled(1.0, LANES), filled(0.0, LANES)), n_blocks_of(data)
    for start in range(0, n_blocks, RUN):
        above = below = filled(1.0, LANES)
        for block in range(start, min(start + RUN, n_blocks)):
            present, _, scale = likelihoods_at(data, entries, mutation, block)
            above, below = above * present, below * scale
        product = times(product, (above / below, filled(0.0, LANES)))
    return lane_sum(log(product)) + (n_blocks * LANES - data.n_cells) * math.log(2)


@routine
def _weigh_columns(
    rng: Generator, panel: Panel, data: PanelData, prior: Prior, entries: Entries, scratch: InheritedScratch
) -> int:
    """List the mutations, but for those at a deleted site, and return how many there are."""
    clones, root, count = panel.clones, panel.clones.order[0], 0
    if clones.size[root] <= LARGE:
        fill_listing(panel, data, prior, True)
    listing = log_listing_of(clones, data, prior, root)
    for mutation in range(data.n_mutations):
        if clones.place[mutation] not in (root, NONE) or clones.deletion[mutation] < data.n_deletions:
            continue
        if clones.place[mutation] == NONE:
            centre, deviation = fit_effect(panel, data, mutation)
            panel.mutation_effects[FN, mutation] = centre + deviation * normal(rng)
            panel.mutation_effects[FP, mutation] = panel.spreads[FP, MUTATION] * normal(rng)
            fill_column_odds(panel, data, mutation, entries)
        log_odds = _log_in_every_cell(data, entries, mutation) + listing - data.log_stray[mutation]
        log_odds += log_underrating(panel, data, mutation)
        scratch.mutations[count], scratch.odds[count] = mutation, math.exp(min(log_odds, 600.0))
        count += 1
    return count


@routine
def move_inherited(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    entries: Entries,
    moves_concentrations: bool,
    occupancy: Occupancy,
    scratch: InheritedScratch,
) -> None:
    """The entries are up to date before and after. The strays' effects must be drawn anew afterwards."""
    clones, root = panel.clones, panel.clones.order[0]
    count, counts = _weigh_columns(rng, panel, data, prior, entries, scratch), clones.n_mutations
    for _ in range(_ROUNDS if count else 0):
        for _ in range(_PASSES):
            for index, mutation in enumerate(scratch.mutations[:count]):
                counts[clones.place[mutation]] -= 1
                on_trunk = (panel.concentrations[TRUNK] + counts[root]) * scratch.odds[index]
                total = on_trunk + panel.concentrations[STRAY] + counts[NONE]
                clones.place[mutation] = root if uniform(rng) * total < on_trunk else NONE
                counts[clones.place[mutation]] += 1
        if moves_concentrations:
            move_concentrations(rng, panel, occupancy)
    if count:
        refresh_entries(panel, data, entries)
