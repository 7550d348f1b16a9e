"""A team of threads, and the ways to share work among them."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from .dealer import Dealer, Unit, UnitWork

Value = TypeVar("Value")
Task = TypeVar("Task")

_POLL_SECONDS, _MAIL_SECONDS = 0.05, 0.001


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, as a forked child has none of its parent's threads.

    It starts a thread only when none is idle. Teams limit their own work, so none waits for another.
    """
    return ThreadPoolExecutor(sys.maxsize)


@contextmanager
def _submitting() -> Iterator[Callable[..., Future[Any]]]:
    """Yield the pool's `submit`, and on leaving wait for all that was submitted."""
    unfinished: set[Future[Any]] = set()

    def submit(*call: Any) -> Future[Any]:
        future = _pool(os.getpid()).submit(*call)
        unfinished.add(future)
        future.add_done_callback(unfinished.discard)
        return future

    try:
        yield submit
    finally:
        wait(unfinished.copy())


class Team:
    """The threads of one process."""

    rank = 0
    size = 1
    local_rank = 0
    local_size = 1
    """Ranks that share this machine's memory."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or len(usable_cores())
        self.workers = self.threads
        """Threads on all ranks together."""
        self._threads_of = [self.threads]
        self.interrupt = threading.Event()
        """Set on any rank, it reaches rank 0."""

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, value: Value) -> Value:
        """On rank 0, send a value to the other ranks, and return it."""
        return value

    def receive(self) -> Any:
        """The other ranks' side of `share`."""
        return self.share(None)

    def scatter(self, parts: Iterable[Value]) -> Value:
        """Rank 0 gives a part for each rank, and every rank gets its own."""
        return next(iter(parts))

    def reduce(self, value: Value, combine: Callable[[Value, Value], Value]) -> Value | None:
        """Combine all ranks' values, and return the result on rank 0."""
        return value

    def run(self, tasks: Iterable[Task], work: Callable[[int, Task], None]) -> None:
        """Call `work(thread, task)` for every task, on this process's threads."""
        pending, lock, stop = iter(tasks), threading.Lock(), threading.Event()

        def serve(thread: int) -> None:
            while not stop.is_set():
                with lock:
                    task = next(pending, None)
                if task is None:
                    return
                work(thread, task)

        with _submitting() as submit:
            try:
                running = {submit(serve, thread) for thread in range(self.threads)}
                while running:
                    done, running = wait(running, _POLL_SECONDS, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    self._check_peers()
            finally:
                stop.set()

    def gather(self, tasks: Sequence[Task], work: Callable[[int, Task], Value]) -> list[Value]:
        """Deal the tasks out to all ranks' threads. Rank 0 gets the values in order, and the others none."""
        values: dict[int, Value] = {}

        def keep(thread: int, index: int) -> None:
            values[index] = work(thread, tasks[index])

        self.run(range(self.rank, len(tasks), self.size), keep)
        gathered = self.reduce(values, lambda mine, theirs: mine | theirs) or {}
        return [gathered[index] for index in sorted(gathered)]

    def split(self, count: int, work: Callable[[slice], None]) -> None:
        """Call `work` on this process's threads, for slices that cover range(count)."""
        step = max(1, -(-count // (8 * self.threads)))
        parts = (slice(start, min(start + step, count)) for start in range(0, count, step))
        self.run(parts, lambda thread, part: work(part))

    def drain(self, queue: list[Unit], work: UnitWork, go_on: Callable[[float], bool]) -> None:
        """Hand out units on demand, until none is left or `go_on(amount just done)` is false.

        Only rank 0's `queue` and `go_on` count, and what is left stays in that queue. Its main thread
        deals, asleep most of the time, while its worker threads work like all others.
        """
        results: SimpleQueue[Future[tuple[list[Unit], float]]] = SimpleQueue()
        idle: SimpleQueue[int] = SimpleQueue()
        for thread in range(self.threads):
            idle.put(thread)

        def run(unit: Unit, split: bool) -> tuple[list[Unit], float]:
            thread = idle.get()
            try:
                return work(thread, unit, split)
            finally:
                idle.put(thread)

        def finished() -> Iterator[tuple[list[Unit], float]]:
            self._check_peers()
            with suppress(Empty):
                yield results.get(timeout=_MAIL_SECONDS if self.size > 1 else _POLL_SECONDS).result()

        with _submitting() as submit:

            def start(unit: Unit, split: bool) -> None:
                submit(run, unit, split).add_done_callback(results.put)

            if self.leads:
                self._deal(Dealer(queue, self._threads_of), start, finished, go_on)
                return
            while True:
                for _, order in self._mail():
                    if order is None:
                        return
                    start(*order)
                for result in finished():
                    self._post(result, 0)

    def _deal(
        self,
        dealer: Dealer,
        start: Callable[..., None],
        finished: Callable[[], Iterator[Any]],
        go_on: Callable[[float], bool],
    ) -> None:
        going = go_on(0.0)
        while dealer.outstanding or (going and dealer.queue):
            for rank, *order in dealer.orders() if going else ():
                if rank:
                    self._post(order, rank)
                else:
                    start(*order)
            done = 0.0
            for rank, (pieces, amount) in [*((0, result) for result in finished()), *self._mail()]:
                dealer.returned(rank, pieces)
                done += amount
            going = go_on(done) and going
        for rank in range(1, self.size):
            self._post(None, rank)

    def _post(self, message: Any, rank: int) -> None:
        raise NotImplementedError

    def _mail(self) -> Iterator[tuple[int, Any]]:
        """The messages about units that have arrived, with their senders."""
        return iter(())

    def _check_peers(self) -> None:
        """Raise if another rank has failed."""


def usable_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
