"""The outlier move: a stray becomes a clade full of dropouts, or the reverse, and the spread of fn follows.

One such mutation needs a wide spread among all of them, so the two explanations lie far apart in that too.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept, below, draw_from_logs, uniform
from ....kernels.variates import log_add, normal
from ..resolving import NONE
from ..state import move_mutation
from .data import Data
from .errors import Errors, fill_odds
from .grids import Grids, draw_shift, lay_grids, weigh_grids
from .listing import Listing, count_classes, refresh_called
from .priors import FN, FP, MUTATION, STRAY, log_spread_prior
from .tumour import Tumour, copy, is_under, kind_of

_LEAST_EFFECT = 2.5
"""An outlier is the mutation with the greatest effect on fn, if that is above this."""
_PROPOSED_SPREADS = (0.8, 1.8)
"""The scales of the half-normal proposals, for the way off the tree and for that onto it."""


class OutlierScratch(NamedTuple):
    """For one mutation, by node."""

    calls: Floats
    blanks: Floats
    """How many leaves below have the mutation called, and called absent."""
    priors: Floats
    """Of arising there, given the other mutations; 0 unless another mark upholds the node."""
    logs: Floats
    """By position in the order: about the log weight of arising there, with an fn of its own."""
    saved: Floats


def new_outlier_scratch(tumour: Tumour) -> OutlierScratch:
    calls, blanks, priors, logs = np.zeros((4, tumour.tree.nowhere + 1))
    return OutlierScratch(calls, blanks, priors, logs, np.zeros_like(tumour.parameters))


@routine
def _outlier(tumour: Tumour) -> int:
    tree, found, greatest = tumour.tree, NONE, _LEAST_EFFECT
    for mutation, effect in enumerate(tumour.mutation_effects[FN, : len(tumour.deletion)]):
        if effect > greatest and tree.place[mutation] != tree.nowhere:
            found, greatest = mutation, effect
    return found


@routine
def _random_stray(rng: Generator, tumour: Tumour) -> int:
    found, count = NONE, 0
    for mutation in range(len(tumour.deletion)):
        if tumour.tree.place[mutation] == tumour.tree.nowhere:
            count += 1
            found = found if below(rng, count) else mutation
    return found


@routine
def _weigh_clades(tumour: Tumour, data: Data, mutation: int, clades: OutlierScratch) -> float:
    """Nothing here depends on the mutation's origin, or on fn. Returns the log of the total weight."""
    tree, calls, blanks, priors = tumour.tree, clades.calls, clades.blanks, clades.priors
    calls[:] = blanks[:] = priors[:] = 0.0
    for other in range(data.n_mutations):
        priors[tree.place[other]] += other != mutation
    for leaf in range(tree.root):
        call = data.calls[leaf % data.n_cells, mutation]
        calls[tree.parent[leaf]] += max(2 * call - 1, 0.0)
        blanks[tree.parent[leaf]] += max(1 - 2 * call, 0.0)
    total = -math.inf
    for position in range(tree.n_inner[0] - 1, 0, -1):
        node = signed(tree.order[position])
        calls[tree.parent[node]] += calls[node]
        blanks[tree.parent[node]] += blanks[node]
        clades.logs[position] = -math.inf
        if signed(tree.n_mutations[node]) > signed(tree.place[mutation] == node):
            priors[node] += tumour.concentrations[kind_of(tree, tumour.size, node)]
            fit = math.lgamma(calls[node] + 1) + math.lgamma(blanks[node] + 1)
            fit -= math.lgamma(calls[node] + blanks[node] + 2) + calls[node] * tumour.logits[FP]
            clades.logs[position] = math.log(priors[node]) + fit
            total = log_add(total, clades.logs[position])
        else:
            priors[node] = 0.0
    return total


@inline
def _log_underrating(spread: float, enters: bool) -> float:
    """The prior of a spread over its chance of proposal."""
    scale = _PROPOSED_SPREADS[signed(enters)]
    return log_spread_prior(spread) + (spread / scale) ** 2 / 2 + math.log(scale)


@routine
def _log_column(tumour: Tumour, data: Data, mutation: int, node: int, logit: float, errors: Errors) -> float:
    """The log-likelihood of a mutation that arose on `node`, with this logit of fn in a typical cell."""
    tree, total = tumour.tree, 0.0
    for cell in range(data.n_cells):
        right = data.calls[cell, mutation]
        if is_under(tree, cell, node) or is_under(tree, cell + data.n_cells, node):
            odds = math.exp(logit + tumour.cell_effects[FN, cell])
        else:
            odds = min(
                errors.cell_odds[FP, cell] * errors.mutation_odds[FP, mutation], errors.greatest_odds[FP]
            )
            right = 1 - right
        total += math.log((right + odds * (1 - right)) / (1 + odds))
    return total


@routine
def move_outlier(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    power: float,
    errors: Errors,
    listing: Listing,
    grids: Grids,
    clades: OutlierScratch,
) -> None:
    """The odds and the listing must be up to date, and are left so."""
    tree, enters = tumour.tree, uniform(rng) < 0.5
    effects, old = tumour.mutation_effects[FN, : data.n_mutations], tumour.spreads[FN, MUTATION]
    mutation = _random_stray(rng, tumour) if enters else _outlier(tumour)
    new = abs(normal(rng)) * _PROPOSED_SPREADS[signed(enters)]
    if mutation == NONE or tumour.deletion[mutation] < data.n_deletions or log_spread_prior(new) == -math.inf:
        return
    node, log_total = signed(tree.place[mutation]), _weigh_clades(tumour, data, mutation, clades)
    if log_total == -math.inf or not (enters or (node > tree.root and clades.priors[node])):
        return
    position = 1
    while not enters and tree.order[position] != node:
        position += 1
    if enters:
        copy(clades.logs[1 : tree.n_inner[0]], clades.saved)
        position += draw_from_logs(rng, clades.saved[: tree.n_inner[0] - 1])
        node = signed(tree.order[position])

    calls, blanks, offset = clades.calls[node] + 0.5, clades.blanks[node] + 0.5, data.offsets[FN, mutation]
    centre, deviation = math.log(blanks / calls) - offset, math.sqrt(0.2 + 1 / calls + 1 / blanks)
    logit = centre + deviation * normal(rng) if enters else tumour.logits[FN] + effects[mutation]
    gap, usual = lay_grids(rng, tumour, data, mutation, errors.spans, grids)
    shift = draw_shift(rng, usual, old, new)
    effect = logit - tumour.logits[FN] - shift * enters
    spread, astray = (new, old) if enters else (old, new)
    if effect <= _LEAST_EFFECT:
        return
    # For the way onto the tree: the origins' prior, the column's likelihood, and the chances of proposal.
    n_strays = clades.priors[tree.nowhere]
    gain = math.log(clades.priors[node] / (n_strays + tumour.concentrations[STRAY]))
    gain += power * (
        _log_column(tumour, data, mutation, node, logit + offset, errors) - data.log_stray[mutation]
    )
    gain += math.log((n_strays + 1) * deviation / spread) + log_total - clades.logs[position]
    gain += (((logit - centre) / deviation) ** 2 - (effect / spread) ** 2) / 2
    gain += _log_underrating(spread, True) - _log_underrating(astray, False)

    log_ratio = gain if enters else -gain
    log_ratio -= weigh_grids(rng, tumour, data, power, gap, mutation, errors.spans, listing, grids)
    copy(tumour.parameters, clades.saved)
    tumour.logits[FN], tumour.spreads[FN, MUTATION] = tumour.logits[FN] + shift, new
    move_mutation(tree, mutation, node if enters else tree.nowhere)
    count_classes(tumour, listing)
    log_ratio += weigh_grids(rng, tumour, data, power, gap, mutation, errors.spans, listing, grids)
    copy(grids.drawn, effects)
    effects[mutation] = effect if enters else new * normal(rng)
    if (enters and _outlier(tumour) != mutation) or not accept(rng, log_ratio):
        move_mutation(tree, mutation, tree.nowhere if enters else node)
        copy(clades.saved, tumour.parameters)
        count_classes(tumour, listing)
        refresh_called(tumour, data, FN, listing)
    fill_odds(tumour, data, FN, errors)
