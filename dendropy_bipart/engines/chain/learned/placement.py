"""Placing a leaf or a clade anew, while every mutation keeps its origin among the other leaves.

The places are the branches of the binary trees that the rest fits. On a branch with k mutations, any s of
them may end up above the newcomer, with prior weight (a)_s (b)_(k-s) for the concentrations a and b of the
two parts. That is a beta mixture of coin tosses, so one auxiliary *fraction* x makes the mutations
independent, and all places are weighed in one pass over the columns. Which side of the newcomer each
deletion falls is drawn beforehand too.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints, aligned_zeros, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, below, draw_from_logs, uniform
from ....kernels.rough import softplus
from ....kernels.simd import load, maximum, minimum, singled, store
from ....kernels.variates import log_add, log_beta
from ....kernels.wide import WIDTH
from ..resolving import NONE
from ..state import Tree, add_node, attach, detach, drop_node, move_mutation
from .data import Data
from .listing import Listing, class_of
from .priors import INNER, LEAF, TRUNK
from .tumour import Tumour, count_leaves, deletion_node, is_single, is_under

_UPPER, _LOWER, _COPIES = (
    (INNER, INNER, TRUNK, TRUNK, INNER),
    (LEAF, INNER, LEAF, INNER, LEAF),
    (1, 1, 1, 1, 2),
)
"""For each way of splitting a branch: the kinds of its parts, and how many branches the lower stands for."""
_TWIN = 4
_NEVER = 1e7
"""Taken off the log weight of a place where a mutation of the newcomer would be under its deletion."""


class Placement(NamedTuple):
    row: Floats
    """The log-odds of each mutation in the newcomer's leaves, but for those under its deletion."""
    logits: Floats
    """Of each mutation falling above the newcomer, if that is placed on its branch."""
    softened: Floats
    rises: Bools
    """For each mark of the chosen branch, whether it does."""
    branches: Ints
    """Those that have marks: inner ones from the top down, then leaves."""
    pruned: Bools
    listed: Bools
    holds: Ints
    """A bit for each deletion on or under a node."""
    n_mutations: Ints
    n_empty: Ints
    """The places among a node's children that have no mark."""
    relisting: Floats
    """What the newcomer changes in the listing of each mutation of a branch."""
    inherited: Floats
    split: Floats
    """The log weight that a branch gives to places below it, and to the place on it."""
    choices: Floats
    deletion_above: Bools
    saved: Indices
    log_counts: Floats
    log_splits: Floats
    """By way of splitting and k: (a + b)_k over the weight of the whole branch, and over B(a, b)."""


def new_placement(tumour: Tumour) -> Placement:
    n_nodes, width = tumour.tree.nowhere + 1, tumour.mutation_effects.shape[1]
    return Placement(
        row=aligned_zeros(width),
        logits=aligned_zeros(width),
        softened=aligned_zeros(width),
        rises=np.zeros(len(tumour.tree.place), bool),
        branches=np.zeros(n_nodes, np.int64),
        pruned=np.zeros(n_nodes, bool),
        listed=np.zeros(n_nodes, bool),
        holds=np.zeros(n_nodes, np.int64),
        n_mutations=np.zeros(n_nodes, np.int64),
        n_empty=np.zeros(n_nodes, np.int64),
        relisting=np.zeros(n_nodes),
        inherited=np.zeros(n_nodes),
        split=np.zeros(n_nodes),
        choices=np.zeros(2 * n_nodes + 1),
        deletion_above=np.zeros(len(tumour.tree.place) - len(tumour.deletion), bool),
        saved=np.zeros(n_nodes + len(tumour.tree.place), np.uint32),
        log_counts=np.append(-np.inf, np.log(np.arange(1, 2 * n_nodes))),
        log_splits=np.full((len(_UPPER), len(tumour.deletion) + 1), np.nan),
    )


@inline
def forget_concentrations(placement: Placement) -> None:
    placement.log_splits[:] = np.nan


@inline
def _lower(concentrations: Floats, way: int) -> float:
    return concentrations[_LOWER[way]] * _COPIES[way]


@routine
def _log_split(concentrations: Floats, way: int, count: int, known: Floats) -> float:
    if math.isnan(known[way, count]):
        upper, lower = concentrations[_UPPER[way]], _lower(concentrations, way)
        whole = upper if _UPPER[way] == TRUNK else lower
        known[way, count] = math.lgamma(upper + lower + count) - math.lgamma(upper) - math.lgamma(lower)
        known[way, count] += math.lgamma(whole) - math.lgamma(whole + count)
    return known[way, count]


@inline
def _way(tumour: Tumour, node: int, twin: int) -> int:
    if node == twin:
        return _TWIN
    return 2 * (tumour.size[node] == tumour.size[tumour.tree.root]) + (node > tumour.tree.root)


@routine
def _prune(rng: Generator, tree: Tree, node: int, placement: Placement) -> tuple[int, int]:
    """Take `node` off the tree. If that joins two branches, returns the joint one and its mutations above."""
    n_mutations = len(tree.place) - len(placement.deletion_above)
    for deletion in range(len(placement.deletion_above)):
        placement.deletion_above[deletion] = uniform(rng) < 0.5
    parent = signed(tree.parent[node])
    if parent == tree.nowhere:
        return NONE, 0
    detach(tree, node)
    tree.parent[node] = tree.nowhere
    if parent == tree.root or tree.n_children[parent] > 1:
        return NONE, 0
    child, n_above = signed(tree.child_xor[parent]), 0
    for mark in range(len(tree.place)):
        if mark >= n_mutations and tree.place[mark] in (parent, child):
            placement.deletion_above[mark - n_mutations] = tree.place[mark] == parent
        if tree.place[mark] == parent:
            move_mutation(tree, mark, child)
            n_above += mark < n_mutations
    detach(tree, child)
    attach(tree, child, tree.parent[parent])
    drop_node(tree, parent)
    return child, n_above


@routine
def _list_branches(tumour: Tumour, node: int, listing: Listing, placement: Placement) -> tuple[int, int]:
    """Returns how many branches of the rest have marks, and how many of those are inner ones."""
    tree, branches, pruned = tumour.tree, placement.branches, placement.pruned
    n_mutations, n_inner, n_pruned = len(tumour.deletion), 0, 0
    pruned[tree.nowhere] = True
    for position in range(1, tree.n_inner[0]):  # The pruned nodes go last, so that any other may adopt them.
        inner = tree.order[position]
        pruned[inner] = pruned[tree.parent[inner]]
        if pruned[inner]:
            tree.label[n_pruned], n_pruned = inner, n_pruned + 1
        else:
            branches[n_inner], tree.order[n_inner + 1], n_inner = inner, inner, n_inner + 1
    for position in range(n_pruned):
        tree.order[n_inner + 1 + position] = tree.label[position]
    count_leaves(tree, n_inner + 1, tumour.size)
    n_branches = n_inner
    for leaf in tree.place:
        if leaf < tree.root and not placement.listed[leaf] and not pruned[tree.parent[leaf]]:
            branches[n_branches], placement.listed[leaf], n_branches = leaf, True, n_branches + 1
    n_cells, logs = tree.root // 2, listing.factor_logs
    placement.n_empty[tree.root] = 2 * signed(tree.n_children[tree.root]) - 1
    for branch in branches[:n_branches]:
        size = tumour.size[branch]
        placement.listed[branch], placement.n_mutations[branch] = False, tree.n_mutations[branch]
        placement.inherited[branch] = placement.split[branch] = 0.0
        placement.relisting[branch] = (
            logs[n_cells + size + tumour.size[node]] - logs[class_of(n_cells, branch, size)]
        )
        placement.n_empty[branch] = 2 * signed(tree.n_children[branch]) - 2
        placement.n_empty[tree.parent[branch]] -= 1
    for branch in tree.place[n_mutations:]:
        placement.n_mutations[branch] -= 1
        placement.split[branch] += math.log(2)  # Of its two sides, one has been drawn.
    return n_branches, n_inner


@routine
def _draw_present_place(
    rng: Generator, tumour: Tumour, parent: int, n_branches: int, placement: Placement
) -> tuple[int, int]:
    """A child of a polytomy sat on any of its places alike. Returns as `_prune` does."""
    tree = tumour.tree
    place = below(rng, 2 * signed(tree.n_children[parent]) - 1)
    for branch in placement.branches[:n_branches]:
        place -= branch == parent or tree.parent[branch] == parent
        if place < 0:
            for deletion in range(len(placement.deletion_above)):
                if tree.place[len(tumour.deletion) + deletion] == branch:
                    placement.deletion_above[deletion] = branch == parent
            return branch, placement.n_mutations[branch] * (branch == parent)
    return NONE, 0


@routine
def _draw_fraction(
    rng: Generator, tumour: Tumour, branch: int, n_above: int, twin: int, placement: Placement
) -> tuple[float, float, float]:
    """log x and log(1 - x), and the log density of logit x where no branch is split.

    That density is a mixture of the priors and the uniform, so that middling splits are tried often. Half
    of the time a second half gets a small x, as takes in the few mutations that its cell shares by chance.
    """
    concentrations, is_second, smallness = (
        tumour.concentrations,
        twin != NONE,
        0.3 * math.sqrt(len(tumour.deletion)),
    )
    inner, leaf = concentrations[INNER], concentrations[LEAF]
    upper = lower = 1.0
    if branch != NONE:
        way = _way(tumour, branch, twin)
        upper = concentrations[_UPPER[way]] + n_above
        lower = _lower(concentrations, way) + (placement.n_mutations[branch] - n_above)
    elif is_second and uniform(rng) < 0.5:
        lower = smallness
    elif uniform(rng) < 2 / 3:
        upper, lower = inner, leaf if uniform(rng) < 0.5 else inner
    above, beneath = log_beta(rng, upper, lower)
    density = above + beneath
    for way in range(2):
        scale = _log_split(concentrations, way, 0, placement.log_splits)
        density = log_add(density, scale + inner * above + _lower(concentrations, way) * beneath)
    density -= math.log(3)
    if is_second:
        density = log_add(density, math.log(smallness) + above + smallness * beneath) - math.log(2)
    return above, beneath, density


@routine
def _mark_deletions(tree: Tree, n_mutations: int, is_set: bool, holds: Ints) -> None:
    for deletion, branch in enumerate(tree.place[n_mutations:]):
        node = signed(branch)
        while node != tree.root and node != tree.nowhere:
            holds[node], node = (holds[node] | 1 << deletion) * is_set, signed(tree.parent[node])


@routine
def _weigh_columns(tumour: Tumour, node: int, logit: float, placement: Placement) -> None:
    tree, row, logits, n_mutations = tumour.tree, placement.row, placement.logits, len(tumour.deletion)
    _mark_deletions(tree, n_mutations, True, placement.holds)
    for mutation in range(n_mutations):
        origin, deletion = signed(tree.place[mutation]), signed(tumour.deletion[mutation])
        log_odds = row[mutation]
        if deletion < len(placement.deletion_above):
            deleted = signed(tree.place[n_mutations + deletion])
            if deleted == node:
                log_odds = 0.0
            is_own = origin != tree.nowhere and placement.pruned[tree.parent[origin]]
            lost = _NEVER if is_own else log_odds * (placement.holds[origin] >> deletion & 1)
            placement.inherited[deleted] -= lost
            placement.split[deleted] -= lost * placement.deletion_above[deletion]
        placement.inherited[origin] += log_odds
        logits[mutation] = log_odds + placement.relisting[origin] + logit
    _mark_deletions(tree, n_mutations, False, placement.holds)
    for block in range(len(logits) // WIDTH):
        own = load(logits, block, WIDTH)
        store(placement.softened, block, maximum(own, 0.0) + softplus(singled(minimum(own, 0.0 - own))))
    for mutation in range(n_mutations):
        placement.split[tree.place[mutation]] += placement.softened[mutation]


@routine
def _insert(rng: Generator, tumour: Tumour, node: int, branch: int, placement: Placement) -> None:
    """Put `node` on a branch, drawing which mutations fall above it."""
    tree, n_mutations = tumour.tree, len(tumour.deletion)
    rises, n_risen = placement.rises, 0
    for mark in range(len(tree.place)):
        if tree.place[mark] != branch:
            continue
        if mark < n_mutations:
            rises[mark] = uniform(rng) >= math.exp(-placement.softened[mark])
        else:
            rises[mark] = placement.deletion_above[mark - n_mutations]
        n_risen += rises[mark]
    parent = signed(tree.parent[branch])
    if n_risen == tree.n_mutations[branch] and branch > tree.root:
        parent = branch
    elif n_risen:
        parent = signed(add_node(tree, parent))
        detach(tree, branch)
        attach(tree, branch, parent)
        for mark in range(len(tree.place)):
            if tree.place[mark] == branch and rises[mark]:
                move_mutation(tree, mark, parent)
    attach(tree, node, parent)


@routine
def upholds_deletion(tumour: Tumour, node: int) -> bool:
    """Whether some deletion above the node has fewer than two single cells under it, apart from the node's."""
    tree, n_cells = tumour.tree, tumour.tree.root // 2
    for branch in tree.place[len(tumour.deletion) :]:
        if branch == tree.nowhere or branch == node or not is_under(tree, node, branch):
            continue
        n_others = cell = 0
        while n_others < 2 and cell < n_cells:
            single = is_single(tree, cell)
            n_others += single and is_under(tree, cell, branch) and not is_under(tree, cell, node)
            cell += 1
        if n_others < 2:
            return True
    return False


@routine
def _is_only_carrier(tumour: Tumour, node: int) -> bool:
    """Whether a mutation of the node's parent is lost in the only other child, and so in no leaf without the node."""
    tree = tumour.tree
    parent = signed(tree.parent[node])
    if parent == tree.nowhere or tree.n_children[parent] != 2:
        return False
    sibling = signed(tree.child_xor[parent]) ^ node
    for mutation in range(len(tumour.deletion) if sibling in tree.place[len(tumour.deletion) :] else 0):
        if tree.place[mutation] == parent and deletion_node(tumour, mutation) == sibling:
            return True
    return False


@routine
def place(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    node: int,
    log_absent: float,
    twin: int,
    listing: Listing,
    placement: Placement,
) -> None:
    """Draw the place of `node`, whose log-odds are in `placement.row` and whose size is up to date.

    It is left off the tree with weight exp(log_absent). The leaf `twin`, if any, holds the mutations of two.
    """
    tree, concentrations, choices = tumour.tree, tumour.concentrations, placement.choices
    if _is_only_carrier(tumour, node) or (not data.leaves_lose and upholds_deletion(tumour, node)):
        return
    parent = signed(tree.parent[node])
    present, n_above = _prune(rng, tree, node, placement)
    n_branches, n_inner = _list_branches(tumour, node, listing, placement)
    if present == NONE and parent != tree.nowhere:
        present, n_above = _draw_present_place(rng, tumour, parent, n_branches, placement)
    above, beneath, density = _draw_fraction(rng, tumour, present, n_above, twin, placement)
    _weigh_columns(tumour, node, above - beneath, placement)
    inherited = placement.inherited
    inherited[tree.root] = 0.0
    for index in range(n_branches):
        branch = placement.branches[index]
        way, count, so_far = (
            _way(tumour, branch, twin),
            placement.n_mutations[branch],
            inherited[tree.parent[branch]],
        )
        prior = _log_split(concentrations, way, count, placement.log_splits) - density
        prior += concentrations[_UPPER[way]] * above + (_lower(concentrations, way) + count) * beneath
        choices[index] = so_far + prior + placement.split[branch]
        inherited[branch] += so_far + count * placement.relisting[branch]
    for index in range(n_inner + 1):
        inner = tree.order[index]
        choices[n_branches + index] = inherited[inner] + placement.log_counts[placement.n_empty[inner]]
    choices[n_branches + n_inner + 1] = log_absent
    choice = draw_from_logs(rng, choices[: n_branches + n_inner + 2])
    if choice < n_branches:
        _insert(rng, tumour, node, placement.branches[choice], placement)
    elif choice <= n_branches + n_inner:
        attach(tree, node, tree.order[choice - n_branches])
