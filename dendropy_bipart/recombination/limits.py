"""How large a job may be, in trees, in memory and in time."""

import time

from ..errors import InputError, Unfinished, duration
from ..runtime.control import Progress, no_progress
from ..runtime.parallel import memory_bytes

MAX_TAXA = 1000
MAX_CANDIDATES = 12_000  # Room for all 10,395 topologies on 8 taxa; the matrices take 1.5 GB.
MAX_CANDIDATE_LEAVES = 1_500_000
"""Of all candidates together. One tree on N taxa has 2N - 6 neighbours."""
LEAF_BYTES = 1100
"""What a DendroPy tree takes for each leaf."""

_TRIAL_SECONDS = 5.0
_MARGIN = 1.5  # The average over beta may take only two thirds of its usual number of passes.


def check_taxa(taxa: int) -> None:
    if taxa > MAX_TAXA:
        raise InputError(f"A tree has {taxa:,} taxa, and the limit is {MAX_TAXA:,}. Prune the trees.")


def check_candidates(count: int, taxa: int) -> None:
    check_taxa(taxa)
    most = min(MAX_CANDIDATES, MAX_CANDIDATE_LEAVES // taxa)
    if count > most:
        raise InputError(
            f"That makes at least {count:,} candidate trees, and on {taxa:,} taxa the limit is {most:,}. "
            "Use fewer taxa, longer segments or a shorter region."
        )


def check_memory(needed: float, what: str, remedy: str) -> None:
    if needed > memory_bytes():
        raise InputError(
            f"{what} would take {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory_bytes() / 1e9:,.1f} GB. {remedy}"
        )


def time_limit(seconds: float, progress: Progress = no_progress) -> Progress:
    """Return a `progress` that ends the work with `Unfinished` when `seconds` have passed.

    Nothing can be resumed, so a stage whose pace shows that it needs far more than the time left is
    refused, from its first seconds on, with `InputError`. All calls are passed on to `progress`.
    """
    if not seconds > 0:
        raise InputError(f"--max-time is {seconds}. Give a positive number of seconds.")
    started = time.monotonic()
    current, stage_started, done_before = "", started, 0.0

    def watch(stage: str, done: float) -> None:
        nonlocal current, stage_started, done_before
        now = time.monotonic()
        if stage != current:
            current, stage_started, done_before = stage, now, done
        left = started + seconds - now
        if left < 0:
            raise Unfinished(
                f"{stage} was {done:.0%} done when the limit of {duration(seconds)} ran out, so there is no "
                "result. Allow more --max-time."
            )
        if now - stage_started >= _TRIAL_SECONDS and done > done_before:
            needed = (now - stage_started) * (1 - done) / (done - done_before)
            if needed > _MARGIN * left:
                raise InputError(
                    f"{stage} would take about {duration(needed)}, and the limit is {duration(seconds)}. "
                    f"Allow --max-time {2 * (now - started + needed):.0f}, or make the job smaller."
                )
        progress(stage, done)

    return watch
