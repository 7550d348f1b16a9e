"""The terms in which the schema says how a record lies in an HDF5 group."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Key:
    name: str
    """In the file. It never changes."""
    field: str = ""
    """Of the record, if it has another name."""
    _: KW_ONLY
    since: int = 1
    """The format version from which a file that lacks the key is refused."""
    before: Callable[[], Any] = lambda: None
    """Makes the field's value for an earlier file that lacks the key."""
    optional: bool = False
    """The field may be None, and then the key is left out."""
    layout: "Layout | None" = None
    """For a record within the record, which is a group. With the name "." it shares the outer group."""
    read: Callable[[Any], Any] = _unchanged
    write: Callable[[Any], Any] = _unchanged
    """Between the field's value and the stored one."""
    is_compressed: Callable[[Any], bool] = lambda record: False
    """Whether the record holds it so, and a second time would only take long."""


class Layout:
    """`make` takes the fields by keyword, among them `context`, which are stored elsewhere in the file.

    A string stands for a `Key` of that name.
    """

    def __init__(self, make: Callable[..., Any], *keys: Key | str, context: tuple[str, ...] = ()) -> None:
        self.make, self.context = make, context
        self.keys = [Key(key) if isinstance(key, str) else key for key in keys]
