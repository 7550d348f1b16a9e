"""Running the chain until its values are precise and its runs agree, or time is up."""

import math
import secrets
from typing import Any

import numpy as np

from ...errors import InputError
from ...model.cell_sets import CellSets
from ...model.clades import Clades
from ...runtime.control import Control
from ...runtime.parallel import Team, memory_bytes
from ...runtime.settings import Settings
from .chain import SAMPLE, Chain
from .model import Model
from .packing import pack
from .result import ChainPosterior
from .runner import Runner
from .summaries import BATCHES
from .verdict import LEAST_SWEEPS, drift, judge, seconds_to_grow
from .warmup import WarmUp

_LEAST_RUNS, _MOST_RUNS = 8, 64
"""By default there is one for each thread within these bounds, and at least one for each rank."""
_SHORT_ROUND, _LONG_ROUND, _ROUND_SWEEPS = 0.7, 2.0, 12
"""In seconds. Long ones are for slow sweeps, and for ranks, which have fixed runs and wait for the slowest."""
_LEAST_NANOSECONDS = 5e8
"""Small problems get this much work before the first check, as it costs nothing to notice."""
_STATE_BYTES = 3e8
"""What kept states may take, unless the precision needs more of them."""
_FAIR_STATES = 4000
_CELL_NANOSECONDS, _ENTRY_NANOSECONDS, _SAVED_BYTE_NANOSECONDS = 40_000, 1000, 10
"""What it takes to make a result, however few the states are; and to write a checkpoint."""
_DEAR_ENTRIES = 2_000_000
"""Of a larger matrix even a check that fails is dear, so the next is set further off."""
_CLEAR_DRIFT = 1.5
"""Sampling then starts again. Less only holds the verdict back, as among many checks it happens by chance."""
_OVERTIME = 2.5
"""Seconds that the last estimates may take after the time is up."""


def solve(
    kind: type[Model],
    observed: Any,
    sets: CellSets | None,
    settings: Settings,
    team: Team,
    control: Control,
    tree: Clades | None,
) -> ChainPosterior | None:
    """Sample until the values of `sets` (None: the consensus) are precise. Rank 0 gets the result.

    `observed` is what the `kind` of model is made from, and has the shape of the matrix.
    """
    n_runs = settings.runs or max(min(max(team.workers, _LEAST_RUNS), _MOST_RUNS), team.size)
    most_states = _check_memory(kind, observed.shape, settings, n_runs, team)
    model = kind(observed, settings.assume)
    runner = Runner(model, team, most_states)
    if not team.leads:
        runner.serve()
        return None
    sampler = _Sampler(model, runner, sets, tree, n_runs, most_states, settings, team, control)
    chain = sampler.first_chain()
    runner.compile(chain)  # Before the other ranks start, so that they find the cache written.
    control.start_clock(settings.seconds, settings.checkpoint_every)
    posterior = sampler.run(chain)
    if posterior is None:
        control.save(chain)
        posterior = sampler.unfinished(chain)
    runner.dismiss()
    return posterior


def _check_memory(
    kind: type[Model], shape: tuple[int, int], settings: Settings, n_runs: int, team: Team
) -> float:
    """Returns how many states each run may keep. That depends on the job alone, and they are counted in."""
    state_bytes = kind.state_bytes(*shape)
    n_states = max(_STATE_BYTES / state_bytes, kind.states_needed(*shape) / settings.precision**2)
    most_states = max(min(n_states, max(3 / settings.precision**2, 30_000)) / n_runs, LEAST_SWEEPS / 2)
    needed = kind.working_bytes(*shape, min(team.threads, n_runs)) * team.local_size
    copies = 1 + (team.size > 1) * team.local_size / team.size  # For a check, each rank gets some runs.
    needed += most_states * n_runs * state_bytes * copies
    if needed > memory_bytes():
        raise InputError(
            f"sampling {shape[0]:,} cells by {shape[1]:,} mutations needs {needed / 1e9:,.1f} GB, and this machine "
            f"has {memory_bytes() / 1e9:,.1f} GB. Give a larger --precision, or fewer --threads or --cells."
        )
    return most_states


class _Sampler:
    """Rank 0's decisions. None but stopping for time depends on the clock or on the team."""

    def __init__(
        self,
        model: Model,
        runner: Runner,
        sets: CellSets | None,
        tree: Clades | None,
        n_runs: int,
        most_states: float,
        settings: Settings,
        team: Team,
        control: Control,
    ) -> None:
        self._model, self._sets, self._costs, self._most_states = model, sets, model.costs, most_states
        self._settings, self._team, self._control, self._runner = settings, team, control, runner
        self._n_runs = n_runs
        self._warm_up = WarmUp(model, tree)
        n_cells, n_mutations = model.log_odds.shape
        self._closing_seconds = 1e-9 * n_cells * (_CELL_NANOSECONDS + _ENTRY_NANOSECONDS * n_mutations)
        self._wanted = 0.0
        """The sweeps that the last check predicted."""

    def first_chain(self) -> Chain:
        seed, chain = self._settings.seed, self._control.load(self._model.chain_type)
        if chain is None:
            chain = self._warm_up.start(self._n_runs, secrets.randbits(32) if seed is None else seed)
        elif seed not in (None, chain.seed) or self._settings.runs not in (None, chain.n_runs):
            raise InputError(
                f"the checkpoint is of {chain.n_runs} runs with --seed {chain.seed}. Resume without --seed and --runs."
            )
        else:
            self._warm_up.migrate(chain)
        return chain

    def run(self, chain: Chain) -> ChainPosterior | None:
        while self._control.seconds_left > self._reserve(chain):
            self._report(chain)
            if chain.sweeps < chain.length:
                seconds = _ROUND_SWEEPS * self._pace(chain) if self._team.size == 1 else math.inf
                seconds = min(max(seconds, _SHORT_ROUND), _LONG_ROUND, self._control.seconds_left)
                self._runner.sweep(
                    chain, min(chain.length - chain.sweeps, max(1, int(seconds / self._pace(chain))))
                )
                while chain.kept.shape[1] > self._most_states:
                    chain.thin()
            elif chain.phase != SAMPLE:
                self._warm_up.next_stage(chain)
            elif chain.length == 0:
                self._plan_first_check(chain)
            elif (
                self._affordable_states(self._control.seconds_left - self._reserve(chain) + _OVERTIME / 2)
                < chain.kept_log_weights.size
            ):
                break
            else:
                posterior, factor = self._judge(chain, 1, whole=False)
                if factor <= 1:
                    return posterior
                self._plan_next_check(chain, posterior, factor)
                # They refer to each other, and can be as large as the states.
                del posterior.findings, posterior
            if self._control.save_due:
                self._control.save(chain)
        return None

    def unfinished(self, chain: Chain) -> ChainPosterior:
        """Judge what there is, from few enough states that little more time passes."""
        allowed = max(_OVERTIME + self._control.seconds_left - self._closing_seconds, _OVERTIME / 2)
        step = math.ceil(chain.kept_log_weights.size / self._affordable_states(allowed)) or 1
        posterior, factor = self._judge(chain, step, whole=True)
        if not posterior.sweeps:
            left = 0 if chain.phase == SAMPLE else self._warm_up.outlook(chain)[2]
            sampling = LEAST_SWEEPS * len(chain.inverse_temperatures) / chain.n_swept
            posterior.more_seconds = max(1.0, (left + sampling) * self._pace(chain))
        elif step > 1 and factor > 1:
            # Leaving states out raises the factor by up to `step`. The last check saw them all.
            predicted = max(self._wanted, chain.length) / chain.sweeps
            posterior.more_seconds = seconds_to_grow(
                min(max(predicted, factor / step), factor), chain.seconds
            )
        return posterior

    def _reserve(self, chain: Chain) -> float:
        """Sampling stops so much early, if a result from a fair number of states is slow to make."""
        saving = 1e-9 * _SAVED_BYTE_NANOSECONDS * chain.kept.nbytes if self._control.checkpoints else 0.0
        n_states = min(_FAIR_STATES, chain.kept_log_weights.size)
        seconds = self._closing_seconds + self._seconds_for(n_states) + saving
        return min(max(seconds - _OVERTIME, 0.0), self._settings.seconds / 4)

    def _seconds_for(self, n_states: float) -> float:
        return 2e-9 * self._costs.measure * n_states / min(self._team.workers, self._n_runs)

    def _affordable_states(self, seconds: float) -> float:
        return seconds / self._seconds_for(1)

    def _pace(self, chain: Chain) -> float:
        """Seconds for one sweep of all runs."""
        if chain.sweeps and chain.seconds:
            return chain.seconds / chain.sweeps
        return 2e-9 * self._costs.sweep * chain.n_swept * -(-chain.n_runs // self._team.workers)

    def _report(self, chain: Chain) -> None:
        if chain.phase == SAMPLE:
            self._control.progress("Sampling", chain.sweeps / max(self._wanted, chain.length, 1))
        else:
            title, done, left = self._warm_up.outlook(chain)
            self._control.progress(title, done / (done + left))

    def _plan_first_check(self, chain: Chain) -> None:
        cheap = _LEAST_NANOSECONDS / (
            (self._costs.sweep + 1000) * len(chain.inverse_temperatures) * chain.n_runs
        )
        chain.length = max(LEAST_SWEEPS, int(cheap))

    def _plan_next_check(self, chain: Chain, posterior: ChainPosterior, factor: float) -> None:
        chain.modes = self._model.modes(chain.replicas[:, 0])
        sweeps_apart = 4 * posterior.largest_se**2 * chain.sweeps * chain.n_runs
        slow = sweeps_apart > self._model.slow_sweeps * len(chain.inverse_temperatures)
        if slow and factor > 8 and self._warm_up.can_deepen(chain):
            self._warm_up.deepen(chain)
            self._wanted = 0.0
        elif drift(posterior) > _CLEAR_DRIFT:
            chain.begin(SAMPLE, 0)
            self._wanted = 0.0
        else:
            self._wanted = factor * chain.sweeps
            # The prediction is noisy, so go halfway if it is far, and check as often as a tenth of the work allows.
            work = chain.sweeps * len(chain.inverse_temperatures) * self._costs.sweep
            most = 1 + 20 * chain.kept.shape[1] * (self._costs.measure + 5000) / work
            margin, near = (1.1, 1.5) if self._model.log_odds.size > _DEAR_ENTRIES else (1.0, 1.25)
            growth = min(margin * factor, max(factor / 2, near), most, 3.0)
            chain.length = int(chain.sweeps * max(1.15, growth))

    def _judge(self, chain: Chain, step: int, *, whole: bool) -> tuple[ChainPosterior, float]:
        """The result from every `step`th state, and by what factor the runs must still grow."""
        sweeps = chain.sweeps if chain.phase == SAMPLE else 0
        kept, log_weights = chain.kept[:, ::step], chain.kept_log_weights[:, ::step]
        if used := kept.shape[1] // (BATCHES + 1) * BATCHES if sweeps else 0:
            kept, log_weights = kept[:, -used:], log_weights[:, -used:].copy()
        else:  # Too early for estimates: each run is represented by where it stands.
            kept = self._model.as_kept(chain.replicas[:, [0] * BATCHES])
            kept = pack(kept.ravel(), chain.packing).reshape(kept.shape) if chain.packing.size else kept
            log_weights = np.full((chain.n_runs, BATCHES), np.nan)
        posterior = self._model.posterior(
            chain,
            kept,
            log_weights=log_weights,
            inverse_temperatures=chain.inverse_temperatures,
            mixes=chain.mixes,
            sweeps=sweeps,
            seed=chain.seed,
            precision=self._settings.precision,
            threads=self._team.threads,
        )
        if not sweeps:
            return posterior, math.inf
        with posterior.kept.shared_with(self._runner):
            return posterior, judge(posterior, self._sets, chain.seconds, whole=whole)
