"""Making and unmaking a deletion on a branch of its own above two single cells, with its sites summed out.

In a large tree a few cells share many dropouts by chance, and a deletion explains them about as well. Without it
they seldom have a branch to themselves, and with it they keep one. Such a *pair* can then gain and lose cells.
"""

import math

from ....kernels.arrays import Floats, Singles, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept, below, uniform
from ....kernels.rough import softplus
from ....kernels.simd import filled, load
from ....kernels.variates import log_beta, log_beta_density
from ....kernels.wide import WIDTH, lane_sum
from ..resolving import NONE
from ..state import Tree, add_node, attach, detach, drop_node, move_mutation
from .data import Data
from .tumour import Tumour, count_leaves, draw_free_deletion, mark_path

_SHAPES = (0.5, 10.0)
"""Of the beta distribution from which a deletion's share of the sites is proposed."""
_NEVER = -1e4


@inline
def _is_single(tree: Tree, node: int) -> bool:
    return bool(node < tree.root // 2 and tree.parent[node + tree.root // 2] == tree.nowhere)


@routine
def _deletion_of_pair(tumour: Tumour, cell: int) -> int:
    """That of the single cell's pair, or `NONE`."""
    tree, node = tumour.tree, signed(tumour.tree.parent[cell])
    if (
        tree.n_children[node] == 2
        and tree.n_mutations[node] == 1
        and _is_single(tree, tree.child_xor[node] ^ cell)
    ):
        for deletion, branch in enumerate(tree.place[len(tumour.deletion) :]):
            if branch == node:
                return deletion
    return NONE


@routine
def _draw_partner(rng: Generator, tree: Tree, parent: int, cell: int) -> tuple[int, int]:
    """One of the other single cells that hang from a node, and how many there are."""
    partner, count = NONE, 0
    for other in range(tree.root // 2):
        if tree.parent[other] == parent and other != cell and _is_single(tree, other):
            count += 1
            partner = partner if below(rng, count) else other
    return partner, count


@routine
def _log_sites(
    tumour: Tumour, rows: Singles, cell: int, partner: int, present: int, logit: float, logits: Floats
) -> float:
    """Fill in the logit of each site being taken, and sum over that. The path to the cells must be marked."""
    tree, spared = tumour.tree, len(tumour.tree.place) - len(tumour.deletion)
    logits[len(tumour.deletion) :] = _NEVER
    for mutation, deletion in enumerate(tumour.deletion):
        origin, loss = tree.place[mutation], rows[cell, mutation] + rows[partner, mutation]
        is_free = deletion in (spared, present) and origin != cell and origin != partner
        logits[mutation] = logit - loss * tumour.on_path[origin] if is_free else _NEVER
    total = filled(0.0, WIDTH)
    for block in range(len(logits) // WIDTH):
        total += softplus(load(logits, block, WIDTH))
    return lane_sum(total)


@routine
def _make(rng: Generator, tumour: Tumour, cell: int, partner: int, logits: Floats) -> None:
    """Unless no site is drawn."""
    tree, deletion, n_taken = tumour.tree, draw_free_deletion(rng, tumour), 0
    for mutation in range(len(tumour.deletion)):
        if uniform(rng) * (1 + math.exp(-logits[mutation])) < 1 and logits[mutation] > _NEVER:
            tumour.deletion[mutation], n_taken = deletion, n_taken + 1
    if n_taken:
        node = add_node(tree, tree.parent[cell])
        for leaf in (cell, partner):
            detach(tree, leaf)
            attach(tree, leaf, node)
        move_mutation(tree, len(tumour.deletion) + deletion, node)


@routine
def _unmake(tumour: Tumour, cell: int, partner: int, deletion: int) -> None:
    tree, node, n_mutations = tumour.tree, tumour.tree.parent[cell], len(tumour.deletion)
    for mutation in range(n_mutations):
        if tumour.deletion[mutation] == deletion:
            tumour.deletion[mutation] = len(tree.place) - n_mutations
    move_mutation(tree, n_mutations + deletion, tree.nowhere)
    for leaf in (cell, partner):
        attach(tree, leaf, tree.parent[node])
    drop_node(tree, node)


@routine
def _toggle(rng: Generator, tumour: Tumour, data: Data, rows: Singles, cell: int, logits: Floats) -> None:
    tree, present, parent = tumour.tree, _deletion_of_pair(tumour, cell), signed(tumour.tree.parent[cell])
    exists = present != NONE
    node, parent = parent, signed(tree.parent[parent]) if exists else parent
    degree, n_free = signed(tree.n_children[parent]) + exists, signed(exists)
    for branch in tree.place[data.n_mutations :]:
        n_free += branch == tree.nowhere
    partner, n_partners = _draw_partner(rng, tree, parent, cell)
    if exists:
        partner, n_partners = signed(tree.child_xor[node]) ^ cell, n_partners + 1
    if degree < 3 or not (n_partners and n_free):
        return
    n_taken = n_spared = 0
    for deletion in tumour.deletion:
        n_taken, n_spared = n_taken + (deletion == present), n_spared + (deletion == data.n_deletions)
    weight, rest = data.deletion_prior[0], data.deletion_prior[1] + n_spared
    above, beneath = (
        log_beta(rng, weight + n_taken, rest) if exists else log_beta(rng, _SHAPES[0], _SHAPES[1])
    )

    n_branches = (1 + data.leaves_lose) * tumour.size[tree.root] - 1
    gain = math.log(n_free * n_partners / (2 * degree - 3) / n_branches)
    gain += log_beta_density(weight, rest + n_taken, above, beneath)
    gain -= log_beta_density(_SHAPES[0], _SHAPES[1], above, beneath)
    mark_path(tumour, parent, True)
    gain += _log_sites(tumour, rows, cell, partner, present, above - beneath, logits)
    mark_path(tumour, parent, False)
    if exists and accept(rng, -gain):
        _unmake(tumour, cell, partner, present)
    elif not exists and accept(rng, gain):
        _make(rng, tumour, cell, partner, logits)


@routine
def move_pairs(rng: Generator, tumour: Tumour, data: Data, rows: Singles, count: int, logits: Floats) -> None:
    """For `count` random cells. The rows are those of the halves, and `logits` is overwritten."""
    count_leaves(tumour.tree, tumour.tree.n_inner[0], tumour.size)
    for _ in range(count):
        cell = below(rng, data.n_cells)
        if _is_single(tumour.tree, cell):
            _toggle(rng, tumour, data, rows, cell, logits)
