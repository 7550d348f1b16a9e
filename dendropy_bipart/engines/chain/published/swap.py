"""The swap move: two mutations exchange their clades."""

from ....kernels.arrays import Floats, aligned_zeros
from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, accept, below
from ....kernels.simd import filled, load, store
from ....kernels.wide import WIDTH
from ..state import Tree
from .data import Data


def new_swap_scratch(tree: Tree, data: Data) -> Floats:
    return aligned_zeros(tree.nowhere + 1 - tree.root, data.by_cell.shape[1])


@inline
def _add_row(target: Floats, source: Floats) -> None:
    for row in range(len(target) // WIDTH):
        store(target, row, load(target, row, WIDTH) + load(source, row, WIDTH))


@inline
def _gain(tree: Tree, data: Data, sums: Floats, mutation: int, node: int) -> float:
    return data.by_cell[node, mutation] if node < tree.n_cells else sums[node - tree.root, mutation]


@kernel
def swap_columns(
    rng: Generator, tree: Tree, data: Data, inverse_temperature: float, count: int, sums: Floats
) -> float:
    """Propose `count` swaps, and return the log weight of the matrix at full strength."""
    root, place = tree.root, tree.place
    for node in tree.order[: tree.n_inner[0]]:
        for row in range(sums.shape[1] // WIDTH):
            store(sums[node - root], row, filled(0.0, WIDTH))
    for cell in range(tree.n_cells):
        _add_row(sums[tree.parent[cell] - root], data.by_cell[cell])
    for position in range(tree.n_inner[0] - 1, 0, -1):
        node = tree.order[position]
        _add_row(sums[tree.parent[node] - root], sums[node - root])
    for _ in range(count):
        first, second = below(rng, len(place)), below(rng, len(place))
        here, there = place[first], place[second]
        change = _gain(tree, data, sums, first, there) - _gain(tree, data, sums, first, here)
        change += _gain(tree, data, sums, second, here) - _gain(tree, data, sums, second, there)
        if accept(rng, inverse_temperature * change):
            place[first], place[second] = there, here
    log_weight = 0.0
    for mutation in range(len(place)):
        log_weight += _gain(tree, data, sums, mutation, place[mutation])
    return log_weight
