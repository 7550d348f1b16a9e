"""Metropolis moves on the Dirichlet concentrations of the branch weights, given the mutations' origins."""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept
from ....kernels.variates import normal
from .priors import INNER, LEAF, STRAY, TRUNK, log_concentration_prior
from .tumour import Tumour, copy, count_leaves, kind_of

_MOST_FACTORS = 20
"""Up to so many, a product is quicker than the gamma function."""


class Occupancy(NamedTuple):
    """The origins that have mutations."""

    kinds: Ints
    counts: Ints
    tried: Floats
    logs: Floats
    """By kind, for the present concentrations and for those that are tried."""


def new_occupancy(n_origins: int) -> Occupancy:
    kinds, counts = np.zeros((2, n_origins), np.int64)
    return Occupancy(kinds, counts, np.zeros(4), np.zeros((2, 4)))


@inline
def log_normaliser(concentrations: Floats, n_leaves: int, n_mutations: int) -> float:
    """The factor of the origins' prior that does not depend on where they are."""
    total = n_leaves * concentrations[LEAF] + max(n_leaves - 2, 0) * concentrations[INNER]
    total += (n_leaves > 1) * concentrations[TRUNK] + concentrations[STRAY]
    return math.lgamma(total) - math.lgamma(total + n_mutations)


@routine
def _log_kind(kind: int, concentration: float, occupancy: Occupancy, n_occupied: int) -> float:
    """The prior of one concentration, times a (a + 1) ... (a + k - 1) for each origin of its kind."""
    total, product = log_concentration_prior(kind, concentration), 1.0
    for index in range(n_occupied):
        count = occupancy.counts[index] * (occupancy.kinds[index] == kind)
        if count > _MOST_FACTORS:
            total += math.lgamma(concentration + count) - math.lgamma(concentration)
            continue
        for step in range(count):
            product *= concentration + step
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@routine
def scale_concentrations(
    rng: Generator, concentrations: Floats, n_leaves: int, occupancy: Occupancy, n_occupied: int
) -> None:
    """Each in turn, and then all together."""
    n_mutations, tried = occupancy.counts[:n_occupied].sum(), occupancy.tried
    logs, tried_logs = occupancy.logs[0], occupancy.logs[1]
    for kind in range(4):
        logs[kind] = _log_kind(kind, concentrations[kind], occupancy, n_occupied)
    current = logs.sum() + log_normaliser(concentrations, n_leaves, n_mutations)
    for chosen in range(5):
        information = 0.4
        for kind in occupancy.kinds[:n_occupied]:
            information += 0.3 if chosen == 4 else kind == chosen
        factor = math.exp(2 * normal(rng) / math.sqrt(information))
        for kind in range(4):
            tried[kind], tried_logs[kind] = concentrations[kind], logs[kind]
            if chosen in (kind, 4):
                tried[kind] *= factor
                tried_logs[kind] = _log_kind(kind, tried[kind], occupancy, n_occupied)
        proposed = tried_logs.sum() + log_normaliser(tried, n_leaves, n_mutations)
        if accept(rng, proposed - current):
            current = proposed
            copy(tried, concentrations)
            copy(tried_logs, logs)


@routine
def move_concentrations(rng: Generator, tumour: Tumour, occupancy: Occupancy) -> None:
    tree, counts, n_occupied = tumour.tree, occupancy.counts, 0
    count_leaves(tree, tree.n_inner[0], tumour.size)
    counts[:] = 0
    for mutation in range(len(tumour.deletion)):
        counts[tree.place[mutation]] += 1
    for node in range(tree.nowhere + 1):
        if counts[node]:
            occupancy.kinds[n_occupied] = STRAY if node == tree.nowhere else kind_of(tree, tumour.size, node)
            counts[n_occupied], n_occupied = counts[node], n_occupied + 1
    scale_concentrations(rng, tumour.concentrations, tumour.size[tree.root], occupancy, n_occupied)
