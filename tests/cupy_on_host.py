"""A stand-in for the parts of CuPy that the GPU back end uses, which builds the CUDA source for the host.

Work on a stream is put off until the stream is synchronised, so a missing wait or a buffer reused too
early gives wrong numbers here too.
"""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

FREE_BYTES = 400_000
used_devices = []


class Stream:
    def __init__(self, non_blocking):
        self.pending = []

    def synchronize(self):
        while self.pending:
            self.pending.pop(0)()


class DeviceArray:
    def __init__(self, memory):
        self.memory = memory

    def __getitem__(self, part):
        return DeviceArray(self.memory[part])

    def set(self, arr, stream):
        stream.pending.append(lambda: np.copyto(self.memory, arr, casting="no"))

    def get(self, stream=None, out=None, blocking=True):
        if stream is None:
            return self.memory.copy()
        assert not blocking
        stream.pending.append(lambda: np.copyto(out, self.memory, casting="no"))
        return out


class Device:
    mem_info = (FREE_BYTES, FREE_BYTES)

    def __init__(self, index):
        used_devices.append(index)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        pass

    def synchronize(self):
        pass


@functools.cache
def _library(code, name):
    with tempfile.TemporaryDirectory() as folder:
        words = [
            "g++",
            "-std=c++17",
            "-O2",
            "-shared",
            "-fPIC",
            "-include",
            Path(__file__).with_name("cuda_on_host.h"),
        ]
        subprocess.run(
            [*words, "-x", "c++", "-", "-o", f"{folder}/k.so"],
            input=f"{code}\nLAUNCHER({name})",
            text=True,
            check=True,
        )
        return ctypes.CDLL(f"{folder}/k.so")


def _launch(library, grid, block, arguments, stream):
    values = [
        np.array(np.uint64(item.memory.ctypes.data) if isinstance(item, DeviceArray) else item)
        for item in arguments
    ]
    sizes = (ctypes.c_int * len(values))(*(value.itemsize for value in values))

    def run():
        addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        assert library.launch(*grid, *block, len(arguments), sizes, addresses) == 0

    stream.pending.append(run)


def RawModule(code):
    return SimpleNamespace(get_function=lambda name: functools.partial(_launch, _library(code, name)))


def asarray(array):
    return DeviceArray(np.array(array, order="K"))


def empty_pinned(shape, dtype):
    return np.full(shape, 77, dtype)


def empty(shape, dtype):
    return DeviceArray(empty_pinned(shape, dtype))


def zeros(shape, dtype):
    return DeviceArray(np.zeros(shape, dtype))


cuda = SimpleNamespace(
    Stream=Stream,
    Device=Device,
    runtime=SimpleNamespace(
        getDeviceCount=lambda: 2,
        getDeviceProperties=lambda index: {"name": b"stand-in", "multiProcessorCount": 1},
    ),
)
