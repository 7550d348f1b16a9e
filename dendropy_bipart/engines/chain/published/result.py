"""The chain's answer under the published model."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ....kernels.arrays import Bools, Floats
from ..result import ChainPosterior, Estimates

if TYPE_CHECKING:
    from ..kept import KeptStates


@dataclass(eq=False, kw_only=True)
class PublishedPosterior(ChainPosterior):
    log_odds: Floats

    @cached_property
    def estimator(self) -> Estimates:
        from .estimator import Estimator

        return Estimator(self.log_odds, self.states, self.threads)

    @property
    def called(self) -> Bools:
        return np.ones(self.log_odds.shape[1], bool)

    @cached_property
    def kept(self) -> "KeptStates":
        from ..kept import KeptStates, Shape, widened

        n_cells, n_mutations = self.log_odds.shape
        shape = Shape.of(n_cells, n_mutations, 0)
        return KeptStates(
            self.states,
            shape,
            self.threads,
            partial(widened, n_cells=n_cells, n_mutations=n_mutations, n_deletions=0),
        )
