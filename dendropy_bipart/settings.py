"""The choices that steer a computation."""

import math
from dataclasses import dataclass
from enum import StrEnum

from .errors import InputError


class Method(StrEnum):
    AUTO = "auto"
    EXACT = "exact"
    MCMC = "mcmc"


@dataclass(frozen=True, kw_only=True)
class Settings:
    method: str = Method.AUTO
    tolerance: float = 1e-9
    """The largest absolute error of an exact probability or support."""
    precision: float = 0.01
    """The largest standard error of a sampled probability or support."""
    seed: int | None = None
    """A new one if None; the result records it."""
    runs: int | None = None
    """Independent runs of the chain: 8, or one for each rank, if None."""
    max_time: float = 600.0
    """Seconds."""
    threads: int | None = None
    """All available cores if None."""

    def __post_init__(self) -> None:
        if self.method not in list(Method):
            raise InputError(f"there is no method {self.method!r}. Choose from {', '.join(Method)}.")
        if not 0 < self.tolerance < 1:
            raise InputError(f"--tolerance is {self.tolerance}. Give a number between 0 and 1, such as 1e-9.")
        if not 0.0005 <= self.precision <= 0.1:
            raise InputError(f"--precision is {self.precision}. Give a standard error from 0.0005 to 0.1.")
        if self.seed is not None and not 0 <= self.seed < 2**63:
            raise InputError(f"--seed is {self.seed}. Give a whole number from 0 to 2^63 - 1.")
        if self.runs is not None and not 4 <= self.runs <= 10_000:
            raise InputError(f"--runs is {self.runs}. Give from 4 to 10,000: fewer cannot check one another.")
        if not 0 < self.max_time <= math.inf:
            raise InputError(f"--max-time is {self.max_time}. Give a positive number of seconds.")
        if self.threads is not None and self.threads < 1:
            raise InputError(f"--threads is {self.threads}. Give 1 or more.")
