"""From the numbers in a file to calls or read counts. A number of unknown meaning is an error, never a guess."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...errors import InputError
from ...kernels.arrays import Bools, Floats
from .choices import Two
from .observed import Observed, counted

Meanings = Mapping[int, float]

BINARY: Meanings = {0: 0.0, 1: 1.0, -1: np.nan}
ZYGOSITY: Meanings = {0: 0.0, 1: 1.0, 2: 1.0, 3: np.nan, -1: np.nan}
"""The codes of SCITE, SiFit, COMPASS and Tapestri: 2 is homozygous, and 3 missing."""

_MEANINGS: dict[Two | None, Meanings] = {
    None: {**BINARY, 3: np.nan},
    Two.HOMOZYGOUS: ZYGOSITY,
    Two.MISSING: {**BINARY, 2: np.nan},
    Two.LOST: {**BINARY, 2: 0.0},
}

CALL_CODES = "Calls are 0 and 1, with 3, -1, ? or NA for missing."
COUNT_CODES = "Read counts are whole numbers with no separator of thousands, and ? or NA for missing."


def decoded(codes: Observed, meanings: Meanings, remedy: str = "Check --format.") -> Observed:
    """Calls from the codes of a tool."""
    (values,) = codes.arrays
    if (unknown := _unknown(values, meanings)).any():
        known = ", ".join(map(str, sorted(meanings)))
        raise InputError(f"{codes.first(unknown)}, and this format's codes are {known}. {remedy}")
    calls = np.full(values.shape, np.nan)
    for code, meaning in meanings.items():
        calls[values == code] = meaning
    observed = replace(codes, arrays=(calls,))
    if homozygous := np.count_nonzero((values > 1) & (calls == 1)):
        observed = observed.noting(f"{counted(int(homozygous), 'homozygous call')} counted as present")
    if lost := np.count_nonzero((values > 1) & (calls == 0)):
        observed = observed.noting(f"{counted(int(lost), 'loss', 'losses')} counted as absent")
    return observed


def as_calls(codes: Observed, two: Two | None, if_counts: str) -> Observed:
    """Calls from a matrix that does not say which tool wrote it. `if_counts` says how to give read counts."""
    (values,), meanings = codes.arrays, _MEANINGS[two]
    if not (unknown := _unknown(values, meanings)).any():
        return decoded(codes, meanings)
    fractional = unknown & (values != np.round(values))
    if fractional.any() and not ((values < 0) | (values > 1)).any():
        raise InputError(
            f"{codes.first(fractional)}. If these are probabilities that the mutation is present, "
            "give --format probabilities."
        )
    if (stray := fractional | (unknown & ((values < 0) | np.isinf(values)))).any():
        raise InputError(f"{codes.first(stray)}. {CALL_CODES} Probabilities lie from 0 to 1.")
    if (large := values > 3).any():
        raise InputError(f"{codes.first(large)}. {CALL_CODES} If these are mutant reads, {if_counts}.")
    if two is None:
        raise InputError(
            f"{codes.first(unknown)}, and tools disagree on what a 2 means. "
            "Give --two homozygous, --two missing or --two lost."
        )
    rival = "homozygous" if two == Two.MISSING else "a second loss"
    raise InputError(
        f"{codes.first(unknown)}, and where 2 is {two}, 3 may be missing or {rival}. "
        "Write each 3 as 0, 1 or ?, or check --two."
    )


def as_counts(mutant: Observed, total: Floats) -> Observed:
    """Pair mutant reads with depths of the same shape; -1 in either is missing."""
    arrays = tuple(np.where(array == -1, np.nan, array) for array in (mutant.arrays[0], total))
    counts = replace(mutant, kind="counts", arrays=arrays)
    for array in arrays:
        if (wrong := (array < 0) | np.isinf(array) | (array > np.floor(array))).any():
            raise InputError(f"{counts.first(wrong)}. Give counts of reads, not shares or scaled values.")
    if (excess := arrays[0] > arrays[1]).any():
        raise InputError(
            f"{counts.first(excess)}. Give the mutant reads first, and as depths all reads, mutant or not."
        )
    return counts


def _unknown(values: Floats, meanings: Meanings) -> Bools:
    return ~np.isin(values, list(meanings)) & ~np.isnan(values)
