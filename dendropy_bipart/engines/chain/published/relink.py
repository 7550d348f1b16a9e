"""The relink move: rearrange a tree of the mutations, with the cells summed out.

The frame has a node for each mutation, and a root for none. A cell sits on any node and carries the
mutations from there up. This is the counterpart of regrafting for data with more cells than mutations.
"""

import math

from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, accept, below, uniform
from ....kernels.wide import fill_from_logs, get_lanes, ones, plus, put_lanes, times
from .data import Data, DistinctColumns
from .resolved_tree import (
    NONE,
    ResolvedNumbers,
    ResolvedTree,
    add_score,
    condense,
    draw_choice,
    draw_members,
    list_nodes,
)
from .state import Tree, load_state, save_state


@inline
def _log_frames(tree: Tree, data: Data) -> float:
    """Equal columns can stand in any order, and the empty ones form any forest that hangs on the rest."""
    n_nodes, empty = len(tree.place) + 1, tree.n_mutations[tree.nowhere]
    total = math.log(n_nodes - empty) + (empty - 1) * math.log(n_nodes)
    for node in range(tree.nowhere):
        total += data.log_factorials[tree.n_mutations[node]]
    return total


@inline
def _resolve(rng: Generator, tree: Tree, frame: ResolvedTree) -> None:
    root, parent, shuffled = len(tree.place), frame.parent, frame.order
    lowest, highest, rooted = frame.label, frame.size, frame.first_child
    for mutation in range(root):
        other = below(rng, mutation + 1)
        shuffled[mutation] = shuffled[other]
        shuffled[other] = mutation
    for node in range(tree.nowhere + 1):
        lowest[node] = NONE
    for mutation in shuffled[:root]:
        node = tree.place[mutation]
        parent[mutation], lowest[node] = lowest[node], mutation
        if parent[mutation] == NONE:
            highest[node] = mutation
        rooted[mutation] = node != tree.nowhere
    lowest[tree.top], parent[root], rooted[root] = root, NONE, 1
    for node in range(tree.nowhere):
        if tree.n_mutations[node]:
            parent[highest[node]] = lowest[tree.parent[node]]
    for start in range(root):  # Wilson's loop-erased walks draw the forest uniformly.
        mutation = start
        while not rooted[mutation]:
            parent[mutation] = below(rng, root + 1)
            mutation = parent[mutation]
        mutation = start
        while not rooted[mutation]:
            rooted[mutation], mutation = 1, parent[mutation]


@inline
def _weigh_nodes(frame: ResolvedTree, count: int, block: int, numbers: ResolvedNumbers) -> None:
    """The product of the odds from each listed node up, and the running total of those products."""
    root, weight = len(frame.mutation_node), numbers.weight
    total = ones(weight)
    put_lanes(weight, root, total)
    put_lanes(numbers.left, 0, total)
    for position in range(1, count):
        node = frame.order[position]
        own = get_lanes(numbers.odds, block * root + node)
        if frame.parent[node] == NONE:
            total = own
        else:
            own = times(own, get_lanes(weight, frame.parent[node]))
            total = plus(total, own)
        put_lanes(weight, node, own)
        put_lanes(numbers.left, position, total)


@inline
def _score_insertions(
    frame: ResolvedTree, count: int, block: int, groups: DistinctColumns, numbers: ResolvedNumbers
) -> None:
    """Score putting the one pruned mutation on the branch above each node."""
    weight, under, from_here = numbers.weight, numbers.below, numbers.right
    gained, total = get_lanes(weight, frame.order[count]), ones(weight)
    for position in range(count - 1, 0, -1):
        node = frame.order[position]
        inside = get_lanes(weight, node)
        total = plus(total, inside) if position < count - 1 else inside
        put_lanes(from_here, position, total)
        stop, child = position + 1, frame.first_child[node]
        while child != NONE:
            inside, stop = plus(inside, get_lanes(under, child)), frame.size[child]
            child = frame.next_sibling[child]
        put_lanes(under, node, inside)
        frame.size[node] = stop
        outside = get_lanes(numbers.left, position - 1)
        if stop < count:
            outside = plus(outside, get_lanes(from_here, stop))
        changed = times(gained, plus(inside, get_lanes(weight, frame.parent[node])))
        add_score(numbers, groups, block, count + position - 1, plus(outside, changed))


@inline
def _step(rng: Generator, frame: ResolvedTree, groups: DistinctColumns, numbers: ResolvedNumbers) -> None:
    """Move a random mutation to a place drawn by weight: alone, or with all that hangs on it."""
    parent, root = frame.parent, len(frame.mutation_node)
    pruned, alone = below(rng, root), uniform(rng) < 0.7
    if alone:
        n_children = child = 0
        for node in range(root):
            if parent[node] == pruned:
                n_children, child = n_children + 1, node
        if n_children > 1:  # No insertion could lead back.
            return
        if n_children:
            parent[child] = parent[pruned]
    parent[pruned] = NONE
    n_places, count = list_nodes(frame, root, pruned)
    for block in range(len(groups.logs)):
        _weigh_nodes(frame, count, block, numbers)
        staying, moving = get_lanes(numbers.left, n_places - 1), get_lanes(numbers.left, count - 1)
        for position in range(n_places):
            total = plus(staying, times(moving, get_lanes(numbers.weight, frame.order[position])))
            add_score(numbers, groups, block, position, total)
        if alone:
            _score_insertions(frame, n_places, block, groups, numbers)
    choice = draw_choice(rng, numbers, 2 * n_places - 1 if alone else n_places)
    if choice < n_places:
        parent[pruned] = frame.order[choice]
    else:
        target = frame.order[choice - n_places + 1]
        parent[pruned], parent[target] = parent[target], pruned


@kernel
def relink(
    rng: Generator,
    tree: Tree,
    data: Data,
    heat: float,
    steps: int,
    frame: ResolvedTree,
    numbers: ResolvedNumbers,
) -> bool:
    """Take `steps` steps on one frame, and return whether the result was accepted."""
    save_state(tree, frame.before)
    log_frames, groups = _log_frames(tree, data), data.rows
    fill_from_logs(numbers.odds, groups.logs, heat)
    _resolve(rng, tree, frame)
    for _ in range(steps):
        _step(rng, frame, groups, numbers)
    count, _ = list_nodes(frame, len(tree.place), NONE)
    for block in range(len(groups.logs)):
        _weigh_nodes(frame, count, block, numbers)
        draw_members(rng, groups, block, numbers.left, frame.order[:count], frame.cell_node)
    for mutation in range(len(tree.place)):
        frame.mutation_node[mutation] = mutation
    condense(frame, tree.top, tree.nowhere)
    load_state(tree, frame.after)
    if accept(rng, log_frames - _log_frames(tree, data)):
        return True
    load_state(tree, frame.before)
    return False
