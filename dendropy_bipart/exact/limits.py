"""What an exact job costs, and the refusal of one that cannot finish. Needs no compiled code."""

from ..arrays import Floats, distinct_columns
from ..errors import InputError, duration
from ..parallel import Team, memory_bytes
from ..settings import Settings
from .counting import count_trees

MAX_CELLS = 16


def nominal_seconds_per_tree(n_columns: int) -> float:
    """The order of magnitude on one recent core."""
    return 40e-9 + 0.4e-9 * n_columns


def is_quick(log_odds: Floats, settings: Settings) -> bool:
    n_cells = len(log_odds)
    return (
        n_cells <= 10
        and count_trees(n_cells) * nominal_seconds_per_tree(len(distinct_columns(log_odds)[2])) < 30
    )


def check_time(n_cells: int, per_tree: float, team: Team, max_time: float) -> float:
    """Return the predicted seconds, or refuse if they are more than `max_time`."""
    seconds = count_trees(min(n_cells, MAX_CELLS + 1)) * per_tree / team.workers
    if seconds <= max_time and n_cells <= MAX_CELLS:
        return seconds
    fitting = [
        size for size in range(1, MAX_CELLS + 1) if count_trees(size) * per_tree <= max_time * team.workers
    ]
    remedy = f"Choose at most {max(fitting, default=1)} cells with --cells"
    if n_cells > MAX_CELLS:
        raise InputError(
            f"the exact method takes at most {MAX_CELLS} cells, and there are {n_cells:,}. {remedy}."
        )
    if seconds < 30 * 86_400:
        remedy += f", or allow --max-time {1.5 * seconds:.2g}"
    if (cores := seconds * team.workers / max_time) < 100_000:
        remedy += f", or `pack` the input and run it under mpirun on {int(1.2 * cores) + 1:,} cores"
    raise InputError(
        f"summing over the {count_trees(n_cells):,} trees on {n_cells} cells would take about "
        f"{duration(seconds)} on {team.workers} core(s), and the limit is {duration(max_time)}. {remedy}."
    )


def check_memory(n_cells: int, n_columns: int, team: Team) -> None:
    """Each thread holds two tables of sets by columns, and each rank up to four more."""
    needed = 8 * 2**n_cells * n_columns * (2 * team.threads + 4) * team.local_size
    if needed > memory_bytes():
        raise InputError(
            f"{n_cells} cells by {n_columns:,} distinct columns need {needed / 1e9:,.1f} GB, and this machine "
            f"has {memory_bytes() / 1e9:,.1f} GB. Use fewer --threads, ranks per machine, or --cells."
        )
