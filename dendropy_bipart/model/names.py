"""Finding cells and mutations by name."""

import csv
import difflib
import io
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from ..errors import InputError, listing


class Names:
    """Positions by name.

    A name that matches nothing as typed may still match in another letter case, or with spaces for
    underscores (Newick readers swap the two), provided that only one name does.
    """

    def __init__(self, names: Sequence[str], noun: str) -> None:
        self._names, self._noun = names, noun
        self._exact = {name: position for position, name in enumerate(names)}

    @cached_property
    def _loose(self) -> dict[str, int]:
        keys = [_loosened(name) for name in self._names]
        counts = Counter(keys)
        return {key: position for position, key in enumerate(keys) if counts[key] == 1}

    def get(self, name: str) -> int | None:
        return self._exact[name] if name in self._exact else self._loose.get(_loosened(name))

    def find(self, names: Iterable[object]) -> list[int]:
        """Return the positions of `names`, all of which must be known."""
        wanted = [str(name) for name in names]
        positions = [self.get(name) for name in wanted]
        if unknown := [name for name, position in zip(wanted, positions, strict=True) if position is None]:
            close = difflib.get_close_matches(unknown[0], self._names[:20_000])
            hint = (
                f"Did you mean {listing(close)}?"
                if close
                else f"Use names such as {listing(self._names[:3])}."
            )
            raise InputError(f"the matrix has no {self._noun} named {listing(unknown)}. {hint}")
        return [position for position in positions if position is not None]


def _loosened(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().replace(" ", "_").casefold()


def joined(names: Iterable[str]) -> str:
    """With commas between. A name that holds one stands in double quotes."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return line.getvalue()


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def told_apart(names: Sequence[str]) -> list[str]:
    """Number the names that occur more than once: TP53, TP53 becomes TP53.1, TP53.2."""
    shared, taken = dict.fromkeys(repeated(names), 0), set(names)
    result = []
    for name in names:
        new = name
        while name in shared and new in taken:
            shared[name] += 1
            new = f"{name}.{shared[name]}"
        taken.add(new)
        result.append(new)
    return result
