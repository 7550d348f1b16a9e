"""Whether to prune, below what threshold, and how much work that leaves."""

import math
from dataclasses import dataclass

import numpy as np

from ...kernels.arrays import Floats
from ...kernels.rng import new_generator
from ...model.certainty import complete
from ...model.clades import Clades
from ...runtime.parallel import Team
from ...runtime.settings import Settings
from .bounds import new_bounds
from .counting import MAX_CELLS, MAX_UNPRUNED, count_trees
from .limits import HOPELESS_SECONDS, hopeless, nominal_seconds_per_effort, nominal_seconds_per_tree
from .memory import check_memory, needed_bytes
from .survey import survey
from .weights import Columns

_QUICK_SECONDS, _QUICK_BYTES, _NOMINAL_THREADS = 40.0, 8e9, 8
"""On one nominal core, and with nominal threads. The method that `auto` takes must not depend on the machine."""
_SHORT_SECONDS = 0.2
"""A search this short is not worth another survey to make it shorter."""
_BEAMS, _SURVEY_SHARE, _SURVEY_SECONDS = (128, 8192), 0.015, 0.4
"""A narrow beam can miss most of a search, so it is widened until it takes this share of that, or so long."""
_IMPRECISION = 10
"""How many times too long the first survey may find a search."""
_STARTS, _CLIMBING = 64, 1e8
"""Trees drawn, and the work allowed for climbing from the best of them, at n^2 a column for each."""


@dataclass(frozen=True, eq=False)
class Plan:
    columns: Columns
    threshold: float
    """Minus infinity to sum over every tree."""
    amount: float
    """The predicted work: trees, or with pruning, effort."""
    seconds: float
    """The same on one nominal core."""


def quick_plan(log_odds: Floats, settings: Settings, team: Team) -> Plan | None:
    """The plan, if the exact method will be quick."""
    if len(log_odds) > MAX_CELLS:
        return None
    columns, limit = Columns.merge(log_odds), min(_QUICK_SECONDS, settings.seconds)
    if needed_bytes(columns, _NOMINAL_THREADS) > _QUICK_BYTES:
        return None
    plan = _quicker(columns, settings.allowed_error, limit, _IMPRECISION * limit)
    if plan.seconds > limit:
        return None
    check_memory(columns, team)
    return plan


def make_plan(columns: Columns, tolerance: float, team: Team, limit: float) -> Plan:
    """`limit` is the seconds that the job may take."""
    check_memory(columns, team)
    plan = _quicker(columns, tolerance, limit * team.workers, HOPELESS_SECONDS)
    if plan.seconds > HOPELESS_SECONDS:
        raise hopeless(len(columns.log_odds))
    return plan


def _quicker(columns: Columns, tolerance: float, limit: float, give_up: float) -> Plan:
    n_cells, n_columns = columns.log_odds.shape
    trees = count_trees(n_cells) if n_cells <= MAX_UNPRUNED else math.inf
    plan = Plan(columns, -math.inf, trees, trees * nominal_seconds_per_tree(n_columns))
    if not tolerance or n_cells <= 8 or plan.seconds <= 1:
        return plan
    pruned = pruning_plan(columns, tolerance, limit, give_up)
    return pruned if pruned.seconds < plan.seconds else plan


def pruning_plan(
    columns: Columns, tolerance: float, limit: float = math.inf, give_up: float = HOPELESS_SECONDS
) -> Plan:
    """Aim the dropped bounds at a tenth of the tolerance. Only the speed depends on how well that goes.

    The aim is left rough for a search of far more than `limit` seconds, and a survey ends at `give_up`.
    """
    n_cells, n_columns = columns.log_odds.shape
    per_effort = nominal_seconds_per_effort(n_cells) * (2 if columns.n_extreme else 1)
    bounds, allowed = new_bounds(columns), good_log_cm(columns) + math.log(tolerance / 20)
    # On a large matrix the first beam is narrower still, so that a hopeless job is soon seen to be so.
    threshold, beam = allowed - 8, int(np.clip(4e6 / columns.log_odds.size, 16, _BEAMS[0]))
    for attempt in range(4):
        effort, dropped, trees, own_effort = survey(bounds, threshold, beam, give_up / per_effort)
        seconds = effort * per_effort + 2 * trees * nominal_seconds_per_tree(n_columns)
        excess = threshold + math.log(dropped + 1e-3) - allowed
        if seconds >= _SHORT_SECONDS:
            # Where few bounds lie near the threshold, it costs little to aim lower, and saves a second pass.
            excess += min(5.0, 0.005 * effort / (dropped + 1e-3))
        widening = min(_SURVEY_SHARE * seconds, _SURVEY_SECONDS) / (own_effort * per_effort)
        wanted = int(np.clip(beam * widening, *_BEAMS))
        aimed = excess < 0.5 and (excess > -2.5 or seconds < _SHORT_SECONDS) and wanted < 3 * beam
        if aimed or seconds > min(_IMPRECISION * limit, give_up) or attempt == 3:
            break
        threshold, beam = min(threshold - 1.1 * excess, allowed), wanted
    return Plan(columns, threshold, effort, seconds)


def good_log_cm(columns: Columns) -> float:
    """log CM of a good tree, in the scale of the weights: a lower bound on Z."""
    from ...scoring.draw import draw_trees, new_cells
    from ...scoring.merges import merges_of
    from ...scoring.scorer import Scorer
    from ...scoring.search import climb

    log_odds = columns.log_odds[:, columns.of_mutation]
    scorer = Scorer(log_odds, threads=1)
    drawn = draw_trees(new_generator(0), new_cells(log_odds), _STARTS)[0]
    count = max(2, int(_CLIMBING / (len(log_odds) * columns.log_odds.size)))
    peaks, _ = climb(drawn[np.argsort(-scorer.log_cm(drawn))[:count]], scorer, lambda: True)
    # Climbing may find no tree that fits the certain entries, but this one does.
    fitting = merges_of(
        Clades.from_columns(complete(np.isposinf(columns.log_odds), np.isneginf(columns.log_odds)))
    )
    return float(scorer.log_cm(np.concatenate([peaks, fitting[None]])).max()) - columns.log_scale
