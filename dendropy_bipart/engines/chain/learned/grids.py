"""The likelihood under the typical fn and its spread among mutations, with the mutations' effects summed out.

Each effect's standard score is summed over an even *grid* through its present value, one point to a lane, from the
entries of its carriers alone. The grids stay as they are during a move, which makes it exact. A mutation with many
dropouts is *pinned*: its likelihood is too narrow for a grid, so it keeps its rate.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, uniform
from ....kernels.rough import rough_exp, rough_log
from ....kernels.simd import filled, fma, load, maximum, store
from ....kernels.wide import WIDTH, lane_sum
from ..resolving import NONE
from .data import Data
from .effects import usual_effect
from .listing import Listing, log_listing, refresh_called
from .priors import FN, MUTATION, log_logit_prior
from .spans import Spans, carrier_at, fill_spans, positions_under
from .tumour import Tumour

_MOST_DROPOUTS = 6.0
_LEAST_GAP, _GREATEST_GAP = 0.5, 0.7
_LANES = np.arange(WIDTH, dtype=float)
_TINY = 1e-100


class Grids(NamedTuple):
    is_pinned: Bools
    starts: Floats
    """Each grid's least score, or a pinned mutation's logit."""
    drawn: Floats
    """An effect for each mutation, from its last weighing."""
    by_cell: Floats
    """The odds of fn in a cell, over the typical ones."""
    lanes: Floats


def new_grids(data: Data) -> Grids:
    starts, drawn = np.zeros((2, data.n_mutations))
    return Grids(
        np.zeros(data.n_mutations, bool), starts, drawn, np.zeros(data.n_cells), aligned_zeros(WIDTH)
    )


@routine
def lay_grids(
    rng: Generator, tumour: Tumour, data: Data, left_out: int, spans: Spans, grids: Grids
) -> tuple[float, float]:
    """For all mutations but the one `left_out`. Returns their gap, and about the logit of their share of dropouts."""
    fill_spans(tumour, spans)
    for cell in range(data.n_cells):
        grids.by_cell[cell] = math.exp(tumour.cell_effects[FN, cell])
    gap, all_calls, all_blanks = _LEAST_GAP + uniform(rng) * (_GREATEST_GAP - _LEAST_GAP), 1.0, 1.0
    for mutation in range(data.n_mutations):
        (start, stop), calls, blanks = positions_under(spans, mutation), 0.0, 0.0
        for position in range(start, stop if mutation != left_out else start):
            cell = carrier_at(spans, mutation, position)
            clarity = 2 * data.calls[cell, mutation] - 1 if cell != NONE else 0.0
            calls, blanks = calls + max(clarity, 0.0), blanks + max(-clarity, 0.0)
            if blanks > _MOST_DROPOUTS:
                break
        all_calls, all_blanks = all_calls + calls, all_blanks + blanks
        effect = tumour.mutation_effects[FN, mutation]
        grids.is_pinned[mutation] = blanks > _MOST_DROPOUTS
        if grids.is_pinned[mutation]:
            grids.starts[mutation] = tumour.logits[FN] + effect
        else:
            score = effect / tumour.spreads[FN, MUTATION]
            grids.starts[mutation] = score - gap * ((math.floor(score / gap) + WIDTH // 2) % WIDTH)
    return gap, math.log(all_blanks / all_calls)


@inline
def draw_shift(rng: Generator, centre: float, old: float, new: float) -> float:
    """What to add to the typical logit to keep the share of dropouts, whose logit is `centre`, under a new spread."""
    return (usual_effect(centre, old) - usual_effect(centre, new)) * (0.7 + 0.3 * uniform(rng))


@routine
def weigh_grids(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    power: float,
    gap: float,
    left_out: int,
    spans: Spans,
    listing: Listing,
    grids: Grids,
) -> float:
    """The log posterior, without the spread's prior. The listing's classes must be counted."""
    logit, spread = tumour.logits[FN], tumour.spreads[FN, MUTATION]
    total, product = log_logit_prior(FN, logit, data.centres[FN], data.scales[FN]), 1.0
    for mutation in range(data.n_mutations):
        if grids.is_pinned[mutation]:
            effect = grids.drawn[mutation] = grids.starts[mutation] - logit
            total -= (effect / spread) ** 2 / 2 + math.log(spread)
            continue
        scores = fma(load(_LANES, 0, WIDTH), gap, grids.starts[mutation])
        by_mutation = rough_exp(fma(scores, spread, logit + data.offsets[FN, mutation]))
        (start, stop), weights = positions_under(spans, mutation), filled(1.0, WIDTH)
        for position in range(start, stop if mutation != left_out else start):
            cell = carrier_at(spans, mutation, position)
            if cell != NONE:
                odds, call = by_mutation * grids.by_cell[cell], data.calls[cell, mutation]
                weights *= fma(odds, 1 - call, call) / fma(odds, max(call, 1 - call), max(call, 1 - call))
        weights = maximum(weights, _TINY**2)
        if power < 1:
            weights = rough_exp(rough_log(weights) * power)
        weights *= rough_exp(scores * scores * -0.5)
        store(grids.lanes, 0, weights)
        whole = lane_sum(weights)
        rest, lane = uniform(rng) * whole, 0
        for weight in grids.lanes[:-1]:
            rest -= weight
            lane += rest >= 0
        grids.drawn[mutation], product = (grids.starts[mutation] + lane * gap) * spread, product * whole
        if not _TINY < product < 1 / _TINY:
            total, product = total + math.log(product), 1.0
    refresh_called(tumour, data, FN, listing)
    return total + math.log(product) + power * log_listing(data, listing, False)
