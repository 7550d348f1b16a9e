"""Drawing a subset in proportion to the product of its members' odds."""

from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Indices
from ...kernels.jit import kernel
from ...kernels.rng import Generator, uniform
from ...kernels.wide import Numbers, get, less, new_numbers, one, plus, put, scaled, times, zero


class Subset(NamedTuple):
    items: Indices
    some: Numbers
    """The total weight of the non-empty subsets of the items before each position."""
    several: Numbers
    """The same, for subsets of two or more."""


def new_subset(capacity: int, *, wide: bool) -> Subset:
    return Subset(
        np.zeros(capacity + 1, np.uint32), *(new_numbers(capacity + 1, wide=wide) for _ in range(2))
    )


@kernel
def draw_subset(rng: Generator, subset: Subset, count: int, odds: Numbers, at_least: int) -> int:
    """Choose `at_least` (0, 1 or 2) of the first `count` items or more. Returns how many are left out.

    The chosen items end up last. No step subtracts, so a subset is drawn rightly however improbable
    it is that there is one.
    """
    items, unit = subset.items, one(odds)
    some = several = zero(odds)
    for position in range(count if at_least else 0):
        put(subset.some, position, some)
        put(subset.several, position, several)
        weight = get(odds, items[position])
        several = plus(several, times(some, weight))
        some = plus(some, times(plus(unit, some), weight))
    left_out = count
    for position in range(count - 1, -1, -1):
        item = items[position]
        with_it, without = get(odds, item), unit
        if at_least > 0:
            some = get(subset.some, position)
            with_it = times(with_it, some if at_least == 2 else plus(unit, some))
            without = get(subset.several, position) if at_least == 2 else some
        chosen = less(scaled(plus(with_it, without), uniform(rng)), with_it) or at_least > position
        other = left_out - 1 if chosen else position
        items[position], items[other] = items[other], item
        left_out -= chosen
        at_least -= chosen
    return left_out
