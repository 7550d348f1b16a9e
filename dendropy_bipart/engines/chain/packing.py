"""Keeping large states compressed.

A *packing* is an order of a state's entries in which those that mostly have the same value stand together, as do the
mutations of one branch. In that order a state of many mutations shrinks about tenfold, with nothing lost. A packed
state is a Zstandard frame, and then zeros up to the length of the others.
"""

import numpy as np
import zstandard

from ...kernels.arrays import Indices, Ints, Records

LEAST_PACKED_BYTES = 24_000
SHRINKAGE = 6
"""A cautious guess at it, for the memory that a job needs."""
_GUIDES = 8


def packing_of(states: Indices) -> Ints:
    """From a state of each run. It is empty if they are small, and kept as they are."""
    return np.lexsort(states[:_GUIDES]) if states[0].nbytes >= LEAST_PACKED_BYTES else np.zeros(0, np.int64)


def pack(kept: Records, packing: Ints) -> Records:
    """Records with a `state` and a `trace`, of which the first is packed."""
    compressor = zstandard.ZstdCompressor(level=1)
    frames = [compressor.compress(state.take(packing).data) for state in kept["state"]]
    packed = np.zeros(len(kept), packed_dtype(kept, max(map(len, frames), default=0)))
    for state, frame in zip(packed["state"], frames, strict=True):
        state[: len(frame)] = np.frombuffer(frame, np.uint8)
    packed["trace"] = kept["trace"]
    return packed


def packed_dtype(kept: Records, n_bytes: int) -> np.dtype:
    return np.dtype([("state", np.uint8, (n_bytes,)), ("trace", kept.dtype["trace"])])


def put_packed(packed: Records, room: Records) -> None:
    """Into records whose states are at least as long."""
    n_bytes = packed["state"].shape[-1]
    room["state"][..., :n_bytes], room["state"][..., n_bytes:] = packed["state"], 0
    room["trace"] = packed["trace"]


class Unpacker:
    """Restores packed states."""

    def __init__(self, packing: Ints) -> None:
        self._positions = np.argsort(packing)

    def __call__(self, packed: Indices) -> Indices:
        decompressor = zstandard.ZstdDecompressor()
        entries = [decompressor.decompress(state.data) for state in packed]
        states = np.empty((len(packed), len(self._positions)), f"<u{len(entries[0]) // len(self._positions)}")
        for state, ordered in zip(states, entries, strict=True):
            np.frombuffer(ordered, states.dtype).take(self._positions, out=state, mode="wrap")
        return states
