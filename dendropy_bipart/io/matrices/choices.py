"""What the user may say about a file, where the file leaves it open."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

from ...errors import InputError

Option = TypeVar("Option", bound=StrEnum)


class Use(StrEnum):
    CALLS = "calls"
    READS = "reads"
    LIKELIHOODS = "likelihoods"


class Two(StrEnum):
    """What a call of 2 means."""

    HOMOZYGOUS = "homozygous"
    MISSING = "missing"
    LOST = "lost"


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The options of `read_genotypes` that bear on what is read."""

    use: Use | None = None
    two: Two | None = None
    depths: Any = None
    layer: Sequence[str] = ()
    keep_filtered: bool = False
    transposed: bool = False
    leaves: Sequence[str] = ()


def one_of(kind: type[Option], given: str | None, option: str) -> Option | None:
    try:
        return None if given is None else kind(given)
    except ValueError:
        raise InputError(f"there is no {option} {given!r}. Choose from {', '.join(kind)}.") from None
