"""The one place that knows threads and MPI. Engines see a `Team`, which may be a single process."""

import os
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from .errors import InputError

Value = TypeVar("Value")
Task = TypeVar("Task")

_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_RANK_VARIABLES = (
    *("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID"),
    "SLURM_PROCID",
)
_STOP, _PART = 1, 2
_POLL_SECONDS = 0.05


class RankFailure(RuntimeError):
    """An unexpected error on some rank; the message holds its traceback."""


class Team:
    """The threads of one process."""

    rank = 0
    size = 1
    local_size = 1
    """Ranks that share this machine's memory."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or len(_cores())
        self.workers = self.threads
        """Threads on all ranks together."""

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def from_leader(self, make: Callable[[], Value]) -> Value:
        """Call `make` on rank 0 alone, and return its value on every rank."""
        return make()

    def receive(self) -> Any:
        """The other ranks' side of `from_leader`."""
        return self.from_leader(lambda: None)

    def reduce(self, value: Value, combine: Callable[[Value, Value], Value]) -> Value | None:
        """Combine all ranks' values, and return the result on rank 0."""
        return value

    def run(
        self, tasks: Iterable[Task], work: Callable[[int, Task], None], tick: Callable[[int], None]
    ) -> None:
        """Call `work(thread, task)` for every task, and now and then `tick(tasks finished)`."""
        pending, lock, stop = iter(tasks), threading.Lock(), threading.Event()
        finished = [0] * self.threads

        def serve(thread: int) -> None:
            while not stop.is_set():
                with lock:
                    task = next(pending, None)
                if task is None:
                    return
                work(thread, task)
                finished[thread] += 1

        with ThreadPoolExecutor(self.threads) as pool:
            try:
                running = {pool.submit(serve, thread) for thread in range(self.threads)}
                while running:
                    done, running = wait(running, _POLL_SECONDS, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    self._check_peers()
                    tick(sum(finished))
            finally:
                stop.set()

    def split(self, count: int, work: Callable[[slice], None]) -> None:
        """Call `work` on this process's threads, for slices that cover range(count)."""
        step = max(1, -(-count // (8 * self.threads)))
        parts = (slice(start, min(start + step, count)) for start in range(0, count, step))
        self.run(parts, lambda thread, part: work(part), lambda done: None)

    def _check_peers(self) -> None:
        """Raise if another rank has failed."""


class _Ranks(Team):
    """The threads of all ranks of an MPI job.

    Every exchange starts with `meet`, where a rank that has failed also arrives, so an error reaches
    all ranks instead of leaving them waiting.
    """

    def __init__(self, mpi: Any, world: Any) -> None:
        self._world = world
        self.rank, self.size = world.rank, world.size
        machine = world.Split_type(mpi.COMM_TYPE_SHARED)
        self.local_size = machine.size
        claims = Counter(core for cores in machine.allgather(_cores()) for core in cores)
        self.threads = max(1, int(sum(1 / claims[core] for core in _cores()) + 1e-9))
        self.workers = world.allreduce(self.threads)
        self.failed = False

    def set_threads(self, threads: int) -> None:
        self.threads, self.workers = threads, threads * self.size

    def meet(self, error: Exception | None = None) -> None:
        others = [rank for rank in range(self.size) if rank != self.rank]
        notices = [self._world.Isend(b"", rank, _STOP) for rank in others if error]
        arrival = self._world.Ibarrier()
        while not arrival.Test():  # A blocking call would spin, and take cores from ranks still at work.
            time.sleep(0.001)
        errors = self._world.allgather(error)
        for rank in others:
            if errors[rank]:
                self._world.Recv(bytearray(), rank, _STOP)
        for notice in notices:
            notice.Wait()
        if first := next(filter(None, errors), None):
            self.failed = True
            raise first

    def from_leader(self, make: Callable[[], Value]) -> Value:
        value = make() if self.leads else None
        self.meet()
        return self._world.bcast(value)

    def reduce(self, value: Value, combine: Callable[[Value, Value], Value]) -> Value | None:
        stride = 1
        while stride < self.size:
            self.meet()
            if self.rank % (2 * stride) == stride:
                self._world.send(value, self.rank - stride, _PART)
            elif self.rank % (2 * stride) == 0 and self.rank + stride < self.size:
                value = combine(value, self._world.recv(source=self.rank + stride, tag=_PART))
            stride *= 2
        return value if self.leads else None

    def _check_peers(self) -> None:
        if self._world.Iprobe(tag=_STOP):
            self.meet()


def launched_rank() -> int:
    """This process's rank according to whatever launched it, which needs no MPI library."""
    return _from_environment(_RANK_VARIABLES) or 0


@contextmanager
def launched_team(threads: int | None = None) -> Iterator[Team]:
    """Join the ranks that `mpirun` or `srun` started. An error on any rank is raised on all."""
    size = _from_environment(_SIZE_VARIABLES)
    if size == 1 or (size is None and not any(name in os.environ for name in _RANK_VARIABLES[:-1])):
        yield Team(threads)
        return
    team = _join(size)
    if threads:
        team.set_threads(threads)
    try:
        yield team
    except Exception as error:
        if team.failed:
            raise
        trace = f"rank {team.rank} failed.\n{traceback.format_exc()}"
        team.meet(error if isinstance(error, InputError) else RankFailure(trace))
    team.meet()


def _join(size: int | None) -> _Ranks:
    try:
        import mpi4py

        mpi4py.rc.initialize, mpi4py.rc.finalize = False, True
        from mpi4py import MPI
        from mpi4py.util import pkl5
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"started by an MPI launcher, but mpi4py or its MPI library cannot be loaded "
            f"({str(error).splitlines()[0]}). Install the 'mpi' extra and load your MPI, or run without mpirun."
        ) from None
    vendor = MPI.get_vendor()[0]
    mismatch = InputError(
        f"the launcher does not match the MPI library that mpi4py loaded ({vendor}), so the ranks cannot "
        "reach one another. Use that library's own mpirun, or set MPI4PY_LIBMPI to the launcher's library."
    )
    # Started by the other family's launcher, a library may abort in MPI_Init with no word of the cause.
    if "OMPI_COMM_WORLD_SIZE" in os.environ and vendor != "Open MPI":
        raise mismatch
    if "HYDI_CONTROL_FD" in os.environ and vendor == "Open MPI":
        raise mismatch
    if not MPI.Is_initialized():
        MPI.Init_thread(MPI.THREAD_FUNNELED)
    if MPI.COMM_WORLD.size != (size or MPI.COMM_WORLD.size) or MPI.COMM_WORLD.size <= launched_rank():
        raise mismatch
    return _Ranks(MPI, pkl5.Intracomm(MPI.COMM_WORLD))


def _from_environment(names: Iterable[str]) -> int | None:
    return next((int(os.environ[name]) for name in names if name in os.environ), None)


def _cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def memory_bytes() -> int:
    """The machine's memory, or the container's limit if that is lower."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    return min(physical, int(text)) if text.isdigit() else physical
