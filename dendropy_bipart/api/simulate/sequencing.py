"""From true genotypes to what a laboratory sees: calls, or read counts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...kernels.arrays import Bools, Floats, Ints
from ...model.observations import MISSING
from .design import Design
from .tumour import Tumour

AMPLIFICATION = 0.6
"""The standard deviation of the log of an allele's yield."""
LEAST_READS, LEAST_SHARE = 2, 0.1
"""The mutant reads that make a call."""


@dataclass(frozen=True, eq=False)
class Sequenced:
    """Arrays of cells by mutations."""

    calls: NDArray[np.int8]
    fn: Floats
    """The true chance that a copy of the mutant allele drops out."""
    wrong: Bools
    """Where the mutation dropped out, or an artefact stands in for it."""
    mutant: Ints | None = None
    depths: Ints | None = None

    def listing(self, columns: Bools) -> "Sequenced":
        return replace(self, **{name: v[:, columns] for name, v in vars(self).items() if v is not None})


def sequence(tumour: Tumour, design: Design, rng: np.random.Generator) -> Sequenced:
    shape = tumour.carried.shape[1:]
    fn = np.broadcast_to(_dropout(shape, design, *rng.spawn(1)), shape)
    if design.reads is not None:
        return _reads(tumour, fn, design.reads, design, rng)
    present = tumour.carried.any(axis=0)
    chance = np.where(present, fn, design.fp)
    chance[tumour.carried.all(axis=0)] **= 2  # Both copies in a doublet have to drop out.
    wrong = rng.random(shape) < chance
    calls = (present ^ wrong).astype(np.int8)
    calls[rng.random(shape) < design.missing] = MISSING
    return Sequenced(calls, fn, wrong)


def _dropout(shape: tuple[int, ...], design: Design, rng: np.random.Generator) -> Floats:
    """Cells and mutations draw rates from beta distributions, and their effects on the odds multiply."""

    def beta(mean: Any, spread: float, size: Any) -> Floats:
        precision = mean * (1 - mean) / spread**2 - 1
        return np.clip(rng.beta(mean * precision, (1 - mean) * precision, size), 1e-9, 1 - 1e-9)

    fn = np.asarray(design.fn, dtype=np.float64)
    mean = fn.mean()
    if design.mutation_spread:
        fn = beta(fn, design.mutation_spread, shape[1])
    if design.cell_spread:
        by_cell = beta(mean, design.cell_spread, (shape[0], 1))
        odds = fn / (1 - fn) * by_cell / (1 - by_cell) * (1 - mean) / mean
        fn = odds / (1 + odds)
    return fn


def _reads(tumour: Tumour, fn: Floats, depth: float, design: Design, rng: np.random.Generator) -> Sequenced:
    n_cells, n_mutations = shape = fn.shape
    present = tumour.carried.any(axis=0)
    artefact = ~present & (rng.random(shape) < design.fp)
    mutant_yield, whole_yield = np.zeros(shape), np.zeros(shape)
    for half, rows in enumerate(tumour.places >= 0):
        # A cell loses its first allele, which holds any mutation, or else its second, or neither.
        chance = fn[rows]
        luck = rng.random(chance.shape)
        first, second = rng.lognormal(0, AMPLIFICATION, (2, *luck.shape))
        copied_wrongly = artefact[rows] & (half == 0)
        first[(luck < chance) & ~copied_wrongly] = 0
        second[(chance <= luck) & (luck < 2 * chance)] = 0
        mutant_yield[rows] += first * (tumour.carried[half, rows] | copied_wrongly)
        whole_yield[rows] += first + second
    share = mutant_yield / whole_yield

    def factor(shape_parameter: float, size: Any) -> Floats:
        return rng.gamma(shape_parameter, 1 / shape_parameter, size)

    depths = rng.poisson(depth * factor(8, (n_cells, 1)) * factor(4, n_mutations) * factor(3, shape))
    depths[rng.random(shape) < design.missing] = 0
    error = np.minimum(design.read_error * factor(2, n_mutations) * factor(1, shape), 0.5)
    mutant = rng.binomial(depths, share * (1 - error) + (1 - share) * error)
    calls = np.where(depths == 0, MISSING, (mutant >= LEAST_READS) & (mutant >= LEAST_SHARE * depths))
    return Sequenced(calls.astype(np.int8), fn, present != (share > 0), mutant, depths)
