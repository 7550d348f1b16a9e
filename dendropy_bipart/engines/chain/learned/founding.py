"""Founding a branch for one mark, with the sets of leaves that it could have summed out.

A new branch may take any s of a node's d children, from 2 to d - 1. The share of the binary trees that have it is

    Gamma(d) / (Gamma(d - 1/2) sqrt(pi))  times the integral of  x^(s - 3/2) (1 - x)^(d - s - 1/2) dx.

So given an auxiliary x for each node, its children join independently. A node that only the mark upholds is
*dissolved*: it is passed over, but left standing in case the move fails.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, Singles, aligned_zeros, round_up, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, uniform
from ....kernels.rough import rough_exp, softplus
from ....kernels.simd import load, store
from ....kernels.variates import log_beta
from ....kernels.wide import WIDTH, Numbers, fill_from_logs, new_numbers
from ..resolving import NONE
from ..state import Tree, add_node, attach, detach, drop_node
from ..subsets import Subset, draw_subset, new_subset
from .tumour import Tumour, count_leaves


class Founding(NamedTuple):
    """By node."""

    log_odds: Floats
    logits: Floats
    """Of joining a new branch in the parent."""
    softened: Floats
    joins: Floats
    stays: Floats
    """The chances of joining and of not."""
    fraction_logit: Floats
    log_total: Floats
    none: Floats
    one: Floats
    several: Floats
    """The chances that so many of the node's children join."""
    n_deletions: Ints
    nodes: Ints
    """All but the root and the dissolved node."""
    above: Floats
    choices: Floats
    odds: Numbers
    subset: Subset


def new_founding(tree: Tree) -> Founding:
    n_nodes = round_up(tree.nowhere + 1, WIDTH)
    others: dict[str, Any] = {
        "n_deletions": np.zeros(n_nodes, np.int64),
        "nodes": np.zeros(n_nodes, np.int64),
        "choices": np.zeros(2 * n_nodes),
        "odds": new_numbers(n_nodes, wide=True),
        "subset": new_subset(tree.n_cells, wide=True),
    }
    by_node: dict[str, Any] = {name: aligned_zeros(n_nodes) for name in Founding._fields}
    return Founding(**by_node | others)


@inline
def parent_of(tree: Tree, node: int, dissolved: int) -> int:
    return signed(tree.parent[dissolved if tree.parent[node] == dissolved else node])


@inline
def degree_of(tree: Tree, node: int, dissolved: int) -> int:
    gained = dissolved != NONE and tree.parent[dissolved] == node
    return signed(tree.n_children[node]) + gained * (signed(tree.n_children[dissolved]) - 1)


@routine
def _draw_arcsine(rng: Generator) -> float:
    """The logit of the squared sine of a uniform angle."""
    while True:
        first, second = (1 - uniform(rng)) ** 2, (1 - uniform(rng)) ** 2
        if first + second < 1:
            return math.log(first / second)


@routine
def _weigh_children(tree: Tree, n_nodes: int, dissolved: int, founding: Founding) -> None:
    for node in founding.nodes[:n_nodes]:
        founding.logits[node] = (
            founding.log_odds[node] + founding.fraction_logit[parent_of(tree, node, dissolved)]
        )
    for block in range((tree.root + len(tree.order) - 1) // WIDTH + 1):
        logits = load(founding.logits, block, WIDTH)
        softened = softplus(logits)
        store(founding.softened, block, softened)
        store(founding.joins, block, rough_exp(logits - softened))
        store(founding.stays, block, rough_exp(0.0 - softened))
    for node in founding.nodes[:n_nodes]:
        parent, joins, stays = parent_of(tree, node, dissolved), founding.joins[node], founding.stays[node]
        founding.log_total[parent] += founding.softened[node]
        founding.several[parent] += founding.one[parent] * joins
        founding.one[parent] = founding.one[parent] * stays + founding.none[parent] * joins
        founding.none[parent] *= stays


@routine
def prepare_founding(tumour: Tumour, founding: Founding) -> None:
    count_leaves(tumour.tree, tumour.tree.n_inner[0], tumour.size)
    founding.n_deletions[:] = 0
    for node in tumour.tree.place[len(tumour.deletion) :]:
        founding.n_deletions[node] += 1


@routine
def weigh_subsets(
    rng: Generator,
    tumour: Tumour,
    sums: Singles,
    mutation: int,
    sign: float,
    dissolved: int,
    founding: Founding,
) -> int:
    """If the leaves that join gain the mutation, or with the `sign` -1 lose it. Returns the number of `nodes`."""
    tree, log_odds, n_nodes = tumour.tree, founding.log_odds, 0
    for inner in tree.order[: tree.n_inner[0]]:
        log_odds[inner] = founding.log_total[inner] = founding.one[inner] = founding.several[inner] = 0.0
        founding.none[inner] = 1.0
        founding.fraction_logit[inner] = _draw_arcsine(rng) if degree_of(tree, inner, dissolved) > 2 else 0.0
    for leaf in range(tree.root):
        if tree.parent[leaf] != tree.nowhere:
            log_odds[leaf] = sign * sums[leaf, mutation]
            log_odds[tree.parent[leaf]] += log_odds[leaf]
            founding.nodes[n_nodes], n_nodes = leaf, n_nodes + 1
    for position in range(tree.n_inner[0] - 1, 0, -1):
        inner = tree.order[position]
        log_odds[tree.parent[inner]] += log_odds[inner]
        founding.nodes[n_nodes], n_nodes = inner, n_nodes + (inner != dissolved)
    if dissolved != NONE and tumour.size[dissolved] < tumour.size[tree.root]:
        taken, left = signed(tree.n_children[dissolved]), signed(tree.n_children[tree.parent[dissolved]]) - 1
        above, beneath = log_beta(rng, taken - 0.5, left + 0.5)
        founding.fraction_logit[tree.parent[dissolved]] = above - beneath
    _weigh_children(tree, n_nodes, dissolved, founding)
    return n_nodes


@routine
def log_new_branch(tree: Tree, inner: int, dissolved: int, founding: Founding) -> float:
    """The weight of all sets of two or more of a node's children."""
    degree, logit = degree_of(tree, inner, dissolved), founding.fraction_logit[inner]
    if degree <= 2 or inner == dissolved:
        return -math.inf
    weight = math.lgamma(degree) - math.lgamma(degree - 0.5) - (degree - 1) * softplus(logit) - logit
    return weight + math.log(math.sqrt(math.pi) * founding.several[inner]) + founding.log_total[inner]


@routine
def list_children(tree: Tree, inner: int, n_nodes: int, dissolved: int, founding: Founding) -> int:
    """As the subset's items. Returns how many."""
    count = 0
    for node in founding.nodes[:n_nodes]:
        founding.subset.items[count] = node
        count += parent_of(tree, node, dissolved) == inner
    return count


@routine
def draw_members(rng: Generator, n_children: int, founding: Founding) -> int:
    """Those left out come first among the items. Returns how many they are; if none, the move must fail."""
    fill_from_logs(founding.odds, founding.logits, 1.0)
    return draw_subset(rng, founding.subset, n_children, founding.odds, 2)


@routine
def dissolve(tree: Tree, dissolved: int, nodes: Ints) -> None:
    """For good. All its children must be among the `nodes`."""
    for node in nodes:
        if tree.parent[node] == dissolved:
            attach(tree, node, tree.parent[dissolved])
    drop_node(tree, dissolved)


@routine
def found(tumour: Tumour, parent: int, children: Ints) -> int:
    """Make a node of some of the parent's children."""
    tree = tumour.tree
    node = signed(add_node(tree, parent))
    for child in children:
        detach(tree, child)
        attach(tree, child, node)
    count_leaves(tree, tree.n_inner[0], tumour.size)
    return node
