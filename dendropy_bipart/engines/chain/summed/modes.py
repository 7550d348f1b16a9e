"""Fitting distributions to the visits of all runs, for jumps to be drawn from.

A *mode* is a tree, and Student's t over some columns of its visits from which the others follow. One node's share
is what the others leave. Where that fits better, a mutation's share of signals stands for one of its logits.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Ints, Records, Singles
from ..learned.priors import FN, FP
from .holding import FREE
from .visits import (
    CELL_SPREADS,
    DOUBLET_SHARE,
    LIKELIHOOD,
    LOGITS,
    MOST_NODES,
    SHARES,
    SIGNALS,
    SLOPES,
    visit_length,
)

FREEDOM = 12.0
_MOST_TREES, _LEAST_VISITS = 80, 25
_LEAST_GAIN = 0.3
"""In entropy, for which a fit is halved."""
_UNSETTLED = 12.0
"""A visit whose log-likelihood is so far below the median of its tree's was made on the way there."""
_WIDENING, _FLATTENING = 3.0, 0.85
"""Each variance gains so many visits' worth of itself. A mode's weight is this power of its visits."""


class Modes(NamedTuple):
    """By mode."""

    centre: Floats
    """The mean visit."""
    n_columns: Ints
    columns: Ints
    """Those that are drawn."""
    filler: Ints
    """The node whose share is not drawn."""
    solved: Ints
    """By mutation, the rate that is not drawn; or `FREE`."""
    factor: Floats
    """The lower triangular root of the scale matrix."""
    running: Floats
    """The total of the weights so far."""
    log_height: Floats
    """The weight times the density at the centre."""


def _modes_dtype(n_mutations: int) -> np.dtype[Any]:
    most = LIKELIHOOD - SHARES + 2 * n_mutations
    shapes = [(visit_length(n_mutations),), (), (most,), (), (n_mutations,), (most, most), (), ()]
    kinds = [float, *[np.int64] * 4, *[float] * 3]
    return np.dtype(list(zip(Modes._fields, kinds, shapes, strict=True)))


def unpacked(modes: Records) -> Modes:
    modes = modes if modes.size else np.zeros(0, _modes_dtype(0))
    return Modes(*(np.ascontiguousarray(modes[name]) for name in Modes._fields))


def _covariance(visits: Floats) -> Floats:
    gaps = visits - visits.mean(axis=0)
    covariance = np.einsum("vi,vj->ij", gaps, gaps) / len(visits)
    return covariance + np.diag(covariance.diagonal() * _WIDENING / len(visits) + 1e-12)


def _log_volume(covariance: Floats) -> float:
    return float(np.log(np.linalg.cholesky(covariance).diagonal()).sum())


class _Fit:
    """Of some visits to one tree."""

    def __init__(self, visits: Floats, n_mutations: int, has_doublets: bool) -> None:
        self.visits, self._n_mutations, self._has_doublets = visits, n_mutations, has_doublets
        self.centre = centre = visits.mean(axis=0)
        codes, mutations = visits[0, :MOST_NODES].astype(int), np.arange(n_mutations)
        centre[:MOST_NODES], self._n_nodes = codes, np.count_nonzero(codes)
        self.filler = int(centre[SHARES:DOUBLET_SHARE].argmax())
        self._on_tree = np.bitwise_or.reduce(codes[: self._n_nodes] - 1) >> mutations & 1 == 1
        self._by_mutation = np.arange(LIKELIHOOD + 1, len(centre)).reshape(-1, n_mutations)
        self._covariance = _covariance(visits)
        self.solved = np.where(self._on_tree, self._by_mutation_means(SLOPES).argmax(axis=0), FREE)

    def _by_mutation_means(self, row: int) -> Floats:
        return self.centre[self._by_mutation[row : row + 2]]

    def columns(self) -> Ints:
        shares = SHARES + np.delete(np.arange(self._n_nodes), self.filler)
        others = np.arange(DOUBLET_SHARE if self._has_doublets else CELL_SPREADS, LIKELIHOOD)
        is_drawn = [self._on_tree & (self.solved != rate) for rate in (FN, FP)]
        is_drawn.append(~self._on_tree | (self.solved != FREE))
        return np.concatenate([shares, others, self._by_mutation[LOGITS : SIGNALS + 1][np.array(is_drawn)]])

    def covariance(self) -> Floats:
        columns = self.columns()
        return self._covariance[columns][:, columns]

    def entropy(self) -> float:
        """Over the logits, up to a constant."""
        held = np.flatnonzero(self.solved != FREE)
        slopes = self._by_mutation_means(SLOPES)[self.solved[held], held]
        return _log_volume(self.covariance()) - slopes.sum()

    def choose_solved(self) -> None:
        least = self.entropy()
        for mutation in np.flatnonzero(self._on_tree):
            best = self.solved[mutation]
            for rate in (FN + FP - best, FREE):
                self.solved[mutation] = rate
                least, best = min((least, best), (self.entropy(), rate))
            self.solved[mutation] = best

    def parts(self) -> list["_Fit"]:
        """Halved, by a share or by the spread of fn, for as long as that gains more than overfitting would."""
        self.choose_solved()
        drawn = self.visits[:, self.columns()]
        count, n_columns = drawn.shape
        best: list[Bools] = []
        least = _log_volume(self.covariance()) - n_columns**2 / count - _LEAST_GAIN
        for column in [*range(SHARES, SHARES + self._n_nodes), CELL_SPREADS] * (count > 6 * n_columns):
            is_low = self.visits[:, column] < self.centre[column]
            if not 2 * _LEAST_VISITS <= is_low.sum() <= count - 2 * _LEAST_VISITS:
                continue
            entropy = sum(
                side.mean() * (_log_volume(_covariance(drawn[side])) - 0.5 * math.log(side.mean()))
                for side in (is_low, ~is_low)
            )
            if entropy < least:
                best, least = [is_low, ~is_low], entropy
        halves = [_Fit(self.visits[side], self._n_mutations, self._has_doublets) for side in best]
        return [part for half in halves for part in half.parts()] or [self]


def fit_modes(visits: Singles, n_mutations: int, has_doublets: bool) -> Records:
    """Rows that are all 0 are no visits."""
    made = visits[visits[:, 0] > 0].astype(float)
    codes = np.ascontiguousarray(made[:, :MOST_NODES]).view(f"V{8 * MOST_NODES}")
    _, tree, counts = np.unique(codes, return_inverse=True, return_counts=True)
    fits: list[_Fit] = []
    for number in np.argsort(-counts, kind="stable")[: min(_MOST_TREES, np.sum(counts >= _LEAST_VISITS))]:
        own = made[tree.ravel() == number]
        own = own[own[:, LIKELIHOOD] > np.median(own[:, LIKELIHOOD]) - _UNSETTLED]
        fits += _Fit(own, n_mutations, has_doublets).parts()
    modes = np.zeros(len(fits), _modes_dtype(n_mutations))
    weights = np.array([len(fit.visits) for fit in fits]) ** _FLATTENING
    modes["running"] = np.cumsum(weights)
    for mode, fit, weight in zip(modes, fits, weights, strict=True):
        columns, factor = fit.columns(), np.linalg.cholesky(fit.covariance())
        count = len(columns)
        mode["centre"], mode["filler"], mode["solved"] = fit.centre, fit.filler, fit.solved
        mode["n_columns"], mode["columns"][:count], mode["factor"][:count, :count] = count, columns, factor
        height = math.lgamma((FREEDOM + count) / 2) - math.lgamma(FREEDOM / 2)
        height -= count / 2 * math.log(FREEDOM * math.pi) + np.log(factor.diagonal()).sum()
        mode["log_height"] = math.log(weight) + height
    return modes
