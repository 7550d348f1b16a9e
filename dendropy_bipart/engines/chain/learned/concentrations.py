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


class Occupancy(NamedTuple):
    """The origins that have mutations."""

    kinds: Ints
    counts: Ints
    saved: Floats


def new_occupancy(n_origins: int) -> Occupancy:
    kinds, counts = np.zeros((2, n_origins), np.int64)
    return Occupancy(kinds, counts, np.zeros(4))


@inline
def log_normaliser(concentrations: Floats, n_leaves: int, n_mutations: int) -> float:
    """The factor of the origins' prior that does not depend on where they are."""
    total = n_leaves * concentrations[LEAF] + max(n_leaves - 2, 0) * concentrations[INNER]
    total += (n_leaves > 1) * concentrations[TRUNK] + concentrations[STRAY]
    return math.lgamma(total) - math.lgamma(total + n_mutations)


@routine
def _log_target(concentrations: Floats, n_leaves: int, occupancy: Occupancy, n_occupied: int) -> float:
    total = log_normaliser(concentrations, n_leaves, occupancy.counts[:n_occupied].sum())
    for kind in range(4):
        concentration, occupied = concentrations[kind], 0
        for index in range(n_occupied):
            if occupancy.kinds[index] == kind:
                total, occupied = total + math.lgamma(concentration + occupancy.counts[index]), occupied + 1
        total += log_concentration_prior(kind, concentration) - occupied * math.lgamma(concentration)
    return total


@routine
def scale_concentrations(
    rng: Generator, concentrations: Floats, n_leaves: int, occupancy: Occupancy, n_occupied: int
) -> None:
    """Each in turn, and then all together."""
    current = _log_target(concentrations, n_leaves, occupancy, n_occupied)
    for chosen in range(5):
        information = 0.4
        for kind in occupancy.kinds[:n_occupied]:
            information += 0.3 if chosen == 4 else kind == chosen
        factor = math.exp(2 * normal(rng) / math.sqrt(information))
        copy(concentrations, occupancy.saved)
        for kind in range(4):
            concentrations[kind] *= factor if chosen in (kind, 4) else 1.0
        proposed = _log_target(concentrations, n_leaves, occupancy, n_occupied)
        if accept(rng, proposed - current):
            current = proposed
        else:
            copy(occupancy.saved, concentrations)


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
