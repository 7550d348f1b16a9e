"""The effects of a stray. No entry depends on them, so they may be drawn to suit its way back onto the tree."""

import math

from ....kernels.jit import inline, routine
from ....kernels.rng import Generator
from ....kernels.variates import normal
from ..learned.priors import FN, MUTATION
from .data import PanelData
from .entries import Entries, fill_column_odds, flattening
from .panel import Panel


@inline
def matching_effect(panel: Panel, data: PanelData, rate: int, mutation: int) -> float:
    """That at which the column's calls are all false, or its other entries are."""
    logit = data.call_logits[mutation] * flattening(panel, rate)
    return (-logit if rate == FN else logit) - panel.logits[rate] - data.offsets[rate, mutation]


@inline
def _matching_error(data: PanelData, mutation: int) -> float:
    return 0.1 + data.call_errors[mutation]


@routine
def draw_stray_effects(
    rng: Generator, panel: Panel, data: PanelData, mutation: int, matched: int, entries: Entries
) -> None:
    """From the prior, which is their posterior, but for the rate `matched`."""
    for rate in range(2 * data.learns_rates):
        effect = normal(rng) * (
            _matching_error(data, mutation) if rate == matched else panel.spreads[rate, MUTATION]
        )
        panel.mutation_effects[rate, mutation] = effect + (rate == matched) * matching_effect(
            panel, data, rate, mutation
        )
    fill_column_odds(panel, data, mutation, entries)


@routine
def log_stray_proposal(panel: Panel, data: PanelData, mutation: int) -> float:
    """The density of the effects if a third of the draws match each rate, over that of the prior."""
    total = 1.0
    for rate in range(2):
        effect, spread = panel.mutation_effects[rate, mutation], panel.spreads[rate, MUTATION]
        error = _matching_error(data, mutation)
        gap = (effect - matching_effect(panel, data, rate, mutation)) / error
        total += spread / error * math.exp(min(((effect / spread) ** 2 - gap**2) / 2, 600.0))
    return math.log(total / 3)
