"""Drawing the cells that were summed out: their nodes, and their classes."""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, uniform
from ....kernels.simd import load, store
from ....kernels.wide import WIDTH, search
from ..learned.priors import CELL, FN
from ..panel.clones import Clones, genotype_word
from ..panel.panel import Panel
from ..resolving import NONE
from .mixture import CLASS_SHARES, SCORES, Mixture, errors_of, pair_share


class Draws(NamedTuple):
    """Running totals of weights."""

    pairs: Ints
    of_pairs: Floats
    first_pair: Ints
    """The nodes of a cell's halves, sorted by genotype."""
    of_classes: Floats
    known: Ints
    """Rates by patterns: for which mutations `of_classes` holds, which is one genotype's or its complement."""


def new_draws(mixture: Mixture) -> Draws:
    n_pairs, (n_genotypes, n_patterns) = len(mixture.shares) ** 2, mixture.joint.shape
    return Draws(
        pairs=np.zeros((n_pairs, 2), np.int64),
        of_pairs=np.zeros(n_pairs),
        first_pair=np.zeros(n_genotypes + 1, np.int64),
        of_classes=aligned_zeros(2, n_patterns * WIDTH),
        known=np.zeros((2, n_patterns), np.int64),
    )


@routine
def _list_pairs(clones: Clones, mixture: Mixture, draws: Draws) -> None:
    count, n_nodes = 0, clones.n_nodes[0]
    for number, bits in enumerate(mixture.genotypes[: mixture.n_genotypes[0]]):
        total = 0.0
        for position in range(-1, n_nodes):
            second = clones.order[position] if position >= 0 else NONE
            for first in clones.order[:n_nodes]:
                if genotype_word(clones, first, 0) | genotype_word(clones, second, 0) == bits:
                    total += pair_share(mixture, first, second)
                    draws.pairs[count, 0], draws.pairs[count, 1], draws.of_pairs[count] = first, second, total
                    count += 1
        draws.first_pair[number + 1] = count


@routine
def _fill_classes(
    panel: Panel, rate: int, mutations: int, pattern: int, mixture: Mixture, draws: Draws
) -> None:
    weights, totals = load(CLASS_SHARES, 0, WIDTH), draws.of_classes[rate, pattern * WIDTH :]
    for mutation in range(len(mixture.carriers)):
        if mutations >> mutation & 1:
            errors = errors_of(panel, rate, mutation, mixture)
            weights *= errors if (pattern >> mutation & 1) != (rate == FN) else 1.0 - errors
    store(totals, 0, weights)
    for index in range(1, WIDTH):
        totals[index] += totals[index - 1]
    draws.known[rate, pattern] = mutations


@inline
def _draw_genotype(rng: Generator, pattern: int, mixture: Mixture) -> int:
    rest, number = uniform(rng) * mixture.chances[pattern], 0
    while number < mixture.n_genotypes[0] - 1 and rest >= mixture.joint[number, pattern]:
        rest, number = rest - mixture.joint[number, pattern], number + 1
    return number


@routine
def draw_cells(rng: Generator, panel: Panel, patterns: Indices, mixture: Mixture, draws: Draws) -> None:
    """Given the pattern of each. The chances must have kept their `joint`."""
    _list_pairs(panel.clones, mixture, draws)
    draws.known[:] = NONE
    for cell in range(panel.halves.shape[1]):
        pattern = patterns[cell]
        number = _draw_genotype(rng, pattern, mixture)
        first, stop = draws.first_pair[number], draws.first_pair[number + 1]
        pair = first + search(draws.of_pairs, first, 1, stop - first, uniform(rng))
        panel.halves[0, cell], panel.halves[1, cell] = draws.pairs[pair, 0], draws.pairs[pair, 1]
        for rate in range(2):
            mutations = mixture.genotypes[number] ^ (0 if rate == FN else len(mixture.chances) - 1)
            if draws.known[rate, pattern] != mutations:
                _fill_classes(panel, rate, mutations, pattern, mixture, draws)
            chosen = search(draws.of_classes[rate], pattern * WIDTH, 1, WIDTH, uniform(rng))
            panel.cell_effects[rate, cell] = SCORES[chosen] * panel.spreads[rate, CELL]
