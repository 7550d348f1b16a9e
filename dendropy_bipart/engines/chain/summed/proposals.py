"""Proposals for the tree, its shares and the rates while the cells are summed out. Each returns its log ratio."""

import math

from ....kernels.arrays import Floats
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, below, uniform
from ....kernels.variates import normal
from ..learned.priors import CELL
from ..panel.clones import Clones, free_deletion, free_node, has_mutation, refresh
from ..panel.marks import COMPANY, SITE, MarkScratch, dissolve, draw_share, is_bare, take
from ..panel.panel import Panel
from ..resolving import NONE
from .levels import moments_on_tree
from .mixture import DOUBLETS

_ON_NONE, _ON_NODE = 0.1, 0.35
"""The shares of the proposals for marks; the others found a node."""
_FRACTION_SCALE = 2.5
"""Of the logistic distribution of a new node's logit."""


@inline
def _step(rng: Generator, least: float, most: float) -> float:
    """The data pin some directions a hundred times more closely than others, so the scale is drawn too."""
    return normal(rng) * least * (most / least) ** uniform(rng)


@routine
def shift_share(rng: Generator, clones: Clones, shares: Floats) -> float:
    """Between a node and its parent, or any other."""
    if clones.n_nodes[0] < 2:
        return -math.inf
    node = clones.order[1 + below(rng, clones.n_nodes[0] - 1)]
    other = clones.parent[node] if uniform(rng) < 0.85 else clones.order[below(rng, clones.n_nodes[0])]
    if other == node:
        return -math.inf
    total, before = shares[node] + shares[other], shares[node] * shares[other]
    odds = shares[node] / shares[other] * math.exp(_step(rng, 0.15, 4.0))
    shares[node], shares[other] = total * odds / (1 + odds), total / (1 + odds)
    return math.log(shares[node] * shares[other] / before)


@routine
def shift_doublets(rng: Generator, clones: Clones, shares: Floats) -> float:
    """Each subtree keeps its share of the cells with a half in it."""
    old = shares[DOUBLETS]
    odds = old / (1 - old) * math.exp(_step(rng, 0.3, 3.0))
    new = shares[DOUBLETS] = odds / (1 + odds)
    log_ratio, nodes = math.log(new * (1 - new) / (old * (1 - old))), clones.order[1 : clones.n_nodes[0]]
    for node in nodes[::-1]:
        shares[clones.parent[node]] += shares[node]
    for node in nodes:
        before = shares[node]
        reached = before * (1 + old * (1 - before))
        shares[node] = 2 * reached / (1 + new + math.sqrt((1 + new) ** 2 - 4 * new * reached))
        log_ratio += math.log((1 + old - 2 * old * before) / (1 + new - 2 * new * shares[node]))
    for node in nodes:
        shares[clones.parent[node]] -= shares[node]
    return log_ratio


@routine
def shift_frequency(rng: Generator, panel: Panel, mutation: int) -> float:
    if panel.clones.place[mutation] != NONE:
        return -math.inf
    old = panel.frequencies[mutation]
    odds = old / (1 - old) * math.exp(_step(rng, 0.03, 1.0))
    new = panel.frequencies[mutation] = odds / (1 + odds)
    return math.log(new * (1 - new) / (old * (1 - old)))


@routine
def shift_effect(rng: Generator, panel: Panel, rate: int, mutation: int) -> float:
    panel.mutation_effects[rate, mutation] += _step(rng, 0.15, 4.0)
    return -math.inf if panel.clones.place[mutation] == NONE else 0.0


@routine
def shift_cell_spread(rng: Generator, panel: Panel, rate: int) -> float:
    panel.spreads[rate, CELL] += _step(rng, 0.2, 1.5)
    return 0.0


@routine
def shift_level(rng: Generator, panel: Panel, rate: int) -> float:
    """The effects of all mutations alike, or away from their mean."""
    effects, step, stretches = panel.mutation_effects[rate], _step(rng, 0.4, 3.5), uniform(rng) < 0.5
    count, mean, _ = moments_on_tree(effects, panel.clones.place, NONE)
    factor, shift = (math.exp(step / 2), 0.0) if stretches else (1.0, step)
    for mutation, effect in enumerate(effects):
        if panel.clones.place[mutation] != NONE:
            effects[mutation] = mean + shift + (effect - mean) * factor
    return stretches * step / 2 * max(count - 1, 0)


@routine
def swap_stray(clones: Clones, mutation: int) -> float:
    """Between the trunk and the strays, which an inherited variant with many dropouts fits alike."""
    root = clones.order[0]
    if clones.place[mutation] not in (root, NONE):
        return -math.inf
    clones.place[mutation] = NONE if clones.place[mutation] == root else root
    return 0.0


@routine
def _log_proposal(clones: Clones, kind: int, node: int, founds: bool, is_new: bool, log_left: float) -> float:
    """Of putting the marks on a node, with that of leaving its others behind on the way back.

    `is_new` says that a site gets a deletion of its own.
    """
    if node == NONE:
        return math.log(_ON_NONE)
    total = math.log((1 - _ON_NONE - _ON_NODE if founds else _ON_NODE) / clones.n_nodes[0])
    n_mutations, n_deletions = (0, 0) if founds else (clones.n_mutations[node], clones.n_deletions[node])
    if kind == SITE:
        return total - math.log((n_deletions + 1) * (clones.n_deletions[NONE] if is_new else 1))
    return total - (n_mutations + n_deletions) * log_left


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

    Also returns whether a node was dissolved, and which was founded. If the mutation `sizes` those, their shares
    have no part in the ratio, and the new one is still to be solved for.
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
    log_ratio += _log_proposal(clones, kind, old, was_founded, not clones.n_sites[deletion], log_left)
    if was_founded:
        log_ratio += _log_joining(clones, old, joining, scratch)

    choice, node = uniform(rng), clones.order[below(rng, clones.n_nodes[0])]
    founds = choice >= _ON_NONE + _ON_NODE
    if choice < _ON_NONE:
        if kind == COMPANY:
            return -math.inf, False, NONE
        node = NONE
    elif kind == SITE:
        deletion = _choose_deletion(rng, clones, NONE if founds else node)
        if deletion == NONE or (sizes and founds and not has_mutation(clones, node, mutation)):
            return -math.inf, False, NONE
    log_ratio -= _log_proposal(clones, kind, node, founds, not clones.n_sites[deletion], log_left)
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
    return log_ratio, was_founded, node if founds else NONE
