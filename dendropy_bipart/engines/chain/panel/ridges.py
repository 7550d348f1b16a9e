"""Trading a mutation's error rates against the size of its clone.

If two adjacent nodes differ in one mutation alone, the data say little about which of their cells lack it and
which merely miss its call. With the cells in place, rates and sizes could only creep along that ridge. This move
sums the cells out over the two nodes, and changes a rate while it keeps their expected share of calls.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rng import Generator, accept, below, uniform
from ....kernels.simd import filled, fma, load
from ....kernels.variates import log_beta, normal
from ....kernels.wide import log, times
from ..learned.priors import FN, FP, MUTATION
from ..resolving import NONE
from .clones import Clones, has_mutation, only_difference
from .data import PanelData
from .entries import (
    RUN,
    Entries,
    fill_column_odds,
    fill_odds_ratios,
    flattening,
    likelihoods_at,
    logit_of,
    n_blocks_of,
)
from .panel import Panel, copy_cells, recount
from .prior import Prior, log_tree

_STEPS = 8


class RidgeScratch(NamedTuple):
    lacks: Floats
    """By node: 1 or 0, and 1/2 for the two nodes."""
    powers: Floats
    """A cell lacks the mutation with chance z^k, or never. Row k is 1 for the cells of that power."""
    ratios: Floats


def new_ridge_scratch(data: PanelData, panel: Panel) -> RidgeScratch:
    width = data.calls.shape[1]
    return RidgeScratch(np.ones(len(panel.clones.parent)), aligned_zeros(3, width), aligned_zeros(width))


@routine
def _log_column(
    panel: Panel, data: PanelData, entries: Entries, mutation: int, lacking: float, powers: Floats
) -> float:
    """The likelihood if the share `lacking` of the two nodes lacks the mutation, times the prior of its effects."""
    product, n_blocks = (filled(1.0, LANES), filled(0.0, LANES)), n_blocks_of(data)
    for start in range(0, n_blocks, RUN):
        above = beneath = filled(1.0, LANES)
        for block in range(start, min(start + RUN, n_blocks)):
            present, absent, scale = likelihoods_at(data, entries, mutation, block)
            chance = fma(load(powers[2], block, LANES), lacking, load(powers[1], block, LANES))
            chance = fma(chance, lacking, load(powers[0], block, LANES))
            above, beneath = above * fma(chance, absent, (1.0 - chance) * present), beneath * scale
        product = times(product, (above / beneath, filled(0.0, LANES)))
    total = lane_sum(log(product))
    for rate in range(2):
        total -= (panel.mutation_effects[rate, mutation] / panel.spreads[rate, MUTATION]) ** 2 / 2
    return total


@inline
def _rough_mean(panel: Panel, data: PanelData, rate: int, mutation: int) -> float:
    logit = logit_of(panel, data, rate, mutation)
    return 1 / (1 + math.exp(-logit / flattening(panel, rate)))


@routine
def _slide(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    entries: Entries,
    mutation: int,
    lacking: float,
    shapes: tuple[float, float],
    powers: Floats,
) -> float:
    """Metropolis steps on the rates and on `lacking`, whose prior is beta. Returns the new `lacking`."""
    current = _log_column(panel, data, entries, mutation, lacking, powers)
    for _ in range(_STEPS):
        rate = FP if below(rng, 3) == 0 else FN
        effect = panel.mutation_effects[rate, mutation]
        fn, fp = _rough_mean(panel, data, FN, mutation), _rough_mean(panel, data, FP, mutation)
        scale = 2 * panel.spreads[rate, MUTATION] * math.exp(-3 * uniform(rng) ** 2)
        panel.mutation_effects[rate, mutation] += scale * normal(rng)
        new_fn, new_fp = _rough_mean(panel, data, FN, mutation), _rough_mean(panel, data, FP, mutation)
        stretch = (1 - fn - fp) / (1 - new_fn - new_fp)
        tried = lacking * stretch + (fn - new_fn) / (1 - new_fn - new_fp)
        if 0 < tried < 1:
            fill_column_odds(panel, data, mutation, entries)
            proposed = _log_column(panel, data, entries, mutation, tried, powers)
            log_ratio = (shapes[0] - 1) * math.log(tried / lacking) + math.log(abs(stretch))
            log_ratio += (shapes[1] - 1) * math.log((1 - tried) / (1 - lacking))
            if accept(rng, log_ratio + proposed - current):
                current, lacking = proposed, tried
                continue
        panel.mutation_effects[rate, mutation] = effect
    fill_column_odds(panel, data, mutation, entries)
    return lacking


@routine
def _share_out(
    rng: Generator, panel: Panel, without: int, holder: int, lacking: float, scratch: RidgeScratch
) -> None:
    halves, lacks = panel.halves, scratch.lacks
    for cell in range(halves.shape[1]):
        first, second, ratio = lacks[halves[0, cell]], lacks[halves[1, cell]], scratch.ratios[cell]
        if first == 0.5:
            other = lacking if second == 0.5 else second
            weight = lacking * (other + (1 - other) * ratio)
            first = 1.0 if uniform(rng) * (weight + (1 - lacking) * ratio) < weight else 0.0
            halves[0, cell] = without if first else holder
        if second == 0.5:
            weight = lacking * (1.0 if first else ratio)
            halves[1, cell] = without if uniform(rng) * (weight + (1 - lacking) * ratio) < weight else holder


@inline
def _log_correction(
    clones: Clones, data: PanelData, prior: Prior, without: int, holder: int, shapes: tuple[float, float]
) -> float:
    """The weight of the tree, over what the beta prior gives it."""
    assumed = math.lgamma(clones.n_halves[without] + shapes[0]) + math.lgamma(
        clones.n_halves[holder] + shapes[1]
    )
    return log_tree(clones, data, prior) - assumed


@routine
def _move_ridge(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    entries: Entries,
    node: int,
    mutation: int,
    saved: Panel,
    scratch: RidgeScratch,
) -> None:
    clones, halves, lacks, powers = panel.clones, panel.halves, scratch.lacks, scratch.powers
    parent = clones.parent[node]
    without, holder = (parent, node) if has_mutation(clones, node, mutation) else (node, parent)
    for other in clones.order[: clones.n_nodes[0]]:
        lacks[other] = 0.5 if other in (node, parent) else 1.0 - has_mutation(clones, other, mutation)
    for cell in range(data.n_cells):
        chance = lacks[halves[0, cell]] * lacks[halves[1, cell]]
        powers[0, cell], powers[1, cell], powers[2, cell] = chance == 1, chance == 0.5, chance == 0.25
    copy_cells(panel, saved)
    shapes = max(clones.n_children[without] - 0.5, 0.25), max(clones.n_children[holder] - 0.5, 0.25)
    before = _log_correction(clones, data, prior, without, holder, shapes)
    effects = panel.mutation_effects[FN, mutation], panel.mutation_effects[FP, mutation]
    lacking = math.exp(
        log_beta(rng, clones.n_halves[without] + shapes[0], clones.n_halves[holder] + shapes[1])[0]
    )
    lacking = _slide(rng, panel, data, entries, mutation, lacking, shapes, powers)
    fill_odds_ratios(data, entries, mutation, scratch.ratios)
    _share_out(rng, panel, without, holder, lacking, scratch)
    recount(panel)
    if not accept(rng, _log_correction(clones, data, prior, without, holder, shapes) - before):
        copy_cells(saved, panel)
        panel.mutation_effects[FN, mutation], panel.mutation_effects[FP, mutation] = effects
        fill_column_odds(panel, data, mutation, entries)
        recount(panel)


@routine
def move_ridges(
    rng: Generator,
    panel: Panel,
    data: PanelData,
    prior: Prior,
    entries: Entries,
    share: float,
    saved: Panel,
    scratch: RidgeScratch,
) -> None:
    """Each branch on which one mutation alone is gained or lost is taken with chance `share`.

    That of a rare mutation is taken less often, as the move on marks draws so small a clone anew.
    """
    for node in panel.clones.order[1 : panel.clones.n_nodes[0]]:
        mutation = only_difference(panel.clones, node)
        if mutation != NONE and uniform(rng) < share * data.commonness[mutation]:
            _move_ridge(rng, panel, data, prior, entries, node, mutation, saved, scratch)
