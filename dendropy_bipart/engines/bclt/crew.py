"""The work that all ranks share: drawing and climbing samples, and scoring neighbours."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.arrays import Floats
from ...kernels.rng import new_generator
from ...runtime.control import Control
from ...runtime.parallel import Team
from ...runtime.settings import Settings, Weighting
from ...scoring.card import STREAMS
from ...scoring.draw import draw_uniforms, new_cells, trees_of
from ...scoring.merges import Merges
from ...scoring.neighbours import neighbours
from ...scoring.search import climb
from .device import choose_scorer
from .weighted_trees import TAIL, WeightedTrees, heaviest

PARTS = {Weighting.DISTINCT: 2, Weighting.IMPORTANCE: 8}
_SAMPLES = {Weighting.DISTINCT: 1000, Weighting.IMPORTANCE: 100_000}
_CHUNK_NANOSECONDS, _GPU_BATCH_NANOSECONDS = 5e7, 5e12
"""Nominal work on one core."""
_CLIMBING_CHUNKS = 5
"""In a batch on the CPU. With fewer, the work between the steps of a climb shows."""
_PART_LOGS = 2_000_000
"""The least work on neighbours that is worth sharing out."""


class Crew:
    """Rank 0 calls `sample`, `around` and at last `dismiss`, while the other ranks `serve`.

    Random numbers come in *chunks* of samples, and depend on the seed and on where the chunk starts, not
    on who draws it. A *batch* is the chunks that are worked on together: few on the CPU, many on a GPU.
    """

    def __init__(self, log_odds: Floats, settings: Settings, team: Team, control: Control) -> None:
        self._team, self._control, self._weights = team, control, Weighting(settings.weights)
        self._cells, self._climbs = new_cells(log_odds), self._weights == Weighting.DISTINCT
        n_cells, width = self._cells.profiles.shape
        nanoseconds = (1000 + 0.2 * n_cells**2 * (n_cells + width)) * (50 if self._climbs else 1)
        self.threads = team.threads
        self.samples = settings.samples or _SAMPLES[self._weights]
        self.scorer = choose_scorer(log_odds, settings.device, team, self.samples * nanoseconds / 1e9)
        self._merge_clusters = self.scorer.merger(self._cells)
        self._chunk_size = int(np.clip(_CHUNK_NANOSECONDS / nanoseconds, 2, 50 if self._climbs else 10_000))
        self._workers, self._batch_chunks = team.workers, _CLIMBING_CHUNKS if self._climbs else 1
        if self.scorer.on_gpu:
            trees = min(self.scorer.batch_size, _GPU_BATCH_NANOSECONDS / nanoseconds)
            self._workers, self._batch_chunks = STREAMS * team.size, 1 + int(trees) // self._chunk_size
        self.round_size = self._workers * self._batch_chunks * self._chunk_size
        """The samples that give each worker one batch."""

    def compile(self) -> None:
        """Call the kernels on no trees, so that their machine code is stored before other ranks need it."""
        uniforms, none = draw_uniforms(new_generator(0), self._cells, 0), np.zeros(0, np.int64)
        trees = neighbours(trees_of(self._merge_clusters(uniforms))[0], none, none)
        self.scorer.log_cm(trees)
        if self._climbs:
            self.scorer.around(trees)

    def sample(self, seed: int, start: int, stop: int) -> list[WeightedTrees]:
        """These samples, batch by batch. If time cuts its climbs short, a batch counts as none."""
        chunks = -(-(stop - start) // self._chunk_size)
        size = self._chunk_size * min(self._batch_chunks, -(-chunks // self._workers))
        return self._order(Crew._sample, seed, range(start, stop, size), self._control.seconds_left)

    def around(self, trees: Merges) -> Floats:
        """The scorer's `around`, on as many workers as it is worth."""
        count = min(self._workers, len(trees), 1 + len(trees) * self.scorer.logs_around // _PART_LOGS)
        if count == 1:
            return self.scorer.around(trees)
        return np.concatenate(self._order(Crew._around, np.array_split(trees, count)))

    def dismiss(self) -> None:
        self._team.share(None)

    def serve(self) -> None:
        while (order := self._team.receive()) is not None:
            work, arguments = order
            work(self, *arguments)

    def _order(self, work: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
        self._team.share((work, arguments))
        return work(self, *arguments)

    def _around(self, parts: list[Merges]) -> list[Floats]:
        return self._team.gather(parts, lambda _, trees: self.scorer.around(trees))

    def _sample(self, seed: int, starts: range, seconds: float) -> list[WeightedTrees]:
        if not self._team.leads:
            self._control.start_clock(seconds)
        return self._team.gather(
            starts, lambda _, start: self._batch(seed, start, min(start + starts.step, starts.stop))
        )

    def _batch(self, seed: int, start: int, stop: int) -> WeightedTrees:
        uniforms = [
            draw_uniforms(new_generator(seed, first), self._cells, min(self._chunk_size, stop - first))
            for first in range(start, stop, self._chunk_size)
        ]
        trees, log_q = trees_of(self._merge_clusters(np.concatenate(uniforms)))
        count, n_parts, finished = stop - start, PARTS[self._weights], True
        if self._climbs:
            trees, finished = climb(trees, self.scorer, lambda: self._control.seconds_left > 0)
        log_cm, offsets = self.scorer.log_cm(trees), np.full((count, n_parts), -np.inf)
        offsets[np.arange(count), np.arange(start, stop) % n_parts] = -log_q
        batch = WeightedTrees(seed, str(self._weights), trees, log_cm, offsets, count * finished)
        if not self._climbs:
            batch.log_squares = float(np.logaddexp.reduce(2 * (log_cm - log_q)))
            batch.tail = np.sort(log_cm - log_q)[-TAIL:]
            batch.keep(heaviest(log_cm - log_q, 1e-14))
        return batch
