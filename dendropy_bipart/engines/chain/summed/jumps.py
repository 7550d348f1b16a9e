"""The jump: a whole new tree with its shares and rates, drawn from the modes that any run has visited.

Rival explanations of a panel differ in many numbers at once, such as a clone for one and poor cells for another.
Steps seldom go between them, even with heat.
"""

import math

from ....kernels.arrays import Floats
from ....kernels.jit import routine
from ....kernels.rng import Generator, accept, uniform
from ....kernels.variates import log_add, log_gamma, normal
from ....kernels.wide import search
from ..learned.priors import CELL, log_concentration_prior
from ..learned.tumour import copy
from ..panel.clones import remember, restore
from ..panel.data import PanelData
from ..panel.panel import Panel
from ..panel.prior import Prior, fill_rising
from ..resolving import NONE
from .holding import FREE, solve_rate
from .mixture import DOUBLETS, Mixture, fill_chances, fill_mixture
from .modes import FREEDOM, Modes
from .rows import Rows, log_rows
from .standin import log_prior_of
from .steps import StepScratch, keep_numbers, restore_numbers
from .visits import (
    CELL_SPREADS,
    CONCENTRATIONS,
    DOUBLET_SHARE,
    LOGITS,
    MOST_NODES,
    SHARES,
    SIGNALS,
    SLOPES,
    Visits,
    build_tree,
    column_of,
    describe,
)

_FARTHEST_LOGIT = 40.0


@routine
def _draw_visit(rng: Generator, modes: Modes, mode: int, scores: Floats, visit: Floats) -> None:
    stretch = math.sqrt(FREEDOM / 2 / math.exp(log_gamma(rng, FREEDOM / 2)))
    copy(modes.centre[mode], visit)
    for row, column in enumerate(modes.columns[mode, : modes.n_columns[mode]]):
        scores[row], factor, gap = stretch * normal(rng), modes.factor[mode, row], 0.0
        for earlier in range(row + 1):
            gap += factor[earlier] * scores[earlier]
        visit[column] += gap


@routine
def _enter(panel: Panel, data: PanelData, modes: Modes, mode: int, visit: Floats, mixture: Mixture) -> bool:
    """Give the panel the state of a visit that was drawn. Returns whether there is such a state."""
    clones, shares, m, filler = panel.clones, mixture.shares, data.n_mutations, modes.filler[mode]
    build_tree(visit, clones)
    shares[filler], shares[DOUBLETS] = 1.0, visit[DOUBLET_SHARE] ** 3
    fits = 0 <= shares[DOUBLETS] < 1
    for node in range(clones.n_nodes[0]):
        if node != filler:
            shares[node] = visit[SHARES + node] ** 3
            shares[filler] -= shares[node]
            fits &= shares[node] > 0 and shares[filler] > 0
    for kind in range(4):
        panel.concentrations[kind] = math.exp(visit[CONCENTRATIONS + kind])
    for rate in range(2):
        panel.spreads[rate, CELL], fits = (
            visit[CELL_SPREADS + rate] ** 2,
            fits and 0 < visit[CELL_SPREADS + rate] < 2,
        )
    for mutation in range(m):
        share = panel.frequencies[mutation] = visit[column_of(m, SIGNALS, mutation)]
        fits &= 0 < share < 1
        for rate in range(2 * (clones.place[mutation] != NONE)):
            logit = visit[column_of(m, LOGITS + rate, mutation)]
            panel.mutation_effects[rate, mutation] = logit - panel.logits[rate] - data.offsets[rate, mutation]
            fits &= abs(logit) < _FARTHEST_LOGIT
    if fits:
        fill_mixture(panel, data, mixture)
    for mutation, rate in enumerate(modes.solved[mode]):
        if fits and rate != FREE:
            fits = solve_rate(panel, data, rate, mutation, panel.frequencies[mutation], mixture)
    return fits


@routine
def _log_mode_density(modes: Modes, mode: int, visit: Floats, scores: Floats) -> float:
    """Over the shares, the logits and the spreads themselves, and the logs of the concentrations."""
    count, squares, stretch, total = modes.n_columns[mode], 0.0, 1.0, modes.log_height[mode]
    for row, column in enumerate(modes.columns[mode, :count]):
        gap, factor = visit[column] - modes.centre[mode, column], modes.factor[mode, row]
        for earlier in range(row):
            gap -= factor[earlier] * scores[earlier]
        scores[row] = gap / factor[row]
        squares += scores[row] ** 2
        if column < CONCENTRATIONS:
            stretch *= 3 * visit[column] ** 2 if column <= DOUBLET_SHARE else 2 * visit[column]
    for mutation, rate in enumerate(modes.solved[mode]):
        if rate != FREE:
            total += visit[column_of(modes.solved.shape[1], SLOPES + rate, mutation)]
    return total - math.log(stretch) - (FREEDOM + count) / 2 * math.log1p(squares / FREEDOM)


@routine
def _log_density(modes: Modes, visit: Floats, scores: Floats) -> float:
    """Of all modes together, but for the total of their weights."""
    total = -math.inf
    for mode in range(len(modes.running)):
        position = 0
        while position < MOST_NODES and visit[position] == modes.centre[mode, position]:
            position += 1
        if position == MOST_NODES:
            total = log_add(total, _log_mode_density(modes, mode, visit, scores))
    return total


@routine
def _log_underrating(
    panel: Panel, data: PanelData, prior: Prior, modes: Modes, visits: Visits, scratch: StepScratch
) -> float:
    """The prior over the density of proposal. It is of all ways to number the deletions."""
    if not describe(panel, data, scratch.mixture, visits):
        return math.inf
    fill_rising(panel, prior)
    total = log_prior_of(panel, data, prior, scratch.mixture.shares, scratch.levels)
    for kind in range(4):
        total += log_concentration_prior(kind, panel.concentrations[kind])
    total -= math.lgamma(panel.clones.n_deletions[NONE] + 1)
    return total - _log_density(modes, visits.latest, visits.scores)


@routine
def make_jumps(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    rows: Rows,
    modes: Modes,
    count: int,
    entries: float,
    visits: Visits,
    scratch: StepScratch,
) -> float:
    """With the levels summed out, and the mixture up to date. `entries` is the log-likelihood, which is returned."""
    mixture = scratch.mixture
    current = entries + _log_underrating(panel, data, prior, modes, visits, scratch)
    if not math.isfinite(current):
        return entries
    remember(panel.clones)
    keep_numbers(panel, scratch)
    for _ in range(count):
        mode = search(modes.running, 0, 1, len(modes.running), uniform(rng))
        _draw_visit(rng, modes, mode, visits.scores, visits.latest)
        if not _enter(panel, data, modes, mode, visits.latest, mixture):
            continue
        proposed = _log_underrating(panel, data, prior, modes, visits, scratch)
        if math.isfinite(proposed):
            fill_chances(panel, False, mixture)
            new_entries = log_rows(rows, mixture.chances)
            if accept(rng, proposed + new_entries - current):
                current, entries = proposed + new_entries, new_entries
                remember(panel.clones)
                keep_numbers(panel, scratch)
    restore(panel.clones)
    restore_numbers(panel, scratch)
    fill_rising(panel, prior)
    return entries
