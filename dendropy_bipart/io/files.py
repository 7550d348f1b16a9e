"""Opening input files, and replacing output files without ever leaving a damaged one."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ..errors import InputError

PathLike = str | os.PathLike[str]


def read_text(path: PathLike) -> str:
    with opening_text(path) as file:
        return file.read()


@contextmanager
def opening_text(path: PathLike) -> Iterator[TextIO]:
    """Open a UTF-8 file, with any style of line ending turned into a newline."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: this is not UTF-8 text. Save the file as plain text "
            "in UTF-8, not compressed and not as a workbook."
        ) from None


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
