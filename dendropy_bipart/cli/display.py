"""Progress and summaries, on standard error."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from ..api.support import Support
from ..errors import duration
from ..runtime.control import Progress, no_progress
from .running import say

_LOG_SECONDS = 10
_WEAKEST = 5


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


def describe_run(support: Support) -> str:
    run = support.provenance
    ranks = f" in {run['ranks']} ranks" if run["ranks"] > 1 else ""
    took = f"Took {duration(run['seconds'])} on {run['threads']} CPU thread(s){ranks}"
    chose = f"; --method auto chose {support.method}" if run["method_asked"] == "auto" else ""
    return f"{support.posterior.verdict()}\n{took}{chose}."


def describe_clades(support: Support) -> str:
    clades = support.clades.iloc[support.weakest_nodes()]
    tree = "The tree" if support.provenance["tree_given"] else "The majority-support tree"
    if clades.empty:
        return f"{tree} has no clade below its root."
    clades = clades[support.values.support.converged[clades.index]]
    if clades.empty:
        return f"{tree} has no clade with a converged support."
    weak = clades[clades["support"] < 0.95]
    count = f"{len(clades):,} clades"
    if len(clades) < len(support.weakest_nodes()):
        count += " with a converged support"
    heading = f"{tree} has {count}, {len(clades) - len(weak):,} at 0.95 or more."
    lines = [heading if weak.empty else f"{heading} The weakest:"]
    for clade in weak.head(_WEAKEST).itertuples():
        cells = clade.cells if len(clade.cells) <= 60 else f"{clade.cells[:45]}... ({clade.n_cells:,} cells)"
        transfer = "" if math.isnan(clade.transfer_support) else f", transfer {clade.transfer_support:.3f}"
        lines.append(f"  {clade.node:<6} support {clade.support:.3f}{transfer}  {cells}")
    return "\n".join(lines)
