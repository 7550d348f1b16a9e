"""Opening input files."""

import io
import json
import os
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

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
        with closing(_lines(path)) as lines:
            yield lines
    except OSError as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path}: cannot be read ({cause}). Check the path, and that the file is whole."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 or UTF-16 text. Save it as text in UTF-8.") from None


def _lines(path: PathLike) -> Generator[str, None, None]:
    try:
        with Path(path).open("rb") as raw, xopen(raw, "rb", threads=0) as file:
            yield from io.TextIOWrapper(file, json.detect_encoding(file.peek(4)))  # type: ignore[attr-defined]
    except (OSError, UnicodeDecodeError, MemoryError):
        raise
    except Exception as error:  # Each decompressor that xopen may choose has an error class of its own.
        raise OSError(str(error)) from error


def _too_large(path: PathLike) -> InputError:
    return InputError(
        f"{path} is past the limit of {MAX_TEXT / 1e9:g} GB of text. Filter the mutations or cells first."
    )
