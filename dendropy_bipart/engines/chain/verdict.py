"""Whether the kept states are enough, and if not, by what factor the runs must still grow."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from ...kernels.arrays import Floats
from ...model.cell_sets import CellSets
from .result import ChainPosterior
from .summaries import BATCHES, Average

LEAST_SWEEPS = 64 * (BATCHES + 1)
"""Per run, at the first check. A batch's worth is dropped from the start, however long the run gets."""
_R_HAT = 1.05
_DISPUTE = 2.5
"""How many times the precision the runs may differ by, on a clade that was not asked about."""
_DRIFT = 2.0
"""How many times as far apart as the runs of one batch suggest the batches' means may lie."""


def judge(posterior: ChainPosterior, sets: CellSets | None, seconds: float, *, whole: bool = False) -> float:
    """Fill in the verdict on `sets` (None: the consensus) after `seconds` of sampling; return the factor.

    Unless it must be `whole`, it ends at the first values that are short, as the others cost time to measure.
    """
    factor = discord = _discord(posterior)
    posterior.largest_se = 0.0
    for average in _reported(posterior, sets):
        factor = max(factor, float(average.shortfall(posterior.precision).max(initial=0)) ** 2)
        posterior.largest_se = max(posterior.largest_se, float(average.se.max(initial=0)))
        if factor > 1 and not whole:
            break
    else:
        dispute = _dispute(posterior) if _has_states(posterior) else discord
        factor, posterior.runs_agree = max(factor, dispute), bool(max(discord, dispute) <= 1)
    posterior.more_seconds = 0.0 if factor <= 1 else seconds_to_grow(factor, seconds)
    return factor


def seconds_to_grow(factor: float, seconds: float) -> float:
    return max(1.0, (min(factor, 1e3) * 1.1 - 1) * seconds)


def _reported(posterior: ChainPosterior, sets: CellSets | None) -> Iterator[Average]:
    """The cheapest first."""
    yield from posterior.findings.judged_mutations()
    sets = posterior.consensus().sets() if sets is None else sets
    summaries, clades = posterior.estimator.summaries(sets), ~sets.trivial
    yield from (summaries.probability, summaries.support.at(clades), summaries.transfer.at(clades))
    yield from posterior.findings.judged_clones()


def _has_states(posterior: ChainPosterior) -> bool:
    """Until the first are kept, each run is represented by where it stands, with no log weight."""
    return not np.isnan(posterior.log_weights).any()


def _discord(posterior: ChainPosterior) -> float:
    """Above 1 unless the runs' traces have been shown to agree. Fills in R-hat."""
    too_short = LEAST_SWEEPS / posterior.sweeps
    if not _has_states(posterior):
        posterior.r_hat = math.inf
        return too_short if too_short > 1 else math.inf
    posterior.r_hat = max(map(r_hat, posterior.traces()))
    if too_short <= 1 and posterior.log_weights.shape[1] < 8 * BATCHES:
        return math.inf
    return max(too_short, (posterior.r_hat - 1) / (_R_HAT - 1), drift(posterior))


def _dispute(posterior: ChainPosterior) -> float:
    """Above 1 if the runs differ on a clade that any of them favours."""
    favoured = posterior.estimator.frequent_clades(in_any_run=True)
    return (
        float(posterior.estimator.support(favoured).between.max(initial=0) / (_DISPUTE * posterior.precision))
        ** 2
    )


def drift(posterior: ChainPosterior) -> float:
    """Above 1 if all runs have shifted together, as they do when one finds a mode that all then jump to."""
    ratios = [0.0]
    for trace in posterior.shared_traces():
        batches = trace.reshape(len(trace), BATCHES, -1).mean(axis=2)
        noise = batches.var(axis=0, ddof=1).mean() / len(trace)
        ratios.append(batches.mean(axis=0).var(ddof=1) / (_DRIFT**2 * noise + 1e-12))
    return max(ratios)


def r_hat(trace: Floats) -> float:
    """Rank-normalised and split, for runs by an even number of states.

    ArviZ has this too, but importing it would take a quarter of a small run.
    """
    halves = np.round(trace - trace[0, 0], 4).reshape(2 * len(trace), -1)  # Equal states must tie.
    _, which, counts = np.unique(halves, return_inverse=True, return_counts=True)
    if len(counts) == 1:
        return 1.0
    ranks = np.cumsum(counts) - (counts - 1) / 2
    scores = ndtri((ranks - 3 / 8) / (halves.size + 1 / 4))[which].reshape(halves.shape)
    between, within = scores.mean(axis=1).var(ddof=1), scores.var(axis=1, ddof=1).mean()
    return math.sqrt(between / within + 1 - 1 / halves.shape[1]) if within else math.inf
