"""`SoftCalls`: any kind of observation, in the one form that the learned model takes."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from ..kernels.arrays import Bools, Floats
from .cluster_rates import Clusters
from .genotypes import Genotypes, call_log_odds, first_guesses
from .observations import MISSING, Observations
from .read_fit import Alleles, fit_alleles, fit_mutant_only
from .reads import ReadModel

SUREST = 30.0
"""The largest logit of a soft call that is not a call."""
READS_FP = 0.002
"""The first guess at the chance that reads show a mutation which is absent."""


@dataclass(frozen=True, eq=False)
class SoftCalls:
    """An entry's likelihood is (1 - fn) q + fn (1 - q) with the mutation, and fp q + (1 - fp) (1 - q) without.

    For calls, q is the call. For reads and likelihoods it is L1 / (L0 + L1), where L0 is the likelihood of
    the reference alone and L1 that of the mutant allele, alone or not; fn is then the chance that it drops out.
    """

    q: Floats
    """Cells by mutations; NaN is missing."""
    fp: Floats
    """A first guess for each mutation."""
    fn: Floats
    given: tuple[bool, bool] = (False, False)
    """Whether the user stated fp, and fn."""
    fixed: bool = False
    """Whether the entries already allow for all error. Then fp and fn are 0."""
    pooled: bool = False
    """Whether the rows are clusters."""
    fitted: dict[str, float] = field(default_factory=dict)
    """What was estimated on the way, by name."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.q.shape

    @cached_property
    def called(self) -> Bools:
        """Which mutations have a call in some cell."""
        return np.count_nonzero(self.q > 0.5, axis=0) > 0


def soft_calls(genotypes: Genotypes, *, known: bool = False) -> SoftCalls:
    """With `known`, nothing is estimated: the read model and the rates stand as given or first guessed.

    >>> soft = soft_calls(Genotypes.from_calls([[1, 0, 3]], fn=0.3))
    >>> soft.q.tolist(), soft.fp.tolist(), soft.given
    ([[1.0, 0.0, nan]], [0.01, 0.01, 0.01], (False, True))
    """
    observations, pooled = (
        genotypes.observations or _recovered_calls(genotypes),
        genotypes.cluster_of is not None,
    )
    if observations is None or observations.kind == "probabilities":
        return replace(_fixed(genotypes.log_odds), pooled=pooled)
    if observations.kind == "calls":
        (calls,) = observations.arrays
        fp, fn = (np.full(calls.shape[1], rate) for rate in first_guesses(genotypes.fp, genotypes.fn))
        given = (genotypes.fp is not None, genotypes.fn is not None)
        soft = SoftCalls(np.where(calls == MISSING, np.nan, calls), fp, fn, given)
    else:
        soft = _from_reads(observations, genotypes.read_model or ReadModel(), known)
    return (
        soft if genotypes.cluster_of is None else _pooled(soft, Clusters(soft.q, genotypes.cluster_of), known)
    )


def _fixed(log_odds: Floats) -> SoftCalls:
    q = np.where(log_odds == 0, np.nan, expit(np.clip(log_odds, -SUREST, SUREST)))
    return SoftCalls(q, np.zeros(q.shape[1]), np.zeros(q.shape[1]), fixed=True)


def _recovered_calls(genotypes: Genotypes) -> Observations | None:
    """The calls behind log-odds that were stored with their rates alone, unless they were pooled."""
    if genotypes.fp is None or genotypes.fn is None or genotypes.cluster_of is not None:
        return None
    calls = np.select([genotypes.log_odds > 0, genotypes.log_odds < 0], [1, 0], MISSING).astype(np.int8)
    # The last digit of a logarithm can differ between the machine that wrote a file and this one.
    same = np.allclose(
        call_log_odds(calls, genotypes.fp, genotypes.fn), genotypes.log_odds, rtol=1e-12, atol=0
    )
    return Observations("calls", (calls,)) if same else None


def _from_reads(observations: Observations, model: ReadModel, known: bool) -> SoftCalls:
    shape, fitted = observations.arrays[0].shape, {}
    if observations.kind == "counts":
        mutant, total = observations.arrays
        alleles = Alleles.stated(model, shape[1]) if known else fit_alleles(mutant, total, model)
        logs, which = alleles.log_likelihoods(mutant, total)
        missing = total == 0
        fitted = {name: float(np.mean(value)) for name, value in vars(alleles).items()}
    else:
        missing = np.isnan(observations.arrays[0])
        logs = np.nan_to_num(np.array(observations.arrays, dtype=np.float64), neginf=-1e6).reshape(3, -1)
        which = np.arange(missing.size).reshape(shape)
    only = np.full(shape[1], model.mutant_only) if known else fit_mutant_only(logs, which, model)
    fitted["mutant_only"] = float(only.mean())

    both_odds, only_odds = np.exp(np.minimum(logs[1:] - logs[0], 700.0))
    odds = np.clip((1 - only) * both_odds[which] + only * only_odds[which], np.exp(-SUREST), np.exp(SUREST))
    q = np.where(missing, np.nan, odds / (1 + odds))
    fp, fn = np.full(shape[1], READS_FP), np.full(shape[1], model.dropout / 2)
    return SoftCalls(q, fp, fn, (False, "dropout" in model.given), fitted={} if known else fitted)


def _pooled(soft: SoftCalls, clusters: Clusters, known: bool) -> SoftCalls:
    free = (not (known or soft.given[0]), not (known or soft.given[1]))
    rates = clusters.fit_rates(soft.fp, soft.fn, free) if any(free) else (soft.fp, soft.fn)
    estimates = {
        name: float(rate[0]) for name, rate, own in zip(("fp", "fn"), rates, free, strict=True) if own
    }
    return replace(
        _fixed(clusters.log_odds(*rates)), given=soft.given, pooled=True, fitted=soft.fitted | estimates
    )
