"""The lines of a VCF or BCF file, as records.

The text is split here, not by htslib, whose Python binding takes many times as long for each entry and
cannot open plain gzip. BCF is turned into the same text by pysam.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from ...errors import InputError, naming
from ..files import PathLike, opening_text
from .observed import optional_module

_FIRST_CELL = 9
_NO_MUTATION = frozenset({".", "*", "<*>", "<NON_REF>", "<X>"})
"""No allele, an overlapping deletion, and three spellings of 'any other allele'."""
_MONOVAR_SUMMARY = re.compile(r"<[0-9X]+>")
_BGZF_START = bytes.fromhex("1f8b08040000000000ff060042430200")
_BGZF_END = _BGZF_START + bytes.fromhex("1b0003000000000000000000")


@dataclass(frozen=True)
class Header:
    cells: list[str]
    ad_has_reference: bool
    """Whether AD is declared with a value for each allele."""


class Record:
    """One site. `is_mutant` tells for each allele, the reference first, whether it counts as the mutation."""

    def __init__(self, fields: list[str]) -> None:
        chromosome, position, identifier, reference, alternatives, _, filters = fields[:7]
        alleles = alternatives.split(",")
        mutant = [allele for allele in alleles if allele not in _NO_MUTATION]
        self.site = f"{chromosome}:{position}:{reference}>{'/'.join(mutant)}"
        self.name = self.site if identifier in (".", "*", "") else identifier
        self.is_mutant = (False, *(allele in mutant for allele in alleles))
        self.passed = has_passed(filters)
        self._fields = fields

    def columns(self) -> dict[str, Sequence[str]]:
        """The cells' values under each key of FORMAT. An entry may leave out its last ones."""
        keys, entries = self._fields[_FIRST_CELL - 1].split(":"), self._fields[_FIRST_CELL:]
        values = zip_longest(*[entry.split(":") for entry in entries], fillvalue=".")
        return {key: column for key, column in zip(keys, values, strict=False) if set(column) != {"."}}


def has_passed(filters: str) -> bool:
    return filters in ("PASS", ".", "")


def is_bcf(path: PathLike) -> bool:
    return str(path).lower().endswith((".bcf", ".bcf.gz"))


@contextmanager
def opening_vcf(path: PathLike) -> Iterator[tuple[Header, Iterator[Record]]]:
    with (_opening_bcf if is_bcf(path) else opening_text)(path) as lines, naming(path):
        _check_end(Path(path))
        numbered = enumerate(lines, 1)
        header = _header(line for _, line in numbered)
        yield header, _records(numbered, len(header.cells))


@contextmanager
def _opening_bcf(path: PathLike) -> Iterator[Iterator[str]]:
    with naming(path):
        pysam = optional_module("pysam", "vcf")
    verbosity = pysam.set_verbosity(0)
    try:
        # Resolved, so that it is never taken as a URL.
        with pysam.VariantFile(str(Path(path).resolve())) as file:
            yield chain(str(file.header).split("\n")[:-1], map(str, file))
    except InputError:
        raise
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(f"{path}: not a valid BCF file ({error}). Check that it is whole.") from None
    finally:
        pysam.set_verbosity(verbosity)


def _check_end(path: Path) -> None:
    """A writer of bgzip that is stopped leaves whole blocks, and so valid gzip; only the end mark is absent."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        if file.read(len(_BGZF_START)) == _BGZF_START:
            file.seek(max(0, path.stat().st_size - len(_BGZF_END)))
            if file.read() != _BGZF_END:
                raise InputError(
                    "the file is cut short, as it lacks bgzip's end mark. Write or copy it again."
                )


def _header(lines: Iterable[str]) -> Header:
    ad_has_reference = False
    for line in lines:
        if line.startswith("#CHROM\t"):
            return Header(line.rstrip().split("\t")[_FIRST_CELL:], ad_has_reference)
        if line.strip() and not line.startswith("#"):
            break
        if line.startswith("##FORMAT=<ID=AD,"):
            ad_has_reference = "Number=R" in line
    raise InputError(
        "not a valid VCF file, as no tab-separated line #CHROM comes before the records. "
        "Check --format, and that the header is whole."
    )


def _records(numbered: Iterable[tuple[int, str]], n_cells: int) -> Iterator[Record]:
    width = _FIRST_CELL + n_cells if n_cells else _FIRST_CELL - 1
    for number, line in numbered:
        fields = line.rstrip().split("\t")
        if fields == [""]:
            continue
        if len(fields) == width + 1 and (not n_cells or _MONOVAR_SUMMARY.fullmatch(fields[-1])):
            fields.pop()
        if len(fields) != width:
            raise InputError(
                f"line {number} has {len(fields):,} tab-separated fields, and the header calls for {width:,}. "
                "Check that the file is whole."
            )
        yield Record(fields)
