"""The outlier move: a stray becomes a clade full of dropouts, or the reverse, and the spread of fn follows.

One such mutation needs a wide spread among all of them, so the two explanations lie far apart in that too.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, signed
from ....kernels.jit import routine
from ....kernels.rng import Generator, accept, below, draw_from_logs, uniform
from ....kernels.variates import log_add, normal
from ..resolving import NONE
from ..state import move_mutation
from .data import Data
from .effects import approximate, carry_effects, usual_effect
from .errors import Errors, fill_agreement, fill_odds, fit_mutations, log_likelihood
from .listing import Listing, count_classes, log_listing, refresh_called
from .priors import FN, FP, MUTATION, SPREAD_SCALE, STRAY, log_spread_prior
from .rates import RateScratch, log_rate_prior
from .tumour import Tumour, copy, kind_of

_LEAST_EFFECT = 2.5
"""An outlier is the mutation with the greatest effect on fn, if that is above this."""


class OutlierScratch(NamedTuple):
    """For one mutation, by node."""

    calls: Floats
    blanks: Floats
    """How many leaves below have the mutation called, and called absent."""
    priors: Floats
    """Of arising there, given the other mutations; 0 unless another mark upholds the node."""
    logs: Floats
    """By position in the order: about the log weight of arising there, with an fn of its own."""


def new_outlier_scratch(tumour: Tumour) -> OutlierScratch:
    return OutlierScratch(*np.zeros((4, tumour.tree.nowhere + 1)))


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


@routine
def _log_target(
    tumour: Tumour, data: Data, power: float, errors: Errors, listing: Listing, scratch: RateScratch
) -> float:
    """Without the origins' prior and the strays' likelihood, and over the density that proposes the spread."""
    total = log_listing(data, listing, False)
    for rate in range(2):
        total += log_likelihood(errors, rate, scratch.before)
    return power * total + log_rate_prior(tumour, data, FN) - log_spread_prior(tumour.spreads[FN, MUTATION])


@routine
def _refresh(tumour: Tumour, data: Data, errors: Errors, listing: Listing) -> None:
    fill_odds(tumour, data, FN, errors)
    fill_agreement(tumour, data, errors)
    count_classes(tumour, listing)
    refresh_called(tumour, data, FN, listing)


@routine
def move_outlier(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    power: float,
    errors: Errors,
    listing: Listing,
    scratch: RateScratch,
    clades: OutlierScratch,
) -> None:
    """Needs up to date what `move_rates` does, and leaves it so."""
    tree, enters, fit = tumour.tree, uniform(rng) < 0.5, scratch.mutation_fit
    effects, old = tumour.mutation_effects[FN, : data.n_mutations], tumour.spreads[FN, MUTATION]
    mutation = _random_stray(rng, tumour) if enters else _outlier(tumour)
    new = abs(normal(rng)) * SPREAD_SCALE
    if mutation == NONE or tumour.deletion[mutation] < data.n_deletions or log_spread_prior(new) == -math.inf:
        return
    node, log_total = signed(tree.place[mutation]), _weigh_clades(tumour, data, mutation, clades)
    if log_total == -math.inf or not (enters or (node > tree.root and clades.priors[node])):
        return
    position = 1
    while not enters and tree.order[position] != node:
        position += 1
    if enters:
        copy(clades.logs[1 : tree.n_inner[0]], scratch.saved)
        position += draw_from_logs(rng, scratch.saved[: tree.n_inner[0] - 1])
        node = signed(tree.order[position])

    shift = usual_effect(data.centres[FN], old) - usual_effect(data.centres[FN], new)
    calls, blanks = clades.calls[node] + 0.5, clades.blanks[node] + 0.5
    centre = math.log(blanks / calls) - data.offsets[FN, mutation] - tumour.logits[FN] - shift * enters
    deviation = math.sqrt(0.2 + 1 / calls + 1 / blanks)
    drawn = centre + deviation * normal(rng) if enters else new * normal(rng)
    if enters and drawn <= _LEAST_EFFECT:
        return
    on_tree, astray, spread = (drawn, effects[mutation], old) if enters else (effects[mutation], drawn, new)
    # For the way onto the tree: the origins' prior, the stray's likelihood, and the chances of proposal.
    n_strays = clades.priors[tree.nowhere]
    gain = math.log(clades.priors[node] / (n_strays + tumour.concentrations[STRAY]))
    gain -= power * (data.log_stray[mutation] + data.n_cells * math.log(2))
    gain += math.log((n_strays + 1) * deviation / spread) + log_total - clades.logs[position]
    gain += (((on_tree - centre) / deviation) ** 2 - (astray / spread) ** 2) / 2

    log_ratio = (gain if enters else -gain) - _log_target(tumour, data, power, errors, listing, scratch)
    copy(tumour.parameters, scratch.saved)
    fit_mutations(tumour, data, FN, usual_effect(data.centres[FN], old), errors, fit)
    fit.scores[mutation] = fit.informations[mutation] = 0.0
    approximate(data.centres[FN], old, 0, fit)
    approximate(data.centres[FN], new, 1, fit)
    log_ratio += carry_effects(effects, fit) - math.log(new / old)
    effects[mutation], tumour.spreads[FN, MUTATION] = drawn, new
    tumour.logits[FN] += shift
    move_mutation(tree, mutation, node if enters else tree.nowhere)
    _refresh(tumour, data, errors, listing)
    log_ratio += _log_target(tumour, data, power, errors, listing, scratch)
    if (enters and _outlier(tumour) != mutation) or not accept(rng, log_ratio):
        move_mutation(tree, mutation, tree.nowhere if enters else node)
        copy(scratch.saved, tumour.parameters)
        _refresh(tumour, data, errors, listing)
