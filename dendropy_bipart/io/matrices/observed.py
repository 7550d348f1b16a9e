"""What a reader returns, before any error model is applied."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ...arrays import Floats
from ...errors import InputError


@dataclass(frozen=True)
class Observed:
    """Arrays of cells by mutations, in which NaN is missing.

    Calls and probabilities are one array; counts are mutant and total reads; likelihoods are the logs
    for reference only, both alleles, and mutant only.
    """

    kind: Literal["calls", "probabilities", "counts", "likelihoods"]
    arrays: tuple[Floats, ...]
    cells: Sequence[str] | None = None
    mutations: Sequence[str] | None = None
    note: str = ""
    """Which part of the file was used, where there is a choice."""


def decoded(
    codes: Floats, meanings: Mapping[int, float], cells: Any = None, mutations: Any = None, note: str = ""
) -> Observed:
    """Calls from a tool's codes. A code that `meanings` lacks is an error, never a guess."""
    if len(unknown := np.argwhere(~np.isin(codes, list(meanings)) & ~np.isnan(codes))):
        row, column = unknown[0]
        raise InputError(
            f"cell {row + 1} has {codes[row, column]:g} for mutation {column + 1}, and this format's codes are "
            f"{', '.join(map(str, meanings))}. Check --format."
        )
    calls = np.select([codes == code for code in meanings], list(meanings.values()), np.nan)
    if homozygous := np.count_nonzero((codes > 1) & (calls == 1)):
        note = ", ".join(filter(None, [note, f"{homozygous:,} homozygous calls counted as present"]))
    return Observed("calls", (calls,), cells, mutations, note)


ZYGOSITY = {0: 0.0, 1: 1.0, 2: 1.0, 3: np.nan}
"""The codes of SCITE, SiFit, COMPASS and Tapestri: 2 is homozygous, and 3 missing."""


def optional_module(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(
            f"reading this needs {name}. Install the extra: pip install '.[{extra}]' in the clone."
        ) from None
