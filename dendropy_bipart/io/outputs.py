"""Claiming output files, and replacing them without ever leaving a damaged one or a mixture."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..errors import InputError
from .leases import Lease, leasing


def check_outputs(outputs: Iterable[Path], *, inputs: Iterable[Path] = (), force: bool = False) -> None:
    """Refuse outputs that must not be written. The answer holds only while they are claimed."""
    sources = [source for source in inputs if os.path.exists(source)]  # noqa: PTH110 (never raises)
    for output in outputs:
        with _writing(output):
            try:
                mode = output.stat().st_mode
            except FileNotFoundError:
                output.parent.stat()
                continue
            if any(output.samefile(source) for source in sources):
                raise InputError(f"{output} is an input and is never overwritten. Choose another output.")
        if not stat.S_ISREG(mode):
            raise InputError(f"{output} exists and is not a plain file. Choose another output.")
        if not force:
            raise InputError(f"{output} exists. Choose another output, or replace it with --force.")


@contextmanager
def claiming(
    outputs: Sequence[Path], *, inputs: Sequence[Path] = (), force: bool = False
) -> Iterator[list[Lease]]:
    """Keep other runs from the outputs. Those that must not or cannot be written are refused at once."""
    check_outputs(outputs, inputs=inputs, force=True)
    with ExitStack() as held:
        with _writing(*outputs):
            leases = held.enter_context(leasing(outputs))
        check_outputs(outputs, inputs=inputs, force=force)
        yield leases


@contextmanager
def drafting(outputs: Sequence[Path]) -> Iterator[list[Lease]]:
    """Claim the outputs, and remove their drafts at the end."""
    with claiming(outputs, force=True) as leases, _writing(*outputs):
        try:
            yield leases
        finally:
            for lease in leases:
                lease.draft.unlink(missing_ok=True)


def publish(leases: Sequence[Lease]) -> None:
    """Rename the drafts, once all are complete on disk."""
    for lease in leases:
        lease.confirm()
        with lease.draft.open("r+b") as handle:
            os.fsync(handle)
        if lease.output.exists():  # A result that its owner made private stays private.
            lease.draft.chmod(lease.output.stat().st_mode)
    for lease in leases:
        lease.draft.replace(lease.output)


@contextmanager
def replacing(outputs: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield a draft for each output, and put them in place if no error comes."""
    with drafting(outputs) as leases:
        yield [lease.draft for lease in leases]
        publish(leases)


@contextmanager
def _writing(*paths: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        remedy = "Choose a folder that exists, is writable and has room."
        if error.errno == errno.ENAMETOOLONG:
            remedy = "Choose a shorter name."
        raise InputError(f"{paths[0]}: cannot be written ({cause}). {remedy}") from None
