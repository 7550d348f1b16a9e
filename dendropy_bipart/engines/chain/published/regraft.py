"""The regraft move: prune and regraft a binary tree of the cells, with the columns summed out."""

from ....kernels.arrays import Ints
from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, accept, below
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
def log_binary_trees(tree: Tree, data: Data) -> float:
    """log N(X), the number of binary trees that the matrix fits."""
    total = 0.0
    for node in tree.order[: tree.n_inner[0]]:
        total += data.log_resolutions[tree.n_children[node]]
    return total


@inline
def _insert_above(frame: ResolvedTree, target: int, fork: int, newcomer: int) -> None:
    frame.parent[fork] = frame.parent[target]
    frame.parent[target] = frame.parent[newcomer] = fork


@inline
def join_at_random(rng: Generator, frame: ResolvedTree, subtrees: Ints, forks: Ints) -> int:
    """Join subtrees into a uniform binary tree, by adding each on a random branch; return its root."""
    root = subtrees[0]
    frame.parent[root] = NONE
    for count in range(1, len(subtrees)):
        branch = below(rng, 2 * count - 1)
        target = subtrees[branch] if branch < count else forks[branch - count]
        _insert_above(frame, target, forks[count - 1], subtrees[count])
        root = forks[count - 1] if target == root else root
    return root


@kernel
def resolve(rng: Generator, tree: Tree, frame: ResolvedTree) -> int:
    """Resolve every polytomy uniformly, and return the root."""
    waiting, behind, subtrees, forks = frame.first_child, frame.next_sibling, frame.order, frame.label
    for node in tree.order[: tree.n_inner[0]]:
        waiting[node] = NONE
    for cell in range(tree.top):
        behind[cell], waiting[tree.parent[cell]] = waiting[tree.parent[cell]], cell
        forks[cell] = tree.top + cell
    n_forks = root = 0
    for position in range(tree.n_inner[0] - 1, -1, -1):
        node = tree.order[position]
        child, count = waiting[node], 0
        while child != NONE:
            subtrees[count] = child
            child, count = behind[child], count + 1
        root = join_at_random(rng, frame, subtrees[:count], forks[n_forks:])
        n_forks += count - 1
        if position:
            behind[root], waiting[tree.parent[node]] = waiting[tree.parent[node]], root
    return root


@inline
def weigh_clades(frame: ResolvedTree, count: int, n_cells: int, block: int, numbers: ResolvedNumbers) -> None:
    """The weight of each listed node's clade, and the sum of those in its subtree."""
    weight, under = numbers.weight, numbers.below
    for position in range(count - 1, -1, -1):
        node = frame.order[position]
        if node < n_cells:
            own = total = get_lanes(numbers.odds, block * n_cells + node)
        else:
            first = frame.first_child[node]
            second = frame.next_sibling[first]
            own = times(get_lanes(weight, first), get_lanes(weight, second))
            total = plus(own, plus(get_lanes(under, first), get_lanes(under, second)))
        put_lanes(weight, node, own)
        put_lanes(under, node, total)


@inline
def _sibling(frame: ResolvedTree, node: int) -> int:
    first = frame.first_child[frame.parent[node]]
    return first + frame.next_sibling[first] - node


@inline
def _step(
    rng: Generator, frame: ResolvedTree, root: int, groups: DistinctColumns, numbers: ResolvedNumbers
) -> int:
    """Move a random subtree to a place drawn in proportion to CM; return the new root."""
    parent, n_cells = frame.parent, len(frame.cell_node)
    pruned = below(rng, len(parent) - 1)
    pruned += pruned >= root
    fork, sibling = parent[pruned], 0
    while parent[sibling] != fork or sibling == pruned:
        sibling += 1
    parent[sibling], parent[fork], parent[pruned] = parent[fork], NONE, NONE
    root = sibling if fork == root else root
    n_places, count = list_nodes(frame, root, pruned)
    # Above a place, the clades on the path gain the subtree's cells; those beside and below it do not.
    beside, path = numbers.left, numbers.right
    for block in range(len(groups.logs)):
        weigh_clades(frame, count, n_cells, block, numbers)
        gained = get_lanes(numbers.weight, pruned)
        for position in range(n_places):
            node = frame.order[position]
            on_path = get_lanes(numbers.weight, node)
            if position:
                off_path = plus(
                    get_lanes(beside, parent[node]), get_lanes(numbers.below, _sibling(frame, node))
                )
                on_path = plus(on_path, get_lanes(path, parent[node]))
            else:
                off_path = plus(ones(path), get_lanes(numbers.below, pruned))
            put_lanes(beside, node, off_path)
            put_lanes(path, node, on_path)
            total = plus(plus(off_path, get_lanes(numbers.below, node)), times(gained, on_path))
            add_score(numbers, groups, block, position, total)
    target = frame.order[draw_choice(rng, numbers, n_places)]
    _insert_above(frame, target, fork, pruned)
    return fork if target == root else root


@kernel
def draw_matrix(
    rng: Generator,
    tree: Tree,
    frame: ResolvedTree,
    root: int,
    groups: DistinctColumns,
    numbers: ResolvedNumbers,
) -> None:
    """Draw every column on the binary tree, and load the result into `tree`."""
    count, _ = list_nodes(frame, root, NONE)
    frame.order[count] = NONE
    for block in range(len(groups.logs)):
        weigh_clades(frame, count, len(frame.cell_node), block, numbers)
        total = get_lanes(numbers.weight, root)
        for position in range(count):
            put_lanes(numbers.left, position, total)
            following = frame.order[position + 1]
            total = plus(
                total, ones(numbers.left) if following == NONE else get_lanes(numbers.weight, following)
            )
        put_lanes(numbers.left, count, total)
        draw_members(rng, groups, block, numbers.left, frame.order[: count + 1], frame.mutation_node)
    for cell in range(tree.top):
        frame.cell_node[cell] = cell
    condense(frame, tree.top, tree.nowhere)
    load_state(tree, frame.after)


@kernel
def regraft(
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
    log_frames = log_binary_trees(tree, data)
    fill_from_logs(numbers.odds, data.columns.logs, heat)
    root = resolve(rng, tree, frame)
    for _ in range(steps if tree.top > 2 else 0):
        root = _step(rng, frame, root, data.columns, numbers)
    draw_matrix(rng, tree, frame, root, data.columns, numbers)
    if accept(rng, log_frames - log_binary_trees(tree, data)):
        return True
    load_state(tree, frame.before)
    return False
