"""An engine's line to the outside while it runs: progress, the clock, interruption and checkpoints."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

State = TypeVar("State")

Progress = Callable[[str, float], None]
"""Called with a description of the current stage and the share of it that is done."""


def no_progress(stage: str, done: float) -> None:
    """The `Progress` of a silent run."""


class Checkpoints(Protocol):
    """Keeps an engine's state, a dataclass of arrays and numbers."""

    method: str | None
    layout: str | None
    """Those of the run being resumed."""

    def load(self, kind: type[State]) -> State | None: ...

    def save(self, state: Any) -> None: ...


@dataclass
class Control:
    progress: Progress = no_progress
    checkpoints: Checkpoints | None = None
    interrupt: threading.Event = field(default_factory=threading.Event)
    """Set to make the engine stop as if time had run out."""
    resuming: bool = False
    """The user means to go on over several sittings, so a long job is no mistake."""
    _deadline: float = float("inf")
    _interval: float = float("inf")
    _next_save: float = 0.0

    def start_clock(self, seconds: float, checkpoint_every: float = float("inf")) -> None:
        self._deadline, self._interval = time.monotonic() + seconds, checkpoint_every
        self._next_save = time.monotonic() + checkpoint_every

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interrupt.is_set() else max(self._deadline - time.monotonic(), 0.0)

    @property
    def save_due(self) -> bool:
        return self.checkpoints is not None and time.monotonic() >= self._next_save

    def load(self, kind: type[State]) -> State | None:
        return self.checkpoints.load(kind) if self.checkpoints else None

    def save(self, state: Any) -> None:
        if self.checkpoints:
            started = time.monotonic()
            self.checkpoints.save(state)
            self._next_save = time.monotonic() + max(self._interval, 10 * (time.monotonic() - started))
