"""Proposals that join the nodes of a panel's tree differently.

A gain on a branch and a loss on the same branch, run the other way, give the same genotypes. So where clones differ
in few mutations, several trees fit the data alike, and only moves that keep all genotypes can go between them.
"""

import math

from ....kernels.jit import routine
from ....kernels.rng import Generator, below, uniform
from ..resolving import NONE
from .clones import Clones, free_deletion, has_bit, has_mutation, is_under


@routine
def _is_plain(clones: Clones) -> bool:
    """Whether the marks follow from the genotypes: each loss is below its origin, and no node has two deletions."""
    n_mutations, plain = len(clones.deletion), True
    for mutation, deletion in enumerate(clones.deletion):
        if n_mutations + deletion < len(clones.place):
            node = clones.place[n_mutations + deletion]
            plain &= clones.n_deletions[node] == 1 and has_bit(clones.arisen, clones.parent[node], mutation)
    return plain


@routine
def _derive_marks(rng: Generator, clones: Clones) -> float:
    """Give the nodes the genotypes of the last `refresh`. Returns the log of the Hastings ratio."""
    n_mutations, spared = len(clones.deletion), len(clones.n_sites) - 1
    n_free = spared
    log_ratio = math.lgamma(clones.n_deletions[NONE] + 1)
    clones.place[:] = NONE
    clones.deletion[:] = spared
    clones.n_sites[:] = 0
    for node in clones.order[: clones.n_nodes[0]]:
        deletion = NONE
        for mutation in range(n_mutations):
            has = has_mutation(clones, node, mutation)
            if has == has_mutation(clones, clones.parent[node], mutation):
                continue
            if has and clones.place[mutation] == NONE:
                clones.place[mutation] = node
                continue
            if has or clones.deletion[mutation] != spared or (deletion == NONE and not n_free):
                return -math.inf
            if deletion == NONE:
                deletion, n_free = free_deletion(clones, below(rng, n_free)), n_free - 1
                clones.place[n_mutations + deletion], clones.n_sites[deletion] = node, 1
            clones.deletion[mutation] = deletion
    return log_ratio - math.lgamma(n_free + 1)


@routine
def propose_nodes(rng: Generator, clones: Clones, losses: bool) -> float:
    """Regraft a subtree with its marks; or, with `losses`, turn it or the whole tree to hang from another node.

    Returns the log of the Hastings ratio.
    """
    n_nodes, order = clones.n_nodes[0], clones.order
    if n_nodes < 2:
        return -math.inf
    top, target, choice = (
        order[1 + below(rng, n_nodes - 1)],
        order[below(rng, n_nodes)],
        uniform(rng) * losses,
    )
    handle = top if choice < 0.6 else order[below(rng, n_nodes)]
    if choice > 0.9:
        top, target = order[0], NONE
    elif is_under(clones, target, top) or not is_under(clones, handle, top):
        return -math.inf
    if (handle == top and target == clones.parent[top]) or (choice > 0.35 and not _is_plain(clones)):
        return -math.inf
    while target != top:
        parent = clones.parent[handle]
        clones.parent[handle], target, handle = target, handle, parent
    return _derive_marks(rng, clones) if choice > 0.35 else 0.0
