"""The memory that the exact method takes on one rank."""

from ...errors import InputError
from ...runtime.parallel import Team, memory_bytes
from .limits import OTHER_WAYS
from .reach import CACHE_BYTES, LEAST_CACHED
from .summation import tally_size
from .weights import Columns

_COPIES = 5
"""Of the totals: those saved, the rank's own, another rank's as a message and as arrays, and their sum."""
_SCRATCH_BYTES = 1e6
_TRIFLE = 3e7
"""A tenth of what the process has already taken; looking up the limit would slow the smallest jobs."""


def needed_bytes(columns: Columns, threads: int, rows: int = 0, sets: int = 0) -> float:
    """While the totals have so many rows and sets. Each thread's share is fixed, whatever the sum reaches."""
    n_cells, n_columns = columns.log_odds.shape
    row, (tally_rows, places) = 8 * (n_columns + 64), tally_size(n_cells)
    # A set has two rows in the cache, and a level two in the search. Exponents double them.
    cache = min(4 * row * (2**n_cells + 1), max(CACHE_BYTES, 4 * row * LEAST_CACHED) + 4 * row)
    # Weights with exponents, and a table in double-double, which is replaced when it is full.
    thread = _SCRATCH_BYTES + cache + row * (8 * n_cells + 6 * tally_rows) + 112 * max(places, sets)
    totals = 2 * row * max(rows, tally_rows) + 48 * max(sets, places)
    return threads * thread + _COPIES * totals + 16 * n_cells * row


def check_memory(columns: Columns, team: Team, rows: int = 0, sets: int = 0) -> None:
    needed = needed_bytes(columns, team.threads, rows, sets) * team.local_size
    if needed > _TRIFLE and needed > (present := memory_bytes()):
        raise InputError(
            f"the exact method needs {needed / 1e9:,.1f} GB here, and this machine has "
            f"{present / 1e9:,.1f} GB. Run fewer ranks on a machine, or fewer --threads. {OTHER_WAYS}."
        )
