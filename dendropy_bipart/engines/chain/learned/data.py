"""The observations, and what is assumed about them, in the layout that the moves read."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, logit, logsumexp

from ....kernels.arrays import Floats, Singles, aligned_zeros, pad_columns
from ....kernels.wide import WIDTH
from ....model.soft_calls import SoftCalls
from .priors import (
    DELETION_PRIOR,
    DOUBLET_PRIOR,
    GIVEN_SCALE,
    GREATEST_LOGITS,
    GUESSED_SCALE,
    LEAST_LOGIT,
    N_DELETIONS,
    most_doublets,
)

_CERTAIN = 30.0
"""The logit that stands for a rate of 0."""
_LEAST_GUESSES = [[0.01], [1e-6]]
"""A prior centred below these, as by a given rate of 0, would have the errors taken for strays."""
_FREQUENCIES = 24


class Data(NamedTuple):
    """Only mutations with a call take part. Rows are padded to whole vectors with missing entries."""

    n_cells: int
    n_mutations: int
    calls: Floats
    """The soft call of each entry; 1/2 where it is missing."""
    short_calls: Singles
    """The same by vectors, cells and lanes. Those above 1/2 are less 1, so that no small doubt is rounded away."""
    log_stray: Floats
    """The likelihood of each column if it is stray, given that it is listed."""
    call_logits: Floats
    observed: Floats
    """The share of each cell's entries that could hold a call."""
    miscalls: Floats
    """One number: the chance that an entry with no sign of the mutation gets a soft call above 1/2."""
    least_calls: int
    """What a site needed to be listed."""
    centres: Floats
    scales: Floats
    """Of the prior of each rate's typical logit."""
    offsets: Floats
    """Rates by mutations: how far the logit of the user's rate for each lies from the centre."""
    offset_variances: Floats
    learns_rates: bool
    has_doublets: bool
    most_doublets: int
    n_deletions: int
    leaves_lose: bool
    """Whether a deletion may lie above fewer than two single cells. It would mimic one cell's dropout."""
    doublet_prior: Floats
    """The beta distribution's weights of doublets and of singlets."""
    deletion_prior: Floats
    """The Dirichlet distribution's weights of each deletion, and of the sites that are spared."""


def new_data(calls: SoftCalls, assume: Collection[str], *, least_calls: int | None = None) -> Data:
    """Unless `least_calls` is given, it is the fewest calls of any mutation, up to 2."""
    called = calls.called
    soft = np.nan_to_num(calls.q[:, called], nan=0.5)
    n_cells, n_mutations = soft.shape
    learns_rates = not calls.fixed and "known-rates" not in assume
    rates = np.array([calls.fn[called], calls.fp[called]])
    logits = np.maximum(logit(np.maximum(rates, _LEAST_GUESSES) if learns_rates else rates), -_CERTAIN)
    centres = logits.mean(axis=1)
    offsets = pad_columns(logits - centres[:, None], WIDTH)
    if least_calls is None:
        least_calls = 0 if calls.fixed else int(min(2, (soft > 0.5).sum(axis=0).min(), n_cells - 1))
    padded = pad_columns(soft, WIDTH, 0.5)
    return Data(
        n_cells=n_cells,
        n_mutations=n_mutations,
        calls=padded,
        short_calls=_shortened(padded),
        log_stray=pad_columns(log_stray_likelihoods(soft) + log_stray_listing(soft, least_calls), WIDTH),
        call_logits=pad_columns(call_logits(soft), WIDTH),
        observed=np.abs(2 * soft - 1).mean(axis=1),
        miscalls=np.array([np.mean(soft != 0.5) * np.mean(1 / np.append(soft[soft > 0.5], 1.0) - 1)]),
        least_calls=least_calls,
        centres=np.clip(centres, LEAST_LOGIT, GREATEST_LOGITS) if learns_rates else centres,
        scales=np.where(calls.given[::-1], GIVEN_SCALE, GUESSED_SCALE),
        offsets=offsets,
        offset_variances=logits.var(axis=1),
        learns_rates=learns_rates,
        has_doublets="no-doublets" not in assume and not calls.pooled and n_cells > 2,
        most_doublets=most_doublets(n_cells),
        n_deletions=0 if "no-loss" in assume or n_cells < 2 else N_DELETIONS,
        leaves_lose=not learns_rates,
        doublet_prior=np.array(DOUBLET_PRIOR),
        deletion_prior=np.array(DELETION_PRIOR),
    )


def _shortened(calls: Floats) -> Singles:
    by_vector = calls.reshape(len(calls), -1, WIDTH).swapaxes(0, 1)
    short = aligned_zeros(*by_vector.shape, dtype=np.float32)
    short[:] = np.where(by_vector > 0.5, by_vector - 1 - 1e-30, by_vector)
    return short


def call_logits(soft: Floats) -> Floats:
    """Of the share of calls among each column's entries that are not missing."""
    return logit(((soft > 0.5).sum(axis=0) + 0.5) / ((soft != 0.5).sum(axis=0) + 1.0))


def log_stray_listing(soft: Floats, least_calls: int) -> Floats:
    """Minus the log of the chance that each column is listed, if it is stray."""
    return -np.log1p(-least_calls / ((soft != 0.5).sum(axis=0) + 1))


def log_stray_likelihoods(soft: Floats) -> Floats:
    """For each column, log of the integral over p from 0 to 1 of the product of p q + (1 - p)(1 - q)."""
    ones, zeros, missing = ((soft == value).sum(axis=0) for value in (1.0, 0.0, 0.5))
    logs = betaln(ones + 1, zeros + 1) - missing * np.log(2)
    doubtful = np.flatnonzero(ones + zeros + missing < len(soft))
    step = 1 + 2**20 // len(soft)
    for start in range(0, len(doubtful), step):
        logs[doubtful[start : start + step]] = _integrate(soft[:, doubtful[start : start + step]])
    return logs


def _integrate(soft: Floats) -> Floats:
    """The integrand is log-concave, so Gauss's rule is applied where it is within e^-20 of its peak."""
    base, slope = 1 - soft, 2 * soft - 1

    def height(frequency: Floats) -> Floats:
        return np.log(base + slope * frequency).sum(axis=0)

    low, high = np.zeros(soft.shape[1]), np.ones(soft.shape[1])
    for _ in range(int(np.log2(len(soft))) + 4):
        peak = (low + high) / 2
        rising = (slope / (base + slope * peak)).sum(axis=0) > 0
        low, high = np.where(rising, peak, low), np.where(rising, high, peak)
    floor, ends = height(peak) - 20, []
    for end in (0.0, 1.0):
        near, far = peak, np.full(len(peak), end)
        for _ in range(int(np.log2(len(soft)))):
            middle = (near + far) / 2
            inside = height(middle) > floor
            near, far = np.where(inside, middle, near), np.where(inside, far, middle)
        ends.append(far)
    points, weights = np.polynomial.legendre.leggauss(_FREQUENCIES)
    half = (ends[1] - ends[0]) / 2
    heights = [height(ends[0] + half * (point + 1)) for point in points]
    return logsumexp(heights, axis=0, b=weights[:, None]) + np.log(half)
