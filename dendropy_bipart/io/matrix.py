"""Reading genotypes: recognise the format, read it, and apply the error model."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any

import h5py
import numpy as np

from ..arrays import Floats
from ..errors import InputError, listing, naming
from ..evidence import ReadModel
from ..genotypes import CALL_CODES, PROBABILITY_CODES, Genotypes
from ..names import Names, told_apart
from .files import PathLike, opening_text, read_text
from .matrices import containers, plain, vcf
from .matrices.labelled import Numbers, from_memory, read_table
from .matrices.observed import Observed
from .tables import is_workbook, read_rows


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


_READERS = {
    Format.SCITE: plain.read_scite,
    Format.SIFIT: plain.read_sifit,
    Format.SASC: plain.read_sasc,
    Format.SPHYR: plain.read_sphyr,
    Format.SCISTREE: plain.read_scistree,
    Format.COMPASS: plain.read_compass,
    Format.VCF: vcf.read_vcf,
    Format.H5AD: containers.read_h5ad,
    Format.TAPESTRI: containers.read_tapestri,
}
_SIGNATURES = {
    Format.VCF: r"\A\s*##fileformat=VCF",
    Format.SCISTREE: r"^\s*(HAPLOID|HAPLOTYPES|TERNARY)\s+\d+\s+\d+|\A\s*Lineages:",
    Format.SPHYR: r"\A\s*\d+[ \t]*(#.*)?\n\s*\d+[ \t]*(#.*)?\n",
    Format.COMPASS: r"^\W*" + r"\W+".join(plain.COMPASS_COLUMNS),
}

NameSource = PathLike | Iterable[object] | None
RateSource = float | PathLike | Sequence[float] | Floats | None


def recognise(path: PathLike) -> Format | None:
    """The format that a file declares of itself. Bare grids of codes declare nothing, and are never guessed."""
    if h5py.is_hdf5(path):
        try:
            with h5py.File(path, "r", locking=False) as file:
                return Format.TAPESTRI if "assays" in file else Format.H5AD if "obs" in file else None
        except OSError:
            return None
    if str(path).lower().endswith(".bcf"):
        return Format.VCF
    if is_workbook(path) or str(path).lower().endswith((".h5", ".hdf5")):
        return None
    with opening_text(path) as lines:
        start = "".join(line[:200].rstrip() + "\n" for _, line in zip(range(50), lines, strict=False))
    return next(
        (name for name, sign in _SIGNATURES.items() if re.search(sign, start, re.MULTILINE | re.IGNORECASE)),
        None,
    )


def read_genotypes(
    source: Any,
    *,
    fp: RateSource = None,
    fn: RateSource = None,
    format: str | None = None,
    cell_names: NameSource = None,
    mutation_names: NameSource = None,
    model: ReadModel | None = None,
    transposed: bool = False,
    leaves: Sequence[str] = (),
) -> Genotypes:
    """Read cells by mutations from a file, a DataFrame, an array or an AnnData object.

    Calls need the false-positive and false-negative rates: each one number, one for each mutation, or
    a file of those. Probabilities take no rates. Read counts and likelihoods go through `model`; where a
    file holds calls too, giving rates chooses the calls. Names are lists, or files with one a line, and
    otherwise those in the source, or 1, 2, ... A table is taken as mutations by cells if `transposed`,
    or if more of a tree's `leaves` name its columns than its rows.
    """
    path = source if isinstance(source, str | os.PathLike) else None
    if format is not None and format not in list(Format):
        raise InputError(f"there is no format {format!r}. Choose from {', '.join(Format)}.")
    chosen, calls = (
        Format(format or (path and recognise(path)) or Format.TABLE),
        fp is not None or fn is not None,
    )
    if hasattr(source, "obs_names"):
        chosen, observed = Format.H5AD, containers.from_anndata(source, calls)
    elif chosen in _READERS:
        if path is None or transposed:
            raise InputError(
                f"the format {chosen} is that of a file, and has its own orientation. Use the format table."
            )
        observed = _READERS[chosen](path, calls)
    else:
        observed = _labelled(source, path, chosen, transposed, leaves)
    cells = _names(cell_names, observed.cells, len(observed.arrays[0]))
    mutations = _names(mutation_names, observed.mutations, observed.arrays[0].shape[1])
    rates = [_rates(rate, mutations) for rate in (fp, fn)]
    with naming(path):
        genotypes = _apply_model(observed, cells, mutations, rates[0], rates[1], model)
    details = [f"{chosen} format" if chosen in _READERS else "", observed.note, genotypes.source]
    if renamed := [new for old, new in zip(mutations, genotypes.mutations, strict=True) if old != new]:
        details.append(f"mutations that share a name numbered as {listing(renamed, 3)}")
    return replace(genotypes, source="; ".join(filter(None, details)))


def _labelled(
    source: Any, path: PathLike | None, format: Format, transposed: bool, leaves: Sequence[str]
) -> Observed:
    codes = PROBABILITY_CODES if format == Format.PROBABILITIES else CALL_CODES
    table = from_memory(source, codes) if path is None else read_table(path, codes)
    if format == Format.PROBABILITIES:
        table = replace(table, kind="probabilities")
    rows, columns = Names(table.cells or [], "cell"), Names(table.mutations or [], "cell")
    by_row, by_column = (sum(names.get(leaf) is not None for leaf in leaves) for names in (rows, columns))
    # Leaves that are bare numbers may be positions, so they settle nothing.
    if transposed or (by_column > max(by_row, len(leaves) / 2) and not all(map(str.isdecimal, leaves))):
        return Observed(
            table.kind, (table.arrays[0].T,), table.mutations, table.cells, "rows taken as mutations"
        )
    return table


def _apply_model(
    observed: Observed, cells: list[str], mutations: list[str], fp: Any, fn: Any, model: ReadModel | None
) -> Genotypes:
    kind, arrays = observed.kind, observed.arrays
    if kind in ("calls", "probabilities") and model is not None:
        raise InputError(
            f"--dropout and --read-error are for read counts and likelihoods, not {kind}. Leave them out."
        )
    if kind == "calls":
        if fp is None or fn is None:
            raise InputError(
                "calls need both error rates. Give --fp (false positives) and --fn (false negatives), "
                "or --format probabilities if the table holds probabilities."
            )
        return Genotypes.from_calls(arrays[0], fp=fp, fn=fn, cells=cells, mutations=mutations)
    if fp is not None or fn is not None:
        raise InputError(f"{kind} already allow for errors. Leave out --fp and --fn.")
    if kind == "probabilities":
        return Genotypes.from_probabilities(arrays[0], cells=cells, mutations=mutations)
    model = model or ReadModel()
    log_odds = model.from_counts(*arrays) if kind == "counts" else model.from_likelihoods(*arrays)
    used = ", ".join(
        f"{name} {value:g}" for name, value in vars(model).items() if kind == "counts" or name == "dropout"
    )
    return Genotypes(log_odds, tuple(cells), tuple(mutations), source=f"{kind} with {used}")


def _names(given: NameSource, own: Sequence[str] | None, count: int) -> list[str]:
    if not isinstance(given, str | os.PathLike):
        return [str(name) for name in (given if given is not None else own or range(1, count + 1))]
    lines = [line.strip() for line in read_text(given).split("\n") if line.strip()]
    names = lines[0].split() if len(lines) == 1 and count > 1 else lines
    if len(names) != count:
        raise InputError(
            f"{given} has {len(names):,} names, and the matrix needs {count:,}. Check --format and the file."
        )
    return names


def _rates(given: RateSource, mutations: list[str]) -> Any:
    """A file has one rate a line in the matrix's order, or a mutation's name and its rate."""
    if hasattr(given, "keys"):
        return _rates_by_name([(str(name), rate) for name, rate in dict(given).items()], mutations)  # type: ignore[arg-type]
    if not isinstance(given, str | os.PathLike):
        return given
    rows, numbers = read_rows(given), Numbers()
    rows = rows[numbers.unreadable(rows[0].fields[-1:]) is not None :]
    for row in rows:
        if len(row.fields) > 2 or numbers.unreadable(row.fields[-1:]) is not None:
            raise InputError(f"{given}, line {row.line}: expected a rate, or a mutation and its rate.")
    if all(len(row.fields) == 1 for row in rows):
        return np.array([numbers[row.fields[0]] for row in rows])
    with naming(given):
        return _rates_by_name([(row.fields[0], numbers[row.fields[-1]]) for row in rows], mutations)


def _rates_by_name(pairs: list[tuple[str, float]], mutations: list[str]) -> Floats:
    known = Names(told_apart([name for name, _ in pairs]), "mutation")
    if absent := [name for name in told_apart(mutations) if known.get(name) is None]:
        raise InputError(f"there is no rate for mutation {listing(absent)}. Give every mutation one.")
    return np.array([pairs[position][1] for position in known.find(told_apart(mutations))])
