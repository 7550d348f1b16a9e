"""Who gets which work unit next."""

from collections import deque
from collections.abc import Callable, Iterator

Unit = tuple[int, ...]
UnitWork = Callable[[int, Unit, bool], tuple[list[Unit], float]]
"""Called as `work(thread, unit, split)`, it works a short while. It returns what is left of the unit,
in several pieces if `split` is true, and how much it got done."""


class Dealer:
    """Deals from the end of a queue, and puts returned pieces back there."""

    def __init__(self, queue: list[Unit], threads_of: list[int]) -> None:
        self.queue, self.outstanding = queue, 0
        self._threads_of, self._held = threads_of, [0] * len(threads_of)
        self._workers = sum(threads_of)
        self._idle = deque(rank for rank, threads in enumerate(threads_of) for _ in range(threads))
        # While units are plentiful each rank holds a spare, so that no thread waits for the mail.
        self._spare = deque(range(len(threads_of)))

    def orders(self) -> Iterator[tuple[int, Unit, bool]]:
        """The rank, the unit, and whether to split what is left of it, for all that can be dealt now."""
        while self.queue and (self._idle or (self._spare and len(self.queue) > self._workers)):
            rank = (self._idle or self._spare).popleft()
            self._held[rank] += 1
            self.outstanding += 1
            yield rank, self.queue.pop(), len(self.queue) < 2 * self._workers

    def returned(self, rank: int, pieces: list[Unit]) -> None:
        self.queue += pieces
        self.outstanding -= 1
        self._held[rank] -= 1
        (self._idle if self._held[rank] < self._threads_of[rank] else self._spare).append(rank)
