"""A team of MPI ranks, and joining the one that a launcher started."""

import os
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ...errors import InputError, Unfinished
from .team import Team, Value, usable_cores

_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_RANK_VARIABLES = (
    *("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID"),
    "SLURM_PROCID",
)
_STOP, _PART, _INTERRUPT, _UNIT = range(1, 5)


class RankFailure(RuntimeError):
    """An unexpected error on some rank; the message holds its traceback."""


class _Ranks(Team):
    """The threads of all ranks of an MPI job.

    Every exchange starts with `meet`, where a rank that has failed also arrives, so an error reaches
    all ranks instead of leaving them waiting.
    """

    def __init__(self, mpi: Any, world: Any, threads: int | None) -> None:
        super().__init__()
        self._world, self._interrupt_sent = world, False
        self._sending: list[Any] = []
        self.rank, self.size = world.rank, world.size
        machine = world.Split_type(mpi.COMM_TYPE_SHARED)
        self.local_rank, self.local_size = machine.rank, machine.size
        claims = Counter(core for cores in machine.allgather(usable_cores()) for core in cores)
        self.threads = max(1, int(sum(1 / claims[core] for core in usable_cores()) + 1e-9))
        self.threads = threads or self.threads
        self._threads_of = world.allgather(self.threads)
        self.workers = sum(self._threads_of)
        self.failed = False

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

    def share(self, value: Value) -> Value:
        self.meet()
        return self._world.bcast(value)

    def scatter(self, parts: Iterable[Value]) -> Value:
        self.meet()
        if not self.leads:
            return self._world.recv(source=0, tag=_PART)
        own = next(pending := iter(parts))
        for rank, part in enumerate(pending, 1):
            self._world.send(part, rank, _PART)
        return own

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
        if not self.leads and self.interrupt.is_set() and not self._interrupt_sent:
            self._interrupt_sent = True
            self._world.Send(b"", 0, _INTERRUPT)
        while self.leads and self._world.Iprobe(tag=_INTERRUPT):
            self._world.Recv(bytearray(), tag=_INTERRUPT)
            self.interrupt.set()

    def _post(self, message: Any, rank: int) -> None:
        self._sending.append(self._world.isend((self.rank, message), rank, _UNIT))

    def _mail(self) -> Iterator[tuple[int, Any]]:
        self._sending = [request for request in self._sending if not request.test()[0]]
        while self._world.iprobe(tag=_UNIT):
            yield self._world.recv(tag=_UNIT)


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
    team = _join(size, threads)
    try:
        yield team
    except Exception as error:
        if team.failed:
            raise
        trace = f"rank {team.rank} failed.\n{traceback.format_exc()}"
        team.meet(error if isinstance(error, InputError | Unfinished) else RankFailure(trace))
    team.meet()


def _join(size: int | None, threads: int | None) -> _Ranks:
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
    mismatch = _check_launcher(MPI.get_vendor()[0])
    if not MPI.Is_initialized():
        MPI.Init_thread(MPI.THREAD_FUNNELED)
    if MPI.COMM_WORLD.size != (size or MPI.COMM_WORLD.size) or MPI.COMM_WORLD.size <= launched_rank():
        raise mismatch
    return _Ranks(MPI, pkl5.Intracomm(MPI.COMM_WORLD), threads)


def _check_launcher(vendor: str) -> InputError:
    """Raise what can be foreseen, as MPI_Init may abort with no word of the cause; else return the error
    for ranks that then do not find one another.
    """
    open_mpi, plugin = vendor == "Open MPI", "pmix" if vendor == "Open MPI" else "pmi2"
    by_open_mpi, by_mpich = "OMPI_COMM_WORLD_SIZE" in os.environ, "HYDI_CONTROL_FD" in os.environ
    if "SLURM_STEP_NUM_TASKS" in os.environ and not (by_open_mpi or by_mpich):
        offered = "pmix" if "PMIX_RANK" in os.environ else "pmi2" if "PMI_FD" in os.environ else None
        remedy = f"Start the job with `srun --mpi={plugin}`, or with that library's own mpirun."
        hopeless = open_mpi and not offered
        if offered not in (None, plugin):  # Some sites build the library for it.
            print(
                f"Most builds of {vendor} fail under --mpi={offered}. If this one does: {remedy}",
                file=sys.stderr,
            )
    else:
        remedy = "Use that library's own mpirun, or set MPI4PY_LIBMPI to the launcher's library."
        hopeless = by_mpich if open_mpi else by_open_mpi
    mismatch = InputError(
        f"the launcher does not match the MPI library that mpi4py loaded ({vendor}), so the ranks cannot "
        f"reach one another. {remedy}"
    )
    if hopeless:
        raise mismatch
    return mismatch


def _from_environment(names: Iterable[str]) -> int | None:
    return next((int(os.environ[name]) for name in names if name in os.environ), None)
