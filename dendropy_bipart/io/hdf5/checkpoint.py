"""Checkpoint files: an engine's state, tied to the input that it came from."""

from pathlib import Path
from typing import Any

from ...errors import InputError
from ...runtime.control import State
from ..outputs import claiming, replacing
from .schema import checkpoints
from .store import creating, get, get_record, layout_of, opening, put, put_kind


class CheckpointFile:
    """The caller claims the path for the whole run."""

    def __init__(self, path: Path, fingerprint: str, *, resume: bool) -> None:
        self._path, self._fingerprint = path, fingerprint
        self.method: str | None = None
        self.model: str | None = None
        """Those of the run being resumed."""
        if resume and path.exists():
            with opening(path) as file:
                if file.attrs["kind"] != "checkpoint" or get(file, "fingerprint") != fingerprint:
                    raise InputError(
                        f"{path} is not a checkpoint of this input. Resume with the same matrix, tree and rates, "
                        "or start afresh with --force in place of --resume."
                    )
                self.method = str(file.attrs["method"])
                self.model = "learned" if file.attrs.get("layout") == "learned" else "published"

    def load(self, kind: type[State]) -> State | None:
        if self.method is None:
            return None
        with opening(self._path) as file:
            layout = layout_of(file, checkpoints())
            if layout.make is not kind:
                raise InputError(
                    f"{self._path} is a checkpoint of another kind of run. Resume with the same options, "
                    "or start afresh with --force in place of --resume."
                )
            return get_record(file, "state", layout)

    def save(self, state: Any) -> None:
        with replacing([self._path]) as (draft,), creating(draft, "checkpoint") as file:
            put(file, "fingerprint", self._fingerprint)
            put_kind(file, "state", checkpoints(), state)

    def discard(self) -> None:
        with claiming([self._path], force=True):
            self._path.unlink(missing_ok=True)
