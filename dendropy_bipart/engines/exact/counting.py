"""How many cell lineage trees there are."""

from functools import cache
from math import comb, prod

MAX_CELLS = 62
"""A set of cells is a mask in one signed word."""
MAX_UNPRUNED = 16
"""Beyond this, trees cannot be numbered in 64 bits."""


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


def binary_trees(n_cells: int) -> int:
    return prod(range(1, 2 * n_cells - 2, 2))


def trees_in_words(n_cells: int) -> str:
    count = count_trees(n_cells)
    return f"{count:,} trees" if n_cells <= MAX_UNPRUNED else f"{count:.1e} trees"
