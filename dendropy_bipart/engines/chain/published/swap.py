"""The swap move: two mutations exchange their clades."""

from ....kernels.arrays import Floats, aligned_zeros
from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, accept, below
from ....kernels.simd import filled, load, store
from ....kernels.wide import WIDTH
from .data import Data
from .state import Tree


def new_swap_scratch(tree: Tree, data: Data) -> Floats:
    return aligned_zeros(tree.nowhere + 1 - tree.top, data.by_cell.shape[1])


@inline
def _add_row(target: Floats, source: Floats) -> None:
    for row in range(len(target) // WIDTH):
        store(target, row, load(target, row, WIDTH) + load(source, row, WIDTH))


@inline
def _gain(tree: Tree, data: Data, sums: Floats, mutation: int, node: int) -> float:
    return data.by_cell[node, mutation] if node < tree.top else sums[node - tree.top, mutation]


@kernel
def swap_columns(rng: Generator, tree: Tree, data: Data, heat: float, count: int, sums: Floats) -> float:
    """Propose `count` swaps, and return the log weight of the matrix at full strength."""
    top, place = tree.top, tree.place
    for node in tree.order[: tree.n_inner[0]]:
        for row in range(sums.shape[1] // WIDTH):
            store(sums[node - top], row, filled(0.0, WIDTH))
    for cell in range(top):
        _add_row(sums[tree.parent[cell] - top], data.by_cell[cell])
    for position in range(tree.n_inner[0] - 1, 0, -1):
        node = tree.order[position]
        _add_row(sums[tree.parent[node] - top], sums[node - top])
    for _ in range(count):
        first, second = below(rng, len(place)), below(rng, len(place))
        here, there = place[first], place[second]
        change = _gain(tree, data, sums, first, there) - _gain(tree, data, sums, first, here)
        change += _gain(tree, data, sums, second, here) - _gain(tree, data, sums, second, there)
        if accept(rng, heat * change):
            place[first], place[second] = there, here
    log_weight = 0.0
    for mutation in range(len(place)):
        log_weight += _gain(tree, data, sums, mutation, place[mutation])
    return log_weight
