"""Pairs of a clade and a mutation to ask about, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..kernels.arrays import Bools, Ints
from .genotypes import Genotypes

Pair = tuple[Iterable[object], object]
"""The names of a clade's cells, and the name of a mutation."""


@dataclass(frozen=True, eq=False)
class Questions:
    sets: Bools
    mutations: Ints

    @classmethod
    def resolve(cls, pairs: Iterable[Pair], genotypes: Genotypes) -> "Questions":
        asked = list(pairs)
        sets = np.array([genotypes.members(clade) for clade, _ in asked], dtype=bool)
        mutations = genotypes.mutation_names.find(mutation for _, mutation in asked)
        return cls(sets.reshape(len(asked), len(genotypes.cells)), np.array(mutations, dtype=np.int64))
