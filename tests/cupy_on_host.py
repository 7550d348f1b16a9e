"""A stand-in for the parts of CuPy 14 that the GPU back end uses, which builds the CUDA source for the host.

As there, each thread has a current device and stream, and work on a stream is put off until somebody waits
for that stream. So a missing wait gives wrong numbers here too. New memory holds rubbish, and a kernel
that writes past the end of an array fails.
"""

import ctypes
import functools
import math
import re
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np

FREE_BYTES = 12_000_000
PROPERTIES = {"name": b"stand-in", "multiProcessorCount": 1, "major": 9, "minor": 0}
PROPERTIES["singleToDoublePrecisionPerfRatio"] = 2
_RUBBISH, _GUARD = 77, 4096
_one_kernel_at_a_time = threading.Lock()


class _Current(threading.local):
    device, stream = 0, None


_current = _Current()


class Device:
    mem_info = property(lambda self: (FREE_BYTES, FREE_BYTES))

    def __init__(self, device):
        self.id = device

    def __enter__(self):
        _current.device = self.id

    def __exit__(self, *details):
        _current.device = 0


class Stream:
    def __init__(self, non_blocking):
        self.pending, self.device = [], _current.device

    def __enter__(self):
        assert self.device == _current.device
        _current.stream = self

    def __exit__(self, *details):
        _current.stream = None

    def synchronize(self):
        while self.pending:
            self.pending.pop(0)()


class DeviceArray:
    def __init__(self, shape, dtype):
        size = math.prod(np.atleast_1d(shape))
        if size * np.dtype(dtype).itemsize > FREE_BYTES:
            raise MemoryError("Out of memory allocating")
        whole = np.full(size + _GUARD, _RUBBISH, dtype)
        self.memory, self.guard, self.device = whole[:size].reshape(shape), whole[size:], _current.device

    def get(self):
        _current.stream.synchronize()
        return self.memory.copy()


empty = DeviceArray


def asarray(a, order):
    array, staged = empty(a.shape, a.dtype), a.copy(order)
    _current.stream.pending.append(lambda: np.copyto(array.memory, staged))
    return array


def zeros(shape, dtype):
    return asarray(np.zeros(shape, dtype), "C")


@functools.cache
def _library(code):
    launchers = "".join(f"LAUNCHER({name})\n" for name in re.findall(r"__global__ void (\w+)", code))
    words = ["g++", "-std=c++17", "-O1", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-fcf-protection=none"]
    words += ["-include", Path(__file__).with_name("cuda_on_host.h"), "-x", "c++", "-"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*words, "-o", f"{folder}/k.so"], input=f"{code}\n{launchers}", text=True, check=True)
        return ctypes.CDLL(f"{folder}/k.so")


def _by_value(argument):
    """The bytes that the kernel gets, and the code of their type in cuda_on_host.h."""
    pointer = isinstance(argument, DeviceArray)
    assert argument.device == _current.device if pointer else isinstance(argument, np.generic)
    kind = argument.memory.dtype if pointer else argument.dtype
    value = np.array(np.uint64(argument.memory.ctypes.data) if pointer else argument)
    return value, kind.itemsize + 100 * (kind.kind == "f") + 1000 * pointer


def _launch(launcher, grid, block, args):
    values, codes = zip(*map(_by_value, args), strict=True)

    def run():
        addresses = (ctypes.c_void_p * len(args))(*(value.ctypes.data for value in values))
        with _one_kernel_at_a_time:
            assert launcher(*grid, *block, len(args), (ctypes.c_int * len(args))(*codes), addresses)
        assert all((array.guard == _RUBBISH).all() for array in args if isinstance(array, DeviceArray))

    _current.stream.pending.append(run)


def RawModule(code):
    return SimpleNamespace(
        get_function=lambda name: functools.partial(_launch, _library(code)[f"launch_{name}"])
    )


cuda = SimpleNamespace(
    Stream=Stream,
    Device=Device,
    nvrtc=SimpleNamespace(getSupportedArchs=lambda: (75, 80, 90)),
    runtime=SimpleNamespace(
        driverGetVersion=lambda: 13000,
        runtimeGetVersion=lambda: 13050,
        getDeviceCount=lambda: 2,
        getDeviceProperties=lambda device: PROPERTIES | {"name": b"%s %d" % (PROPERTIES["name"], device)},
    ),
)
