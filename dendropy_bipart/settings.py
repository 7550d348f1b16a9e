"""The choices that steer a computation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from .errors import InputError

Progress = Callable[[str, float], None]
"""Called with a description of the current stage and the share of it that is done."""


def no_progress(stage: str, done: float) -> None:
    """The `Progress` of a silent run."""


class Method(StrEnum):
    AUTO = "auto"
    EXACT = "exact"


@dataclass(frozen=True, kw_only=True)
class Settings:
    method: str = Method.AUTO
    tolerance: float = 1e-9
    """The largest absolute error of an exact probability or support."""
    max_time: float = 600.0
    """Seconds."""
    threads: int | None = None
    """All available cores if None."""

    def __post_init__(self) -> None:
        if self.method not in list(Method):
            raise InputError(f"there is no method {self.method!r}. Choose from {', '.join(Method)}.")
        if not 0 < self.tolerance < 1:
            raise InputError(f"--tolerance is {self.tolerance}. Give a number between 0 and 1, such as 1e-9.")
        if not 0 < self.max_time <= math.inf:
            raise InputError(f"--max-time is {self.max_time}. Give a positive number of seconds.")
        if self.threads is not None and self.threads < 1:
            raise InputError(f"--threads is {self.threads}. Give 1 or more.")
