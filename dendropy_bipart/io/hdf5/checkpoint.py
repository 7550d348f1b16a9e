"""Checkpoint files: an engine's state, tied to the input that it came from."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...runtime.control import State
from ...runtime.settings import Model, Settings
from ..outputs import claiming, replacing
from .schema import checkpoints
from .store import creating, get, get_record, layout_of, opening, put, put_kind


class CheckpointFile:
    """The caller claims the path for the whole run."""

    def __init__(
        self, path: Path, fingerprint: Callable[[str], str], settings: Settings, *, resume: bool
    ) -> None:
        """`fingerprint` gives that of the input, as a model sees it."""
        self._path, self._assume = path, ",".join(settings.assume)
        self.model = settings.chosen_model
        """That of the run being resumed, or else of the settings."""
        self.method: str | None = None
        self.layout: str | None = None
        """Those of the run being resumed."""
        if not (resume and path.exists()):
            self._fingerprint = fingerprint(self.model)
            return
        with opening(path) as file:
            self.model = Model(file.attrs.get("model", Model.PUBLISHED))  # Format 1 has no other.
            self._fingerprint = fingerprint(self.model)
            if file.attrs["kind"] != "checkpoint" or get(file, "fingerprint") != self._fingerprint:
                raise self._refusal(
                    "is not a checkpoint of this input", "with the same matrix, tree and rates"
                )
            if settings.needed_model not in (None, self.model):
                raise self._refusal(f"is a checkpoint of --model {self.model}", "with that")
            if self.model == Model.LEARNED and (assumed := get(file, "assume")) != self._assume:
                option = f"--assume {assumed}" if assumed else "no --assume"
                raise self._refusal(f"is a checkpoint of a run with {option}", "with the same")
            self.method, self.layout = str(file.attrs["method"]), file.attrs.get("layout")

    def _refusal(self, fault: str, remedy: str) -> InputError:
        return InputError(
            f"{self._path} {fault}. Resume {remedy}, or start afresh with --force in place of --resume."
        )

    def load(self, kind: type[State]) -> State | None:
        if self.method is None:
            return None
        with opening(self._path) as file:
            layout = layout_of(file, checkpoints())
            if layout.make is not kind:
                raise self._refusal("is a checkpoint of another kind of run", "with the same options")
            return get_record(file, "state", layout)

    def save(self, state: Any) -> None:
        with replacing([self._path]) as (draft,), creating(draft, "checkpoint") as file:
            put(file, "fingerprint", self._fingerprint)
            file.attrs["model"] = str(self.model)
            if self.model == Model.LEARNED:
                put(file, "assume", self._assume)
            put_kind(file, "state", checkpoints(), state)

    def discard(self) -> None:
        with claiming([self._path], force=True):
            self._path.unlink(missing_ok=True)
