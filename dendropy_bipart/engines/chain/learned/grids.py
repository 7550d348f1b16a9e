"""The likelihood under the typical fn and its spread among mutations, with the mutations' effects summed out.

Each effect's standard score is summed over an even *grid* through its present value, one point to a lane, from the
entries of its carriers alone. The grids stay as they are during a move, which makes it exact. A mutation with many
dropouts is *pinned*: its likelihood is too narrow for a grid, so it keeps its rate.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Ints, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, uniform
from ....kernels.rough import rough_exp, rough_log
from ....kernels.simd import filled, fma, load, maximum, store
from ....kernels.wide import WIDTH, lane_sum
from .data import Data
from .effects import usual_effect
from .errors import Errors
from .listing import Listing, log_listing, refresh_called
from .priors import FN, MUTATION, log_logit_prior
from .spans import Spans, fill_spans
from .tumour import Tumour

_MOST_DROPOUTS = 6.0
_LEAST_GAP, _GREATEST_GAP = 0.5, 0.7
_LANES = np.arange(WIDTH, dtype=float)
_TINY = 1e-100


class Grids(NamedTuple):
    leaves: Ints
    """By their position in the spans."""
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
    leaves, is_pinned = np.zeros(2 * data.n_cells, np.int64), np.zeros(data.n_mutations, bool)
    return Grids(leaves, is_pinned, starts, drawn, np.zeros(data.n_cells), aligned_zeros(WIDTH))


@inline
def _has(spans: Spans, mutation: int, position: int) -> bool:
    arisen = spans.ends[0, mutation] <= position < spans.ends[1, mutation]
    return bool(arisen and not spans.ends[2, mutation] <= position < spans.ends[3, mutation])


@inline
def _positions(spans: Spans, mutation: int) -> tuple[int, int]:
    return max(int(spans.ends[0, mutation]), 0), int(spans.ends[1, mutation])


@inline
def _carrier(spans: Spans, mutation: int, position: int, grids: Grids) -> int:
    """The cell at a position, or -1 if it lacks the mutation there or its first half has it too."""
    cell, n_cells = grids.leaves[position], len(grids.by_cell)
    if cell >= n_cells:
        cell -= n_cells
        if _has(spans, mutation, spans.positions[0, cell]):
            return -1
    return int(cell) if _has(spans, mutation, position) else -1


@routine
def lay_grids(
    rng: Generator, tumour: Tumour, data: Data, left_out: int, spans: Spans, grids: Grids
) -> tuple[float, float]:
    """For all mutations but the one `left_out`. Returns their gap, and the logit of their share of dropouts."""
    fill_spans(tumour, spans)
    for leaf, position in enumerate(spans.positions[0, : 2 * data.n_cells]):
        if position >= 0:
            grids.leaves[position] = leaf
    for cell in range(data.n_cells):
        grids.by_cell[cell] = math.exp(tumour.cell_effects[FN, cell])
    gap, all_calls, all_blanks = _LEAST_GAP + uniform(rng) * (_GREATEST_GAP - _LEAST_GAP), 1.0, 1.0
    for mutation in range(data.n_mutations):
        (start, stop), calls, blanks = _positions(spans, mutation), 0.0, 0.0
        for position in range(start, stop if mutation != left_out else start):
            cell = _carrier(spans, mutation, position, grids)
            clarity = 2 * data.calls[cell, mutation] - 1 if cell >= 0 else 0.0
            calls, blanks = calls + max(clarity, 0.0), blanks + max(-clarity, 0.0)
        all_calls, all_blanks, effect = (
            all_calls + calls,
            all_blanks + blanks,
            tumour.mutation_effects[FN, mutation],
        )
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
    errors: Errors,
    listing: Listing,
    grids: Grids,
) -> float:
    """The log posterior, without the spread's prior. The listing's classes must be counted."""
    logit, spread, spans = tumour.logits[FN], tumour.spreads[FN, MUTATION], errors.spans
    total, product = log_logit_prior(FN, logit, data.centres[FN], data.scales[FN]), 1.0
    for mutation in range(data.n_mutations):
        if grids.is_pinned[mutation]:
            effect = grids.drawn[mutation] = grids.starts[mutation] - logit
            total -= (effect / spread) ** 2 / 2 + math.log(spread)
            continue
        (start, stop), scores = (
            _positions(spans, mutation),
            fma(load(_LANES, 0, WIDTH), gap, grids.starts[mutation]),
        )
        by_mutation, weights = (
            rough_exp(fma(scores, spread, logit + data.offsets[FN, mutation])),
            filled(1.0, WIDTH),
        )
        for position in range(start, stop if mutation != left_out else start):
            cell = _carrier(spans, mutation, position, grids)
            if cell >= 0:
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
