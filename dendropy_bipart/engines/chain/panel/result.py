"""The panel sampler's answer."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ....kernels.arrays import Floats
from ..learned.result import LearnedPosterior

if TYPE_CHECKING:
    from ..kept import KeptStates


class PanelPosterior(LearnedPosterior):
    """Its states are the compact ones of `Panel`."""

    def shared_traces(self) -> list[Floats]:
        names = self.parameters.dtype.names[:6] if self.mixes["jumps"].any() else ()
        return [np.log(self.parameters[name], dtype=float) for name in names]

    @cached_property
    def kept(self) -> "KeptStates":
        from ..kept import KeptStates, Shape, unpacking
        from .widening import widen

        n_cells, n_mutations, n_deletions = sizes = self._sizes
        widened = partial(widen, n_cells=n_cells, n_mutations=n_mutations, n_deletions=n_deletions)
        return KeptStates(self.states, Shape.of(*sizes), self.threads, unpacking(self.packing, widened))
