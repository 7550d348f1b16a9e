"""The HDF5 files of the Tapestri pipeline and Mosaic, and the tables that Tapestri Insights exports."""

from typing import Any

import h5py
import numpy as np

from ...errors import InputError, naming
from ...kernels.arrays import Bools, Floats
from ...model.genotypes import check_size
from ..files import PathLike
from .choices import Choices, Use
from .codes import ZYGOSITY, as_counts, decoded
from .labelled import Numbers, load_table
from .observed import Observed, counted
from .titles import with_samples

_BLOCK_ENTRIES = 2**24
_NGT_CODES = "Of the tables that Tapestri Insights exports, give NGT.csv."


def read_tapestri(path: PathLike, choices: Choices) -> Observed:
    if not h5py.is_hdf5(path):
        table = load_table(path, _NGT_CODES, Numbers()).oriented(choices)
        with naming(path):
            return decoded(table, ZYGOSITY, _NGT_CODES)
    with naming(path):
        try:
            with h5py.File(path, "r", locking=False) as file:
                return _read_assay(file["assays/dna_variants"], choices)
        except InputError:
            raise
        except (OSError, KeyError, TypeError, ValueError, IndexError) as error:
            raise InputError(
                f"not a whole Tapestri file with DNA variants ({error}). Give the .h5 of a DNA run."
            ) from None


def _read_assay(assay: h5py.Group, choices: Choices) -> Observed:
    """NGT holds calls; DP and AF, a percentage, hold reads. Entries set in FILTER_MASK are missing."""
    layers, cells, variants = assay["layers"], _texts(assay["ra/barcode"]), _texts(assay["ca/id"])
    kept, renamed = np.ones(len(variants), dtype=bool), ""
    if "ca/filtered" in assay and not choices.keep_filtered:
        kept = assay["ca/filtered"][()] == 0
    rejected = counted(int(np.count_nonzero(~kept)), "variant")
    if variants and not kept.any():
        raise InputError(f"the pipeline rejected all of its {rejected}. Give --keep-filtered to use them.")
    if "ra/sample_name" in assay:
        cells, renamed = with_samples(cells, _texts(assay["ra/sample_name"]))
    mutations = [variant for variant, keep in zip(variants, kept, strict=True) if keep]
    check_size(len(cells), len(mutations))
    masked = _columns(layers["FILTER_MASK"], len(cells), kept) != 0 if "FILTER_MASK" in layers else False

    def layer(name: str) -> Floats:
        return np.where(masked, np.nan, _columns(layers[name], len(cells), kept))

    if choices.use == Use.CALLS or not ("DP" in layers and "AF" in layers):
        calls = Observed("calls", (layer("NGT"),), cells, mutations, ("NGT",))
        observed = decoded(calls, ZYGOSITY, "Check that the file is whole.")
    else:
        total = layer("DP")
        mutant = np.round(total * layer("AF") / 100)
        observed = as_counts(Observed("counts", (mutant,), cells, mutations, ("DP and AF",)), total)
    return observed.noting("" if kept.all() else f"{rejected} that the pipeline rejected left out", renamed)


def _texts(dataset: Any) -> list[str]:
    return list(dataset.asstr("utf-8")[()])


def _columns(layer: h5py.Dataset, n_cells: int, kept: Bools) -> Floats:
    """Read a block at a time, as the rejected variants may be a thousand times as many as the rest."""
    if layer.shape != (n_cells, len(kept)):
        raise ValueError(f"{layer.name} is {layer.shape} for {n_cells} barcodes and {len(kept)} variants")
    chunk = layer.chunks[1] if layer.chunks else 1
    width = chunk * max(1, _BLOCK_ENTRIES // (n_cells * chunk))
    blocks = (slice(start, start + width) for start in range(0, len(kept), width))
    return np.hstack([layer[:, block][:, kept[block]] for block in blocks if kept[block].any()], dtype=float)
