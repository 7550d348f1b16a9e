"""Proposing a new place for some marks while the cells are summed out.

A loss or a tiny clone that the data hardly need is seldom accepted, and would then last until it happened to be
chosen. So such marks are chosen more often, and mostly offered the place that undoes them.
"""

import math

from ....kernels.arrays import Floats
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, below, uniform
from ..panel.clones import Clones, free_deletion, free_node, has_mutation, refresh
from ..panel.marks import COMPANY, ORIGIN, SITE, MarkScratch, dissolve, draw_share, is_bare, take
from ..resolving import NONE

_SPARED, _STRAY, _NEARBY = 0.6, 0.1, 0.5
"""The shares of the proposals for a deleted site, for a mutation on the tree, and for marks whose node dissolves."""
_FOUNDING = 0.6
"""That of the others, which go to any node."""
_FRACTION_SCALE = 2.5
"""Of the logistic distribution of a new node's logit."""
_TINY, _USUAL = 0.03, 1 / 3


@routine
def chance_of_trying(clones: Clones, kind: int, mutation: int, shares: Floats) -> float:
    if kind != ORIGIN:
        return _USUAL if kind == SITE and clones.deletion[mutation] == len(clones.n_sites) - 1 else 1.0
    node = clones.place[mutation]
    if node == NONE or node == clones.order[0] or clones.n_mutations[node] + clones.n_deletions[node] > 1:
        return _USUAL
    return 1.0 if min(shares[node], shares[clones.parent[node]]) < _TINY else _USUAL


@inline
def _shares_from(kind: int, source: int, was_founded: bool) -> tuple[float, float]:
    """Of the proposals that leave the tree, and of those that go to the node `source` or a child of it."""
    leaving = 0.0 if source == NONE or kind == COMPANY else _SPARED if kind == SITE else _STRAY
    return leaving, _NEARBY * (was_founded and kind != SITE)


@routine
def _draw_place(
    rng: Generator, clones: Clones, kind: int, source: int, was_founded: bool
) -> tuple[int, bool]:
    """A node, and whether a new one is founded under it."""
    (leaving, nearby), choice = _shares_from(kind, source, was_founded), uniform(rng)
    if choice < leaving:
        return NONE, False
    if choice >= leaving + nearby:
        return clones.order[below(rng, clones.n_nodes[0])], uniform(rng) < _FOUNDING
    node = clones.first_child[source]
    for _ in range(below(rng, 1 + clones.n_children[source])):
        node = clones.next_sibling[node]
    return source if node == NONE else node, False


@routine
def _log_place(clones: Clones, kind: int, source: int, was_founded: bool, node: int, founds: bool) -> float:
    """The chance that `_draw_place` gives it."""
    leaving, nearby = _shares_from(kind, source, was_founded)
    if node == NONE:
        return math.log(leaving)
    chance = (1 - leaving - nearby) * (_FOUNDING if founds else 1 - _FOUNDING) / clones.n_nodes[0]
    if nearby and not founds and source in (node, clones.parent[node]):
        chance += nearby / (1 + clones.n_children[source])
    return math.log(chance)


@routine
def _log_company(clones: Clones, kind: int, node: int, founds: bool, is_new: bool, log_left: float) -> float:
    """The chance of a site's deletion, which may be new; else one over that of leaving the node's marks behind."""
    if node == NONE:
        return 0.0
    n_mutations, n_deletions = (0, 0) if founds else (clones.n_mutations[node], clones.n_deletions[node])
    if kind == SITE:
        return -math.log((n_deletions + 1) * (clones.n_deletions[NONE] if is_new else 1))
    return -(n_mutations + n_deletions) * log_left


@routine
def _log_share_density(whole: float, logit: float) -> float:
    """Of a new node's share, which has this logit within the `whole` that it divides with its parent."""
    score = -abs(logit)
    total = score / _FRACTION_SCALE - 2 * math.log1p(math.exp(score / _FRACTION_SCALE))
    return total - math.log(_FRACTION_SCALE * whole) - score + 2 * math.log1p(math.exp(score))


@routine
def _log_joining(clones: Clones, node: int, joining: float, scratch: MarkScratch) -> float:
    """The chance of the children that join a new node under this one."""
    chance = 1.0
    for child in clones.order[: clones.n_nodes[0]]:
        if clones.parent[child] == node:
            chance *= joining if scratch.splits.joins[child] else 1 - joining
    return math.log(chance)


@routine
def _choose_deletion(rng: Generator, clones: Clones, node: int) -> int:
    """Any of the node's, or one that has no site. `NONE` if there is none of those left."""
    n_mutations, rest = len(clones.deletion), below(rng, 1 if node == NONE else 1 + clones.n_deletions[node])
    for deletion in range(len(clones.n_sites) - 1 if rest else 0):
        rest -= clones.place[n_mutations + deletion] == node
        if not rest:
            return deletion
    return free_deletion(clones, below(rng, clones.n_deletions[NONE])) if clones.n_deletions[NONE] else NONE


@routine
def shift_marks(
    rng: Generator,
    clones: Clones,
    kind: int,
    mutation: int,
    sizes: bool,
    shares: Floats,
    scratch: MarkScratch,
) -> tuple[float, bool, int]:
    """Take marks off the tree as `move_marks` does, and put them back at random.

    If the mutation `sizes` nodes, it also returns whether one was dissolved, and which was founded. Their shares
    then have no part in the ratio, and the new one is still to be solved for.
    """
    company, joining, deletion = draw_share(rng, kind), 0.05 + 0.45 * below(rng, 3), clones.deletion[mutation]
    if kind == COMPANY and clones.place[mutation] == NONE:
        return -math.inf, False, NONE
    old, log_left, log_ratio = take(rng, clones, kind, mutation, company, scratch), math.log1p(-company), 0.0
    was_founded = is_bare(clones, old)
    if was_founded:
        parent = clones.parent[old]
        if sizes and has_mutation(clones, old, mutation) == has_mutation(clones, parent, mutation):
            return -math.inf, False, NONE
        if not sizes:
            log_ratio = _log_share_density(
                shares[parent] + shares[old], math.log(shares[old] / shares[parent])
            )
        dissolve(clones, old, scratch.splits)
        shares[parent], old = shares[parent] + shares[old], parent
    refresh(clones)
    log_ratio += _log_company(clones, kind, old, was_founded, not clones.n_sites[deletion], log_left)
    if was_founded:
        log_ratio += _log_joining(clones, old, joining, scratch)

    node, founds = _draw_place(rng, clones, kind, old, was_founded)
    log_ratio += _log_place(clones, kind, node, founds, old, was_founded)
    log_ratio -= _log_place(clones, kind, old, was_founded, node, founds)
    if kind == SITE and node != NONE:
        deletion = _choose_deletion(rng, clones, NONE if founds else node)
        if deletion == NONE or (sizes and founds and not has_mutation(clones, node, mutation)):
            return -math.inf, False, NONE
    log_ratio -= _log_company(clones, kind, node, founds, not clones.n_sites[deletion], log_left)
    if founds:
        draw, parent, node = uniform(rng) + 2.0**-54, node, free_node(clones)
        logit, whole = _FRACTION_SCALE * math.log(draw / (1 + 2.0**-52 - draw)), shares[parent]
        for child in clones.order[: clones.n_nodes[0]]:
            scratch.splits.joins[child] = clones.parent[child] == parent and uniform(rng) < joining
        log_ratio -= _log_joining(clones, parent, joining, scratch)
        log_ratio -= 0.0 if sizes else _log_share_density(whole, logit)
        for child in clones.order[: clones.n_nodes[0]]:
            clones.parent[child] = node if scratch.splits.joins[child] else clones.parent[child]
        clones.parent[node] = parent
        shares[node], shares[parent] = whole / (1 + math.exp(-logit)), whole / (1 + math.exp(logit))
    if kind == SITE and node != NONE:
        clones.deletion[mutation], clones.place[len(clones.deletion) + deletion] = deletion, node
    for mark in range(len(clones.place)):
        clones.place[mark] = node if scratch.taken[mark] else clones.place[mark]
    return log_ratio, sizes and was_founded, node if sizes and founds else NONE
