"""Making and unmaking a *twig*: a branch above a few single cells, whose only mark is a deletion.

In a large tree a few cells share many dropouts by chance, and a deletion explains them about as well. Without it
they seldom have a branch to themselves, and with it they keep one. So both come at once, with the sites summed out.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, Singles, aligned_zeros, signed
from ....kernels.jit import routine
from ....kernels.rng import Generator, accept, below, uniform
from ....kernels.rough import softplus
from ....kernels.simd import exceeds, filled, fma, load, singled, store
from ....kernels.variates import log_beta, log_beta_density
from ....kernels.wide import WIDTH, lane_sum, search
from ..resolving import NONE
from ..state import move_mutation
from .data import Data
from .founding import dissolve, found
from .priors import n_losing_branches
from .tumour import Tumour, count_leaves, count_sites, draw_free_deletion, is_single, mark_path

_MOST_CELLS = 4
_SHAPES = (0.5, 10.0)
"""Of the beta distribution from which a deletion's share of the sites is proposed."""
_AFFINITY, _MOST_AFFINITY = 0.6, 30.0
"""What each dropout that it shares adds to a cell's log weight as a partner, and what all do at most."""
_MISSED, _NEVER = -0.1, -1e4
"""In log-odds."""


class TwigScratch(NamedTuple):
    members: Ints
    """The cell in hand, and its partners."""
    siblings: Ints
    running: Floats
    """The single cells that could be partners, and the running total of their weights."""
    weights: Floats
    """By cell."""
    inherited: Singles
    logits: Singles
    """By mutation: 1 if it arose above the twig, and the logit of the deletion taking its site."""


def new_twig_scratch(data: Data) -> TwigScratch:
    members, siblings = np.zeros(_MOST_CELLS, np.int64), np.zeros(data.n_cells, np.int64)
    by_mutation = aligned_zeros(2, data.calls.shape[1], dtype=np.float32)
    return TwigScratch._make([members, siblings, *np.zeros((2, data.n_cells)), *by_mutation])


@routine
def _only_deletion(tumour: Tumour, node: int) -> int:
    """The node's only mark, if that is a deletion; else `NONE`."""
    for deletion, branch in enumerate(tumour.tree.place[len(tumour.deletion) :]):
        if branch == node and tumour.tree.n_mutations[node] == 1:
            return deletion
    return NONE


@routine
def _find_twig(tumour: Tumour, cell: int, members: Ints) -> int:
    """The deletion of the cell's twig, whose members are listed; or `NONE`."""
    tree, node, count = tumour.tree, tumour.tree.parent[cell], 1
    deletion = _only_deletion(tumour, node)
    if deletion == NONE or tree.n_children[node] > _MOST_CELLS:
        return NONE
    for other in range(tree.root // 2):
        if tree.parent[other] == node and other != cell and is_single(tree, other):
            members[count], count = other, count + 1
    return deletion if count == tree.n_children[node] else NONE


@routine
def _weigh_siblings(tumour: Tumour, rows: Singles, cell: int, parent: int, scratch: TwigScratch) -> int:
    """Those that hang from the parent or from the cell's twig. Returns how many there are."""
    tree, own, count, total = tumour.tree, signed(tumour.tree.parent[cell]), 0, 0.0
    mark_path(tumour, parent, True)
    for mutation in range(len(tumour.deletion)):
        scratch.inherited[mutation] = tumour.on_path[tree.place[mutation]]
    mark_path(tumour, parent, False)
    for other in range(tree.root // 2):
        if tree.parent[other] in (parent, own) and other != cell and is_single(tree, other):
            shared = singled(filled(0.0, WIDTH))
            for block in range(len(scratch.inherited) // WIDTH):
                missed = exceeds(_MISSED, load(rows[cell], block, WIDTH)) * load(
                    scratch.inherited, block, WIDTH
                )
                shared = fma(missed, exceeds(_MISSED, load(rows[other], block, WIDTH)), shared)
            scratch.weights[other] = math.exp(min(_AFFINITY * lane_sum(shared), _MOST_AFFINITY))
            total += scratch.weights[other]
            scratch.siblings[count], scratch.running[count], count = other, total, count + 1
    return count


@routine
def _log_sites(
    tumour: Tumour, rows: Singles, members: Ints, present: int, logit: float, scratch: TwigScratch
) -> float:
    """Fill in the logits, and sum over which sites are taken."""
    tree, logits, total = tumour.tree, scratch.logits, filled(0.0, WIDTH)
    for block in range(len(logits) // WIDTH):
        gains = singled(filled(logit, WIDTH))
        for cell in members:
            gains -= load(rows[cell], block, WIDTH) * load(scratch.inherited, block, WIDTH)
        store(logits, block, gains)
    logits[len(tumour.deletion) :], spared = _NEVER, len(tree.place) - len(tumour.deletion)
    for mutation, deletion in enumerate(tumour.deletion):
        if deletion not in (spared, present) or (
            tree.place[mutation] < tree.root and tree.place[mutation] in members
        ):
            logits[mutation] = _NEVER
    for block in range(len(logits) // WIDTH):
        total += softplus(load(logits, block, WIDTH))
    return lane_sum(total)


@routine
def _make(rng: Generator, tumour: Tumour, members: Ints, logits: Singles) -> None:
    """Unless no site is drawn."""
    tree, deletion, n_taken = tumour.tree, draw_free_deletion(rng, tumour), 0
    for mutation in range(len(tumour.deletion)):
        if uniform(rng) < math.exp(-softplus(-logits[mutation])):
            tumour.deletion[mutation], n_taken = deletion, n_taken + 1
    if n_taken:
        node = found(tumour, tree.parent[members[0]], members)
        move_mutation(tree, len(tumour.deletion) + deletion, node)


@routine
def _unmake(tumour: Tumour, members: Ints, deletion: int) -> None:
    tree, node, n_mutations = tumour.tree, tumour.tree.parent[members[0]], len(tumour.deletion)
    for mutation in range(n_mutations):
        if tumour.deletion[mutation] == deletion:
            tumour.deletion[mutation] = len(tree.place) - n_mutations
    move_mutation(tree, n_mutations + deletion, tree.nowhere)
    dissolve(tree, node, members)


@routine
def _toggle(
    rng: Generator, tumour: Tumour, data: Data, rows: Singles, cell: int, scratch: TwigScratch
) -> None:
    tree, present, node = (
        tumour.tree,
        _find_twig(tumour, cell, scratch.members),
        signed(tumour.tree.parent[cell]),
    )
    exists = present != NONE
    size = signed(tree.n_children[node]) if exists else 2 + below(rng, _MOST_CELLS - 1)
    parent, members, n_free = (
        signed(tree.parent[node]) if exists else node,
        scratch.members[:size],
        signed(exists),
    )
    degree, members[0] = signed(tree.n_children[parent]) + exists * (size - 1), cell
    for branch in tree.place[data.n_mutations :]:
        n_free += branch == tree.nowhere
    n_siblings = _weigh_siblings(tumour, rows, cell, parent, scratch) if degree > size and n_free else 0
    if not n_siblings or (n_siblings + 1 == degree <= _MOST_CELLS and _only_deletion(tumour, parent) != NONE):
        return  # In the second case the parent would be a twig, from which there is no way back.
    # For the way to the twig: the chance of proposing it, and its prior.
    gain = math.log(_MOST_CELLS - 1) - math.lgamma(size)
    for index in range(1, size):
        if not exists:
            members[index] = scratch.siblings[search(scratch.running, 0, 1, n_siblings, uniform(rng))]
            if members[index] in members[:index]:
                return
        gain += math.log(scratch.running[n_siblings - 1] / scratch.weights[members[index]])
    gain += math.lgamma(size - 0.5) + math.lgamma(degree - size + 0.5) - math.lgamma(degree - 0.5)
    gain += math.log(
        n_free / math.sqrt(math.pi) / n_losing_branches(data.leaves_lose, tumour.size[tree.root])
    )

    n_taken, n_spared = count_sites(tumour, present), count_sites(tumour, data.n_deletions)
    weight, rest = data.deletion_prior[0], data.deletion_prior[1] + n_spared
    above, beneath = (
        log_beta(rng, weight + n_taken, rest) if exists else log_beta(rng, _SHAPES[0], _SHAPES[1])
    )
    gain += log_beta_density(weight, rest + n_taken, above, beneath)
    gain -= log_beta_density(_SHAPES[0], _SHAPES[1], above, beneath)
    gain += _log_sites(tumour, rows, members, present, above - beneath, scratch)
    if exists and accept(rng, -gain):
        _unmake(tumour, members, present)
    elif not exists and accept(rng, gain):
        _make(rng, tumour, members, scratch.logits)


@routine
def move_twigs(
    rng: Generator, tumour: Tumour, data: Data, rows: Singles, count: int, scratch: TwigScratch
) -> None:
    """For `count` random cells. The rows are those of the halves."""
    count_leaves(tumour.tree, tumour.tree.n_inner[0], tumour.size)
    for _ in range(count):
        cell = below(rng, data.n_cells)
        if is_single(tumour.tree, cell):
            _toggle(rng, tumour, data, rows, cell, scratch)
