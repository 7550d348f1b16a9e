"""`Learned`: what the learned model found out about the data, beside the clades."""

from dataclasses import dataclass

import numpy as np

from ..kernels.arrays import Floats


@dataclass(frozen=True, eq=False)
class Learned:
    names: tuple[str, ...]
    estimates: Floats
    """For each name: the posterior mean, and the ends of the 95% interval."""
    given_rates: Floats
    """The user's mean fn and fp; NaN if not given."""
    fitted: dict[str, float]
    """What was estimated from the reads, or from clusters, before sampling."""
    least_calls: int
    """How many calls a site is taken to have needed, to be listed."""
    cell_rates: Floats
    mutation_rates: Floats
    """Mean fn and fp of each. Here and below, a mutation with no call has NaN."""
    doublet: Floats
    """The probability that each cell is a doublet of separate lineages."""
    loss: Floats
    stray: Floats

    @property
    def warming_up(self) -> bool:
        """Whether the run stopped before it kept any state, and so has learned nothing."""
        return bool(np.isnan(self.estimates).any())

    def estimate(self, name: str) -> Floats:
        return self.estimates[self.names.index(name)]
