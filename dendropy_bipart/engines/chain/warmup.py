"""Warm-up: anneal, find how hot the ladder must go, and space its levels.

Each run is cooled on its own from a temperature at which it ignores the data. Other starts, from the user's tree
and from trees built bottom-up, are then tried without melting. Where they settle on rival trees, the jump
move is given those to propose, and runs are handed to the starts that do about as well or better.

Probes at rising temperatures, from 1 on, then find the first at which the runs cannot be told apart; that is
the hottest level of the ladder. Its levels are spaced so that all neighbours trade equally often.
"""

import math

import numpy as np
from numpy.lib.recfunctions import require_fields

from ...kernels.arrays import Floats, Records
from ...kernels.rng import new_generator
from ...model.clades import Clades
from .chain import ADAPT, ANNEAL, CROSS, EXPLORE, PROBE, SAMPLE, Chain
from .model import Model
from .starts import bottom_up_matrix, matrix_on
from .tempering import ACCEPTED, TRADE, TRIED

ANNEAL_STAGES = 24
_ANNEAL_SWEEPS, _PROBE_SWEEPS, _PROBE_THINNING = 12, 384, 4
_ADAPT_SWEEPS = (64, 128, 256)
_PROBE_STEP = 0.8
_APART = 0.2
"""Runs are told apart if their means hold more than this share of some feature's variance."""
_REFUSALS = 0.45
"""The share of trades refused between neighbouring levels."""
MAX_LEVELS = 48
_EXPLORE_SWEEPS, _EXPLORE_KEPT, _CROSS_SWEEPS = 64, 12, 128
_EXPLORE_NANOSECONDS = 3e7
"""Problems so small that a round of starts costs less than this get up to four rounds."""


class WarmUp:
    def __init__(self, model: Model, tree: Clades | None) -> None:
        self._model, self._melting_point, self._tree = model, model.melting_point, tree

    @property
    def _first_probe(self) -> int:
        return _PROBE_SWEEPS if self._model.probed else _EXPLORE_SWEEPS

    def outlook(self, chain: Chain) -> tuple[str, int, int]:
        """What warm-up is doing, and the sweeps of that part which are done and which are sure to follow."""
        if chain.phase == ADAPT:
            stages, title = list(_ADAPT_SWEEPS), f"Spacing {len(chain.inverse_temperatures)} temperatures"
            place = min(chain.stage, len(stages) - 1)
        elif chain.phase == PROBE and chain.stage:
            stages, title, place = [chain.length], f"Trying temperature {chain.stage + 1}", 0
        else:
            stages = [_ANNEAL_SWEEPS] * ANNEAL_STAGES + [_EXPLORE_SWEEPS] * (1 + self._n_rounds(chain))
            places = {ANNEAL: chain.stage, EXPLORE: ANNEAL_STAGES + chain.stage, CROSS: len(stages)}
            title, place = "Warming up the chain", places.get(chain.phase, len(stages) + 1)
            stages += [_CROSS_SWEEPS, self._first_probe]
        done = sum(stages[:place]) + chain.sweeps
        return title, done, sum(stages) - done

    def _n_rounds(self, chain: Chain) -> int:
        """Of starts that are tried without melting."""
        cost = self._model.costs.sweep * _EXPLORE_SWEEPS * chain.n_runs
        return int(np.clip(_EXPLORE_NANOSECONDS / cost, 1, 4)) if len(self._model.log_odds) > 2 else 0

    def start(self, n_runs: int, seed: int) -> Chain:
        model = self._model
        replicas = np.array([[model.first_replica()]] * n_runs)
        tally, totals = model.blank_sums()
        chain = model.chain_type(
            seed=seed,
            generators=np.array([new_generator(seed, run) for run in range(n_runs)]),
            replicas=replicas,
            inverse_temperatures=np.array([self._melting_point]),
            mixes=model.mixes(None, annealing=True),
            tallies=tally[None, None],
            totals=np.array([totals] * n_runs),
            kept=model.as_kept(replicas),
        )
        chain.begin(ANNEAL, _ANNEAL_SWEEPS, _ANNEAL_SWEEPS)
        return chain

    def next_stage(self, chain: Chain) -> None:
        """Set up the stage after the one just finished. The last leaves the chain in phase SAMPLE."""
        annealing = chain.phase == ANNEAL and chain.stage + 1 < ANNEAL_STAGES
        chain.mixes[chain.swept] = self._model.mixes(chain.tallies, annealing=annealing)
        chain.modes = self._model.modes(chain.replicas[:, 0])
        if chain.phase == ANNEAL:
            chain.inverse_temperatures[0] = self._melting_point ** (1 - (chain.stage + 1) / ANNEAL_STAGES)
            if annealing:
                chain.begin(ANNEAL, _ANNEAL_SWEEPS, _ANNEAL_SWEEPS)
            else:
                self.explore(chain)
        elif chain.phase == EXPLORE:
            self._after_exploring(chain)
        elif chain.phase == CROSS:
            _hand_over(chain, self._model)
            chain.begin(PROBE, self._first_probe, _PROBE_THINNING)
        elif chain.phase == PROBE:
            self._after_probe(chain)
        elif len(chain.inverse_temperatures) > 1 and chain.stage + 1 < len(_ADAPT_SWEEPS):
            tally = chain.tallies[:, :-1, TRADE].sum(axis=0)
            _respace(chain, 1 - tally[:, ACCEPTED] / tally[:, TRIED])
            chain.begin(ADAPT, _ADAPT_SWEEPS[chain.stage + 1], _PROBE_THINNING)
        else:
            self._begin_sampling(chain)

    def _begin_sampling(self, chain: Chain) -> None:
        chain.begin(SAMPLE, 0)
        chain.mixes = self._model.sampling_mixes(chain.mixes, chain.replicas[:, 0])
        chain.packing = self._model.packing(chain.replicas[:, 0])

    def explore(self, chain: Chain) -> None:
        """Let the runs settle where they stand, as the first of the explored starts."""
        chain.inverse_temperatures, chain.mixes, chain.replicas = (
            np.ones(1),
            chain.mixes[:1],
            chain.replicas[:, :1].copy(),
        )
        chain.begin(EXPLORE, _EXPLORE_SWEEPS, _PROBE_THINNING)

    def _after_exploring(self, chain: Chain) -> None:
        states, log_weights = chain.kept[:, -_EXPLORE_KEPT:], chain.kept_log_weights[:, -_EXPLORE_KEPT:]
        settled = chain.replicas[:, 0]
        if chain.stage:
            states, settled = (
                np.concatenate([chain.explored, states]),
                np.concatenate([chain.settled, settled]),
            )
            log_weights = np.concatenate([chain.explored_log_weights, log_weights])
        chain.explored, chain.explored_log_weights, chain.settled = (
            states.copy(),
            log_weights.copy(),
            settled.copy(),
        )
        n_rounds = self._n_rounds(chain)
        if chain.stage < n_rounds:
            for run in range(chain.n_runs):
                chain.replicas[run, 0] = self._start(chain, run * n_rounds + chain.stage, n_rounds)
            chain.begin(EXPLORE, _EXPLORE_SWEEPS, _PROBE_THINNING)
            return
        chain.replicas[:, 0], chain.jump_rate = (
            chain.settled[: chain.n_runs],
            self._model.probed.jump_rate(chain.explored) if self._model.probed else 0.0,
        )
        chain.begin(CROSS, _CROSS_SWEEPS, _PROBE_THINNING)

    def _start(self, chain: Chain, number: int, n_rounds: int) -> Records:
        last = chain.n_runs * n_rounds - 1
        if number == last and self._tree is not None:
            matrix = matrix_on(self._model.log_odds, self._tree)
        else:
            rng = np.random.default_rng([chain.seed, number])
            matrix = bottom_up_matrix(self._model.log_odds, number / last, rng)
        return self._model.replica_of(matrix, chain.settled[number // n_rounds])

    def migrate(self, chain: Chain) -> None:
        """Bring a chain from a checkpoint of an earlier format up to date."""
        mixes = self._model.mixes(None, annealing=chain.phase == ANNEAL)
        # In earlier formats the learned model had other moves, and before format 4 a panel had no ladder.
        if chain.mixes.dtype != mixes.dtype:
            kind = self._model.first_replica().dtype
            chain.mixes, chain.replicas = (
                np.resize(mixes, len(chain.mixes)),
                require_fields(chain.replicas, kind),
            )
            chain.settled = require_fields(chain.settled, kind) if chain.settled.size else chain.settled
            if chain.phase == SAMPLE:
                chain.mixes = self._model.sampling_mixes(chain.mixes, chain.replicas[:, 0])
        if chain.phase not in (ANNEAL, EXPLORE) and not chain.explored.size:
            self.explore(chain)  # Format 1 has not looked for rival trees.

    def can_deepen(self, chain: Chain) -> bool:
        return bool(
            chain.inverse_temperatures[-1] > 5 * self._melting_point
            and len(chain.inverse_temperatures) < MAX_LEVELS
        )

    def deepen(self, chain: Chain) -> None:
        """Warm up again with a hotter ladder, after sampling has shown modes that the probes missed."""
        inverse_temperatures = chain.inverse_temperatures[-1] * _PROBE_STEP ** np.arange(1, 3)
        for inverse_temperature in inverse_temperatures:
            _add_level(chain, inverse_temperature)
        chain.begin(ADAPT, _ADAPT_SWEEPS[0], _PROBE_THINNING)

    def _after_probe(self, chain: Chain) -> None:
        settled = slice(chain.kept.shape[1] // 3, None)
        chain.spreads = np.append(chain.spreads, chain.kept_log_weights[:, settled].std(axis=1).mean())
        # Between close inverse temperatures, the share of trades refused is their gap times the spread over sqrt(pi).
        refusals = (
            -np.diff(chain.inverse_temperatures)
            * (chain.spreads[1:] + chain.spreads[:-1])
            / (2 * math.sqrt(math.pi))
        )
        probed, room = self._model.probed, self.can_deepen(chain) and refusals.sum() < _REFUSALS * MAX_LEVELS
        if probed and room and _apart(probed.margins(chain.kept[:, settled])) > _APART:
            _add_level(chain, chain.inverse_temperatures[-1] * _PROBE_STEP)
            chain.begin(PROBE, _PROBE_SWEEPS, _PROBE_THINNING)
        elif len(chain.inverse_temperatures) == 1:
            self._begin_sampling(chain)
        else:
            _respace(chain, refusals)
            chain.begin(ADAPT, _ADAPT_SWEEPS[0], _PROBE_THINNING)


def _apart(features: Floats) -> float:
    return float((features.mean(axis=1).var(axis=0) / (features.var(axis=(0, 1)) + 0.05)).max())


def _hand_over(chain: Chain, model: Model) -> None:
    """Give half the runs to the best other starts, and replace any run that does far worse than the best.

    A mode can make up for a lower weight by its breadth, which shows in the spread of its log weight. Doublets
    improve the fit at a cost in the prior, so a run must do far worse both with the prior and without it.
    """
    n_runs = chain.n_runs
    states = np.concatenate([chain.replicas[:, 0], chain.settled[n_runs:]])
    logs = np.concatenate([chain.kept_log_weights[:, -_EXPLORE_KEPT:], chain.explored_log_weights[n_runs:]])
    joint = logs + model.log_priors(np.concatenate([chain.kept[:, -_EXPLORE_KEPT:], chain.explored[n_runs:]]))
    leads = [values.mean(axis=1) - values.mean(axis=1).max() for values in (logs, joint)]
    fair = (leads[0] >= -30 - 8 * logs.std(axis=1)) | (leads[1] >= -30 - 8 * joint.std(axis=1))
    cooled, others = np.flatnonzero(fair[:n_runs]), n_runs + np.flatnonzero(fair[n_runs:])
    others = others[np.argsort(-np.maximum(*leads)[others], kind="stable")]
    n_others = min(len(others), max(n_runs // 2, n_runs - len(cooled)))
    chosen = np.concatenate([others[:n_others], cooled])
    chain.replicas[:, 0] = states[np.resize(chosen, n_runs)]


def _add_level(chain: Chain, inverse_temperature: float) -> None:
    chain.inverse_temperatures = np.append(chain.inverse_temperatures, inverse_temperature)
    chain.mixes = np.append(chain.mixes, chain.mixes[-1])
    chain.replicas = np.concatenate([chain.replicas, chain.replicas[:, -1:]], axis=1)


def _respace(chain: Chain, refusals: Floats) -> None:
    """Place levels at equal steps of the refusals summed along the ladder."""
    barrier = np.append(0, np.cumsum(refusals + 1e-6))
    n_levels = min(MAX_LEVELS, 1 + math.ceil(barrier[-1] / _REFUSALS))
    position = np.interp(np.linspace(0, barrier[-1], n_levels), barrier, np.arange(len(barrier)))
    nearest = np.round(position).astype(int)
    chain.inverse_temperatures = np.exp(
        np.interp(position, np.arange(len(barrier)), np.log(chain.inverse_temperatures))
    )
    chain.mixes, chain.replicas = chain.mixes[nearest], np.ascontiguousarray(chain.replicas[:, nearest])
