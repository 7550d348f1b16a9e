"""Moving a typical rate, or its spread among mutations, with each mutation's effect keeping its standard score.

The score is under a normal approximation to the effect's posterior. So a mutation with many errors keeps its rate,
and one with few follows the prior. Holding either all rates or all effects, a step would be far shorter.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats
from ....kernels.jit import routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rng import Generator
from ....kernels.simd import filled, fma, load, maximum, where_bit
from ..learned.effects import draw_step
from ..learned.priors import FN, FP, LEAST_SPREAD, MUTATION
from .data import PanelData
from .entries import Entries, flattening, n_blocks_of
from .panel import Panel


class Counts(NamedTuple):
    """Rates by mutations. Doubtful entries count for less, so these serve only for proposals."""

    entries: Floats
    """Those in which the error can occur."""
    errors: Floats


def new_counts(data: PanelData) -> Counts:
    return Counts._make(np.zeros((2, 2, data.n_mutations)))


@routine
def count_errors(data: PanelData, entries: Entries, counts: Counts) -> None:
    for mutation in entries.on_tree[: entries.n_on_tree[0]]:
        inside = outside = missed = false = filled(0.0, LANES)
        for block in range(n_blocks_of(data)):
            lead = fma(load(data.calls[mutation], block, LANES), 2.0, -1.0)
            bits, clarity = load(entries.lanes[mutation >> 6], block, LANES), lead * lead
            wrong = maximum(where_bit(bits, mutation, 0.0 - lead, lead), 0.0) * clarity
            inside = where_bit(bits, mutation, inside + clarity, inside)
            missed = where_bit(bits, mutation, missed + wrong, missed)
            outside = where_bit(bits, mutation, outside, outside + clarity)
            false = where_bit(bits, mutation, false, false + wrong)
        counts.entries[FN, mutation], counts.errors[FN, mutation] = lane_sum(inside), lane_sum(missed)
        counts.entries[FP, mutation], counts.errors[FP, mutation] = lane_sum(outside), lane_sum(false)


@routine
def _approximate(
    panel: Panel, data: PanelData, rate: int, mutation: int, counts: Counts
) -> tuple[float, float]:
    """The effect's centre and precision: a compromise between its share of errors and the prior, and Newton's step."""
    count, errors = counts.entries[rate, mutation], counts.errors[rate, mutation]
    typical = panel.logits[rate] + data.offsets[rate, mutation]
    prior, slope = panel.spreads[rate, MUTATION] ** -2, 1 / flattening(panel, rate)
    information = slope**2 * errors * (count - errors) / (count + 0.5)
    own = math.log((errors + 0.5) / (count - errors + 0.5)) / slope - typical
    effect = own * information / (information + prior)
    chance = 1 / (1 + math.exp(-slope * (typical + effect)))
    precision = slope**2 * count * chance * (1 - chance) + prior
    return effect + (slope * (errors - count * chance) - effect * prior) / precision, precision


@routine
def propose_level(
    rng: Generator,
    old: Panel,
    panel: Panel,
    data: PanelData,
    entries: Entries,
    rate: int,
    moves_spread: bool,
    counts: Counts,
) -> float:
    """Change the spread or else the typical logit, and the effects. Returns the log of the Jacobian."""
    on_tree, effects = entries.on_tree[: entries.n_on_tree[0]], panel.mutation_effects[rate]
    spread, information, log_jacobian = old.spreads[rate, MUTATION], 0.0, 0.0
    for mutation in on_tree:
        count, errors = counts.entries[rate, mutation], counts.errors[rate, mutation]
        own = (errors + 0.3) * (count - errors + 0.3) / (count + 1.5)
        information += own / (1 + own * (1.0 if moves_spread else spread**2))
    if moves_spread:
        panel.spreads[rate, MUTATION] = max(spread + draw_step(rng, 0.5, information), LEAST_SPREAD / 2)
    else:
        panel.logits[rate] += draw_step(rng, 1.0, information)
    for mutation in on_tree:
        centre, precision = _approximate(old, data, rate, mutation, counts)
        new_centre, new_precision = _approximate(panel, data, rate, mutation, counts)
        factor = math.sqrt(precision / new_precision)
        effects[mutation] = new_centre + (effects[mutation] - centre) * factor
        log_jacobian += math.log(factor)
    return log_jacobian
