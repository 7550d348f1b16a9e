"""VCF and BCF: which sites are mutations, and which field to read."""

import math
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

import numpy as np

from ...errors import InputError
from ...kernels.arrays import Bools, Floats
from ...model.genotypes import check_size
from ..files import PathLike
from . import vcf_fields
from .choices import Choices, Use
from .observed import Observed, counted
from .vcf_fields import Rows, Site
from .vcf_records import Header, Record, has_passed, opening_vcf

_TOLERATED_GAPS = 0.1
"""A field is passed over if it lacks more than this share of the entries that some field holds."""


@dataclass
class _Field:
    """The values of one kind, gathered site by site until one makes no sense."""

    use: Use
    kind: Literal["calls", "counts", "likelihoods"]
    keys: tuple[str, ...]
    parse: Callable[[Site], Rows | None]
    width: int
    values: "array[float]" = field(default_factory=lambda: array("d"))
    found: set[str] = field(default_factory=set)
    fault: str = ""

    @property
    def title(self) -> str:
        return " or ".join(sorted(self.found) or self.keys)

    def add(self, site: Site, name: str, entries_before: int) -> None:
        try:
            rows = None if self.fault else self.parse(site)
        except InputError as error:
            self.fault = f"{error} at {name}"
            return
        if rows is not None:
            self._pad(entries_before)
            self.values.extend(chain.from_iterable(rows))
            self.found.add(next(key for key in self.keys if key in site.columns))

    def matrices(self, n_cells: int, n_sites: int) -> Floats:
        self._pad(n_cells * n_sites)
        return np.frombuffer(self.values).reshape(n_sites, n_cells, self.width).T

    def _pad(self, entries: int) -> None:
        if lacking := entries * self.width - len(self.values):
            self.values.extend(array("d", [math.nan]) * lacking)


def read_vcf(path: PathLike, choices: Choices) -> Observed:
    """Unless told which, read the first of likelihoods, reads and calls that the records hold."""
    fields = [
        _Field(Use.LIKELIHOODS, "likelihoods", ("PL", "GL"), vcf_fields.likelihoods, 3),
        _Field(Use.READS, "counts", ("AD",), vcf_fields.reads, 2),
        _Field(Use.CALLS, "calls", ("GT",), vcf_fields.calls, 1),
    ]
    wanted = [each for each in fields if choices.use in (None, each.use)]
    with opening_vcf(path) as (header, records):
        if not header.cells:
            raise InputError(
                "the file lists sites but no cells. Give the VCF that has a column for each cell."
            )
        names, left_out, keys = _gather(header, records, wanted, choices.keep_filtered)
        shape = len(header.cells), len(names)
        usable = [each for each in wanted if each.found and not each.fault]
        if faulty := [each for each in wanted if each.fault]:
            # Calls are no stand-in, as they need error rates.
            if all(each.use == Use.CALLS for each in usable):
                raise _unusable(faulty[0].fault, [each for each in fields if not each.fault], keys)
        elif not usable:
            raise _unusable(f"no record has {' or '.join(each.title for each in wanted)}", fields, keys)
    chosen, reasons = _choose(wanted, usable, shape)
    arrays = tuple(chosen.matrices(*shape))
    return Observed(chosen.kind, arrays, header.cells, names, (chosen.title, *reasons, *left_out))


def read_site_names(path: PathLike) -> list[str]:
    with opening_vcf(path) as (_, records):
        return [record.name for record in records]


def _gather(
    header: Header, records: Iterable[Record], fields: list[_Field], keep_filtered: bool
) -> tuple[list[str], list[str], set[str]]:
    """Fill the fields. Return the mutations' names, notes on what was left out, and the keys that had values."""
    names: list[str] = []
    keys: set[str] = set()
    n_blocks = n_failed = n_failed_entries = 0
    for record in records:
        if not any(record.is_mutant):
            n_blocks += 1
            continue
        if not (record.passed or keep_filtered):
            n_failed += 1
            continue
        check_size(len(header.cells), len(names) + 1)
        columns = record.columns()
        if "FT" in columns and not keep_filtered:
            passed = list(map(has_passed, columns["FT"]))
            n_failed_entries += passed.count(False)
            columns = {
                key: [value if keep else "." for value, keep in zip(column, passed, strict=True)]
                for key, column in columns.items()
            }
        site = Site(columns, record.is_mutant, header.ad_has_reference)
        for each in fields:
            each.add(site, record.site, len(names) * len(header.cells))
        keys.update(columns)
        names.append(record.name)
    if not names and n_failed:
        raise InputError(
            f"every variant failed FILTER ({n_failed:,} in all). Give --keep-filtered to use them."
        )
    if not names:
        held = "only reference blocks and sites with no mutant allele" if n_blocks else "no records"
        raise InputError(f"there is no mutation, as the file has {held}. Give a VCF of called variants.")
    notes = [
        (n_failed, f"{counted(n_failed, 'record')} that failed FILTER left out"),
        (n_blocks, f"{counted(n_blocks, 'record')} with no mutant allele left out"),
        (
            n_failed_entries,
            f"{counted(n_failed_entries, 'entry', 'entries')} that failed FT taken as missing",
        ),
    ]
    return names, [note for count, note in notes if count], keys


def _choose(wanted: list[_Field], usable: list[_Field], shape: tuple[int, int]) -> tuple[_Field, list[str]]:
    """The first field that is all but complete, or else the fullest; and what the user should know of that."""
    held: dict[Use, Bools] = {}
    observed = np.zeros(shape, dtype=bool)
    for each in usable:
        values = each.matrices(*shape)
        held[each.use] = ~np.isnan(values[0])
        is_flat = (values == values[0]).all(axis=0) if each.use == Use.LIKELIHOODS else np.False_
        observed |= held[each.use] & ~is_flat
    gaps = {use: int(np.count_nonzero(observed & ~entries)) for use, entries in held.items()}
    n_observed = int(np.count_nonzero(observed))
    complete = [each for each in usable if gaps[each.use] <= _TOLERATED_GAPS * n_observed]
    chosen = complete[0] if complete else min(usable, key=lambda each: gaps[each.use])
    notes = []
    for each in wanted[: wanted.index(chosen)]:
        if each.fault:
            notes.append(f"chosen because {each.fault}")
        elif each.found:
            notes.append(
                f"chosen over --use {each.use} because {each.title} is absent from "
                f"{gaps[each.use] / n_observed:.0%} of the observed entries"
            )
    if lacking := gaps[chosen.use]:
        notes.append(f"{counted(lacking, 'entry', 'entries')} with no {chosen.title} taken as missing")
    return chosen, notes


def _unusable(cause: str, fields: list[_Field], keys: set[str]) -> InputError:
    remedies = [
        "--use calls with --fp and --fn"
        if each.use == Use.CALLS
        else f"--use {each.use} with no --fp or --fn"
        for each in fields
        if keys.intersection(each.keys)
    ]
    if remedies:
        return InputError(f"{cause}. Give {', or '.join(remedies)}.")
    return InputError(f"{cause}. Give a VCF whose cells have GT, AD, PL or GL as the specification has them.")
