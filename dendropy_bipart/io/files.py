"""Opening input files, and replacing output files without ever leaving a damaged one."""

import io
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import webencodings
from xopen import xopen

from ..errors import InputError

MAX_TEXT = 2_000_000_000

PathLike = str | os.PathLike[str]


def read_text(path: PathLike) -> str:
    if Path(path).is_file() and Path(path).stat().st_size > MAX_TEXT:
        raise _too_large(path)
    lines, size = [], 0
    with opening_text(path) as source:
        for line in source:
            lines.append(line)
            size += len(line)
            if size > MAX_TEXT:
                raise _too_large(path)
    return "".join(lines)


@contextmanager
def opening_text(path: PathLike) -> Iterator[Iterator[str]]:
    """Yield the lines of a text file, which may be compressed, and UTF-16 if it has a byte-order mark."""
    try:
        with Path(path).open("rb") as raw, xopen(raw, "rb", threads=0) as file:
            pieces, _ = webencodings.iter_decode(
                iter(lambda: file.read(2**16), b""), "utf-8", errors="strict"
            )
            yield _lines(pieces)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path}: cannot be read ({cause}). Check the path, and that the file is whole."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 or UTF-16 text. Save it as text in UTF-8.") from None


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    started: list[str] = []
    for piece in pieces:
        *ended, rest = newlines.decode(piece).split("\n")
        for line in ended:
            yield "".join([*started, line, "\n"])
            started = []
        started.append(rest)
    yield "".join(started)


def _too_large(path: PathLike) -> InputError:
    return InputError(
        f"{path} is past the limit of {MAX_TEXT / 1e9:g} GB of text. Filter the mutations or cells first."
    )


def check_outputs(outputs: Iterable[Path], *, inputs: Iterable[PathLike] = (), force: bool = False) -> None:
    """Refuse, before any work is done, outputs that must not or cannot be written."""
    sources = [Path(source) for source in inputs]
    for output in outputs:
        try:
            if output.exists():
                if any(source.exists() and output.samefile(source) for source in sources):
                    raise InputError(f"{output} is an input and is never overwritten. Choose another output.")
                if not output.is_file():
                    raise InputError(f"{output} exists and is not a plain file. Choose another output.")
                if not force:
                    raise InputError(f"{output} exists. Choose another output, or replace it with --force.")
            tempfile.TemporaryFile(dir=output.parent).close()
        except OSError as error:
            raise _unwritable(output, error) from None


def draft_of(path: Path) -> Path:
    """Always the same name, so that the next run clears away what a killed one left."""
    return path.with_name(f".{path.name}.part")


@contextmanager
def replacing(outputs: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield a temporary path for each output, and rename them once all are complete on disk."""
    drafts = [draft_of(path) for path in outputs]
    try:
        for draft in drafts:
            draft.unlink(missing_ok=True)
        yield drafts
        for draft in drafts:
            with draft.open("r+b") as handle:
                os.fsync(handle)
        for draft, output in zip(drafts, outputs, strict=True):
            if output.exists():  # A result that its owner made private stays private.
                draft.chmod(output.stat().st_mode)
            draft.replace(output)
    except OSError as error:
        raise _unwritable(outputs[0], error) from None
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)


def _unwritable(path: Path, error: OSError) -> InputError:
    cause = os.strerror(error.errno) if error.errno else str(error)
    return InputError(
        f"{path}: cannot be written ({cause}). Choose a folder that exists, is writable and has room."
    )
