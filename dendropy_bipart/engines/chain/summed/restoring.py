"""Drawing the cells that were summed out: their nodes, and their classes."""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints, Singles, aligned_zeros, round_up
from ....kernels.jit import routine
from ....kernels.rng import Generator, uniform
from ....kernels.simd import count_below, load, store
from ....kernels.wide import WIDTH
from ..learned.priors import CELL, FN
from ..panel.clones import Clones, genotype_word
from ..panel.panel import Panel
from ..resolving import NONE
from .mixture import CLASS_SHARES, SCORES, Mixture, errors_of, pair_share


class Draws(NamedTuple):
    """Running totals of weights. Those in singles are shares, and 1 after the last choice."""

    pairs: Ints
    of_pairs: Floats
    first_pair: Ints
    """The nodes of a cell's halves, sorted by genotype."""
    of_genotypes: Singles
    """By pattern."""
    genotypes: Indices
    """By cell."""
    kinds: Indices
    """Genotypes by patterns: the number of that kind of cell, from 1 on, or 0 if none has been met."""
    of_classes: Singles
    """Kinds by rates."""
    weights: Floats


def new_draws(mixture: Mixture, n_cells: int) -> Draws:
    n_pairs, (n_genotypes, n_patterns) = len(mixture.shares) ** 2, mixture.joint.shape
    return Draws(
        pairs=np.zeros((n_pairs, 2), np.int64),
        of_pairs=np.zeros(n_pairs),
        first_pair=np.zeros(n_genotypes + 1, np.int64),
        of_genotypes=aligned_zeros(n_patterns, round_up(n_genotypes, WIDTH), dtype=np.float32),
        genotypes=np.zeros(n_cells, np.uint32),
        kinds=np.zeros(mixture.joint.shape, np.uint32),
        of_classes=aligned_zeros(1 + min(n_cells, mixture.joint.size), 2, WIDTH, dtype=np.float32),
        weights=aligned_zeros(WIDTH),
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
def _fill_classes(panel: Panel, bits: int, pattern: int, kind: int, mixture: Mixture, draws: Draws) -> None:
    for rate in range(2):
        weights, total = load(CLASS_SHARES, 0, WIDTH), 0.0
        for mutation in range(len(mixture.carriers)):
            if (bits >> mutation & 1) == (rate == FN):
                errors = errors_of(panel, rate, mutation, mixture)
                weights *= errors if (bits ^ pattern) >> mutation & 1 else 1.0 - errors
        store(draws.weights, 0, weights)
        for index in range(WIDTH):
            draws.weights[index] = total = total + draws.weights[index]
        store(draws.of_classes[kind], rate, load(draws.weights, 0, WIDTH) / total)


@routine
def _draw_genotypes(rng: Generator, patterns: Floats, mixture: Mixture, draws: Draws) -> None:
    n_genotypes = mixture.n_genotypes[0]
    n_vectors = -(-n_genotypes // WIDTH)
    for pattern, chance in enumerate(mixture.chances):
        running, total = draws.of_genotypes[pattern], 0.0
        running[: n_vectors * WIDTH] = 1.0
        for number in range(n_genotypes - 1):
            total += mixture.joint[number, pattern]
            running[number] = total / chance
    for cell in range(len(draws.genotypes)):
        running, share, count = draws.of_genotypes[np.uint32(patterns[cell])], uniform(rng), 0
        for vector in range(n_vectors):
            count += count_below(load(running, vector, WIDTH), share)
        draws.genotypes[cell] = count


@routine
def draw_cells(rng: Generator, panel: Panel, patterns: Floats, mixture: Mixture, draws: Draws) -> None:
    """Given the pattern of each. The chances must have kept their `joint`."""
    _list_pairs(panel.clones, mixture, draws)
    _draw_genotypes(rng, patterns, mixture, draws)
    draws.kinds[: mixture.n_genotypes[0]], n_kinds = 0, 0
    for cell in range(len(draws.genotypes)):
        number, pattern = draws.genotypes[cell], np.uint32(patterns[cell])
        pair, last = draws.first_pair[number], draws.first_pair[number + 1] - 1
        threshold = uniform(rng) * draws.of_pairs[last]
        while draws.of_pairs[pair] < threshold:
            pair += 1
        panel.halves[0, cell], panel.halves[1, cell] = draws.pairs[pair, 0], draws.pairs[pair, 1]
        if not draws.kinds[number, pattern]:
            draws.kinds[number, pattern] = n_kinds = n_kinds + 1
            _fill_classes(panel, mixture.genotypes[number], int(pattern), n_kinds, mixture, draws)
        running = draws.of_classes[draws.kinds[number, pattern]]
        for rate in range(2):
            chosen = count_below(load(running, rate, WIDTH), uniform(rng))
            panel.cell_effects[rate, cell] = SCORES[np.uint32(chosen)] * panel.spreads[rate, CELL]
