"""Whether to prune, below what threshold, and how much work that leaves."""

import math
from dataclasses import dataclass

import numpy as np

from ...kernels.arrays import Floats
from ...kernels.rng import new_generator
from ...model.certainty import complete
from ...model.clades import Clades
from ...runtime.parallel import Team, Unit
from ...runtime.settings import Settings
from .bounds import Bounds, new_bounds
from .counting import count_trees
from .limits import MAX_CELLS, check_memory, needed_bytes, nominal_seconds_per_tree
from .search import DROPPED, EFFORT, Search
from .weights import Columns

SECONDS_PER_EFFORT = 50e-9
"""The nominal cost of weighing one chunk of columns, with its share of the rest."""
_QUICK_SECONDS, _QUICK_BYTES, _NOMINAL_THREADS = 40.0, 8e9, 8
"""On one nominal core, and with nominal threads. The method that `auto` takes must not depend on the machine."""
_BEAM = 128


@dataclass(frozen=True, eq=False)
class Plan:
    columns: Columns
    bounds: Bounds | None
    """None to sum over every tree."""
    threshold: float
    amount: float
    """The predicted work: trees, or with pruning, effort."""
    seconds: float
    """The same on one nominal core."""


def quick_plan(log_odds: Floats, settings: Settings, team: Team) -> Plan | None:
    """The plan, if the exact method will be quick."""
    n_cells = len(log_odds)
    if n_cells > MAX_CELLS:
        return None
    columns = Columns.merge(log_odds)
    limit, n_columns = min(_QUICK_SECONDS, settings.seconds), len(columns.counts)
    if (
        3**n_cells * n_columns * 1e-10 > limit / 4
        or needed_bytes(n_cells, n_columns, _NOMINAL_THREADS, pruned=True) > _QUICK_BYTES
    ):
        return None
    plan = make_plan(columns, settings.allowed_error, team)
    return plan if plan.seconds <= limit else None


def make_plan(columns: Columns, tolerance: float, team: Team) -> Plan:
    n_cells, n_columns = columns.log_odds.shape
    trees = count_trees(n_cells)
    plan = Plan(columns, None, -math.inf, trees, trees * nominal_seconds_per_tree(n_columns))
    if tolerance and n_cells > 8 and plan.seconds > 1:
        pruned = pruning_plan(columns, tolerance, team)
        plan = pruned if pruned.seconds < plan.seconds else plan
    check_memory(n_cells, n_columns, team, pruned=plan.bounds is not None)
    return plan


def pruning_plan(columns: Columns, tolerance: float, team: Team) -> Plan:
    """Aim the dropped bounds at a tenth of the tolerance. Only the speed depends on how well that goes."""
    check_memory(len(columns.log_odds), len(columns.counts), team, pruned=True)
    bounds = new_bounds(columns, team)
    allowed = good_log_cm(columns) + math.log(tolerance / 20)
    threshold = allowed - 8
    for attempt in range(3):
        effort, dropped, trees = _survey(bounds, threshold)
        excess = threshold + math.log(dropped + 1e-3) - allowed
        if -2.5 < excess < 0.5 or attempt == 2:
            break
        threshold = min(threshold - 1.1 * excess, allowed)
    seconds = effort * SECONDS_PER_EFFORT * (2 if columns.n_extreme else 1)
    return Plan(
        columns,
        bounds,
        threshold,
        effort,
        seconds + 2 * trees * nominal_seconds_per_tree(len(columns.counts)),
    )


def good_log_cm(columns: Columns) -> float:
    """log CM of a good tree, in the scale of the weights: a lower bound on Z."""
    from ...scoring.draw import draw_trees, new_cells
    from ...scoring.merges import merges_of
    from ...scoring.scorer import Scorer
    from ...scoring.search import climb

    log_odds = columns.log_odds[:, columns.of_mutation]
    scorer = Scorer(log_odds, threads=1)
    peaks, _ = climb(draw_trees(new_generator(0), new_cells(log_odds), 64)[0], scorer, lambda: True)
    # Climbing may find no tree that fits the certain entries, but this one does.
    fitting = merges_of(
        Clades.from_columns(complete(np.isposinf(columns.log_odds), np.isneginf(columns.log_odds)))
    )
    return float(scorer.log_cm(np.concatenate([peaks, fitting[None]])).max()) - columns.log_scale


def _survey(bounds: Bounds, threshold: float) -> tuple[float, float, float]:
    """Estimate the effort, the dropped bounds over the threshold, and the trees kept.

    Go down level by level with a random sample of the branches, each standing for those left out.
    Branches with large bounds have large subtrees, so they are sampled more often.
    """
    search, rng = Search(bounds, threshold), np.random.default_rng(0)
    beam: list[tuple[Unit, float]] = [((), 1.0)]
    totals = np.zeros(3)
    while beam:
        found = []
        for path, weight in beam:
            search.sums[:] = 0
            choices, margins, trees = search.children(path)
            totals += weight * np.array([search.sums[EFFORT], search.sums[DROPPED], trees])
            found.append((choices, margins))
        parents = np.repeat(np.arange(len(beam)), [len(choices) for choices, _ in found])
        choices, margins = (np.concatenate(part) for part in zip(*found, strict=True))
        weights = np.array([weight for _, weight in beam])[parents]
        sizes = weights * (2 + margins) ** 3
        priorities = sizes / (1 - rng.random(len(sizes)))
        order = np.argsort(-priorities)
        cut = priorities[order[_BEAM]] if len(order) > _BEAM else 0.0
        beam = [
            ((*beam[parents[child]][0], int(choices[child])), weights[child] * max(1.0, cut / sizes[child]))
            for child in order[:_BEAM]
        ]
    return totals[0], totals[1], totals[2]
