"""What an exact job costs, and the refusal of one that cannot finish."""

from ...errors import InputError, duration
from ...runtime.parallel import Team, memory_bytes
from .counting import count_trees

MAX_CELLS = 20
MAX_UNPRUNED = 16
"""Beyond this, trees cannot be numbered in 64 bits."""
_ELSE = "Use --method mcmc, pool cells with --groups, or choose fewer with --cells"


def nominal_seconds_per_tree(n_columns: int) -> float:
    """The order of magnitude on one recent core."""
    return 40e-9 + 0.4e-9 * n_columns


def check_cells(n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise InputError(
            f"the exact method takes at most {MAX_CELLS} cells, and there are {n_cells:,}. {_ELSE}."
        )


def refuse(n_cells: int, seconds: float, team: Team, limit: float) -> InputError:
    remedy = _ELSE
    if seconds < 30 * 86_400:
        remedy += f"; or allow --max-time {1.5 * seconds:.2g}"
    if (cores := seconds * team.workers / limit) < 100_000:
        remedy += f"; or `pack` the input and run it under mpirun on {int(1.2 * cores) + 1:,} cores"
    return InputError(
        f"summing over the {count_trees(n_cells):,} trees on {n_cells} cells would take about "
        f"{duration(seconds)} on {team.workers} core(s), and the limit is {duration(limit)}. {remedy}."
    )


def needed_bytes(n_cells: int, n_columns: int, threads: int, *, pruned: bool) -> int:
    """For one rank. It holds up to four tables of sets by columns, and each thread two of the rows it touches."""
    rows = min(2**n_cells, 4096) if pruned else 2**n_cells
    return 8 * (n_columns + 64) * (4 * 2**n_cells + 2 * threads * rows)


def check_memory(n_cells: int, n_columns: int, team: Team, *, pruned: bool) -> None:
    needed = needed_bytes(n_cells, n_columns, team.threads, pruned=pruned) * team.local_size
    if needed > memory_bytes():
        raise InputError(
            f"the exact method needs {needed / 1e9:,.1f} GB here, and this machine has "
            f"{memory_bytes() / 1e9:,.1f} GB. Run fewer ranks on a machine, or fewer --threads. {_ELSE}."
        )
