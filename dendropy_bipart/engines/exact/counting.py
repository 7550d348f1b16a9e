"""How many cell lineage trees there are."""

from functools import cache
from math import comb


@cache
def count_trees(n_cells: int) -> int:
    """Rooted trees on labelled cells, polytomies included: 1, 1, 4, 26, 236, ..."""
    if n_cells <= 1:
        return 1
    return sum(
        comb(n_cells - 1, size - 1) * count_trees(size) * count_forests(n_cells - size)
        for size in range(1, n_cells)
    )


def count_forests(n_cells: int) -> int:
    """Ways to group cells into trees: one tree, or the children of one tree's root."""
    return 1 if n_cells <= 1 else 2 * count_trees(n_cells)
