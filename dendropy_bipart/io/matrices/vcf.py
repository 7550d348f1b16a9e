"""VCF and BCF, through pysam. Every allele but the reference counts as the mutation."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError, naming
from ...genotypes import check_size
from ..files import PathLike
from .observed import Observed, optional_module


def read_vcf(path: PathLike, calls: bool) -> Observed:
    """With error rates, GT is read; without, the first that the header declares of PL, GL and AD."""
    with naming(path):
        pysam = optional_module("pysam", "vcf")
        verbosity = pysam.set_verbosity(0)
        try:
            with pysam.VariantFile(
                str(Path(path).resolve())
            ) as file:  # Resolved, so that it is never taken as a URL.
                return _read(
                    file,
                    "GT"
                    if calls
                    else next((key for key in ("PL", "GL", "AD") if key in file.header.formats), "GT"),
                )
        except InputError:
            raise
        except (OSError, ValueError, NotImplementedError) as error:
            raise InputError(
                f"not a valid VCF file ({error}). Check that it is whole, and plain or bgzipped."
            ) from None
        finally:
            pysam.set_verbosity(verbosity)


def _read(file: Any, key: str) -> Observed:
    cells, names, rows = list(file.header.samples), [], []
    convert = {"GT": _call, "AD": _counts, "GL": _likelihoods, "PL": _phred_likelihoods}[key]
    for record in file:
        if not record.alts:
            continue
        site = f"{record.chrom}:{record.pos}:{record.ref}>{'/'.join(record.alts)}"
        names.append(record.id or site)
        check_size(len(cells), len(names))
        with naming(f"site {site}"):
            rows.append(
                np.array(
                    [
                        convert(sample.get(key) or (None,), len(record.alleles))
                        for sample in record.samples.values()
                    ],
                    float,
                )
            )
    check_size(len(cells), len(names))
    values = np.array(rows).transpose(2, 1, 0)
    if key == "GT":
        return Observed("calls", tuple(values), cells, names, "GT")
    if key == "AD":
        return Observed("counts", tuple(values), cells, names, "AD")
    return Observed("likelihoods", tuple(values * math.log(10)), cells, names, key)


def _call(alleles: Sequence[int | None], n_alleles: int) -> list[float]:
    return [1.0 if any(alleles) else math.nan if None in alleles else 0.0]


def _counts(depths: Sequence[Any], n_alleles: int) -> list[float]:
    if None in depths:
        return [math.nan] * 2
    if len(depths) != n_alleles:
        raise InputError(
            f"AD has {len(depths)} values for {n_alleles} alleles. Normalise the file with bcftools."
        )
    return [sum(depths[1:]), sum(depths)]


def _phred_likelihoods(values: Sequence[Any], n_alleles: int) -> list[float]:
    return _likelihoods([None if value is None else -value / 10 for value in values], n_alleles)


def _likelihoods(values: Sequence[Any], n_alleles: int) -> list[float]:
    """log10 of the best genotype with only the reference, with it and another allele, and without it."""
    if None in values:
        return [math.nan] * 3
    if len(values) == n_alleles:  # A haploid call.
        return [values[0], max(values[1:]), max(values[1:])]
    if len(values) != n_alleles * (n_alleles + 1) // 2:
        raise InputError(
            f"there are {len(values)} likelihoods for {n_alleles} alleles, so their genotypes are unknown. "
            "Convert them to the standard order, or give --fp and --fn to use the calls."
        )
    mixed = [allele * (allele + 1) // 2 for allele in range(1, n_alleles)]
    mutant = (value for index, value in enumerate(values) if index and index not in mixed)
    return [values[0], max(values[index] for index in mixed), max(mutant)]
