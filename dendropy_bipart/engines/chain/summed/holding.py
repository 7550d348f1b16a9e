"""Holding each mutation's share of signals fixed while anything else changes.

Those shares are what the data know best. After a proposal, one rate of each mutation is solved for, so that the
chain moves along the ridges of the likelihood and not across them. A mutation that alone sets a node apart may be
*sized* instead: it gets a rate like those of the others, and the node's share is solved for.
"""

import math

from ....kernels.arrays import Floats
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, uniform
from ....kernels.variates import log_beta, log_beta_density
from ..learned.priors import FN, FP
from ..panel.clones import has_mutation
from ..panel.data import PanelData
from ..panel.panel import Panel
from ..resolving import NONE
from .levels import draw_effect, log_effect_density
from .mixture import DOUBLETS, Mixture, fill_errors, signal_share
from .rows import Rows

FREE, EITHER = 2, 3
"""Beside a rate: nothing is held, or each mutation's rate is chosen at random."""
_FARTHEST = 20.0
"""An effect that is drawn beyond this has no weight to speak of, and its odds could overflow."""


@inline
def slope_of(mixture: Mixture, rate: int, mutation: int) -> float:
    """Of the share of signals by the effect, without its sign."""
    carriers = mixture.carriers[mutation]
    return mixture.slopes[rate, mutation] * (carriers if rate == FN else 1 - carriers)


@routine
def solve_rate(
    panel: Panel, data: PanelData, rate: int, mutation: int, share: float, mixture: Mixture
) -> bool:
    """By Newton's method on the logit of the mean rate. Returns whether there is a solution."""
    carriers, change = mixture.carriers[mutation], share - signal_share(mixture, mutation)
    wanted = mixture.means[rate, mutation] + (-change / carriers if rate == FN else change / (1 - carriers))
    for _ in range(40 if 1e-12 < wanted < 1 - 1e-6 else 0):
        mean, slope = mixture.means[rate, mutation], mixture.slopes[rate, mutation]
        gap = math.log(wanted * (1 - mean) / (mean * (1 - wanted)))
        if abs(gap) < 1e-7 or not slope > 0:
            return slope > 0
        panel.mutation_effects[rate, mutation] += min(max(gap * mean * (1 - mean) / slope, -4.0), 4.0)
        fill_errors(panel, data, rate, mutation, mixture)
    return False


@inline
def _growth(doublets: float, carriers: float) -> float:
    """Of the share of the cells that are carriers, by that of the leaves."""
    return math.sqrt((1 - doublets) ** 2 + 4 * doublets * (1 - carriers))


@inline
def _lacking(doublets: float, carriers: float) -> float:
    """The share of the leaves without the mutation."""
    return 2 * (1 - carriers) / (1 - doublets + _growth(doublets, carriers))


@inline
def _size_slope(mixture: Mixture, mutation: int) -> float:
    """Of the share of signals by that of a node which the mutation sets apart, without its sign."""
    contrast = 1 - mixture.means[FN, mutation] - mixture.means[FP, mutation]
    return abs(contrast) * _growth(mixture.shares[DOUBLETS], mixture.carriers[mutation])


@routine
def _solve_size(panel: Panel, mutation: int, node: int, share: float, mixture: Mixture) -> bool:
    """At the cost of the parent. Returns whether there is a solution."""
    fn, fp, shares = mixture.means[FN, mutation], mixture.means[FP, mutation], mixture.shares
    carriers, parent = (share - fp) / (1 - fn - fp), panel.clones.parent[node]
    if not 0 < carriers < 1:
        return False
    gain = _lacking(shares[DOUBLETS], mixture.carriers[mutation]) - _lacking(shares[DOUBLETS], carriers)
    gain = gain if has_mutation(panel.clones, node, mutation) else -gain
    shares[node], shares[parent], mixture.carriers[mutation] = (
        shares[node] + gain,
        shares[parent] - gain,
        carriers,
    )
    return shares[node] > 0 and shares[parent] > 0


@inline
def choose_rate(rng: Generator, data: PanelData, mutation: int, held: int) -> int:
    if held != EITHER:
        return held
    return FN if uniform(rng) < (0.8 if data.call_logits[mutation] > -1.5 else 0.35) else FP


@routine
def hold_share(panel: Panel, data: PanelData, mutation: int, rate: int, old: Mixture, new: Mixture) -> float:
    """Complete a proposal for a mutation that stays on the tree. Returns what that adds to the log ratio."""
    share = signal_share(old, mutation)
    if rate == FREE or abs(signal_share(new, mutation) - share) < 1e-13:
        return 0.0
    if not solve_rate(panel, data, rate, mutation, share, new):
        return -math.inf
    return math.log(slope_of(old, rate, mutation) / slope_of(new, rate, mutation))


@routine
def _trade_effect(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    rate: int,
    mutation: int,
    drops: bool,
    draws: bool,
    old_effects: Floats,
    mixture: Mixture,
) -> float:
    """Give up an effect that the way back would draw, or draw one, or both. Returns the log ratio."""
    effects, log_ratio = panel.mutation_effects[rate], 0.0
    if drops:
        log_ratio += log_effect_density(panel, data, rate, effects, mutation, old_effects[rate, mutation])
    if draws:
        effect = draw_effect(rng, panel, data, rate, old_effects[rate], mutation)
        if abs(effect) > _FARTHEST:
            return -math.inf
        effects[mutation] = effect
        log_ratio -= log_effect_density(panel, data, rate, old_effects[rate], mutation, effect)
        fill_errors(panel, data, rate, mutation, mixture)
    return log_ratio


@routine
def settle_mutation(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    rows: Rows,
    power: float,
    mutation: int,
    rate: int,
    was_stray: bool,
    was_sized: bool,
    sized: int,
    old_effects: Floats,
    old: Mixture,
    new: Mixture,
) -> float:
    """As `hold_share`, for one that enters or leaves the tree, or was sized, or is to size the node `sized`.

    The other mutations must have been held.
    """
    is_stray, is_sized, log_ratio = panel.clones.place[mutation] == NONE, sized != NONE, 0.0
    for each in range(2 * data.learns_rates):
        drops, draws = (was_sized, is_sized) if each == rate else (is_stray, was_stray)
        log_ratio += _trade_effect(rng, panel, data, each, mutation, drops, draws, old_effects, new)
    if rate == FREE:
        zeros, ones = power * rows.totals[mutation, 0], power * rows.totals[mutation, 1]
        if is_stray:
            panel.frequencies[mutation] = math.exp(log_beta(rng, ones + 1, zeros + 1)[0])
        above, beneath = math.log(panel.frequencies[mutation]), math.log1p(-panel.frequencies[mutation])
        density = log_beta_density(ones + 1, zeros + 1, above, beneath) - above - beneath
        return log_ratio - density if is_stray else log_ratio + density
    share = panel.frequencies[mutation] if was_stray else signal_share(old, mutation)
    if not was_stray:
        log_ratio += math.log(_size_slope(old, mutation) if was_sized else slope_of(old, rate, mutation))
    if is_stray:
        panel.frequencies[mutation] = share
        return log_ratio
    if is_sized and _solve_size(panel, mutation, sized, share, new):
        return log_ratio - math.log(_size_slope(new, mutation))
    if not is_sized and solve_rate(panel, data, rate, mutation, share, new):
        return log_ratio - math.log(slope_of(new, rate, mutation))
    return -math.inf
