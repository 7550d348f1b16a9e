"""The prior of a panel's tree, shares and rates while the cells are summed out.

Given the nodes' shares of the leaves and the share of doublets, cells are independent, but for what depends on the
exact counts: that no node is empty, that one cell makes a leaf, and the listing. This takes a smooth *stand-in*
for that.
"""

import math

from ....kernels.arrays import Floats
from ....kernels.jit import inline, routine
from ..learned.concentrations import log_normaliser
from ..learned.priors import CELL, INNER, TRUNK, log_spread_prior
from ..panel.data import PanelData
from ..panel.panel import Panel
from ..panel.prior import Prior, log_off_nodes
from ..resolving import NONE
from .levels import Levels, log_levels
from .mixture import DOUBLETS

_AMPLE = 12.0
"""A node that expects so many cells is sure to get two."""
_LEAF = 0.3
"""About the weight of a leaf's mutations over that of an inner branch's."""


@inline
def n_leaves_of(data: PanelData, shares: Floats) -> int:
    return int(data.n_cells * (1 + shares[DOUBLETS]))


@inline
def _log_filling(size: float, weight_of_one: float) -> float:
    """About the chance that a node which expects `size` cells gets two or more, or else one, which has a weight."""
    several = size * size * (0.5 + size / 6 * (1 + size / 4 * (1 + size / 5)))
    return math.log((weight_of_one * size + several) / (1 + size + several))


@routine
def log_stand_in(panel: Panel, data: PanelData, prior: Prior, shares: Floats) -> float:
    clones, n_leaves = panel.clones, n_leaves_of(data, shares)
    if n_leaves > data.n_cells + data.most_doublets:
        return -math.inf
    total = log_off_nodes(clones, data, prior, n_leaves) + (clones.n_nodes[0] - 1) / 2 * math.log(n_leaves)
    for node in clones.order[: clones.n_nodes[0]]:
        is_root, size = clones.parent[node] == NONE, data.n_cells * shares[node]
        if not (size > 0 and (is_root or clones.n_mutations[node] or clones.n_deletions[node])):
            return -math.inf
        total += prior.log_rising[TRUNK if is_root else INNER, clones.n_mutations[node]]
        if size < _AMPLE and clones.n_children[node] < 2:
            total += _log_filling(
                size, 1.0 if clones.n_children[node] else _LEAF * (clones.n_deletions[node] == 0)
            )
    return total + log_normaliser(panel.concentrations, n_leaves, data.n_mutations)


@routine
def log_prior_of(panel: Panel, data: PanelData, prior: Prior, shares: Floats, levels: Levels) -> float:
    """All of it but the concentrations' own, with the levels summed out."""
    clones, total = panel.clones, log_stand_in(panel, data, prior, shares)
    if total == -math.inf:
        return total
    for node in clones.order[: clones.n_nodes[0]]:
        total += (clones.n_children[node] - 1.5) * math.log(shares[node]) - math.log(math.pi) / 2
    if shares[DOUBLETS]:
        total += (data.doublet_prior[0] - 1) * math.log(shares[DOUBLETS])
        total += (data.doublet_prior[1] - 1) * math.log1p(-shares[DOUBLETS])
    for mutation in range(data.n_mutations):
        total += data.stray_listing[mutation] if clones.place[mutation] == NONE else 0.0
    for rate in range(2 * data.learns_rates):
        total += log_spread_prior(panel.spreads[rate, CELL]) + log_levels(panel, data, rate, levels)
    return total
