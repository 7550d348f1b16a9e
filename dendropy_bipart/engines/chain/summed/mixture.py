"""The chance of each pattern of signals, as a mixture over genotypes and over classes of cell quality.

The classes are 16 evenly spaced points of the normal distribution of a cell's effect. Given the genotype, the two
effects act on different entries, so they are summed out one at a time.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, aligned_zeros
from ....kernels.jit import inline, routine
from ....kernels.simd import Vector, exceeds, filled, load, minimum, store
from ....kernels.wide import WIDTH, exp, lane_sum
from ..learned.priors import CELL, FN, FP, greatest_odds
from ..panel.clones import Clones, genotype_word
from ..panel.data import PanelData
from ..panel.entries import logit_of
from ..panel.panel import Panel
from ..resolving import NONE

MOST_MUTATIONS = 10
"""The work doubles with each."""
SCORES = 0.6 * (np.arange(WIDTH) - (WIDTH - 1) / 2)
CLASS_SHARES = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()
DOUBLETS = NONE


class Mixture(NamedTuple):
    state: Floats
    """The next seven are views of this."""
    errors: Floats
    """Rates by mutations by classes."""
    class_odds: Floats
    logits: Floats
    means: Floats
    slopes: Floats
    """Rates by mutations: the logit that `errors` holds, the mean over the classes, and its derivative by the logit."""
    shares: Floats
    """Of the leaves on each node, and last of the `DOUBLETS` among the cells."""
    carriers: Floats
    """The share of the cells that have each mutation."""
    n_genotypes: Ints
    genotypes: Ints
    genotype_shares: Floats
    number: Ints
    """Of each genotype that occurs, by its bits."""
    products: Floats
    errant: Ints
    """For two halves of some mutations: each pattern's chance by class, and the bits of its errors."""
    tables: Floats
    patterns: Ints
    """For the mutations of a genotype and for the others: the chance of each of their patterns, and its bits."""
    joint: Floats
    """Genotypes by patterns, if asked for."""
    chances: Floats


def new_mixture(clones: Clones, n_mutations: int) -> Mixture:
    room, n_patterns, n_halved = len(clones.parent), 2**n_mutations, 2 ** -(-n_mutations // 2)
    most = min(n_patterns, room * (room + 1) // 2)
    lengths = [2 * n_mutations * WIDTH, 2 * WIDTH, *[2 * n_mutations] * 3, room, n_mutations]
    state = aligned_zeros(sum(lengths))
    errors, class_odds, logits, means, slopes, shares, carriers = np.split(state, np.cumsum(lengths[:-1]))
    return Mixture(
        state=state,
        shares=shares,
        carriers=carriers,
        means=means.reshape(2, -1),
        slopes=slopes.reshape(2, -1),
        class_odds=class_odds.reshape(2, -1),
        errors=errors.reshape(2, -1, WIDTH),
        logits=logits.reshape(2, -1),
        n_genotypes=np.zeros(1, np.int64),
        genotypes=np.zeros(most, np.int64),
        genotype_shares=np.zeros(most),
        number=np.full(n_patterns, NONE),
        products=aligned_zeros(2, n_halved, WIDTH),
        errant=np.zeros((2, n_halved), np.int64),
        tables=np.zeros((2, n_patterns)),
        patterns=np.zeros((2, n_patterns), np.int64),
        joint=np.zeros((most, n_patterns)),
        chances=np.zeros(n_patterns),
    )


@routine
def fill_class_odds(panel: Panel, rate: int, mixture: Mixture) -> None:
    store(mixture.class_odds, rate, exp(load(SCORES, 0, WIDTH) * panel.spreads[rate, CELL]))
    mixture.logits[rate] = math.inf


@routine
def fill_errors(panel: Panel, data: PanelData, rate: int, mutation: int, mixture: Mixture) -> None:
    """Also the mean and the slope."""
    greatest, weights = greatest_odds(rate, data.learns_rates), load(CLASS_SHARES, 0, WIDTH)
    logit = mixture.logits[rate, mutation] = logit_of(panel, data, rate, mutation)
    free = load(mixture.class_odds, rate, WIDTH) * math.exp(logit)
    odds = minimum(free, greatest)
    errors = odds / (odds + 1.0)
    store(mixture.errors[rate], mutation, errors)
    mixture.means[rate, mutation] = lane_sum(weights * errors)
    mixture.slopes[rate, mutation] = lane_sum(weights * errors * (1.0 - errors) * exceeds(greatest, free))


@routine
def update_errors(panel: Panel, data: PanelData, mixture: Mixture) -> None:
    """Those whose logits have changed."""
    for rate in range(2):
        for mutation in range(data.n_mutations):
            if mixture.logits[rate, mutation] != logit_of(panel, data, rate, mutation):
                fill_errors(panel, data, rate, mutation, mixture)


@inline
def signal_share(mixture: Mixture, mutation: int) -> float:
    carriers = mixture.carriers[mutation]
    return carriers * (1 - mixture.means[FN, mutation]) + (1 - carriers) * mixture.means[FP, mutation]


@routine
def fill_carriers(clones: Clones, mixture: Mixture) -> None:
    for mutation in range(len(mixture.carriers)):
        lacking = 0.0
        for node in clones.order[: clones.n_nodes[0]]:
            lacking += mixture.shares[node] * (~genotype_word(clones, node, 0) >> mutation & 1)
        mixture.carriers[mutation] = 1 - lacking * (1 - mixture.shares[DOUBLETS] * (1 - lacking))


@routine
def fill_mixture(panel: Panel, data: PanelData, mixture: Mixture) -> None:
    """All that follows from the shares and the rates, but for the chances."""
    for rate in range(2):
        fill_class_odds(panel, rate, mixture)
    fill_carriers(panel.clones, mixture)
    update_errors(panel, data, mixture)


@inline
def pair_share(mixture: Mixture, first: int, second: int) -> float:
    """Of the cells with these halves, in this order; `second` is `NONE` for single cells."""
    doublets = mixture.shares[DOUBLETS]
    return mixture.shares[first] * (1 - doublets if second == NONE else doublets * mixture.shares[second])


@routine
def _list_genotypes(clones: Clones, mixture: Mixture) -> None:
    count = 0
    for position, first in enumerate(clones.order[: clones.n_nodes[0]]):
        for second in clones.order[: position + 1]:
            bits = genotype_word(clones, first, 0) | genotype_word(clones, second, 0)
            if mixture.number[bits] == NONE:
                mixture.number[bits], mixture.genotypes[count], mixture.genotype_shares[count] = (
                    count,
                    bits,
                    0.0,
                )
                count += 1
            mirror = pair_share(mixture, second, NONE if first == second else first)
            mixture.genotype_shares[mixture.number[bits]] += pair_share(mixture, first, second) + mirror
    for bits in mixture.genotypes[:count]:
        mixture.number[bits] = NONE
    mixture.n_genotypes[0] = count


@inline
def errors_of(panel: Panel, rate: int, mutation: int, mixture: Mixture) -> Vector:
    """By class. For a stray, the rate of false calls is its frequency."""
    if panel.clones.place[mutation] == NONE:
        return filled(panel.frequencies[mutation], WIDTH)
    return load(mixture.errors[rate], mutation, WIDTH)


@routine
def _fill_table(panel: Panel, rate: int, mutations: int, mixture: Mixture) -> int:
    """The patterns of the mutations whose bits are set, under one rate. Returns how many there are.

    The mutations are dealt to two halves. A pattern's chance is the sum over the classes of its halves' product.
    """
    products, errant, counts, half = mixture.products, mixture.errant, (1, 1), 0
    store(products[0], 0, load(CLASS_SHARES, 0, WIDTH))
    store(products[1], 0, filled(1.0, WIDTH))
    for mutation in range(len(mixture.carriers)):
        if mutations >> mutation & 1:
            errors, count = errors_of(panel, rate, mutation, mixture), counts[0]
            right = 1.0 - errors
            for index in range(count):
                product = load(products[half], index, WIDTH)
                store(products[half], index, product * right)
                store(products[half], count + index, product * errors)
                errant[half, count + index] = errant[half, index] | 1 << mutation
            counts, half = (counts[1], 2 * count), 1 - half
    table, patterns, position = mixture.tables[rate], mixture.patterns[rate], np.uint64(0)
    for outer in range(counts[0]):
        product, bits = load(products[half], outer, WIDTH), errant[half, outer] ^ mutations * (rate == FN)
        for inner in range(counts[1]):
            table[position] = lane_sum(product * load(products[1 - half], inner, WIDTH))
            patterns[position], position = bits ^ errant[1 - half, inner], position + np.uint64(1)
    return counts[0] * counts[1]


@routine
def fill_chances(panel: Panel, keeps_joint: bool, mixture: Mixture) -> None:
    """The errors must be up to date."""
    chances, every = mixture.chances, len(mixture.chances) - 1
    _list_genotypes(panel.clones, mixture)
    chances[:] = 0.0
    for number, bits in enumerate(mixture.genotypes[: mixture.n_genotypes[0]]):
        n_present, n_absent = (
            _fill_table(panel, FN, bits, mixture),
            _fill_table(panel, FP, every ^ bits, mixture),
        )
        outer, inner = (FN, FP) if n_present < n_absent else (FP, FN)
        table, patterns = mixture.tables[inner, : max(n_present, n_absent)], mixture.patterns[inner]
        for index in range(min(n_present, n_absent)):
            factor = mixture.genotype_shares[number] * mixture.tables[outer, index]
            start = mixture.patterns[outer, index]
            for other in range(len(table)):
                pattern = np.uint32(start + patterns[other])
                chances[pattern] += factor * table[other]
                if keeps_joint:
                    mixture.joint[number, pattern] = factor * table[other]
