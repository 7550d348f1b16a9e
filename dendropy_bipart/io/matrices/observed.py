"""What a reader returns, before any error model is applied."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...errors import InputError
from ...kernels.arrays import Bools, Floats
from ...model.observations import Kind


@dataclass(frozen=True)
class Observed:
    """Arrays of cells by mutations, in which NaN is missing.

    Calls and probabilities are one array; counts are mutant and total reads; likelihoods are the logs
    for reference only, both alleles, and mutant only.
    """

    kind: Kind
    arrays: tuple[Floats, ...]
    cells: Sequence[str] | None = None
    mutations: Sequence[str] | None = None
    notes: tuple[str, ...] = ()
    """Which part of the file was used where there is a choice, and what was left out."""

    def noting(self, *notes: str) -> "Observed":
        return replace(self, notes=(*self.notes, *filter(None, notes)))

    def first(self, among: Bools) -> str:
        """Describe the first of some entries, for a message."""
        row, column = map(int, np.unravel_index(np.argmax(among), among.shape))
        cell = repr(self.cells[row]) if self.cells else row + 1
        mutation = repr(self.mutations[column]) if self.mutations else column + 1
        entry = " of ".join(f"{array[row, column]:g}" for array in self.arrays)
        reads = " reads" if self.kind == "counts" else ""
        return f"cell {cell} has {entry}{reads} for mutation {mutation}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """
    >>> counted(1, "site"), counted(1200, "entry", "entries")
    ('1 site', '1,200 entries')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def optional_module(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(
            f"reading this needs {name}. Install the extra: pip install '.[{extra}]' in the clone."
        ) from None
