"""The scorer's GPU back end: the kernels in cuda/, and their arguments."""

from collections.abc import Callable
from importlib import resources

import numpy as np

from ..kernels.arrays import Floats, round_up
from .card import Card
from .draw import ALL_EQUAL, KEEP_SMALLER, SHARED, SPAN, Cells, Histories
from .merges import Merges
from .neighbours import neighbour_count
from .tables import BLOCK, IMPOSSIBLE, Sets, Tables

PIECE_BYTES = 64 * 2**20
"""The most trees that are on the card at once."""
PACK, GROUP = 4, 8
"""The columns that a lane scores at once, and the clusters whose distances a warp finds at once."""
KERNELS = ("score", "score_neighbours", "merge_clusters")


def source(*, wide: bool, n_cells: int) -> str:
    # A card sets stacks aside for all the threads that it can run, so they are no deeper than needed.
    depth = round_up(n_cells.bit_length(), 8)
    constants = {"WIDE": int(wide), "STACK_DEPTH": depth, "IMPOSSIBLE": IMPOSSIBLE}
    constants |= {"PACK": PACK, "GROUP": GROUP}
    constants |= {"SHARED": SHARED, "SPAN": SPAN, "KEEP_SMALLER": KEEP_SMALLER, "ALL_EQUAL": ALL_EQUAL}
    files = (
        resources.files(__package__) / "cuda" / f"{name}.cu"
        for name in ("common", "score", "neighbours", "draw")
    )
    defines = [f"#define {name} ({value!r})" for name, value in constants.items()]
    return "\n".join(defines + [file.read_text(encoding="utf-8") for file in files])


class GpuBackend:
    def __init__(self, log_odds: Floats, card: Card) -> None:
        self.tables = tables = Tables(log_odds, PACK)
        self._card, self.name = card, card.name
        self._score, self._score_neighbours, self._merge = card.compile(
            source(wide=tables.wide, n_cells=tables.n_cells), *KERNELS
        )
        self._width = len(tables.odds.counts)
        self._odds = (*card.keep(tables.odds[:4]), np.int32(tables.n_cells), np.int32(self._width))

    def run(self, trees: Merges, sets: Sets, offsets: Floats) -> tuple[Floats, Floats]:
        data = (*self._odds, np.float64(self.tables.odds.offset), *sets, np.int32(len(sets.hashes)))
        log_cm, sums = np.zeros(len(trees)), np.zeros((len(sets.log_weights), self._width + 1))
        size = 1 + PIECE_BYTES // (8 * self.tables.n_cells)
        for start in range(0, len(trees), size):
            piece, count = slice(start, start + size), min(size, len(trees) - start)
            log_cm[piece], part = self._card.launch(
                self._score,
                (trees[piece], offsets[piece], np.int32(count), *data),
                [((count,), np.float64), (sums.shape, np.float64)],
                items=count,
                stretch=self._width,
            )
            sums += part
        return log_cm, sums

    def around(self, trees: Merges) -> Floats:
        tables = self.tables
        (log_cm,) = self._card.launch(
            self._score_neighbours,
            (trees, np.int32(len(trees)), *self._odds),
            [((len(trees), neighbour_count(tables.n_cells)), np.float64)],
            items=len(trees) * self._width // (PACK * BLOCK),
            stretch=1,
        )
        return log_cm + tables.odds.offset

    def merger(self, cells: Cells) -> Callable[[Floats], Histories]:
        n_cells, width = cells.profiles.shape
        data = (*self._card.keep(cells), np.int32(n_cells), np.int32(width))

        def merge_clusters(uniforms: Floats) -> Histories:
            histories = self._card.launch(
                self._merge,
                (uniforms, np.int32(len(uniforms)), *data),
                [((*uniforms.shape, 2), np.int32), ((*uniforms.shape, 4), np.float64)],
                items=len(uniforms),
                stretch=round_up(n_cells // 2 * width + 2 * n_cells + len(cells.distances), BLOCK),
            )
            return Histories(*histories)

        return merge_clusters
