"""Making and unmaking a *bridge*: a doublet that lets one cell be the sister of two others.

Its second half pairs with a clade beside its first, under mutations that would else have arisen on the branch above
both and dropped out of the rest. Neither that half nor those mutations can leave alone, so they come and go together.
That branch is the *top*, and the clade is the *sister*.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Ints, Singles, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept, below, uniform
from ....kernels.rough import softplus
from ..resolving import NONE
from ..state import add_node, attach, detach, drop_node, move_mutation
from .data import Data
from .doublets import log_rising, log_single_odds
from .listing import Listing
from .placement import upholds_deletion
from .priors import INNER
from .tumour import Tumour, count_leaves, is_single, kind_of, mark_path

_MOST_LEAVES = 16
"""Under the top. In a larger clade a doublet is seldom in doubt."""
_OUTSIDE, _LOSES, _KEEPS = range(3)


class BridgeScratch(NamedTuple):
    sides: Ints
    """By node: what becomes of a mutation that goes down to the pair."""
    losers: Ints
    descends: Bools
    """By mutation."""


def new_bridge_scratch(tumour: Tumour) -> BridgeScratch:
    sides, losers = np.zeros(tumour.tree.nowhere + 1, np.int64), np.zeros(_MOST_LEAVES, np.int64)
    return BridgeScratch(sides, losers, np.zeros(len(tumour.deletion), bool))


@inline
def _is_small(tumour: Tumour, top: int, n_leaving: int) -> bool:
    return bool(top != tumour.tree.root and tumour.size[top] - n_leaving <= _MOST_LEAVES)


@routine
def _climb(tumour: Tumour, cell: int, top: int) -> tuple[int, int]:
    """The child of `top` that holds the cell, and the steps up to that. `NONE` if a deletion is on the way."""
    tree, node, steps = tumour.tree, cell, 0
    while node != tree.root and node not in tree.place[len(tumour.deletion) :]:
        if tree.parent[node] == top:
            return node, steps
        node, steps = signed(tree.parent[node]), steps + 1
    return NONE, 0


@routine
def _draw_sister(rng: Generator, tumour: Tumour, top: int, own: int) -> int:
    """Any child of `top` but `own`."""
    tree, rest, index = tumour.tree, below(rng, tumour.tree.n_children[top] - 1), 0
    while rest >= 0:
        node = index if index < tree.root else signed(tree.order[index - tree.root + 1])
        rest, index = rest - (node != own and tree.parent[node] == top), index + 1
    return node


@routine
def _list_losers(tumour: Tumour, cell: int, top: int, sister: int, scratch: BridgeScratch) -> int:
    """The other cells with a half under `top` and none under `sister`. Returns how many there are."""
    tree, sides, n_cells, count = tumour.tree, scratch.sides, tumour.tree.root // 2, 0
    for node in tree.order[1 : tree.n_inner[0]]:
        sides[node] = _KEEPS if node == sister else _LOSES if node == top else sides[tree.parent[node]]
    for other in range(n_cells):
        side = max(sides[tree.parent[other]], sides[tree.parent[other + n_cells]])
        if side == _LOSES and other not in (cell, sister, sister - n_cells):
            scratch.losers[count], count = other, count + 1
    return count


@routine
def _log_marks(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    rows: Singles,
    cell: int,
    sister: int,
    draws: bool,
    listing: Listing,
    scratch: BridgeScratch,
) -> float:
    """What the bridge gains by the mutations, over the chance of proposing those that descend.

    It `draws` them, or else they are given.
    """
    tree, size, logs = tumour.tree, tumour.size, listing.factor_logs[data.n_cells :]
    top, total, n_held, n_descending = signed(tree.parent[sister]), 0.0, 0, 0
    losers = scratch.losers[: _list_losers(tumour, cell, top, sister, scratch)]
    mark_path(tumour, top, True)
    for mutation, node in enumerate(tree.place[: data.n_mutations]):
        scratch.descends[mutation] &= not draws
        if not tumour.on_path[node]:
            continue
        total, n_held = total + logs[size[node] + 1] - logs[size[node]], n_held + (node == top)
        if node == top and tumour.deletion[mutation] == data.n_deletions:
            gain = logs[size[sister] + 1] - logs[size[top] + 1]
            for other in losers:
                gain -= rows[other, mutation]
            softened = softplus(gain)
            if draws:
                scratch.descends[mutation] = uniform(rng) >= math.exp(-softened)
            total, n_descending = total + softened, n_descending + scratch.descends[mutation]
    mark_path(tumour, top, False)
    if not 0 < n_descending < tree.n_mutations[top]:
        return -math.inf
    above = tumour.concentrations[kind_of(tree, size, top)]
    total += log_rising(tumour.concentrations[INNER], n_descending)
    return total - log_rising(above + n_held - n_descending, n_descending)


@routine
def _make(tumour: Tumour, second: int, sister: int, descends: Bools) -> None:
    tree = tumour.tree
    pair = signed(add_node(tree, tree.parent[sister]))
    detach(tree, sister)
    attach(tree, sister, pair)
    attach(tree, second, pair)
    for mutation in range(len(descends)):
        if descends[mutation]:
            move_mutation(tree, mutation, pair)
    count_leaves(tree, tree.n_inner[0], tumour.size)


@routine
def _unmake(tumour: Tumour, data: Data, second: int, descends: Bools) -> int:
    """Returns the sister, or `NONE` and changes nothing if the half is in no such pair."""
    tree, pair = tumour.tree, signed(tumour.tree.parent[second])
    if pair == tree.root or tree.n_children[pair] > 2 or tree.n_mutations[second]:
        return NONE
    top, sister = signed(tree.parent[pair]), signed(tree.child_xor[pair]) ^ second
    for mutation in range(data.n_mutations):
        descends[mutation] = tree.place[mutation] == pair and tumour.deletion[mutation] == data.n_deletions
    own = _climb(tumour, second - data.n_cells, top)[0]
    if own in (NONE, pair) or not _is_small(tumour, top, 1) or descends.sum() < tree.n_mutations[pair]:
        return NONE
    for mutation in range(data.n_mutations):
        if descends[mutation]:
            move_mutation(tree, mutation, top)
    attach(tree, sister, top)
    drop_node(tree, pair)
    tree.parent[second] = tree.nowhere
    count_leaves(tree, tree.n_inner[0], tumour.size)
    return sister


@routine
def _toggle(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    rows: Singles,
    cell: int,
    tried: float,
    listing: Listing,
    scratch: BridgeScratch,
) -> None:
    """A bridge that exists is unmade first, and made again if it is to stay."""
    tree, second, exists = tumour.tree, cell + data.n_cells, not is_single(tumour.tree, cell)
    if exists:
        sister = _unmake(tumour, data, second, scratch.descends)
        if sister == NONE:
            return
        top = signed(tree.parent[sister])
    else:
        top = signed(tree.parent[cell])
        while top != tree.root and uniform(rng) < 0.5:
            top = signed(tree.parent[top])
        if not _is_small(tumour, top, 0) or tree.n_mutations[top] < 2:
            return
    (own, steps), n_doublets = _climb(tumour, cell, top), tumour.size[tree.root] - data.n_cells
    if not exists:
        if own == NONE or n_doublets >= data.most_doublets:
            return
        sister = _draw_sister(rng, tumour, top, own)
    gain = _log_marks(rng, tumour, data, rows, cell, sister, not exists, listing, scratch)
    gain += math.log((tree.n_children[top] - 1) / tried) + (steps + 1) * math.log(2)
    gain -= log_single_odds(tumour, data, n_doublets)
    changes = accept(rng, -gain if exists else gain)
    if changes and not (exists or data.leaves_lose):
        changes = not upholds_deletion(tumour, cell)
    if changes != exists:
        _make(tumour, second, sister, scratch.descends)


@routine
def move_bridges(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    rows: Singles,
    tried: float,
    listing: Listing,
    scratch: BridgeScratch,
) -> None:
    """For each doublet, and for each single cell with probability `tried`. The rows are those of whole cells."""
    count_leaves(tumour.tree, tumour.tree.n_inner[0], tumour.size)
    for cell in range(data.n_cells if tried else 0):
        if not is_single(tumour.tree, cell) or uniform(rng) < tried:
            _toggle(rng, tumour, data, rows, cell, tried, listing, scratch)
