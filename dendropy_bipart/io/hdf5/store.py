"""What all our HDF5 files share: the version stamp, and records as groups."""

import io
import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...errors import InputError
from ...kernels.arrays import round_up
from ..files import PathLike
from .layout import Layout
from .schema import FORMAT, FORMAT_VERSION

_PART_BYTES = 2**28
_REMEDY = "Copy it again, or make it anew with `dendropy-bipart pack` or `annotate`."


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
        raise InputError(f"{path} is truncated, damaged or not HDF5 ({error}). {_REMEDY}") from None


def put(group: h5py.Group, name: str, value: Any, *, compress: bool = True) -> None:
    """None is left out."""
    if isinstance(value, str | tuple):
        group.create_dataset(name, data=value, dtype=h5py.string_dtype())
    elif isinstance(value, np.ndarray) and value.size:
        level = 1 if compress else None  # Of gzip.
        stored = group.create_dataset(name, value.shape, value.dtype, compression=level, fletcher32=True)
        step = round_up(1 + _PART_BYTES * len(value) // value.nbytes, stored.chunks[0])
        for start in range(0, len(value), step):  # h5py copies what is not contiguous, as kept states are.
            stored[start : start + step] = value[start : start + step]
    elif value is not None:
        group[name] = value


def get(group: h5py.Group, name: str) -> Any:
    dataset = member(group, name)
    if h5py.check_string_dtype(dataset.dtype):
        return tuple(dataset.asstr()[()]) if dataset.shape else dataset.asstr()[()]
    return dataset[()] if dataset.shape else dataset[()].item()


def put_record(parent: h5py.Group, name: str, layout: Layout, record: Any) -> None:
    group = parent.require_group(name)
    for key in layout.keys:
        value = getattr(record, key.field or key.name)
        if key.layout and value is not None:
            put_record(group, key.name, key.layout, value)
        elif value is not None:
            put(group, key.name, key.write(value), compress=not key.is_compressed(record))


def get_record(parent: h5py.Group, name: str, layout: Layout, **context: Any) -> Any:
    """What `put_record` wrote. `context` offers the fields that the layout says are stored elsewhere."""
    group, version = member(parent, name), parent.file.attrs["format_version"]
    fields = {field: context[field] for field in layout.context}
    for key in layout.keys:
        if key.name not in group and version < key.since:
            value = key.before()
        elif key.name not in group and key.optional:
            value = None
        elif key.layout:
            value = get_record(group, key.name, key.layout, **context)
        else:
            value = key.read(get(group, key.name))
        fields[key.field or key.name] = value
    return layout.make(**fields)


def put_kind(file: h5py.File, name: str, layouts: Mapping[str, Layout], record: Any) -> None:
    """Store a posterior or a checkpoint, and say in the attributes which of `layouts` it has."""
    (chosen,) = (label for label, layout in layouts.items() if layout.make is type(record))
    file.attrs.update({"method": record.method, "layout": chosen})
    put_record(file, name, layouts[chosen], record)


def layout_of(file: h5py.File, layouts: Mapping[str, Layout]) -> Layout:
    """In format 1 each method has one layout."""
    return layouts[file.attrs["layout" if file.attrs["format_version"] > 1 else "method"]]


def member(group: h5py.Group, name: str) -> Any:
    if name not in group:
        raise InputError(
            f"{group.file.filename} is damaged: it lacks {posixpath.join(group.name, name)}. {_REMEDY}"
        )
    return group[name]
