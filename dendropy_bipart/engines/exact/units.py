"""Work units, and how what is left of one is split.

Over every tree, a unit is (first tree, count). In a search it is (floor, last, choice, choice, ..., cursor):
take those choices, go on after `cursor` (-1: from the start), and stop after the choice `last` at level `floor`.
"""

import itertools

import numpy as np

from ...kernels.arrays import Records
from ...runtime.parallel import Unit
from .counting import MAX_CELLS, count_trees
from .walk import TAPE_LENGTH

_END = 2**MAX_CELLS
WHOLE_SEARCH: Unit = (0, _END, -1)
NO_SEARCH: Unit = (0, -1, -1)
_SHARES = (0.6, 0.25, 0.1, 0.05)
"""Of a full pass, for each worker's first units: smaller ones even out the end."""
_PIECES = 8


def stretches(n_cells: int, workers: int) -> list[Unit]:
    """The first units of a pass over every tree, the first to be dealt last."""
    n_trees = count_trees(n_cells)
    shares = np.repeat(_SHARES, min(workers, 1 + n_trees // TAPE_LENGTH))
    cuts = [int(cut * n_trees) // TAPE_LENGTH * TAPE_LENGTH for cut in np.cumsum(shares)[:-1] / shares.sum()]
    return [
        (first, stop - first) for stop, first in itertools.pairwise(sorted({0, *cuts, n_trees}, reverse=True))
    ]


def rest_of_stretch(unit: Unit, done: int, *, split: bool) -> list[Unit]:
    first, count = unit[0] + done, unit[1] - done
    half = count // 2 if split and count > done / 4 else 0
    return [piece for piece in ((first + half, count - half), (first, half)) if piece[1]]


def rest_of_search(unit: Unit, levels: Records, *, split: bool) -> list[Unit]:
    """What is left of a unit whose search stopped in these levels."""
    floor, last, cursors = unit[0], unit[1], levels["cursor"].tolist()
    if not split:
        return [(floor, last, *cursors)] if len(levels) > floor else []
    pieces: list[Unit] = []
    for level in reversed(range(floor, len(levels))):  # The largest come last, and so are dealt first.
        ends = (last, _PIECES) if level == floor else (_END, 1)
        cuts = _cuts(int(levels["rest"][level]), cursors[level], *ends)
        pieces += [(level, stop, *cursors[:level], start) for start, stop in itertools.pairwise(cuts)]
    return pieces


def _cuts(rest: int, cursor: int, last: int, count: int) -> list[int]:
    """`cursor`, and then the ends of up to `count` even parts of the choices after it, up to `last`."""
    bits = [1 << cell for cell in range(rest.bit_length()) if rest >> cell & 1][1:]

    def number_after(choice: int) -> int:
        return 0 if choice < 0 else 1 + sum(1 << place for place, bit in enumerate(bits) if choice & bit)

    first, stop = number_after(cursor), number_after(min(last, sum(bits)))
    ends = {first + -(-(stop - first) * part // count) for part in range(1, count + 1)}
    numbers = sorted(end - 1 for end in ends if end > first)
    return [
        cursor,
        *(sum(bit for place, bit in enumerate(bits) if number >> place & 1) for number in numbers),
    ]
