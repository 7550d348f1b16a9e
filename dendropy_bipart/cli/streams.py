"""Standard output and standard error, which may be closed, left by their reader, or on a full disk."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO, cast

from ..errors import InputError


class _Messages(io.TextIOBase):
    """A stream that drops what it cannot write, as no message is worth a run."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self._fail(error)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._fail(error)

    def close(self) -> None:
        """The stream is not ours to close."""

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()

    @property
    def encoding(self) -> Any:  # type: ignore[override]
        return self._stream.encoding

    def _fail(self, error: OSError) -> None:
        # Python flushes what is left as it exits, and would report the fault again and exit with 120.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self.fileno())


class _Results(_Messages):
    """A reader that has left, as `head` does, has what it wanted. Any other fault loses a result."""

    def _fail(self, error: OSError) -> None:
        super()._fail(error)
        if not isinstance(error, BrokenPipeError):
            raise InputError(
                f"standard output cannot be written ({error.strerror}). Send it to a disk that has room."
            ) from None


@contextmanager
def guarding_messages() -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(redirect_stderr(cast(TextIO, _Messages(_opened(sys.stderr, stack)))))
        yield


@contextmanager
def guarding_results() -> Iterator[None]:
    with ExitStack() as stack:
        results = stack.enter_context(redirect_stdout(cast(TextIO, _Results(_opened(sys.stdout, stack)))))
        stack.callback(results.flush)
        yield


def _opened(stream: TextIO | None, stack: ExitStack) -> TextIO:
    """Python has None for a stream that was closed when it started."""
    return stream or stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
