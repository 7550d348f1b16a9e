"""Running the exact sum on a team, in as many passes as the tolerance needs, with checkpoints."""

import math
import time

import numpy as np

from ...errors import Unfinished, duration
from ...kernels.arrays import Floats
from ...runtime.control import Control
from ...runtime.parallel import Team, Unit
from ...runtime.settings import DEFAULT_TOLERANCE, Settings
from .checkpoint import ExactCheckpoint
from .counting import count_trees, trees_in_words
from .limits import check_cells, too_long
from .normalise import normalise
from .passes import Pass, Worker
from .plan import Plan, make_plan
from .result import ExactPosterior
from .totals import no_trees
from .weights import Columns

_SITTINGS = 100
"""Where the user means to resume, a job is begun if this many times the time limit would finish it."""


def solve(
    log_odds: Floats, settings: Settings, team: Team, control: Control, plan: Plan | None = None
) -> ExactPosterior | None:
    """Every rank calls this, and rank 0 gets the result."""
    check_cells(len(log_odds))
    if not team.leads:
        _assist(Columns.merge(log_odds), team)
        return None
    limit = settings.seconds * (_SITTINGS if control.resuming else 1)
    plan = plan or make_plan(Columns.merge(log_odds), settings.allowed_error, team, limit)
    target, saved = settings.allowed_error or DEFAULT_TOLERANCE, control.load(ExactCheckpoint)
    pass_ = Pass(plan.threshold, careful=False)
    if saved and (settings.allowed_error or saved.threshold == -math.inf):
        pass_ = Pass(saved.threshold, bool(saved.careful))
    else:
        saved = None
    note = ""
    while True:
        run = _Run(plan, pass_, team, control, saved)
        if not note:
            run.check_time(limit, settings.seconds)
            control.start_clock(settings.seconds, settings.checkpoint_every)
        result = run.finish(note, target)
        rounding = result.error_bound - result.dropped_bound
        lower = result.dropped_bound > target / 2
        if result.error_bound <= target or (pass_.careful and not lower):
            team.share(None)
            return result
        step = math.log(result.dropped_bound / target * 20) * 1.3 if lower else 0.0
        pass_, saved = Pass(pass_.threshold - step, pass_.careful or rounding > target / 2), None
        note = (
            "Again, dropping less. " if lower else "Again with twice the digits, as the terms nearly cancel. "
        )


def _assist(columns: Columns, team: Team) -> None:
    worker = None
    while (pass_ := team.receive()) is not None:
        if worker is None or worker.pass_ != pass_:
            worker = Worker(columns, pass_, team)
        team.drain([], worker.work, lambda amount: True)
        worker.hand_in()


class _Run:
    """Rank 0's side of a pass."""

    def __init__(
        self, plan: Plan, pass_: Pass, team: Team, control: Control, saved: ExactCheckpoint | None
    ) -> None:
        self._plan, self._pass, self._team, self._control = plan, pass_, team, control
        self._n_cells, self._pruned = len(plan.columns.log_odds), pass_.prunes
        self._worker = Worker(plan.columns, pass_, team)
        self._amount = plan.amount if self._pruned else count_trees(self._n_cells)
        self._queue: list[Unit] = pass_.first_units(self._n_cells, team.workers)
        self._totals, self._done, self._dropped = no_trees(plan.columns.n_blocks), 0.0, 0.0
        if saved:
            self._queue = [tuple(row[row != -2].tolist()) for row in saved.units]
            self._totals = saved.totals
            self._done, self._dropped = saved.done, saved.dropped
        self._seconds = self._predict()

    def _predict(self) -> float:
        """Time a little of the job, unless it is short. Compile first, before other ranks could race to do so."""
        self._worker.warm_up(0)
        seconds = self._plan.seconds
        if seconds >= 0.5:
            seconds = self._worker.pace() * max(self._amount - self._done, 0)
        return (
            max(seconds, self._plan.seconds / 2) if self._pruned and not self._done else seconds
        ) / self._team.workers

    def check_time(self, limit: float, sitting: float) -> None:
        if self._seconds > limit and not self._done:
            raise too_long(self._n_cells, self._seconds, self._team, sitting)

    def finish(self, note: str, tolerance: float) -> ExactPosterior:
        control, verb = self._control, "Searching" if self._pruned else "Summing over"
        stage = f"{note}{verb} {trees_in_words(self._n_cells)}, about {duration(max(self._seconds, 0.1))}"

        def go_on(amount: float) -> bool:
            self._done += amount
            control.progress(stage, min(self._done / self._amount, 0.99))
            return control.seconds_left > 0 and not control.save_due

        started = time.monotonic()
        while self._queue:
            self._team.share(self._pass)
            self._team.drain(self._queue, self._worker.work, go_on)
            handed = self._worker.hand_in()
            assert handed is not None
            self._totals = self._worker.add(self._totals, handed[0])
            self._dropped += handed[1]
            if (
                self._queue or time.monotonic() - started > 10
            ):  # A long pass survives a failure to write the result.
                control.save(self._checkpoint())
            if self._queue and not control.seconds_left:
                advice = (
                    "Repeat the command with --resume to go on."
                    if control.checkpoints
                    else "Allow more --max-time."
                )
                share = min(self._done / self._amount, 0.99)
                raise Unfinished(
                    f"Stopped with about {share:.0%} of the exact sum done, so there are no values yet. {advice}"
                )
        control.progress(stage, 1.0)
        log_dropped = self._pass.threshold + math.log(self._dropped) if self._dropped else -math.inf
        return normalise(self._totals, self._plan.columns, self._worker.weights, log_dropped, tolerance)

    def _checkpoint(self) -> ExactCheckpoint:
        units = np.full((len(self._queue), 2 * self._n_cells + 2), -2)
        for row, unit in zip(units, self._queue, strict=True):
            row[: len(unit)] = unit
        return ExactCheckpoint(
            self._pass.threshold, self._pass.careful, units, self._done, self._dropped, self._totals
        )
