"""Moving a mutation between the trunk and the strays, which an inherited variant with many dropouts fits alike.

Each cell's effect on fn is fitted a little to each column of the tree, and thousands of them would hold the column
where it is. So they move along with it, each keeping its standard score.
"""

import math

from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept, below, uniform
from ....kernels.variates import normal
from ..learned.effects import approximate, carry_effects
from ..learned.priors import CELL, FN, MUTATION, STRAY, TRUNK
from ..learned.tumour import copy
from ..resolving import NONE
from .cell_effects import fit_cells
from .clones import has_bit, refresh
from .data import PanelData
from .entries import Entries, fill_cell_odds, fill_genotypes, fill_mutation_odds, list_on_tree
from .panel import Panel
from .prior import Prior
from .rates import RateScratch, log_likelihood, moments
from .strays import matching_effect


@inline
def fit_effect(panel: Panel, data: PanelData, mutation: int) -> tuple[float, float]:
    """The mean and standard deviation of a proposal for the mutation's effect on fn, if it is on the trunk."""
    error = 0.01 + 1.5 * data.call_errors[mutation] + 0.05 * panel.spreads[FN, CELL] ** 2
    variance = 1 / (1 / error**2 + 1 / panel.spreads[FN, MUTATION] ** 2)
    return matching_effect(panel, data, FN, mutation) * variance / error**2, math.sqrt(variance)


@routine
def log_underrating(panel: Panel, data: PanelData, mutation: int) -> float:
    """The prior of the mutation's effect on fn, over its density under that proposal."""
    effect, spread = panel.mutation_effects[FN, mutation], panel.spreads[FN, MUTATION]
    centre, deviation = fit_effect(panel, data, mutation)
    return math.log(deviation / spread) + (((effect - centre) / deviation) ** 2 - (effect / spread) ** 2) / 2


@routine
def refresh_entries(panel: Panel, data: PanelData, entries: Entries) -> None:
    refresh(panel.clones)
    list_on_tree(panel.clones, entries)
    fill_genotypes(panel, entries)
    fill_mutation_odds(panel, data, entries)


@routine
def _log_target(
    panel: Panel, data: PanelData, prior: Prior, entries: Entries, mutation: int, scratch: RateScratch
) -> float:
    """Times the chance of proposing to leave the state, over that of the mutation's effect."""
    clones, counts = panel.clones, panel.clones.n_mutations
    fill_cell_odds(panel, entries)
    total = log_likelihood(panel, data, prior, entries, scratch) - math.log(counts[clones.place[mutation]])
    total += prior.log_rising[TRUNK, counts[clones.order[0]]] + prior.log_rising[STRAY, counts[NONE]]
    total -= moments(panel, data, entries, FN, CELL)[2] / (2 * panel.spreads[FN, CELL] ** 2)
    return total if clones.place[mutation] == NONE else total + log_underrating(panel, data, mutation)


@routine
def move_trunk(
    rng: Generator, panel: Panel, data: PanelData, prior: Prior, entries: Entries, scratch: RateScratch
) -> None:
    """The entries are up to date before and after. A stray's effect on fn must be drawn anew afterwards."""
    clones, root = panel.clones, panel.clones.order[0]
    old, new = (root, NONE) if uniform(rng) < 0.5 else (NONE, root)
    if not clones.n_mutations[old]:
        return
    mutation, rest = -1, below(rng, clones.n_mutations[old])
    while rest >= 0:
        mutation += 1
        rest -= clones.place[mutation] == old
    if has_bit(clones.erased, root, mutation):
        return
    before = _log_target(panel, data, prior, entries, mutation, scratch)
    copy(panel.parameters, scratch.saved.parameters)
    for row in range(2):
        if row:
            centre, deviation = fit_effect(panel, data, mutation)
            clones.place[mutation], panel.mutation_effects[FN, mutation] = (
                new,
                centre + deviation * normal(rng),
            )
            refresh_entries(panel, data, entries)
        fit_cells(panel, data, entries, scratch.fit)
        approximate(data.centres[FN], panel.spreads[FN, CELL], row, scratch.fit.fn)
    log_jacobian = carry_effects(panel.cell_effects[FN, : data.n_cells], scratch.fit.fn)
    if not accept(rng, _log_target(panel, data, prior, entries, mutation, scratch) + log_jacobian - before):
        clones.place[mutation] = old
        copy(scratch.saved.parameters, panel.parameters)
        refresh_entries(panel, data, entries)
        fill_cell_odds(panel, entries)
