"""Reading genotypes: read what was observed, and apply the error model."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import InputError, listing, naming
from ...model.genotypes import Genotypes
from ...model.observations import Observations
from ...model.reads import ReadModel
from .choices import Choices, Two, Use, one_of
from .formats import Format, read_observed, recognise
from .observed import Observed
from .side_files import NameSource, RateSource, names_from, rates_from

__all__ = ["Format", "Two", "Use", "check_observed", "read_genotypes", "recognise"]

_KINDS = {Use.CALLS: "calls", Use.READS: "counts", Use.LIKELIHOODS: "likelihoods"}


def read_genotypes(
    source: Any,
    *,
    fp: RateSource = None,
    fn: RateSource = None,
    format: str | None = None,
    use: str | None = None,
    depths: Any = None,
    layer: str | Sequence[str] | None = None,
    two: str | None = None,
    keep_filtered: bool = False,
    cell_names: NameSource = None,
    mutation_names: NameSource = None,
    model: ReadModel | None = None,
    transposed: bool = False,
    leaves: Sequence[str] = (),
) -> Genotypes:
    """Read cells by mutations from a file, a DataFrame, an array or an AnnData object.

    Calls take the false-positive and false-negative rates, which the published model needs: each one number,
    one for each mutation, or a file of those. Probabilities take none. Reads and likelihoods go through `model`.

    `use` is "calls", "reads" or "likelihoods", where a file holds several; without it, giving rates
    chooses the calls. With `depths`, a second table or .mtx file, `source` holds the mutant reads. `layer`
    names an AnnData layer of calls, or two of mutant reads and depths. `two` says what a call of 2 means:
    "homozygous", "missing" or "lost". `keep_filtered` keeps what a VCF or Tapestri file marks as rejected.

    Names are lists, or files with one a line, and otherwise those in the source, or 1, 2, ... A table is
    taken as mutations by cells if `transposed`, if more of a tree's `leaves` name its columns than its
    rows, or if its rows are named as sites.

    >>> read_genotypes([[9, 0], [0, 0]], depths=[[20, 20], [20, 0]]).missing_share
    0.25
    """
    asked, has_rates = one_of(Use, use, "--use"), fp is not None or fn is not None
    choices = Choices(
        use=asked or (Use.CALLS if has_rates else None),
        two=one_of(Two, two, "--two"),
        depths=depths,
        layer=[name.strip() for name in layer.split(",")] if isinstance(layer, str) else list(layer or ()),
        keep_filtered=keep_filtered,
        transposed=transposed,
        leaves=leaves,
    )
    observed = read_observed(source, one_of(Format, format, "format"), choices)
    cells = names_from(cell_names, observed.cells, len(observed.arrays[0]))
    mutations = names_from(mutation_names, observed.mutations, observed.arrays[0].shape[1])
    rates = [rates_from(rate, mutations) for rate in (fp, fn)]
    with naming(source if isinstance(source, str | os.PathLike) else None):
        if asked and _KINDS[asked] != observed.kind:
            raise InputError(f"this gives {observed.kind}, and no {asked}. Leave out --use.")
        if two and observed.kind != "calls":
            raise InputError(f"--two is for calls, not {observed.kind}. Leave it out.")
        if np.isnan(observed.arrays[0]).all():
            raise _nothing_observed("; ".join(observed.notes))
        genotypes = _apply_model(observed, cells, mutations, rates[0], rates[1], model)
        details = [*observed.notes, genotypes.source]
        if renamed := [new for old, new in zip(mutations, genotypes.mutations, strict=True) if old != new]:
            details.append(f"mutations that share a name numbered as {listing(renamed, 3)}")
        genotypes = replace(genotypes, source="; ".join(filter(None, details)))
        check_observed(genotypes)
    return genotypes


def check_observed(genotypes: Genotypes) -> None:
    """Supports from no data would be the prior's, and would look like a result."""
    if not genotypes.log_odds.any():
        raise _nothing_observed(genotypes.source)


def _nothing_observed(how_read: str) -> InputError:
    how = f" ({how_read})" if how_read else ""
    return InputError(
        f"nothing is observed, as every entry is missing or says nothing either way{how}. "
        "Check the file, and that the options choose the part of it that holds the data."
    )


def _apply_model(
    observed: Observed, cells: list[str], mutations: list[str], fp: Any, fn: Any, model: ReadModel | None
) -> Genotypes:
    kind, arrays = observed.kind, observed.arrays
    if kind in ("calls", "probabilities") and model is not None:
        raise InputError(
            f"--dropout and --read-error are for read counts and likelihoods, not {kind}. Leave them out."
        )
    if kind == "calls":
        return Genotypes.from_calls(arrays[0], fp=fp, fn=fn, cells=cells, mutations=mutations)
    if fp is not None or fn is not None:
        raise InputError(f"{kind} already allow for errors. Leave out --fp and --fn.")
    if kind == "probabilities":
        return Genotypes.from_probabilities(arrays[0], cells=cells, mutations=mutations)
    model = model or ReadModel()
    log_odds = model.from_counts(*arrays) if kind == "counts" else model.from_likelihoods(*arrays)
    return Genotypes(
        log_odds,
        tuple(cells),
        tuple(mutations),
        source=model.describe(kind),
        observations=Observations.compact(kind, *arrays),
        read_model=model,
    )
