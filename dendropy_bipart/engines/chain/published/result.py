"""The chain's answer under the published model."""

from dataclasses import dataclass
from functools import cached_property

from ....kernels.arrays import Floats
from ..result import ChainPosterior, Estimates


@dataclass(eq=False, kw_only=True)
class PublishedPosterior(ChainPosterior):
    log_odds: Floats

    @cached_property
    def estimator(self) -> Estimates:
        from .estimator import Estimator

        return Estimator(self.log_odds, self.states, self.threads)
