"""A GPU, through CuPy: finding one that can be used, and launching kernels on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError

STREAMS = 2
"""While one thread prepares a batch or reads its results, another's kernel runs."""
_WARP, _WARPS_PER_BLOCK, _BLOCKS_PER_PROCESSOR = 32, 4, 8
_OLDEST = 60
"""The first compute capability that adds doubles atomically."""
_FAST_DOUBLES = 4
"""The most singles that a card with fast doubles does in the time of a double. Others do 32 or 64."""
_EXTRA = "the extra 'cuda12' or 'cuda13', whichever matches the CUDA version that nvidia-smi shows"

Output = tuple[tuple[int, ...], type]
"""The shape and the type of an array that a kernel fills."""


def _unusable(reason: str) -> InputError:
    return InputError(f"no GPU can be used: {reason}; or give --device cpu.")


@contextmanager
def _failing_as(fault: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # CuPy and the libraries below it raise many kinds.
        cause = error.__cause__ or error  # CuPy wraps a failed import in a page of advice.
        words = (str(cause).strip() or type(cause).__name__).splitlines()[0]
        raise _unusable(f"{fault} ({words}). {remedy}") from None


def _count_cards(runtime: Any) -> int:
    driver, needed = runtime.driverGetVersion() // 1000, runtime.runtimeGetVersion() // 1000
    if not driver:
        raise _unusable("this machine has no NVIDIA driver. Run on a node with a GPU")
    if driver < needed:
        remedy = "Use the extra 'cuda12' in place of 'cuda13'" if driver == 12 else "Have the driver updated"
        raise _unusable(f"the driver supports CUDA {driver}, and this CuPy needs CUDA {needed}. {remedy}")
    with _failing_as("CUDA finds no card", "Check nvidia-smi, CUDA_VISIBLE_DEVICES and the job's --gpus"):
        return int(runtime.getDeviceCount())


def _check_compiler(nvrtc: Any, name: str, capability: int) -> None:
    if capability < _OLDEST:
        raise _unusable(
            f"{name} is sm_{capability}, and the kernels need sm_{_OLDEST} or later. Use a newer card"
        )
    with _failing_as(
        "CuPy cannot load its compiler, NVRTC", f"It comes with {_EXTRA}, but not with CuPy alone"
    ):
        oldest = min(nvrtc.getSupportedArchs())
    if capability < oldest:
        raise _unusable(
            f"{name} is sm_{capability}, and this CUDA compiles for sm_{oldest} or later. "
            "Use the extra 'cuda12' in place of 'cuda13'"
        )


class Card:
    """The visible GPU of this rank among those on its machine; CUDA itself applies CUDA_VISIBLE_DEVICES."""

    def __init__(self, local_rank: int = 0, local_size: int = 1) -> None:
        with _failing_as("CuPy cannot be imported", f"Install {_EXTRA}"):
            import cupy

        self._cupy, count = cupy, _count_cards(cupy.cuda.runtime)
        with _failing_as("CUDA cannot describe the card", "Check nvidia-smi"):
            self._device = cupy.cuda.Device(local_rank % count)
            properties = cupy.cuda.runtime.getDeviceProperties(self._device.id)
        self.name = f"GPU {properties['name'].decode()}"
        _check_compiler(cupy.cuda.nvrtc, self.name, 10 * properties["major"] + properties["minor"])
        self._blocks = properties["multiProcessorCount"] * _BLOCKS_PER_PROCESSOR
        self._streams: SimpleQueue[Any] = SimpleQueue()
        with (
            _failing_as(f"{self.name} cannot be opened", "See with nvidia-smi what else uses it"),
            self._device,
        ):
            free, total = self._device.mem_info
            # CuPy's pool keeps the scratch of each kernel for each stream, and ranks may share the card.
            self._scratch_doubles = free // 8 // (4 * STREAMS * -(-local_size // count))
            for _ in range(STREAMS):
                self._streams.put(cupy.cuda.Stream(non_blocking=True))
        self.is_fast = properties["singleToDoublePrecisionPerfRatio"] <= _FAST_DOUBLES
        self.is_free = local_size <= count and free > total / 2
        """Whether no other rank needs this card, and other programs have left most of it."""

    def compile(self, source: str, *names: str) -> list[Any]:
        remedy = f"Check that the environment has one CuPy, from {_EXTRA}"
        with _failing_as("CuPy cannot compile the kernels", remedy), self._device:
            module = self._cupy.RawModule(code=source)
            return [module.get_function(name) for name in names]

    def keep(self, arrays: Sequence[NDArray[Any]]) -> list[Any]:
        """Copies on the card, for any number of launches."""
        with self._stream() as stream:
            kept = [self._copy(array) for array in arrays]
            stream.synchronize()
            return kept

    def launch(
        self, kernel: Any, arguments: Sequence[Any], outputs: Sequence[Output], *, items: int, stretch: int
    ) -> list[NDArray[Any]]:
        """Call `kernel(*arguments, *outputs, scratch, stretch)`, and return the outputs.

        Arrays among the arguments are copied to the card. Warps share out the `items` of work, and each has
        `stretch` doubles of scratch. Any thread may call this, and other threads run while it waits.
        """
        cupy, most = (
            self._cupy,
            max(1, min(self._blocks, self._scratch_doubles // (stretch * _WARPS_PER_BLOCK))),
        )
        blocks = max(1, min(most, -(-items // _WARPS_PER_BLOCK)))
        with self._stream() as stream:
            scratch = cupy.empty(
                most * _WARPS_PER_BLOCK * stretch, np.float64
            )  # One size, for the pool to reuse.
            given = [self._copy(value) if isinstance(value, np.ndarray) else value for value in arguments]
            filled = [cupy.zeros(*output) for output in outputs]
            kernel((blocks,), (_WARPS_PER_BLOCK * _WARP,), (*given, *filled, scratch, np.int64(stretch)))
            stream.synchronize()
            return [array.get() for array in filled]

    def _copy(self, array: NDArray[Any]) -> Any:
        return self._cupy.asarray(array, order="C")

    @contextmanager
    def _stream(self) -> Iterator[Any]:
        """Make the card and a free stream current, which CuPy does for each thread apart."""
        stream = self._streams.get()
        try:
            with self._device, stream:
                yield stream
        except MemoryError as error:
            raise _unusable(f"{self.name} has too little free memory ({error}). Use a larger card") from None
        finally:
            self._streams.put(stream)
