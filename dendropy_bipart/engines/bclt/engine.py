"""Running the tree sampler: all ranks draw and score trees, and rank 0 keeps what carries weight."""

import math
import secrets
import time
from dataclasses import replace

import numpy as np
from arviz_stats.base import array_stats

from ...errors import InputError
from ...kernels.arrays import Floats
from ...model.cell_sets import CellSets
from ...runtime.control import Control
from ...runtime.parallel import Team, memory_bytes
from ...runtime.settings import Settings, Weighting
from ...scoring.merges import Merges, sets_of_merges
from ...scoring.scorer import Scorer
from ...scoring.search import expand_neighbours
from .crew import PARTS, Crew
from .result import TreePosterior
from .weighted_trees import TAIL, WeightedTrees, heaviest, thin

MAX_CELLS = 5000
_ROUND_SECONDS, _MERGING_SECONDS = 0.5, 5.0
_OVERTIME, _CLOSING_PASSES, _TIMED_TREES = 2.5, 10, 2000
"""Seconds that a result may take after the time is up, its passes over the trees, and those it can always afford."""
_PARETO_K, _EFFECTIVE_SIZE = 0.7, 100
_FAULTS = {
    "time": "time ran out",
    "memory": "more trees carry weight than can be kept. Use --method mcmc",
    "impossible": "no tree was found that fits the certain entries. Use --method mcmc",
}


def solve(
    log_odds: Floats, sets: CellSets | None, settings: Settings, team: Team, control: Control
) -> TreePosterior | None:
    """Every rank calls this, and rank 0 gets the result."""
    if len(log_odds) > MAX_CELLS:
        raise InputError(f"--method bclt takes at most {MAX_CELLS:,} cells. Use --method mcmc.")
    crew = Crew(log_odds, settings, team, control)
    if not team.leads:
        crew.serve()
        return None
    source = _Source(log_odds, settings, crew, control)
    sampled = source.first_trees()
    crew.compile()
    control.start_clock(settings.seconds, settings.checkpoint_every)
    fault = source.collect(sampled)
    if fault:
        control.save(sampled)
    finish = _sum_distinct if settings.weights == Weighting.DISTINCT else _weigh_importance
    posterior = finish(source, sampled, fault)
    crew.dismiss()
    if sets is None:
        sets = CellSets.concatenate([posterior.majority(), CellSets.of_star(len(log_odds))])
    values = posterior.values(sets)
    posterior.largest_se = float(np.nanmax(np.append(values.probability.se, values.support.se)))
    if not fault and (posterior.fault or posterior.largest_se > settings.precision):
        control.save(sampled)  # A resumed run with more --samples adds to these.
    return posterior


class _Source:
    """Rank 0's side of a run."""

    def __init__(self, log_odds: Floats, settings: Settings, crew: Crew, control: Control) -> None:
        self.log_odds, self.settings, self.crew, self.control = log_odds, settings, crew, control
        self._weighting, n_cells = Weighting(settings.weights), len(log_odds)
        self._wanted = crew.samples
        self.most_trees = min(5e6, min(memory_bytes() / 8, 1e9) / (8 * n_cells + 100))

    def first_trees(self) -> WeightedTrees:
        settings, sampled = self.settings, self.control.load(WeightedTrees)
        if sampled is None:
            seed = secrets.randbits(32) if settings.seed is None else settings.seed
            trees = np.zeros((0, len(self.log_odds) - 1, 2), np.int32)
            return WeightedTrees(
                seed, str(settings.weights), trees, np.zeros(0), np.zeros((0, PARTS[self._weighting]))
            )
        if settings.seed not in (None, sampled.seed) or settings.weights != sampled.weights:
            raise InputError(
                f"the checkpoint is of --weights {sampled.weights} --seed {sampled.seed}. Resume with those."
            )
        return sampled

    def collect(self, sampled: WeightedTrees) -> str:
        """Add samples until there are enough; return what prevented that, if anything."""
        per_worker = 1
        while sampled.samples < self._wanted:
            self.control.progress(f"Drawing {self._wanted:,} trees", sampled.samples / self._wanted)
            started = time.monotonic()
            stop = min(self._wanted, sampled.samples + per_worker * self.crew.round_size)
            batches = self.crew.sample(sampled.seed, sampled.samples, stop)
            # A resumed run repeats all from the first batch that was cut short.
            whole = next((index for index, batch in enumerate(batches) if not batch.samples), len(batches))
            sampled.add(batches[: whole + 1])
            if self._weighting == Weighting.IMPORTANCE:
                sampled.keep(heaviest(sampled.log_cm + sampled.offsets, 1e-14))
            if len(sampled.trees) > self.most_trees:
                return "memory"
            if sampled.samples < self._wanted and not self.control.seconds_left:
                return "time"
            if self.control.save_due:
                self.control.save(sampled)
            per_worker *= 2 if time.monotonic() - started < _ROUND_SECONDS else 1
        return ""

    def posterior(self, kept: WeightedTrees, offsets: Floats, fault: str) -> TreePosterior:
        # The crew's scorer has one thread, as many threads call it.
        scorer = (
            self.crew.scorer if self.crew.scorer.on_gpu else Scorer(self.log_odds, threads=self.crew.threads)
        )
        rows = heaviest(kept.log_cm + offsets, 1e-12)
        raised, timed = np.zeros(len(rows)), kept.trees[rows[:_TIMED_TREES]]
        if len(rows) > len(timed) and len(rows) > (count := self._affordable(scorer, timed)):
            chosen, raised = thin(kept.log_cm[rows] + offsets[rows], count, kept.seed)
            rows, fault = rows[chosen], fault or "time"
        parts = np.ascontiguousarray(kept.part_offsets[rows].T + raised)
        fault = _FAULTS.get("impossible" if kept.log_cm.max() == -np.inf else fault, fault)
        posterior = TreePosterior(
            log_odds=self.log_odds,
            trees=kept.trees[rows],
            log_cm=kept.log_cm[rows],
            offsets=offsets[rows] + raised,
            part_offsets=parts,
            weights=str(kept.weights),
            samples=kept.samples,
            seed=kept.seed,
            precision=self.settings.precision,
            device=self.crew.scorer.device,
            fault=fault,
        )
        posterior.scorer = scorer
        return posterior

    def _affordable(self, scorer: Scorer, trees: Merges) -> int:
        """How many trees like these a result can be made from, in the time that is left."""
        average, started = scorer.averager(sets_of_merges(trees[0])), time.perf_counter()
        average(trees, np.zeros(len(trees)))
        seconds = _CLOSING_PASSES * (time.perf_counter() - started) / len(trees)
        return int(np.clip((self.control.seconds_left + _OVERTIME) / seconds, _TIMED_TREES, 1e9))


def _sum_distinct(source: _Source, sampled: WeightedTrees, fault: str) -> TreePosterior:
    """Spread out from each half's peaks, and count every tree that either half finds once."""
    control, crew, halves, started = source.control, source.crew, [], time.monotonic()
    for half in range(2):
        control.progress("Scoring the neighbours of the best trees", half / 2)
        peaks = sampled.trees[np.isfinite(sampled.part_offsets[:, half])]
        frontier_share = source.settings.precision / 100
        found = expand_neighbours(
            peaks,
            crew.scorer,
            crew.around,
            frontier_share,
            source.most_trees / 2,
            # Merging the halves takes about as long as finding their trees.
            lambda: control.seconds_left > min(time.monotonic() - started, _MERGING_SECONDS),
        )
        offsets = np.full((len(found.trees), 2), -np.inf)
        offsets[:, half], fault = 0.0, fault or found.obstacle
        halves.append(replace(sampled, trees=found.trees, log_cm=found.log_cm, part_offsets=offsets))
    halves[0].add([replace(halves[1], samples=0)])
    return source.posterior(halves[0], np.zeros(len(halves[0].trees)), fault)


def _weigh_importance(source: _Source, sampled: WeightedTrees, fault: str) -> TreePosterior:
    with np.errstate(all="ignore"):
        size = float(np.exp(2 * np.logaddexp.reduce(sampled.log_cm + sampled.offsets) - sampled.log_squares))
        pareto_k = _pareto_k(sampled.tail, sampled.samples)
    if not fault and (pareto_k > _PARETO_K or not size >= min(_EFFECTIVE_SIZE, sampled.samples / 2)):
        fault = "a few trees take nearly all the weight. Use --weights distinct or --method mcmc"
    posterior = source.posterior(sampled, sampled.offsets, fault)
    posterior.effective_size, posterior.pareto_k = size, pareto_k
    return posterior


def _pareto_k(tail: Floats, samples: int) -> float:
    """The fit reads only the largest 3 sqrt(samples) weights, so the rest need only be smaller."""
    length = min(samples, (TAIL - 1) ** 2 // 9)
    if length < 50 or not tail[-1] - tail[0] > 1e-9:
        return math.nan
    logs = np.pad(tail - tail[-1], (max(length - len(tail), 0), 0), mode="edge")
    try:
        return float(array_stats.pareto_khat(np.exp(logs)[None], r_eff=1.0, tail="right"))
    except ValueError:  # The largest weights are all equal, as when there are few trees: no tail to fit.
        return math.nan
