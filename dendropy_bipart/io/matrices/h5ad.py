"""AnnData, in a file or in memory."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import InputError, listing, naming
from ...kernels.arrays import Floats
from ...model.genotypes import check_size
from ..files import PathLike
from .choices import Choices, Two, Use
from .codes import as_calls, as_counts, decoded
from .observed import Observed, optional_module

_COUNT_LAYERS = (("mutant", "total"), ("AD", "DP"))
_SCPHYLO_GENOTYPE = {0: 0.0, 1: 1.0, 2: np.nan, 3: 1.0, -1: np.nan}


def read_h5ad(source: Any, choices: Choices, *, probabilities: bool = False) -> Observed:
    if hasattr(source, "obs_names"):
        return _from_anndata(source, choices, probabilities)
    with naming(source):
        data = _opened(source)
        try:
            return _from_anndata(data, choices, probabilities)
        finally:
            data.file.close()


def _opened(path: PathLike) -> Any:
    anndata = optional_module("anndata", "h5ad")
    try:
        with warnings.catch_warnings(action="ignore"):
            return anndata.read_h5ad(path, backed="r")
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"not a valid AnnData file ({error}). Check that it is whole.") from None


def _from_anndata(data: Any, choices: Choices, probabilities: bool) -> Observed:
    """Two layers are mutant reads and depths; one is calls, or probabilities."""
    check_size(*data.shape)
    held = ["X"] if data.X is not None else []
    held += [name for name in data.layers if isinstance(name, str)]
    layers = choices.layer or (["X"] if probabilities else _usual_layers(held, choices))
    if len(layers) > 2 or not set(layers) <= set(held):
        raise InputError(
            f"cannot read {listing(layers)}, as the layers are {listing(held) or 'none'}. With --layer, "
            "name one of calls, or two as MUTANT,TOTAL."
        )
    values = _dense(data, layers[0])
    note = "X" if list(layers) == ["X"] else f"{'layers' if layers[1:] else 'layer'} {' and '.join(layers)}"
    first = Observed(
        "calls", (values,), list(map(str, data.obs_names)), list(map(str, data.var_names)), (note,)
    )
    if len(layers) == 2:
        return as_counts(first, _dense(data, layers[1]))
    if probabilities:
        return replace(first, kind="probabilities")
    if not choices.layer and note == "X" and not values.any():
        raise InputError(
            f"X holds no call of 1. The layers are {listing(held)}: name one of calls with --layer, "
            "or two of reads with --layer MUTANT,TOTAL and no --fp or --fn."
        )
    if layers[0] == "genotype" and choices.two in (None, Two.MISSING):
        return decoded(first.noting("scphylo's codes"), _SCPHYLO_GENOTYPE, "Choose another --layer.")
    return as_calls(first, choices.two, f"give --layer MUTANT,TOTAL from {listing(held)}")


def _usual_layers(held: list[str], choices: Choices) -> Sequence[str]:
    counts = next((pair for pair in _COUNT_LAYERS if set(pair) <= set(held)), None)
    if counts and choices.use != Use.CALLS and choices.two is None:
        return counts
    if choices.use == Use.READS:
        raise InputError(f"the layers are {listing(held)}. Name those of reads with --layer MUTANT,TOTAL.")
    return ["genotype" if "genotype" in held else "X"]


def _dense(data: Any, layer: str) -> Floats:
    matrix = data.X[:] if layer == "X" else data.layers[layer]
    try:
        return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=np.float64)
    except ValueError:
        raise InputError(f"the layer {layer!r} holds text. Choose one of numbers with --layer.") from None
