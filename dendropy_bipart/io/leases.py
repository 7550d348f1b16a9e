"""One run at a time for each output file.

A run holds a lease: a hidden file beside the output, which it creates exclusively and touches as long as
it lives. The system's locks would be simpler, but NFS and Lustre may lack them or keep them to one node.
"""

import glob
import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import SoftFileLease, Timeout

from ..errors import InputError

LEASE_SECONDS = 10.0
"""A lease that is not touched for this long is a dead run's. On the same machine that is known at once."""
_TOUCHES = 5
_TOKEN_LENGTH = 8
_LONGEST_NAME = 80
"""In bytes. It leaves room for our endings and filelock's within the 255 of a file's name."""


class Lease:
    """The right to write `output`. A thread that holds it may take it again."""

    def __init__(self, output: Path) -> None:
        self.output = output
        name = os.fsencode(output.name)
        self._prefix = f".{output.name if len(name) <= _LONGEST_NAME else hashlib.sha256(name).hexdigest()}"
        self._file = output.absolute().with_name(f"{self._prefix}.lock")
        self._lock = SoftFileLease(
            self._file,
            lease_duration=LEASE_SECONDS,
            heartbeat_interval=LEASE_SECONDS / _TOUCHES,
            is_singleton=True,
        )

    @property
    def draft(self) -> Path:
        """Where this run, and no other, prepares the output."""
        return self.output.with_name(f"{self._prefix}.{str(self._lock.token)[:_TOKEN_LENGTH]}.part")

    def take(self, held: ExitStack) -> bool:
        """Hold the lease until `held` closes, if it is free, and clear away the drafts of dead runs."""
        if self._lock.is_locked:
            self.confirm()
            return True
        for _ in range(2):  # The first attempt may only remove a dead run's lease.
            with suppress(Timeout):
                held.enter_context(self._lock.acquire(blocking=False))
                for draft in self.output.parent.glob(
                    f"{glob.escape(self._prefix)}.{'?' * _TOKEN_LENGTH}.part"
                ):
                    draft.unlink(missing_ok=True)
                return True
        return False

    def confirm(self) -> None:
        """A run that was suspended looks dead, and may have lost its lease."""
        owner = self._lock.owner
        if owner is None or owner.token != self._lock.token:
            raise InputError(
                f"{self.output} is no longer reserved for this run: another run took it over, or "
                f"{self._file.name} was removed. Give each run an output of its own."
            )

    def touched(self) -> int | None:
        try:
            return self._file.stat().st_mtime_ns
        except FileNotFoundError:
            return None

    def refusal(self) -> InputError:
        return InputError(
            f"another run is writing {self.output}. Choose another output, or wait for that run to end. "
            f"If there is no such run, remove {self._file.name} from that folder."
        )


@contextmanager
def leasing(outputs: Iterable[Path]) -> Iterator[list[Lease]]:
    """Hold the lease of every output, or raise `InputError` if a living run has one of them."""
    leases = [Lease(output) for output in outputs]
    with ExitStack() as held:
        # The first is settled alone, so that of two runs with the same outputs one gets them all.
        for group in (leases[:1], leases[1:]):
            busy = [lease for lease in group if not lease.take(held)]
            _await_expiry(busy)
            for lease in busy:
                if not lease.take(held):
                    raise lease.refusal()
        yield leases


def _await_expiry(leases: list[Lease]) -> None:
    """Watch the leases of other runs until they expire, and give up at the first sign of life."""
    before = [lease.touched() for lease in leases]
    deadline = time.monotonic() + LEASE_SECONDS
    while leases and time.monotonic() <= deadline:
        time.sleep(LEASE_SECONDS / 100)
        for lease, touched in zip(leases, before, strict=True):
            if touched is None or lease.touched() != touched:
                raise lease.refusal()
