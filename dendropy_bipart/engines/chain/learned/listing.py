"""Conditioning on what is listed: a site is in the matrix only if it has enough calls.

Each column's likelihood is divided by the chance that a mutation of its branch is listed. That chance is
taken from the number of leaves under the branch and the cells' mean rates; for a leaf, from its own cell's.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, signed
from ....kernels.jit import inline, routine
from .data import Data
from .priors import FN, FP, MUTATION
from .tumour import Tumour, count_leaves

LARGE = 40
"""A mutation in more leaves than this is taken to be listed."""
POINTS, WEIGHTS = (tuple(part) for part in np.polynomial.hermite_e.hermegauss(7))


class Listing(NamedTuple):
    """A *class* of branches is a cell's leaves, or at n + k the inner branches with k leaves."""

    called: Floats
    """Rates by cells: the chance of a call where the mutation is present, and where it is absent."""
    n_mutations: Floats
    logs: Floats
    """For each class, minus the log of the chance of being listed."""
    factors: Floats
    factor_logs: Floats
    """The same at the temperature in hand."""
    multipliers: Floats


def new_listing(n_cells: int) -> Listing:
    n_mutations, logs, factors, factor_logs = np.zeros((4, 3 * n_cells + 1))
    return Listing(np.zeros((2, n_cells)), n_mutations, logs, factors + 1, factor_logs, np.zeros(len(POINTS)))


@inline
def class_of(n_cells: int, leaf: int, size: int) -> int:
    """Of a branch with `size` leaves; `leaf` matters only if there is one."""
    return n_cells + size if size > 1 else leaf - n_cells if leaf >= n_cells else leaf


@routine
def count_classes(tumour: Tumour, listing: Listing) -> None:
    tree = tumour.tree
    count_leaves(tree, tree.n_inner[0], tumour.size)
    listing.n_mutations[:] = 0.0
    for mutation in range(len(tumour.deletion)):
        node = signed(tree.place[mutation])
        if node != tree.nowhere:
            listing.n_mutations[class_of(tree.root // 2, node, tumour.size[node])] += 1


@routine
def set_spread(tumour: Tumour, data: Data, rate: int, listing: Listing) -> None:
    """Prepare `set_called` to average this rate over the mutations that could have been."""
    spread = math.sqrt(data.offset_variances[rate] + tumour.spreads[rate, MUTATION] ** 2)
    for index in range(len(POINTS)):
        listing.multipliers[index] = math.exp(tumour.logits[rate] + spread * POINTS[index])


@routine
def set_called(tumour: Tumour, data: Data, rate: int, cell: int, listing: Listing) -> None:
    odds, mean = math.exp(tumour.cell_effects[rate, cell]), 0.0
    for index in range(len(POINTS)):
        product = odds * listing.multipliers[index]
        mean += WEIGHTS[index] / math.sqrt(2 * math.pi) * product / (1 + product)
    listing.called[rate, cell] = data.observed[cell] * min(1 - mean if rate == FN else mean, 1 - 1e-9)


@routine
def refresh_called(tumour: Tumour, data: Data, rate: int, listing: Listing) -> None:
    set_spread(tumour, data, rate, listing)
    for cell in range(data.n_cells):
        set_called(tumour, data, rate, cell, listing)


@inline
def log_factor(least_calls: int, silent: float, odds: float) -> float:
    """`silent` is the chance of no call, and `odds` the sum of the cells' odds of one."""
    return -math.log(max(1 - silent * (1 + odds * (least_calls - 1)), 1e-13)) if least_calls else 0.0


@inline
def false_calls(data: Data, listing: Listing) -> tuple[float, float]:
    """Among all cells but one: the chance of no false call, and the sum of the odds of one."""
    false = listing.called[FP].sum() / data.n_cells
    return math.exp((data.n_cells - 1) * math.log1p(-false)), (data.n_cells - 1) * false / (1 - false)


@routine
def log_leaf_factor(least_calls: int, hit: float, silent: float, odds: float) -> float:
    return log_factor(least_calls, silent * (1 - hit), odds + hit / (1 - hit))


@routine
def log_listing(data: Data, listing: Listing, every_class: bool) -> float:
    """What the conditioning adds to the log-likelihood. Fills `logs`, at least for classes with mutations."""
    n_cells, total = data.n_cells, 0.0
    silent, odds = false_calls(data, listing)
    for cell in range(n_cells):
        if every_class or listing.n_mutations[cell]:
            listing.logs[cell] = log_leaf_factor(data.least_calls, listing.called[FN, cell], silent, odds)
            total += listing.n_mutations[cell] * listing.logs[cell]
    hit, false = listing.called[FN].sum() / n_cells, listing.called[FP].sum() / n_cells
    silent, odds = silent * (1 - hit), odds + hit / (1 - hit)
    for size in range(2, min(LARGE, 2 * n_cells) + 1):
        if size <= n_cells:
            silent, odds = silent * (1 - hit) / (1 - false), odds + hit / (1 - hit) - false / (1 - false)
        if every_class or listing.n_mutations[n_cells + size]:
            listing.logs[n_cells + size] = log_factor(data.least_calls, silent, odds)
            total += listing.n_mutations[n_cells + size] * listing.logs[n_cells + size]
    return total


@routine
def fill_factors(tumour: Tumour, data: Data, inverse_temperature: float, listing: Listing) -> None:
    for rate in range(2):
        refresh_called(tumour, data, rate, listing)
    log_listing(data, listing, True)
    for index in range(data.n_cells + min(LARGE, 2 * data.n_cells) + 1):
        listing.factor_logs[index] = inverse_temperature * listing.logs[index]
        listing.factors[index] = math.exp(listing.factor_logs[index])
