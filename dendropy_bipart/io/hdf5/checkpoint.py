"""Checkpoint files: an engine's state, tied to the input that it came from."""

from pathlib import Path
from typing import Any

from ...errors import InputError
from ...runtime.control import State
from ..outputs import claiming, replacing
from .store import build, creating, get, opening, put


class CheckpointFile:
    """The caller claims the path for the whole run."""

    def __init__(self, path: Path, fingerprint: str, *, resume: bool) -> None:
        self._path, self._fingerprint = path, fingerprint
        self.method: str | None = None
        """The method of the run being resumed."""
        if resume and path.exists():
            with opening(path) as file:
                if file.attrs["kind"] != "checkpoint" or get(file, "fingerprint") != fingerprint:
                    raise InputError(
                        f"{path} is not a checkpoint of this input. Resume with the same matrix, tree and rates, "
                        "or start afresh with --force in place of --resume."
                    )
                self.method = str(file.attrs["method"])

    def load(self, kind: type[State]) -> State | None:
        if self.method is None:
            return None
        with opening(self._path) as file:
            return build(kind, file["state"])

    def save(self, state: Any) -> None:
        with replacing([self._path]) as (draft,), creating(draft, "checkpoint") as file:
            file.attrs["method"] = state.method
            put(file, "fingerprint", self._fingerprint)
            put(file, "state", state)

    def discard(self) -> None:
        with claiming([self._path], force=True):
            self._path.unlink(missing_ok=True)
