"""The observations of a panel, laid out so that a vector holds one mutation's entries in adjacent cells."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ....kernels.arrays import Floats, Ints, pad_columns
from ....kernels.lanes import LANES
from ..learned.data import Data, call_logits, log_stray_likelihoods, log_stray_listing
from ..learned.priors import most_doublets

_COMMON = 0.7
"""The commonness of a mutation with 25 calls."""


class PanelData(NamedTuple):
    """Fields that `Data` has too mean the same. Cells are padded to whole vectors with missing entries."""

    n_cells: int
    n_mutations: int
    calls: Floats
    """Mutations by cells."""
    log_stray: Floats
    stray_listing: Floats
    """What the conditioning adds to that."""
    call_logits: Floats
    call_errors: Floats
    """About the standard errors of those."""
    commonness: Floats
    """From 0 for a mutation with one call, to nearly 1 for one with hundreds. It sets how often moves are made."""
    origin_shares: Floats
    """Of the moves on origins. A few common mutations among many rare ones get more, as the rates follow them."""
    observed: Floats
    miscalls: Floats
    least_calls: int
    centres: Floats
    scales: Floats
    offsets: Floats
    offset_variances: Floats
    learns_rates: bool
    most_doublets: int
    n_deletions: int
    leaves_lose: bool
    doublet_prior: Floats
    deletion_prior: Floats
    log_resolutions: Floats
    """For a node with d children, Gamma(d - 1/2) / Gamma(1/2): its binary trees, over 2^(d - 1)."""
    log_sites: Floats
    """By the number of sites: the prior weight of a deletion, and of the sites that are spared."""


def new_panel_data(data: Data, cells: Ints | None = None) -> PanelData:
    """Of all cells, or of a sample of them. A site needed no call in a sample to be listed."""
    n_mutations, least_calls = data.n_mutations, data.least_calls if cells is None else 0
    soft = data.calls[slice(None) if cells is None else cells, :n_mutations]
    called, seen = (soft > 0.5).sum(axis=0) + 0.5, (soft != 0.5).sum(axis=0) + 1.0
    weights, commonness = data.deletion_prior[:, None], np.maximum(1 - 1.5 / np.sqrt(called), 0.0)
    sway = np.clip(commonness / _COMMON, 0.1, 1) ** 4
    return PanelData(
        n_cells=len(soft),
        n_mutations=n_mutations,
        calls=pad_columns(soft.T, LANES, 0.5),
        log_stray=data.log_stray[:n_mutations].copy() if cells is None else log_stray_likelihoods(soft),
        stray_listing=log_stray_listing(soft, least_calls),
        call_logits=call_logits(soft),
        call_errors=np.sqrt(1 / called + 1 / (seen - called)),
        commonness=commonness,
        origin_shares=np.maximum(sway / sway.sum(), 1 / n_mutations),
        observed=pad_columns(data.observed if cells is None else data.observed[cells], LANES),
        miscalls=data.miscalls,
        least_calls=least_calls,
        centres=data.centres,
        scales=data.scales,
        offsets=data.offsets[:, :n_mutations].copy(),
        offset_variances=data.offset_variances,
        learns_rates=data.learns_rates,
        most_doublets=data.most_doublets if cells is None else most_doublets(len(cells)),
        n_deletions=data.n_deletions,
        leaves_lose=data.leaves_lose,
        doublet_prior=data.doublet_prior,
        deletion_prior=data.deletion_prior,
        log_resolutions=gammaln(np.arange(2 * len(soft) + 2) - 0.5) - gammaln(0.5),
        log_sites=gammaln(weights + np.arange(n_mutations + 1)) - gammaln(weights),
    )
