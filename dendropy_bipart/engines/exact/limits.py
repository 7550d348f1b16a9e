"""What an exact job costs, and the refusal of one that cannot finish."""

from ...errors import InputError, duration
from ...runtime.parallel import Team
from .counting import MAX_CELLS, trees_in_words

OTHER_WAYS = "Use --method mcmc, pool cells with --groups, or choose fewer with --cells"
SECONDS_PER_EFFORT = 80e-9
"""The nominal cost of weighing one chunk of columns, with its share of the rest."""
HOPELESS_SECONDS = 1000 * 31_557_600
"""On one nominal core. A longer search is not surveyed to its end, and never begun."""


def nominal_seconds_per_tree(n_columns: int) -> float:
    """The order of magnitude on one recent core."""
    return 40e-9 + 0.4e-9 * n_columns


def nominal_seconds_per_effort(n_cells: int) -> float:
    """On more cells, more sets are met that are not in the cache, and each takes longer."""
    return SECONDS_PER_EFFORT * (1 + (n_cells / 24) ** 3)


def check_cells(n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise InputError(
            f"the exact method takes at most {MAX_CELLS} cells, and there are {n_cells:,}. {OTHER_WAYS}."
        )


def hopeless(n_cells: int) -> InputError:
    return InputError(
        f"summing over the {trees_in_words(n_cells)} on {n_cells} cells would take over "
        f"{duration(HOPELESS_SECONDS)} on one core. {OTHER_WAYS}."
    )


def too_long(n_cells: int, seconds: float, team: Team, limit: float) -> InputError:
    remedy = OTHER_WAYS
    if seconds < 30 * 86_400:
        remedy += f"; or allow --max-time {1.5 * seconds:.2g}"
    if (cores := seconds * team.workers / limit) < 100_000:
        remedy += f"; or `pack` the input and run it under mpirun on {int(1.2 * cores) + 1:,} cores"
    return InputError(
        f"summing over the {trees_in_words(n_cells)} on {n_cells} cells would take about "
        f"{duration(seconds)} on {team.workers} core(s), and the limit is {duration(limit)}. {remedy}."
    )
