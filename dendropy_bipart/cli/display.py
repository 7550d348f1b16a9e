"""Progress, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from ..errors import duration
from ..runtime.control import Progress, no_progress
from .running import say

_LOG_SECONDS = 10


@contextmanager
def showing_progress(quiet: bool, first: str = "Preparing (the first run compiles)") -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line at growing intervals."""
    if quiet:
        yield no_progress
    elif sys.stderr.isatty():
        columns = (
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeElapsedColumn(),
        )
        with rich.progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(first, total=1.0)
            yield lambda stage, done: bar.update(task, description=stage, completed=done)
    else:
        yield _Log()


class _Log:
    def __init__(self) -> None:
        self._stage = ""
        self._started = self._shown = 0.0

    def __call__(self, stage: str, done: float) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._stage, self._started, self._shown = stage, now, now
            say(f"{stage}.")
        elif now - self._shown > max(_LOG_SECONDS, (now - self._started) / 10):
            self._shown = now
            say(f"  {done:.0%} after {duration(now - self._started)}")
