"""Proposals that join the nodes of a panel's tree differently.

A gain on a branch and a loss on the same branch, run the other way, give the same genotypes. So where clones differ
in few mutations, several trees fit the data alike, and only moves that keep all genotypes can go between them.
Each turns over a *path*, from a node up to one of its ancestors, and derives the marks on that path anew.
"""

import math

from ....kernels.arrays import Floats
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, below, uniform
from ..resolving import NONE
from .clones import Clones, free_deletion, has_bit, has_mutation, is_under, refresh

_CARRIED, _DERIVED, _FLIPPED, _TURNED = 0.25, 0.4, 0.75, 0.92
"""Running shares of the proposals. The rest turn the whole tree."""


@inline
def _is_on_path(clones: Clones, node: int, lowest: int, highest: int) -> bool:
    return node != NONE and is_under(clones, lowest, node) and is_under(clones, node, highest)


@routine
def _is_plain(clones: Clones, lowest: int, highest: int) -> bool:
    """Whether a path's marks follow from the genotypes: each has an effect, and no node has two deletions."""
    n_mutations, plain = len(clones.deletion), True
    for mutation, deletion in enumerate(clones.deletion):
        node = clones.place[n_mutations + deletion] if n_mutations + deletion < len(clones.place) else NONE
        if _is_on_path(clones, node, lowest, highest):
            plain &= clones.n_deletions[node] == 1 and has_bit(clones.arisen, clones.parent[node], mutation)
    return plain


@routine
def _derive_marks(rng: Generator, clones: Clones, lowest: int, highest: int) -> float:
    """Give a path's nodes the genotypes of the last `refresh`. Returns the log of the Hastings ratio."""
    n_mutations, spared, node = len(clones.deletion), len(clones.n_sites) - 1, lowest
    while node != clones.parent[highest]:
        for mark in range(len(clones.place)):
            clones.place[mark] = NONE if clones.place[mark] == node else clones.place[mark]
        node = clones.parent[node]
    n_free, node = 0, lowest
    for deletion in range(spared):
        clones.n_sites[deletion] *= clones.place[n_mutations + deletion] != NONE
        n_free += clones.n_sites[deletion] == 0
    for mutation, deletion in enumerate(clones.deletion):
        clones.deletion[mutation] = deletion if clones.n_sites[deletion] else spared
    while node != clones.parent[highest]:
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
        node = clones.parent[node]
    return math.lgamma(clones.n_deletions[NONE] + 1) - math.lgamma(n_free + 1)


@routine
def propose_nodes(rng: Generator, clones: Clones, losses: bool) -> float:
    """Regraft a subtree with its marks; or, with `losses`, turn it or the whole tree to hang from another node.

    Returns the log of the Hastings ratio. Unless that is minus infinity, the clones have been refreshed.
    """
    n_nodes, order = clones.n_nodes[0], clones.order
    if n_nodes < 2:
        return -math.inf
    top, target, choice = (
        order[1 + below(rng, n_nodes - 1)],
        order[below(rng, n_nodes)],
        uniform(rng) * losses,
    )
    handle = top if choice < _FLIPPED else order[below(rng, n_nodes)]
    if choice > _TURNED:
        top, target = order[0], NONE
    elif _DERIVED <= choice < _FLIPPED:
        top = clones.parent[handle]
        target = clones.parent[top]
    elif is_under(clones, target, top) or not is_under(clones, handle, top):
        return -math.inf
    derives = choice >= _CARRIED
    if (handle == top and target == clones.parent[top]) or (derives and not _is_plain(clones, handle, top)):
        return -math.inf
    node = handle
    while target != top:
        parent = clones.parent[node]
        clones.parent[node], target, node = target, node, parent
    log_ratio = _derive_marks(rng, clones, top, handle) if derives else 0.0
    if log_ratio == -math.inf:
        return log_ratio
    refresh(clones)
    return -math.inf if derives and not _is_plain(clones, top, handle) else log_ratio


@inline
def _is_idle(clones: Clones, mutation: int, node: int) -> bool:
    """Whether the loss of the site there would change no genotype."""
    return not (has_bit(clones.arisen, node, mutation) or is_under(clones, clones.place[mutation], node))


@routine
def redraw_idle_sites(rng: Generator, clones: Clones, prior: Floats) -> None:
    """Which sites the deletions take to no effect; none loses its last. A path with such a site cannot be turned.

    `prior` has the weights of a deletion and of the sites that are spared.
    """
    n_sites, places, spared = clones.n_sites, clones.place[len(clones.deletion) :], len(clones.n_sites) - 1
    for mutation, chosen in enumerate(clones.deletion):
        if chosen == spared or (n_sites[chosen] > 1 and _is_idle(clones, mutation, places[chosen])):
            n_sites[chosen] -= 1
            total, chosen = n_sites[spared] + prior[1], spared
            for deletion, node in enumerate(places):
                if node != NONE and _is_idle(clones, mutation, node):
                    total += n_sites[deletion] + prior[0]
                    chosen = deletion if uniform(rng) * total < n_sites[deletion] + prior[0] else chosen
            clones.deletion[mutation] = chosen
            n_sites[chosen] += 1
    refresh(clones)
