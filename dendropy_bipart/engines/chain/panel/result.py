"""The panel sampler's answer."""

from functools import cached_property
from typing import TYPE_CHECKING

from ..learned.result import LearnedPosterior

if TYPE_CHECKING:
    from ..kept import KeptStates


class PanelPosterior(LearnedPosterior):
    """Its states are the compact ones of `Panel`."""

    @cached_property
    def kept(self) -> "KeptStates":
        from ..kept import KeptStates, Shape
        from .widening import widen

        sizes = self._sizes
        return KeptStates(self.states, Shape.of(*sizes), self.threads, lambda states: widen(states, *sizes))
