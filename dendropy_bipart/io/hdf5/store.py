"""What all our HDF5 files share: the version stamp, and dataclasses as groups."""

import dataclasses
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np

from ...errors import InputError
from ..files import PathLike

FORMAT = "dendropy-bipart"
FORMAT_VERSION = 1

Record = TypeVar("Record")


@contextmanager
def creating(path: Path, kind: str) -> Iterator[h5py.File]:
    # Built in memory: HDF5 can crash on a full disk, and takes locks that network file systems refuse.
    image = io.BytesIO()
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        file.attrs.update({"format": FORMAT, "format_version": FORMAT_VERSION, "kind": kind})
        yield file
    path.write_bytes(image.getbuffer())


@contextmanager
def opening(path: PathLike) -> Iterator[h5py.File]:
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


def put(group: h5py.Group, name: str, value: Any) -> None:
    """A dataclass becomes a group of its fields, and None is left out."""
    if dataclasses.is_dataclass(value):
        inner = group.create_group(name)
        for field in dataclasses.fields(value):
            if field.metadata.get("stored", True):
                put(inner, field.name, getattr(value, field.name))
    elif isinstance(value, str | tuple):
        group.create_dataset(name, data=value, dtype=h5py.string_dtype())
    elif isinstance(value, np.ndarray) and value.size:
        group.create_dataset(name, data=value, compression="gzip", compression_opts=1, fletcher32=True)
    elif value is not None:
        group[name] = value


def get(group: h5py.Group, name: str) -> Any:
    dataset = group[name]
    if h5py.check_string_dtype(dataset.dtype):
        return tuple(dataset.asstr()[()]) if dataset.shape else dataset.asstr()[()]
    return dataset[()] if dataset.shape else dataset[()].item()


def build(kind: type[Record], group: h5py.Group, **context: Any) -> Record:
    """The dataclass that `put` wrote. `context` offers the fields that are not stored."""
    names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    values = {name: get(group, name) for name in names if name in group}
    return kind(**values, **{name: context[name] for name in names if name in context})
