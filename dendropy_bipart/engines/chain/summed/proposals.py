"""Proposals for the tree, its shares and the rates while the cells are summed out. Each returns its log ratio."""

import math

from ....kernels.arrays import Floats
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, below, uniform
from ....kernels.variates import normal
from ..learned.priors import CELL
from ..panel.clones import Clones
from ..panel.panel import Panel
from ..resolving import NONE
from .levels import moments_on_tree
from .mixture import DOUBLETS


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
