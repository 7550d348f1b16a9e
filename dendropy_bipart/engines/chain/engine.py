"""Running the chain until its values are precise and its runs agree, or time is up."""

import math
import secrets

import numpy as np
from arviz_stats.base import array_stats

from ...errors import InputError
from ...kernels.arrays import Floats
from ...model.cell_sets import CellSets
from ...model.clades import Clades
from ...runtime.control import Control
from ...runtime.parallel import Team, memory_bytes
from ...runtime.settings import Settings
from .chain import ADAPT, ANNEAL, CROSS, EXPLORE, PROBE, SAMPLE, Chain
from .published.data import finite, melting_point, new_data
from .published.move_schedule import Costs
from .result import ChainPosterior
from .runner import Runner
from .summaries import BATCHES
from .warmup import ANNEAL_STAGES, WarmUp

_RUNS = 8
_ROUND_SECONDS = 0.25
_FIRST_STATES = 64 * (BATCHES + 1)
"""Per run, at the first check. A batch's worth is dropped from the start, however long the run gets."""
_LEAST_NANOSECONDS = 5e8
"""Small problems get this much work before the first check, as it costs nothing to notice."""
_STATE_BYTES = 1.5e9
_R_HAT = 1.05
_SLOW_SWEEPS = 100
"""With more sweeps than this for each level between independent draws, the ladder is made hotter."""


def solve(
    log_odds: Floats,
    sets: CellSets | None,
    settings: Settings,
    team: Team,
    control: Control,
    tree: Clades | None,
) -> ChainPosterior | None:
    """Sample until the values of `sets` (None: the majority clades) are precise. Rank 0 gets the result."""
    n_runs = settings.runs or max(_RUNS, team.size)
    _check_memory(log_odds, min(team.threads, n_runs) * team.local_size)
    data = new_data(finite(log_odds))
    runner = Runner(data, team)
    if not team.leads:
        runner.serve()
        return None
    sampler = _Sampler(log_odds, sets, tree, Costs(data), settings, team, control)
    chain = sampler.first_chain(n_runs)
    runner.compile(chain)  # Before the other ranks start, so that they find the cache written.
    control.start_clock(settings.seconds, settings.checkpoint_every)
    posterior = sampler.run(chain, runner)
    if posterior is None:
        control.save(chain)
    runner.dismiss()
    return posterior or sampler.unfinished(chain)


def _check_memory(log_odds: Floats, threads: int) -> None:
    n_cells, n_mutations = log_odds.shape
    needed = 8 * log_odds.size * (22 + 5 * threads) + 6 * n_cells**2
    if needed > memory_bytes():
        raise InputError(
            f"sampling {n_cells:,} cells by {n_mutations:,} mutations needs {needed / 1e9:,.0f} GB, and this "
            f"machine has {memory_bytes() / 1e9:,.0f} GB. Use fewer --threads or --cells, or pool cells with --groups."
        )


class _Sampler:
    """Rank 0's decisions. None but stopping for time depends on the clock or on the team."""

    def __init__(
        self,
        log_odds: Floats,
        sets: CellSets | None,
        tree: Clades | None,
        costs: Costs,
        settings: Settings,
        team: Team,
        control: Control,
    ) -> None:
        self._log_odds, self._sets, self._costs = log_odds, sets, costs
        self._settings, self._team, self._control = settings, team, control
        self._warm_up = WarmUp(costs, melting_point(log_odds), finite(log_odds), tree)
        n_cells, n_mutations = log_odds.shape
        room = _STATE_BYTES / (2 * n_cells + 10 * n_mutations + 22 * min(n_cells, n_mutations))
        if room < 0.5 / settings.precision**2:
            raise InputError(
                f"--precision {settings.precision:g} needs more states of this matrix than can be kept. "
                f"Give {1.1 * math.sqrt(0.5 / room):.2g} or more."
            )
        self._most_states = min(room, max(3 / settings.precision**2, 30_000))
        self._wanted = 0.0
        """The sweeps that the last check predicted."""

    def first_chain(self, n_runs: int) -> Chain:
        seed, chain = self._settings.seed, self._control.load(Chain)
        if chain is None:
            chain = Chain.start(self._log_odds, n_runs, secrets.randbits(32) if seed is None else seed)
            self._warm_up.start(chain)
        elif seed not in (None, chain.seed) or self._settings.runs not in (None, chain.n_runs):
            raise InputError(
                f"the checkpoint is of {chain.n_runs} runs with --seed {chain.seed}. Resume without --seed and --runs."
            )
        elif chain.phase not in (ANNEAL, EXPLORE) and not chain.explored.size:
            self._warm_up.explore(chain)  # A checkpoint of format 1 has not looked for rival trees.
        return chain

    def run(self, chain: Chain, runner: Runner) -> ChainPosterior | None:
        while self._control.seconds_left:
            self._report(chain)
            if chain.sweeps < chain.length:
                seconds = min(_ROUND_SECONDS, self._control.seconds_left)
                runner.sweep(
                    chain, min(chain.length - chain.sweeps, max(1, int(seconds / self._pace(chain))))
                )
                while chain.kept.shape[1] > max(self._most_states / chain.n_runs, 2 * _FIRST_STATES):
                    chain.thin()
            elif chain.phase != SAMPLE:
                self._warm_up.next_stage(chain)
            elif chain.length == 0:
                self._plan_first_check(chain)
            elif self._affordable_states(self._control.seconds_left + 5) < chain.kept_log_weights.size:
                break
            else:
                posterior, factor = self._judge(chain, 1)
                if factor <= 1:
                    return posterior
                self._plan_next_check(chain, posterior, factor)
            if self._control.save_due:
                self._control.save(chain)
        return None

    def unfinished(self, chain: Chain) -> ChainPosterior:
        """Judge what there is, from few enough states that little more time passes."""
        allowed = 2.0 if self._control.interrupt.is_set() else max(2.0, 0.05 * self._settings.seconds)
        return self._judge(
            chain, math.ceil(chain.kept_log_weights.size / self._affordable_states(allowed)) or 1
        )[0]

    def _affordable_states(self, seconds: float) -> float:
        return seconds * 1e9 * self._team.threads / (2 * self._costs.columns)

    def _pace(self, chain: Chain) -> float:
        """Seconds for one sweep of all runs."""
        if chain.sweeps and chain.seconds:
            return chain.seconds / chain.sweeps
        return (
            2e-9
            * self._costs.sweep
            * len(chain.inverse_temperatures[chain.swept])
            * -(-chain.n_runs // self._team.workers)
        )

    def _report(self, chain: Chain) -> None:
        if chain.phase == SAMPLE:
            self._control.progress("Sampling", chain.sweeps / max(self._wanted, chain.length, 1))
        else:
            done = (ANNEAL, EXPLORE, CROSS, PROBE, ADAPT).index(chain.phase) / 5
            done += chain.stage / ANNEAL_STAGES / 5 if chain.phase == ANNEAL else 0.0
            self._control.progress("Warming up the chain", done)

    def _plan_first_check(self, chain: Chain) -> None:
        cheap = _LEAST_NANOSECONDS / (
            (self._costs.sweep + 1000) * len(chain.inverse_temperatures) * chain.n_runs
        )
        chain.length = max(_FIRST_STATES, int(cheap))

    def _plan_next_check(self, chain: Chain, posterior: ChainPosterior, factor: float) -> None:
        slow = 4 * posterior.largest_se**2 * chain.sweeps * chain.n_runs > _SLOW_SWEEPS * len(
            chain.inverse_temperatures
        )
        if slow and factor > 8 and self._warm_up.can_deepen(chain):
            self._warm_up.deepen(chain)
            self._wanted = 0.0
        else:
            self._wanted = factor * chain.sweeps
            # The prediction is noisy, so check as often as keeps checks to a tenth of the work.
            work = chain.sweeps * len(chain.inverse_temperatures) * self._costs.sweep
            most = 1 + 20 * chain.kept.shape[1] * (self._costs.columns + 5000) / work
            chain.length = int(chain.sweeps * max(1.15, min(1.1 * factor, most, 3.0)))

    def _judge(self, chain: Chain, step: int) -> tuple[ChainPosterior, float]:
        """The result from every `step`th state, and by what factor the runs must still grow."""
        sampling = chain.phase == SAMPLE and chain.sweeps > 0
        kept, log_weights = chain.kept[:, ::step], chain.kept_log_weights[:, ::step]
        used = kept.shape[1] // (BATCHES + 1) * BATCHES if sampling else 0
        if used:
            kept, log_weights = kept[:, -used:].copy(), log_weights[:, -used:].copy()
        else:  # Too early for estimates: each run is represented by where it stands.
            kept, log_weights = chain.replicas[:, [0] * BATCHES], np.full((chain.n_runs, BATCHES), np.nan)
        precision = self._settings.precision
        posterior = ChainPosterior(
            *(
                self._log_odds,
                kept,
                log_weights,
                chain.inverse_temperatures,
                chain.mixes,
                chain.sweeps * sampling,
                chain.seed,
            ),
            precision=precision,
            threads=self._team.threads,
        )
        if not sampling:
            return posterior, math.inf
        favoured = posterior.estimator.frequent_clades(in_any_run=True)
        sets = self._sets
        if sets is None:
            sets = CellSets.concatenate([posterior.majority(), CellSets.of_star(len(self._log_odds))])
        summaries = posterior.estimator.summaries(CellSets.concatenate([favoured, sets]))
        disputed, asked = summaries.support.between[: len(favoured)], len(favoured) + np.arange(len(sets))
        clades = asked[~sets.trivial]
        reported = (
            summaries.probability.at(asked),
            summaries.support.at(clades),
            summaries.transfer.at(clades),
        )

        posterior.r_hat = _r_hat(log_weights) if used else math.inf
        posterior.largest_se = max(float(average.se.max(initial=0)) for average in reported)
        discord = max(
            (posterior.r_hat - 1) / (_R_HAT - 1) if used else 0.0,
            (disputed.max(initial=0) / (2.5 * precision)) ** 2,
            _FIRST_STATES / max(chain.sweeps, 1),
            math.inf if used < 8 * BATCHES and chain.sweeps >= _FIRST_STATES else 0.0,
        )
        posterior.runs_agree = discord <= 1
        shortfall = max(float(average.shortfall(precision).max(initial=0)) for average in reported)
        factor = max(discord, shortfall**2)
        posterior.more_seconds = (
            0.0 if factor <= 1 else max(1.0, (min(factor, 1e3) * 1.1 - 1) * chain.seconds)
        )
        return posterior, factor


def _r_hat(log_weights: Floats) -> float:
    rounded = np.round(
        log_weights - log_weights[0, 0], 4
    )  # Equal matrices must tie, however they were summed.
    if np.ptp(rounded) == 0:
        return 1.0
    with np.errstate(all="ignore"):
        return float(
            np.nan_to_num(array_stats.rhat(rounded, method="z_scale"), nan=math.inf, posinf=math.inf)
        )
