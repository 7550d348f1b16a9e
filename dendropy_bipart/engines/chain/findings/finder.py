"""`Finder`: the findings of one set of kept states, with their errors."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from ....kernels.arrays import Bools, Floats, Ints
from ....model.findings import NO_CLONE, CloneTree, Order
from ....model.posterior import Estimate
from ..kept import KeptStates
from ..summaries import Average
from .carried import average_carried
from .clones import Measured, find_clones
from .lineages import lineage_shares
from .order import average_order

MOST_ORDERED = 300
"""Of more mutations, so many evenly spaced ones stand for all in the verdict and in the choice of clones."""


class Finder:
    """`called` says which mutations are in the states. `estimate` gives an average its verdict."""

    def __init__(self, kept: KeptStates, called: Bools, estimate: Callable[[Average], Estimate]) -> None:
        self._kept, self._called, self._estimate = kept, called, estimate
        n_mutations = kept.shape.n_mutations
        self._ordered = np.unique(
            np.linspace(0, n_mutations - 1, min(n_mutations, MOST_ORDERED)).round().astype(int)
        )

    @cached_property
    def _order(self) -> list[Average]:
        return average_order(self._kept, self._ordered)

    @cached_property
    def _clones(self) -> Measured:
        return find_clones(self._kept, self._ordered, self._order[0].mean, self._order[1].mean)

    @cached_property
    def _carried(self) -> Average:
        return average_carried(self._kept).pooled(self._kept.n_runs)

    def judged_mutations(self) -> Iterator[Average]:
        yield from self._order
        yield self._carried

    def judged_clones(self) -> Iterator[Average]:
        """With the mutations, this is all that the verdict covers."""
        yield self._clones.support
        yield self._clones.mutations.at(self._clones.outline.of_mutation != NO_CLONE)
        yield self._clones.cells.pooled(self._kept.n_runs)

    def _spread(self, average: Average) -> Average:
        """From the mutations in the states to all, along the last axis."""
        full = np.zeros((3, *average.mean.shape[:-1], len(self._called)))
        full[..., self._called] = average
        return Average(*full)

    @cached_property
    def clones(self) -> CloneTree:
        outline, support, cells, mutations, sizes = self._clones
        of_mutation = np.full(len(self._called), NO_CLONE)
        of_mutation[self._called] = outline.of_mutation
        return CloneTree(
            parent=outline.parent,
            support=self._estimate(support).without(outline.parent < 0),
            n_cells=np.quantile(sizes, (0.5, 0.025, 0.975), axis=0, method="inverted_cdf").T.astype(np.int64),
            of_mutation=of_mutation,
            mutation_probability=self._estimate(self._spread(mutations)).without(of_mutation == NO_CLONE),
            cell_probability=self._estimate(cells.pooled(self._kept.n_runs)),
        )

    def order(self, mutations: Ints) -> Order:
        called = self._called[mutations]
        columns = (np.cumsum(self._called) - 1)[mutations[called]]
        known = np.array_equal(columns, self._ordered)
        tables = np.zeros((3, 3, len(mutations), len(mutations)))
        tables[2, 0] = 1.0
        found = self._order if known else average_order(self._kept, columns)
        tables[:, :, np.outer(called, called)] = np.reshape(found, (3, 3, -1))
        return Order(*(self._estimate(Average(*table)) for table in tables))

    def carried(self) -> Estimate:
        return self._estimate(self._spread(self._carried))

    def lineages(self, labels: Ints) -> Floats:
        return lineage_shares(self._kept, labels)
