"""The formats of matrices: how each is recognised, which options it takes, and its reader."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from itertools import islice
from typing import Any

import h5py

from ...errors import InputError, naming
from ...model.genotypes import PROBABILITY_CODES
from ..files import PathLike, opening_text
from ..tables import is_workbook
from . import plain
from .choices import Choices, Use
from .codes import CALL_CODES, as_calls
from .compass import COMPASS_COLUMNS, read_compass
from .counts import read_count_tables, read_mtx
from .h5ad import read_h5ad
from .labelled import Numbers, load_table
from .observed import Observed
from .tapestri import read_tapestri
from .vcf import read_vcf
from .vcf_records import is_bcf


class Format(StrEnum):
    TABLE = "table"
    PROBABILITIES = "probabilities"
    SCITE = "scite"
    SIFIT = "sifit"
    SASC = "sasc"
    SPHYR = "sphyr"
    SCISTREE = "scistree"
    VCF = "vcf"
    H5AD = "h5ad"
    TAPESTRI = "tapestri"
    COMPASS = "compass"
    MTX = "mtx"


_WITHOUT_CHOICES: dict[Format, Callable[[PathLike], Observed]] = {
    Format.SCITE: plain.read_scite,
    Format.SIFIT: plain.read_sifit,
    Format.SASC: plain.read_sasc,
    Format.SPHYR: plain.read_sphyr,
    Format.SCISTREE: plain.read_scistree,
}
_WITH_CHOICES: dict[Format, Callable[[PathLike, Choices], Observed]] = {
    Format.VCF: read_vcf,
    Format.TAPESTRI: read_tapestri,
    Format.COMPASS: read_compass,
    Format.MTX: read_mtx,
}
_TAKEN_BY = {
    "two": (Format.TABLE, Format.H5AD),
    "depths": (Format.TABLE, Format.MTX),
    "layer": (Format.H5AD,),
    "keep_filtered": (Format.VCF, Format.TAPESTRI),
    "transposed": (Format.TABLE, Format.PROBABILITIES, Format.MTX),
}

_TWO_COUNTS = r'(?<![^\s,;"])\d+:\d+(:\d)?[\t ,;"]+\d+:\d+(:\d)?(?![^\s,;"])'
_SIGNATURES = {
    Format.VCF: r"\A\s*##fileformat=VCF|^#CHROM\tPOS\tID\tREF\tALT\tQUAL\t",
    Format.MTX: r"\A\s*%%MatrixMarket",
    Format.SCISTREE: rf"^\s*({'|'.join(plain.SCISTREE_KEYWORDS)})\s+\d+\s+\d+|\A\s*Lineages:",
    Format.SPHYR: r"\A\s*\d+[ \t]*(#.*)?\n\s*\d+[ \t]*(#.*)?\n",
    Format.TAPESTRI: r"^(?=.*\bSample\b)(?=.*\bSubclone\b).*\bCell\b",
    # A table may have mutations named like 1:100 in its header, but has no such entries below that.
    Format.COMPASS: r"^\W*" + r"\W+".join(COMPASS_COLUMNS) + rf"|{_TWO_COUNTS}.*\n(\s*\Z|.*{_TWO_COUNTS})",
}


def recognise(path: PathLike) -> Format | None:
    """The format that a file declares of itself. Bare grids of codes declare nothing, and are never guessed."""
    if h5py.is_hdf5(path):
        groups = _groups(path)
        return Format.TAPESTRI if "assays" in groups else Format.H5AD if "obs" in groups else None
    if is_bcf(path):
        return Format.VCF
    if is_workbook(path) or str(path).lower().endswith((".h5", ".hdf5")):
        return None
    with opening_text(path) as lines:
        start = "".join(line[:1000].rstrip() + "\n" for line in islice(lines, 50))
    return next(
        (name for name, sign in _SIGNATURES.items() if re.search(sign, start, re.MULTILINE | re.IGNORECASE)),
        None,
    )


def read_observed(source: Any, format: Format | None, choices: Choices) -> Observed:
    """Read a file, a DataFrame, an array or an AnnData object."""
    path = source if isinstance(source, str | os.PathLike) else None
    probabilities = format == Format.PROBABILITIES
    with naming(path):
        if path is not None and h5py.is_hdf5(path):
            format = _hdf5_format(path, format)
    if hasattr(source, "obs_names"):
        format = Format.H5AD
    elif format is None:
        format = (path is not None and recognise(path)) or Format.TABLE
    elif path is None and format not in (Format.TABLE, Format.PROBABILITIES):
        raise InputError(
            f"the format {format} is that of a file. Use the format table, with `two` and `transposed` as needed."
        )
    with naming(path):
        _check_options(format, choices)
    if format in (Format.TABLE, Format.PROBABILITIES):
        return _read_labelled(source, path, choices, probabilities)
    if format == Format.H5AD:
        observed = read_h5ad(source, choices, probabilities=probabilities)
    elif format in _WITH_CHOICES:
        observed = _WITH_CHOICES[format](source, choices)
    else:
        observed = _WITHOUT_CHOICES[format](source)
    return replace(observed, notes=(f"{format} format", *observed.notes))


def _read_labelled(source: Any, path: PathLike | None, choices: Choices, probabilities: bool) -> Observed:
    if isinstance(choices.depths, str | os.PathLike) and (other := recognise(choices.depths)):
        raise InputError(
            f"{choices.depths}: the depths have the format {other}. "
            "Give the mutant reads and the depths both as .mtx, or both as tables."
        )
    if choices.depths is not None:
        return read_count_tables(source, choices)
    table = load_table(source, PROBABILITY_CODES if probabilities else CALL_CODES, Numbers()).oriented(
        choices
    )
    if probabilities:
        return replace(table, kind="probabilities")
    with naming(path):
        if choices.use == Use.READS:
            raise InputError(
                "reads take two tables. Give the mutant reads first, and all reads with --depths."
            )
        return as_calls(table, choices.two, "give the table of all reads with --depths")


def _check_options(format: Format, choices: Choices) -> None:
    for name, formats in _TAKEN_BY.items():
        value = getattr(choices, name)
        given = value is not None if name == "depths" else bool(value)
        if given and format not in formats:
            raise InputError(
                f"--{name.replace('_', '-')} is for the format {' or '.join(formats)}, and this is {format}. "
                "Leave it out, or check --format."
            )


def _hdf5_format(path: PathLike, asked: Format | None) -> Format:
    found, groups = recognise(path), _groups(path)
    if found and (asked in (None, found) or (found, asked) == (Format.H5AD, Format.PROBABILITIES)):
        return found
    if found:
        raise InputError(f"the file's format is {found}, not {asked}. Leave out --format.")
    if {"matrix", "row_attrs", "col_attrs"} <= groups:
        raise InputError(
            "loom files are not read. For a Tapestri run, give its .h5 file or the NGT.csv of Tapestri Insights. "
            "Otherwise convert it with anndata.io.read_loom(...).write_h5ad(...), and choose with --layer."
        )
    if "genotypes" in groups:
        raise InputError(
            "this is packed input or a result. Give it to a command as an .h5 file, or to `load`."
        )
    raise InputError(
        "this HDF5 file is cut short, or is neither AnnData nor Tapestri's. "
        "Copy it again, or export the matrix as a table."
    )


def _groups(path: PathLike) -> set[str]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            return set(file)
    except OSError:
        return set()
