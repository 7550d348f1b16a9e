"""What the FORMAT fields of one site say about each cell.

Each function gives a row of numbers for each cell, as `Observed` holds them, or None if the site lacks
the field. A `.` among the values, as bcftools merge leaves for an allele that a cell was not tested for,
takes nothing from the others.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat

from ...errors import InputError

Alleles = tuple[bool, ...]
Rows = list[tuple[float, ...]]

_remembered = lru_cache(maxsize=2**14)
_NO_CALL, _NO_READS, _NO_LIKELIHOODS = ((math.nan,) * width for width in (1, 2, 3))
_LOG_UNITS = {"PL": -math.log(10) / 10, "GL": math.log(10)}


@dataclass(frozen=True)
class Site:
    columns: Mapping[str, Sequence[str]]
    is_mutant: Alleles
    ad_has_reference: bool

    def first_of(self, *keys: str) -> Iterable[str]:
        return next((self.columns[key] for key in keys if key in self.columns), repeat("."))


def calls(site: Site) -> Rows | None:
    """A genotype that no read stands behind is missing: GATK writes 0/0 for an uncovered cell."""
    if "GT" not in site.columns:
        return None
    called = map(_call, site.columns["GT"], repeat(site.is_mutant))
    uncovered = map(_is_uncovered, site.first_of("DP", "RD"), site.first_of("AD"), site.first_of("PL", "GL"))
    return [_NO_CALL if no_reads else call for call, no_reads in zip(called, uncovered, strict=False)]


@_remembered
def _call(genotype: str, is_mutant: Alleles) -> tuple[float, ...]:
    alleles = re.split("[/|]", genotype.lstrip("/|") or ".")
    if not all(allele == "." or (allele.isdecimal() and int(allele) < len(is_mutant)) for allele in alleles):
        raise InputError(f"GT is {genotype!r} for {len(is_mutant)} alleles")
    if any(allele != "." and is_mutant[int(allele)] for allele in alleles):
        return (1.0,)
    return _NO_CALL if "." in alleles else (0.0,)


def _is_uncovered(depth: str, allele_depths: str, likelihoods: str) -> bool:
    if depth.strip("0.") or allele_depths.strip("0,."):
        return False
    return depth == "0" or allele_depths.startswith("0,") or _is_flat(likelihoods)


@_remembered
def _is_flat(likelihoods: str) -> bool:
    values = [value for value in likelihoods.split(",") if value != "."]
    return len(values) > 1 and len(set(values)) == 1


def reads(site: Site) -> Rows | None:
    """AD has a count for each allele, or else the mutant count alone, beside RD (VarScan) or DP (cellSNP)."""
    if "AD" not in site.columns:
        return None
    depths = site.columns["AD"]
    if site.ad_has_reference or any("," in entry for entry in depths):
        return list(map(_allele_depths, depths, repeat(site.is_mutant)))
    if "RD" not in site.columns and "DP" not in site.columns and set(depths) - {".", "0"}:
        raise InputError("AD is one number, with no DP or RD beside it")
    return list(map(_mutant_depth, depths, site.first_of("RD"), site.first_of("DP")))


@_remembered
def _allele_depths(text: str, is_mutant: Alleles) -> tuple[float, ...]:
    counts = [_count(value, "AD") for value in text.split(",")]
    if not any(counts):
        return _NO_READS
    if len(counts) != len(is_mutant):
        raise InputError(f"AD is {text!r} for {len(is_mutant)} alleles")
    if counts[0] is None:
        return _NO_READS
    mutant = sum(count or 0 for count, carries in zip(counts, is_mutant, strict=True) if carries)
    return mutant, sum(count or 0 for count in counts)


@_remembered
def _mutant_depth(ad: str, rd: str, dp: str) -> tuple[float, ...]:
    mutant, reference, total = _count(ad, "AD"), _count(rd, "RD"), _count(dp, "DP")
    if mutant is not None and reference is not None:
        total = mutant + reference
    if mutant is None or total is None:
        return _NO_READS
    if mutant > total:
        raise InputError(f"AD is {mutant}, above a DP of {total}")
    return (mutant, total) if total else _NO_READS


def _count(text: str, key: str) -> int | None:
    if text in (".", ""):
        return None
    if not text.isdecimal() or len(text) > 15:
        raise InputError(f"{key} has {text!r}, which is no count of reads")
    return int(text)


def likelihoods(site: Site) -> Rows | None:
    key = next((key for key in _LOG_UNITS if key in site.columns), None)
    if key is None:
        return None
    return list(map(_likelihoods, site.columns[key], repeat(site.is_mutant), repeat(key)))


@_remembered
def _likelihoods(text: str, is_mutant: Alleles, key: str) -> tuple[float, ...]:
    """The logs of the best genotypes with no mutant allele, with one beside another allele, and with no other."""
    values, best = [_number(value, key) for value in text.split(",")], [-math.inf] * 3
    absent = list(map(math.isnan, values))
    if all(absent):
        return _NO_LIKELIHOODS
    for value, copies in zip(values, _mutant_copies(is_mutant, len(values), key), strict=True):
        if not math.isnan(value):
            best[copies] = max(best[copies], value * _LOG_UNITS[key])
    if absent[0] or (max(best[1:]) == -math.inf and any(absent)):
        return _NO_LIKELIHOODS
    if len(values) == len(is_mutant):  # Haploid, so no allele can drop out and leave another.
        best[1] = best[2]
    return tuple(best)


@_remembered
def _mutant_copies(is_mutant: Alleles, n_values: int, key: str) -> list[int]:
    """For each genotype, in the order that the VCF specification gives them; a haploid mutant counts as 2."""
    if n_values == len(is_mutant):
        return [2 if carries else 0 for carries in is_mutant]
    pairs = [(first, second) for second in range(len(is_mutant)) for first in range(second + 1)]
    if n_values != len(pairs):
        raise InputError(f"{key} has {n_values} likelihoods for {len(is_mutant)} alleles")
    return [is_mutant[first] + is_mutant[second] for first, second in pairs]


def _number(text: str, key: str) -> float:
    try:
        return math.nan if text in (".", "") else float(text)
    except ValueError:
        raise InputError(f"{key} has {text!r}, which is no number") from None
