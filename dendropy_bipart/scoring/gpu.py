"""The scorer's GPU back end: launches score.cu through CuPy."""

import threading
from importlib import resources
from typing import Any

import numpy as np

from ..errors import InputError
from ..kernels.arrays import Floats
from .merges import STACK_DEPTH, Merges
from .tables import BLOCK, IMPOSSIBLE, Sets, Tables

_THREADS_PER_BLOCK = 128
_BLOCKS_PER_PROCESSOR = 8
PIECE_BYTES = 16 * 2**20
"""Small enough that one piece is copied while another is scored."""


def source(*, wide: bool) -> str:
    constants = {"WIDE": int(wide), "STACK_DEPTH": STACK_DEPTH, "IMPOSSIBLE": f"({IMPOSSIBLE!r})"}
    defines = "".join(f"#define {name} {value}\n" for name, value in constants.items())
    return defines + resources.files(__package__).joinpath("score.cu").read_text(encoding="utf-8")


class _Channel:
    """A stream with its own buffers. Host buffers are pinned, or copies would not overlap with work."""

    def __init__(self, cupy: Any, cupyx: Any, capacity: int, n_cells: int, scratch_size: int) -> None:
        self.stream = cupy.cuda.Stream(non_blocking=True)
        shapes = (((capacity, n_cells - 1, 2), np.int32), (capacity, np.float64), (capacity, np.float64))
        self.host = [cupyx.empty_pinned(shape, kind) for shape, kind in shapes]
        self.device = [cupy.empty(shape, kind) for shape, kind in shapes]
        self.scratch = cupy.empty(scratch_size, np.float64)
        self.target: Floats = np.zeros(0)

    def finish(self) -> None:
        self.stream.synchronize()
        self.target[:] = self.host[2][: len(self.target)]
        self.target = np.zeros(0)


class GpuBackend:
    """Uses the visible GPU of this `local_rank`; CUDA itself applies CUDA_VISIBLE_DEVICES."""

    def __init__(self, tables: Tables, local_rank: int) -> None:
        self._tables, self._lock = tables, threading.Lock()
        try:
            import cupy
            import cupyx

            self._cupy, index = cupy, local_rank % cupy.cuda.runtime.getDeviceCount()
            self._index, properties = index, cupy.cuda.runtime.getDeviceProperties(index)
            self.name = f"GPU {properties['name'].decode()}"
            with cupy.cuda.Device(index) as device:
                self._kernel = cupy.RawModule(code=source(wide=tables.wide)).get_function("score")
                self._odds = [cupy.asarray(array) for array in tables.odds[:4]]
                self._allocate(cupyx, device.mem_info[0], properties["multiProcessorCount"])
        except Exception as error:  # CuPy raises many kinds for a missing library, driver or card.
            cause = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
            raise InputError(
                f"no GPU can be used ({cause}). Install the extra 'cuda12' or 'cuda13' that matches the driver, "
                "and check nvidia-smi and CUDA_VISIBLE_DEVICES; or give --device cpu."
            ) from None

    def _allocate(self, cupyx: Any, free_bytes: int, processors: int) -> None:
        """Each of the two channels takes at most an eighth of the free memory, as ranks may share a card."""
        n_cells, width = self._tables.n_cells, len(self._tables.odds.counts)
        block_scratch = width * _THREADS_PER_BLOCK // BLOCK
        self._blocks = max(
            1, min(processors * _BLOCKS_PER_PROCESSOR, free_bytes // 16 // (8 * block_scratch))
        )
        self._capacity = max(1, min(PIECE_BYTES, free_bytes // 16) // (8 * n_cells + 8))
        size = self._blocks * block_scratch
        self._channels = [_Channel(self._cupy, cupyx, self._capacity, n_cells, size) for _ in range(2)]

    def run(self, trees: Merges, sets: Sets, offsets: Floats) -> tuple[Floats, Floats]:
        cupy, odds, log_cm = self._cupy, self._tables.odds, np.zeros(len(trees))
        with self._lock, cupy.cuda.Device(self._index) as device:
            log_weights, hashes, keys = (cupy.asarray(array) for array in sets)
            sums = cupy.zeros((len(sets.log_weights), len(odds.counts) + 1), np.float64)
            data = (
                *self._odds,
                np.float64(odds.offset),
                np.int32(self._tables.n_cells),
                np.int32(len(odds.counts)),
            )
            data += (log_weights, hashes, np.int32(len(sets.hashes)), keys)
            device.synchronize()  # The channels' streams do not wait for the default one.
            for turn, start in enumerate(range(0, len(trees), self._capacity)):
                channel, piece = self._channels[turn % 2], slice(start, start + self._capacity)
                channel.finish()
                channel.target = log_cm[piece]
                self._launch(channel, (trees[piece], offsets[piece]), data, sums)
            for channel in self._channels:
                channel.finish()
            return log_cm, sums.get()

    def _launch(
        self, channel: _Channel, inputs: tuple[Merges, Floats], data: tuple[Any, ...], sums: Any
    ) -> None:
        count = len(channel.target)
        for values, host, device in zip(inputs, channel.host, channel.device, strict=False):
            host[:count] = values
            device[:count].set(host[:count], stream=channel.stream)
        trees, offsets, log_cm = channel.device
        blocks = min(self._blocks, -(-count * BLOCK // _THREADS_PER_BLOCK))
        arguments = (trees, offsets, np.int32(count), *data, channel.scratch, log_cm, sums)
        self._kernel((blocks,), (_THREADS_PER_BLOCK,), arguments, stream=channel.stream)
        log_cm[:count].get(stream=channel.stream, out=channel.host[2][:count], blocking=False)
