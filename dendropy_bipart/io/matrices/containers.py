"""AnnData as scphylo writes it, and Tapestri's HDF5 files."""

import warnings
from typing import Any

import h5py
import numpy as np

from ...arrays import Floats
from ...errors import InputError, naming
from ...genotypes import check_size
from ..files import PathLike
from .observed import ZYGOSITY, Observed, decoded, optional_module


def read_h5ad(path: PathLike, calls: bool) -> Observed:
    with naming(path):
        anndata = optional_module("anndata", "h5ad")
        try:
            with warnings.catch_warnings(action="ignore"):
                data = anndata.read_h5ad(path, backed="r")
        except (OSError, KeyError, ValueError, TypeError) as error:
            raise InputError(f"not a valid AnnData file ({error}). Check that it is whole.") from None
        try:
            return from_anndata(data, calls)
        finally:
            data.file.close()


def from_anndata(data: Any, calls: bool) -> Observed:
    """Without error rates, the layers `mutant` and `total`; with them, the layer `genotype`, or else X."""
    check_size(*data.shape)
    names = list(map(str, data.obs_names)), list(map(str, data.var_names))

    def dense(matrix: Any) -> Floats:
        return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=np.float64)

    if not calls and "mutant" in data.layers and "total" in data.layers:
        return Observed(
            "counts",
            (dense(data.layers["mutant"]), dense(data.layers["total"])),
            *names,
            "layers mutant and total",
        )
    if "genotype" in data.layers:
        return decoded(
            dense(data.layers["genotype"]), {0: 0.0, 1: 1.0, 2: np.nan, 3: 1.0}, *names, "layer genotype"
        )
    values = np.zeros(0) if data.X is None else dense(data.X[:])
    if not values.any():
        raise InputError(
            "X holds no call of 1, and there is no layer 'genotype'. If the layers 'mutant' and 'total' hold "
            "read counts, leave out --fp and --fn."
        )
    return decoded(values, {0: 0.0, 1: 1.0, 3: np.nan}, *names, "X")


def read_tapestri(path: PathLike, calls: bool) -> Observed:
    """With error rates NGT is read, and without them DP and AF. Entries that Mosaic filtered are missing."""
    with naming(path):
        try:
            with h5py.File(path, "r", locking=False) as file:
                assay = file["assays/dna_variants"]
                layers, names = (
                    assay["layers"],
                    [list(assay[name].asstr()[()]) for name in ("ra/barcode", "ca/id")],
                )
                check_size(*map(len, names))
                mask = layers["FILTER_MASK"][()] != 0 if "FILTER_MASK" in layers else False
                arrays = [
                    np.where(mask, np.nan, layers[name][()]) for name in (["NGT"] if calls else ["DP", "AF"])
                ]
        except (OSError, KeyError, TypeError) as error:
            raise InputError(
                f"not a whole Tapestri file with DNA variants ({error}). Check --format."
            ) from None
        if calls:
            return decoded(arrays[0], ZYGOSITY, names[0], names[1], "NGT")
        total, percentage = arrays
        return Observed(
            "counts", (np.round(total * percentage / 100), total), names[0], names[1], "DP and AF"
        )
