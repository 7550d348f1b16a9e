"""The choices that steer a computation."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..errors import InputError

DEFAULT_SECONDS = 600.0
LARGE_ENTRIES, LARGE_SECONDS = 1_000_000, 1800.0
"""The learned model gets longer by default for a matrix of so many entries."""
DEFAULT_TOLERANCE = 1e-9


class Model(StrEnum):
    LEARNED = "learned"
    PUBLISHED = "published"


class Assumption(StrEnum):
    KNOWN_RATES = "known-rates"
    NO_DOUBLETS = "no-doublets"
    NO_LOSS = "no-loss"


class Method(StrEnum):
    AUTO = "auto"
    EXACT = "exact"
    MCMC = "mcmc"
    BCLT = "bclt"


class Weighting(StrEnum):
    DISTINCT = "distinct"
    IMPORTANCE = "importance"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    GPU = "gpu"


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str | None = None
    """If None: that of the checkpoint, else the one that the other settings need, else the learned one."""
    assume: Sequence[str] = ()
    """The parts of the learned model to switch off; a list, or one text with commas."""
    method: str = Method.AUTO
    tolerance: float | None = None
    """The largest absolute error of an exact value; 0 sums over every tree. `DEFAULT_TOLERANCE` if None."""
    precision: float = 0.01
    """The largest standard error of a sampled probability or support."""
    seed: int | None = None
    """A new one if None; the result records it."""
    runs: int | None = None
    """Independent runs of the chain: if None, one for each thread, but from 8 to 64."""
    samples: int | None = None
    """Trees that the method "bclt" draws: 1,000 as starts, or 100,000 for importance weights, if None."""
    weights: str = Weighting.DISTINCT
    device: str = Device.AUTO
    max_time: float | None = None
    """Seconds; if None, `DEFAULT_SECONDS` or `LARGE_SECONDS`."""
    checkpoint_every: float = 60.0
    threads: int | None = None
    """All available cores if None."""

    @property
    def seconds(self) -> float:
        return self.max_time or DEFAULT_SECONDS

    @property
    def allowed_error(self) -> float:
        return DEFAULT_TOLERANCE if self.tolerance is None else self.tolerance

    @property
    def needed_model(self) -> str | None:
        """The model that was named, or that the other settings imply."""
        return self.model or (
            Model.PUBLISHED if self._published_option else Model.LEARNED if self.assume else None
        )

    @property
    def chosen_model(self) -> str:
        """The model of a run that resumes no checkpoint."""
        return self.needed_model or Model.LEARNED

    @property
    def _published_option(self) -> str:
        if self.method in (Method.EXACT, Method.BCLT):
            return f"--method {self.method}"
        return "" if self.tolerance is None else "--tolerance"

    def _check_model(self) -> None:
        parts = (self.assume if isinstance(self.assume, str) else ",".join(self.assume or ())).split(",")
        object.__setattr__(self, "assume", tuple(sorted({part.strip().lower() for part in parts} - {""})))
        if self.model not in (None, *Model):
            raise InputError(f"there is no model {self.model!r}. Choose from {', '.join(Model)}.")
        if unknown := [part for part in self.assume if part not in list(Assumption)]:
            raise InputError(f"there is no assumption {unknown[0]!r}. Choose from {', '.join(Assumption)}.")
        if self.model == Model.LEARNED and self._published_option:
            raise InputError(
                f"{self._published_option} belongs to the published model. Leave out either that or --model learned."
            )
        if self.assume and self.needed_model == Model.PUBLISHED:
            raise InputError(
                "--assume belongs to the learned model; the published one assumes it all. Leave it out."
            )

    def __post_init__(self) -> None:
        self._check_model()
        for name, choices in (("method", Method), ("weights", Weighting), ("device", Device)):
            if getattr(self, name) not in list(choices):
                raise InputError(
                    f"there is no {name} {getattr(self, name)!r}. Choose from {', '.join(choices)}."
                )
        if self.method != Method.BCLT and (self.samples is not None or self.weights != Weighting.DISTINCT):
            raise InputError("--samples and --weights belong to --method bclt. Add that, or leave them out.")
        if self.method != Method.BCLT and self.device == Device.GPU:
            raise InputError(
                "only --method bclt and the command `score` run on a GPU. Leave out --device gpu."
            )
        if self.samples is not None and not 16 <= self.samples <= 10**12:
            raise InputError(f"--samples is {self.samples}. Give from 16 to 10^12.")
        if not 0 <= self.allowed_error < 1:
            raise InputError(
                f"--tolerance is {self.tolerance}. Give a number from 0 to below 1, such as 1e-9."
            )
        if not 0.0005 <= self.precision <= 0.1:
            raise InputError(f"--precision is {self.precision}. Give a standard error from 0.0005 to 0.1.")
        if self.seed is not None and not 0 <= self.seed < 2**63:
            raise InputError(f"--seed is {self.seed}. Give a whole number from 0 to 2^63 - 1.")
        if self.runs is not None and not 4 <= self.runs <= 10_000:
            raise InputError(f"--runs is {self.runs}. Give from 4 to 10,000: fewer cannot check one another.")
        for option, seconds in (("--max-time", self.max_time), ("--checkpoint-every", self.checkpoint_every)):
            if seconds is not None and not seconds > 0:
                raise InputError(f"{option} is {seconds}. Give a positive number of seconds.")
        if self.threads is not None and self.threads < 1:
            raise InputError(f"--threads is {self.threads}. Give 1 or more.")
