"""Conditioning on what is listed: a site is in the matrix only if it has enough calls.

Each column's likelihood is divided by the chance that a mutation of its branch is listed. That chance is
taken from the number of leaves under the branch and the cells' mean rates; for a leaf, from its own cell's.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, signed
from ....kernels.jit import inline, routine
from ....kernels.lanes import LANES, lane_sum
from ....kernels.rough import rough_exp
from ....kernels.simd import filled, fma, load, minimum, store
from .data import Data
from .listed import LARGE, WEIGHTS, fill_clade_factors, fill_multipliers, log_leaf_factor
from .priors import FN, MUTATION, greatest_odds
from .tumour import Tumour, count_leaves


class Listing(NamedTuple):
    """A *class* of branches is a cell's leaves, or at n + k the inner branches with k leaves."""

    hits: Floats
    """Each cell's chance of a call where the mutation is present."""
    false: Floats
    mean_false: Floats
    """That where it is absent, at each of the `POINTS`; and the mean of all cells."""
    in_others: Floats
    """What `fill_clade_factors` last returned."""
    n_mutations: Floats
    logs: Floats
    """For each class, minus the log of the chance of being listed."""
    factors: Floats
    factor_logs: Floats
    """The same at the temperature in hand."""
    multipliers: Floats


def new_listing(n_cells: int) -> Listing:
    n_mutations, logs, factors, factor_logs = np.zeros((4, 3 * n_cells + 1))
    hits, false, (mean_false, multipliers) = (
        np.zeros(n_cells),
        np.zeros((n_cells, LANES)),
        np.zeros((2, LANES)),
    )
    return Listing(
        hits, false, mean_false, np.zeros(2), n_mutations, logs, factors + 1, factor_logs, multipliers
    )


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
    variance = data.offset_variances[rate] + tumour.spreads[rate, MUTATION] ** 2
    fill_multipliers(tumour.logits[rate], variance, listing.multipliers)


@routine
def set_called(tumour: Tumour, data: Data, rate: int, cell: int, listing: Listing) -> None:
    odds = load(listing.multipliers, 0, LANES) * rough_exp(tumour.cell_effects[rate, cell])
    odds = minimum(odds, greatest_odds(rate, data.learns_rates))
    if rate == FN:
        hit = lane_sum(load(WEIGHTS, 0, LANES) / (odds + 1.0))
        listing.hits[cell] = data.observed[cell] * min(hit, 1 - 1e-9)
    else:
        store(listing.false, cell, odds / (odds + 1.0) * data.observed[cell])


@routine
def refresh_called(tumour: Tumour, data: Data, rate: int, listing: Listing) -> None:
    set_spread(tumour, data, rate, listing)
    for cell in range(data.n_cells):
        set_called(tumour, data, rate, cell, listing)


@routine
def log_listing(data: Data, listing: Listing, every_class: bool) -> float:
    """What the conditioning adds to the log-likelihood. Fills `logs`, at least for classes with mutations."""
    n_cells, counts, logs, miscalls = data.n_cells, listing.n_mutations, listing.logs, data.miscalls[0]
    if not data.least_calls:
        return 0.0
    false, wanted, stop = filled(0.0, LANES), 0, n_cells + min(LARGE, 2 * n_cells) + 1
    for cell in range(n_cells):
        false += load(listing.false, cell, LANES)
    store(listing.mean_false, 0, fma(false, (1 - miscalls) / n_cells, miscalls))
    for size, count in enumerate(counts[n_cells:stop]):
        wanted |= signed(every_class or count > 0) << size
    silent, odds = listing.in_others[0], listing.in_others[1] = fill_clade_factors(
        data.least_calls,
        n_cells,
        listing.hits.sum() / n_cells,
        listing.mean_false,
        wanted,
        logs[n_cells:stop],
    )
    for cell in range(n_cells):
        if every_class or counts[cell]:
            logs[cell] = log_leaf_factor(data.least_calls, listing.hits[cell], silent, odds)
    total = 0.0
    for index in range(stop):
        total += counts[index] * logs[index]
    return total


@routine
def fill_factors(tumour: Tumour, data: Data, inverse_temperature: float, listing: Listing) -> None:
    for rate in range(2):
        refresh_called(tumour, data, rate, listing)
    log_listing(data, listing, True)
    for index in range(data.n_cells + min(LARGE, 2 * data.n_cells) + 1):
        listing.factor_logs[index] = inverse_temperature * listing.logs[index]
        listing.factors[index] = math.exp(listing.factor_logs[index])
