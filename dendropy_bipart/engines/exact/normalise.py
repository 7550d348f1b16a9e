"""From the sums over the trees to probabilities, with a bound on their error."""

import math

import numpy as np

from ...kernels.arrays import Floats, Ints
from .result import ExactPosterior
from .summation import NEGLIGIBLE
from .support_sums import DENOMINATOR, add_flat_nodes
from .totals import MAGNITUDE, Totals, Z
from .walk import TAPE_LENGTH
from .weights import Columns, Weights, fill_rows, trivial_masks, with_rows

_UNIT = 2.0**-53
_SMALLEST = 1e-200
"""Below this, terms that underflowed could show in a probability's digits, so it is given as 0."""


def rounding_drift(
    n_cells: int, n_mutations: int, n_terms: float, cancellation: float, *, careful: bool
) -> float:
    """Bound the relative rounding error of Z, given the sum of |terms| over Z.

    A term goes through at most n roundings for each mutation, and 2 * TAPE_LENGTH more on its way into
    a total; careful arithmetic leaves only errors of second order.
    """
    relative = 1.01 * _UNIT * ((n_mutations + 1) * n_cells + 2 * TAPE_LENGTH + 32)
    sums = 8 * n_terms * (_UNIT**2 + NEGLIGIBLE)
    return ((16 * relative**2 if careful else relative) + sums) * cancellation


def normalise(
    totals: Totals, columns: Columns, weights: Weights, log_dropped: float, tolerance: float
) -> ExactPosterior:
    """`log_dropped` is the log of the sum of the dropped bounds, in the scale of the weights."""
    n_cells, n_mutations = len(columns.log_odds), len(columns.of_mutation)
    magnitude = float(totals.scalars[MAGNITUDE].sum())
    z = max(float(totals.scalars[Z].sum()), 1e-30 * magnitude, 1e-300)  # A failed pass may sum to 0 or less.
    mantissa, exponent = math.frexp(z)
    log_z = math.log(mantissa) + float(exponent + totals.scale[0]) * math.log(2)
    careful = len(weights.exponents) == len(weights.values)
    n_terms = totals.n_terms[0] + len(totals.sets)
    drift = rounding_drift(n_cells, n_mutations, n_terms, magnitude / z, careful=careful)
    dropped = math.exp(min(log_dropped - log_z, 0.0))
    # Rounding enters Z once, a numerator at most twice, and the nudge below once; pruning enters Z and a
    # numerator once each. The weights' own errors, 5 units at most, are not multiplied by cancellation,
    # since Z and every numerator are sums of products of weights with no minus sign.
    sound = 1 - drift - dropped
    bound = (4 * drift + 2 * dropped) / sound + (3 * n_mutations + 16) * _UNIT if sound > 0.01 else 1.0

    trivial, held = trivial_masks(n_cells), totals.row_of[:-1] >= 0
    masks = np.union1d(totals.sets[held], trivial)
    clades = np.searchsorted(masks, totals.sets[held])
    rows, sums = np.full(len(masks), totals.row_of[-1]), np.zeros((len(masks), 2))
    rows[clades], sums[clades] = totals.row_of[:-1][held], totals.support[held]
    probability = _probabilities(totals, weights, masks, rows, z)[:, : len(columns.counts)]
    add_flat_nodes(totals.sets, totals.flat, masks, sums)
    support = sums.sum(axis=1) / DENOMINATOR / z
    # The chance that some mutation seeds a clade lies between the largest f and their sum. Those keep
    # their relative accuracy, so a nudge towards them gives a tiny support its right order of magnitude.
    nudged = np.clip(support, probability.max(axis=1), np.einsum("sc,c->s", probability, columns.counts))
    support = np.clip(np.clip(nudged, support - drift, support + drift), 0.0, 1.0)
    return ExactPosterior(
        n_cells=n_cells,
        masks=masks,
        probability=probability,
        column=columns.of_mutation,
        support=np.where(np.isin(masks, trivial), np.nan, support),
        log_z=min(0.0, log_z + columns.log_scale),
        error_bound=min(bound, 1.0),
        tolerance=tolerance,
        dropped_bound=2 * dropped / max(sound, 0.01),
    )


def _probabilities(totals: Totals, weights: Weights, masks: Ints, rows: Ints, z: float) -> Floats:
    weights, trivial = with_rows(weights, len(masks) + 1), rows == totals.row_of[-1]
    fill_rows(weights, masks)
    n_blocks, _, width = weights.values.shape
    probability = np.empty((len(masks), n_blocks, width))
    for block in range(n_blocks):
        share = weights.values[block, 1:] * (totals.table[block, rows].sum(axis=1) / z)
        if block < len(weights.exponents):  # The trivial clades' row is in the units of their summed weight.
            share[trivial] *= np.exp2(weights.exponents[block, 1:][trivial] - weights.exponents[block, 0])
        probability[:, block] = np.where(share < _SMALLEST, 0.0, np.minimum(share, 1.0))
    return probability.reshape(len(masks), -1)
