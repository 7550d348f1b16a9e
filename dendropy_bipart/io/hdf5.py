"""The HDF5 files: packed input, and results, which hold their input too. See docs/files.md."""

import dataclasses
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dendropy
import h5py
import numpy as np

from ..annotations import put_on_tree
from ..clades import Clades
from ..errors import InputError
from ..exact.result import ExactPosterior
from ..genotypes import Genotypes
from ..posterior import CladeValues, Estimate
from ..support import Support
from .files import PathLike
from .tree_text import format_trees
from .trees import parse_trees

FORMAT = "dendropy-bipart"
FORMAT_VERSION = 1

_POSTERIORS: dict[str, type] = {ExactPosterior.method: ExactPosterior}


def is_hdf5(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".h5", ".hdf5")


def write_input(path: Path, genotypes: Genotypes, tree: dendropy.Tree | None) -> None:
    with _creating(path, "input") as file:
        _put_input(file, genotypes, None if tree is None else format_trees([tree], "nexus"))


def write_result(path: Path, support: Support) -> None:
    with _creating(path, "result") as file:
        _put_input(file, support.genotypes, support.nexus)
        file.attrs["method"] = support.method
        if support.log_z is not None:
            file.attrs["log_z"] = support.log_z
        _put(file, "provenance", json.dumps(support.provenance))
        _put(file, "nodes", support.nodes)
        _put(file["nodes"], "name", tuple(support.node_names))
        _put(file, "values", support.values)
        _put(file, "posterior", support.posterior)


def read_input(path: PathLike) -> tuple[Genotypes, dendropy.Tree | None]:
    """Read packed input, or the input that a result was computed from."""
    with _opening(path) as file:
        given = "tree" in file and (
            "provenance" not in file or json.loads(_get(file, "provenance"))["tree_given"]
        )
        tree = parse_trees(_get(file, "tree"), str(path))[0] if given else None
        return _build(Genotypes, file["genotypes"]), tree


def holds_result(path: PathLike) -> bool:
    with _opening(path) as file:
        return bool(file.attrs["kind"] == "result")


def load(path: PathLike) -> Support:
    """Read a result that `Support.save` or a command wrote."""
    with _opening(path) as file:
        if file.attrs["kind"] != "result":
            raise InputError(f"{path} holds no result yet. Run `dendropy-bipart annotate` on it first.")
        nexus = _get(file, "tree")
        support = Support(
            genotypes=_build(Genotypes, file["genotypes"]),
            tree=parse_trees(nexus, str(path))[0],
            nexus=nexus,
            nodes=_build(Clades, file["nodes"]),
            values=CladeValues(**{name: _build(Estimate, group) for name, group in file["values"].items()}),
            posterior=_build(_POSTERIORS[file.attrs["method"]], file["posterior"]),
            provenance=json.loads(_get(file, "provenance")),
        )
    put_on_tree(support, support.tree)
    return support


@contextmanager
def _creating(path: Path, kind: str) -> Iterator[h5py.File]:
    # Through a Python file, a full disk is an ordinary OSError, and HDF5 takes no lock, which network
    # file systems may refuse. None is needed: files are renamed into place and never changed.
    with path.open("w+b") as handle, h5py.File(handle, "w", libver=("v110", "v110")) as file:
        file.attrs.update({"format": FORMAT, "format_version": FORMAT_VERSION, "kind": kind})
        yield file


@contextmanager
def _opening(path: PathLike) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            if not np.array_equal(file.attrs.get("format"), FORMAT):
                raise InputError(
                    f"{path} is an HDF5 file of another program. Give one written by `dendropy-bipart pack` "
                    "or `annotate`."
                )
            if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                    "Upgrade dendropy-bipart."
                )
            yield file
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(
                f"{path}: cannot be read ({os.strerror(error.errno)}). Check the path."
            ) from None
        raise InputError(
            f"{path} is truncated, damaged or not HDF5 ({error}). Copy it again, or make it anew with "
            "`dendropy-bipart pack` or `annotate`."
        ) from None


def _put_input(file: h5py.File, genotypes: Genotypes, nexus: str | None) -> None:
    _put(file, "genotypes", genotypes)
    _put(file, "tree", nexus)


def _put(group: h5py.Group, name: str, value: Any) -> None:
    """A dataclass becomes a group of its fields, and None is left out."""
    if dataclasses.is_dataclass(value):
        inner = group.create_group(name)
        for field in dataclasses.fields(value):
            _put(inner, field.name, getattr(value, field.name))
    elif isinstance(value, str | tuple):
        group.create_dataset(name, data=value, dtype=h5py.string_dtype())
    elif isinstance(value, np.ndarray) and value.size:
        group.create_dataset(name, data=value, compression="gzip", compression_opts=1, fletcher32=True)
    elif value is not None:
        group[name] = value


def _get(group: h5py.Group, name: str) -> Any:
    dataset = group[name]
    if h5py.check_string_dtype(dataset.dtype):
        return tuple(dataset.asstr()[()]) if dataset.shape else dataset.asstr()[()]
    return dataset[()] if dataset.shape else dataset[()].item()


def _build(kind: Any, group: h5py.Group) -> Any:
    return kind(
        **{field.name: _get(group, field.name) for field in dataclasses.fields(kind) if field.name in group}
    )
