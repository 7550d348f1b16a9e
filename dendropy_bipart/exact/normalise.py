"""From the sums over all trees to probabilities, with a bound on their rounding error."""

import math

import numpy as np

from ..arrays import Floats
from .counting import count_trees
from .result import ExactPosterior
from .summation import MAGNITUDE, NEGLIGIBLE, Totals, Z
from .support_sums import DENOMINATOR, add_flat_nodes
from .walk import TAPE_LENGTH
from .weights import Columns, Weights

_UNIT = 2.0**-53
_SMALLEST = 1e-200
"""Below this, terms that underflowed could show in a probability's digits, so it is given as 0."""


def error_bound(n_cells: int, n_mutations: int, cancellation: float, *, careful: bool) -> float:
    """Bound the absolute error of every f and support, given the sum of |terms| over Z.

    A term goes through at most n roundings for each mutation, and 2 * TAPE_LENGTH more on its way into
    a total; careful arithmetic leaves only errors of second order. Cancellation multiplies these, and
    they enter Z once and a numerator at most twice. It does not multiply the weights' own errors, 5
    units at most, since Z and every numerator are sums of products of weights with no minus sign.
    """
    trees = count_trees(n_cells)
    relative = 1.01 * _UNIT * ((n_mutations + 1) * n_cells + 2 * TAPE_LENGTH + 32)
    relative = (16 * relative**2 if careful else relative) + 8 * trees * (_UNIT**2 + NEGLIGIBLE)
    drift = relative * cancellation
    return 3 * drift / (1 - drift) + (3 * n_mutations + 16) * _UNIT if 0 < drift < 0.25 else 1.0


def normalise(totals: Totals, columns: Columns, weights: Weights, tolerance: float) -> ExactPosterior:
    n_cells = len(columns.log_odds)
    z = float(totals.scalars[Z].sum())
    masks = np.arange(2**n_cells)
    trivial = (np.bitwise_count(masks) < 2) | (masks == masks[-1])
    probability = _probabilities(totals, weights, trivial, z)[:, : len(columns.counts)]
    support = totals.support.copy()
    add_flat_nodes(totals.flat, np.zeros(len(masks), np.int64), support)
    # The chance that some mutation seeds a clade lies between the largest f and their sum. Those keep
    # their relative accuracy, so they give a tiny support its right order of magnitude.
    most = np.minimum(np.einsum("sc,c->s", probability, columns.counts), 1.0)
    clipped = np.clip(support.sum(axis=1) / DENOMINATOR / z, probability.max(axis=1), most)
    careful = len(weights.exponents) == len(weights.values)
    cancellation = float(totals.scalars[MAGNITUDE].sum()) / z
    mantissa, exponent = math.frexp(abs(z))
    return ExactPosterior(
        n_cells=n_cells,
        masks=masks,
        probability=probability,
        column=columns.of_mutation,
        support=np.where(trivial, np.nan, clipped),
        log_z=min(
            0.0, math.log(mantissa) + float(exponent + totals.scale[0]) * math.log(2) + columns.log_scale
        ),
        error_bound=error_bound(n_cells, len(columns.of_mutation), cancellation, careful=careful),
        tolerance=tolerance,
    )


def _probabilities(totals: Totals, weights: Weights, trivial: np.ndarray, z: float) -> Floats:
    n_blocks, n_rows, width = weights.values.shape
    rows = np.where(trivial, n_rows - 1, np.arange(n_rows - 1))
    probability = np.empty((n_rows - 1, n_blocks, width))
    for block in range(n_blocks):
        share = weights.values[block, :-1] * (totals.table[block].sum(axis=1)[rows] / z)
        if block < len(weights.exponents):
            share *= np.exp2(weights.exponents[block, :-1] - weights.exponents[block, rows])
        probability[:, block] = np.where(share < _SMALLEST, 0.0, np.minimum(share, 1.0))
    return probability.reshape(n_rows - 1, -1)
