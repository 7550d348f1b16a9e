"""Places in an array for the sets of cells that a sum reaches, which are few among all sets."""

from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Ints
from ...kernels.jit import inline

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64


class SetIndex(NamedTuple):
    sets: Ints
    """The set at each place, or 0 for none."""
    n_used: Ints
    """One number: the places that hashing has given out."""
    n_cells: int


def new_index(n_cells: int, n_places: int) -> SetIndex:
    sets = np.arange(n_places) if n_places >> n_cells else np.zeros(n_places, np.int64)
    return SetIndex(sets, np.zeros(1, np.int64), n_cells)


@inline
def is_direct(n_places: int, n_cells: int) -> bool:
    """Whether every set has a place of its own."""
    return n_places >> n_cells > 0


@inline
def home(cells: int, n_places: int, n_cells: int) -> int:
    """The first place to look for a set, by Fibonacci hashing."""
    return cells if is_direct(n_places, n_cells) else (cells * _GOLDEN >> 33 & 2**31 - 1) * n_places >> 31


@inline
def has_room(index: SetIndex, extra: int) -> bool:
    return 2 * (index.n_used[0] + extra) <= len(index.sets)


@inline
def place_of(index: SetIndex, cells: int) -> int:
    """Find a set that is not empty, or give it a place. The caller has made sure of the room."""
    sets = index.sets
    if is_direct(len(sets), index.n_cells):
        return cells
    place = home(cells, len(sets), index.n_cells)
    while sets[place] != cells:
        if sets[place] == 0:
            sets[place] = cells
            index.n_used[0] += 1
        else:
            place = place + 1 if place + 1 < len(sets) else 0
    return place
