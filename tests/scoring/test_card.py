"""Choosing a GPU, refusing one that cannot be used, and keeping it busy."""

import ctypes
import importlib.metadata
import sys
import threading

import numpy as np
import pytest

import dendropy_bipart as bp
from dendropy_bipart.engines.bclt.device import choose_scorer
from dendropy_bipart.runtime.parallel import Team
from dendropy_bipart.scoring import gpu
from dendropy_bipart.scoring.card import Card
from dendropy_bipart.scoring.scorer import Scorer

from .. import cupy_on_host

TREE = np.array([[[0, 1], [3, 2]]], np.int32)


def refusal():
    with pytest.raises(bp.InputError, match="or give --device cpu") as caught:
        Scorer(np.zeros((3, 1)), card=Card()).log_cm(TREE)
    return str(caught.value)


def failing(message):
    def fail(*arguments, **options):
        raise RuntimeError(message)

    return fail


def test_ranks_take_gpus_in_turn(stand_in):
    scorers = [Scorer(np.zeros((3, 1)), card=Card(rank, 3)) for rank in range(3)]
    assert [scorer.device[-1] for scorer in scorers] == ["0", "1", "0"]
    assert scorers[1].log_cm(TREE) == pytest.approx([np.log(6 / 8)])


@pytest.mark.parametrize(
    ("name", "replacement", "words"),
    [
        ("cuda.runtime.driverGetVersion", lambda: 0, "has no NVIDIA driver"),
        (
            "cuda.runtime.driverGetVersion",
            lambda: 11080,
            "CUDA 11, and this CuPy needs CUDA 13. Have the driver",
        ),
        ("cuda.runtime.driverGetVersion", lambda: 12040, "needs CUDA 13. Use the extra 'cuda12'"),
        ("cuda.runtime.getDeviceCount", failing("cudaErrorNoDevice"), "finds no card (cudaErrorNoDevice)"),
        ("cuda.nvrtc.getSupportedArchs", failing("libnvrtc.so.13\nmore"), "NVRTC (libnvrtc.so.13)"),
        (
            "cuda.Stream",
            failing("cudaErrorDevicesUnavailable"),
            "cannot be opened (cudaErrorDevicesUnavailable)",
        ),
        ("RawModule", failing("no CUDA headers"), "cannot compile the kernels (no CUDA headers)"),
        ("FREE_BYTES", 1000, "too little free memory"),
    ],
)
def test_an_error_names_its_cause(stand_in, monkeypatch, name, replacement, words):
    monkeypatch.setattr(f"{stand_in.__name__}.{name}", replacement)
    message = refusal()
    assert (words in message, "Install" in message) == (True, False), message


@pytest.mark.parametrize(
    ("major", "words"),
    [(5, "is sm_50, and the kernels need sm_60"), (7, "compiles for sm_75 or later. Use the extra 'cuda12'")],
)
def test_an_old_card_is_refused(stand_in, monkeypatch, major, words):
    monkeypatch.setitem(stand_in.PROPERTIES, "major", major)
    assert words in refusal()


def chosen(core_seconds, **team):
    ranks = Team(4)
    vars(ranks).update(team)
    return choose_scorer(np.zeros((3, 1)), "auto", ranks, core_seconds).device


def test_auto_takes_a_card_for_a_long_run_only(stand_in):
    assert (chosen(9), chosen(7)) == ("GPU stand-in 0", "the CPU")


@pytest.mark.parametrize(
    ("name", "replacement"),
    [
        ("cuda.runtime.driverGetVersion", lambda: 0),
        ("cuda.runtime.getDeviceProperties", failing("cudaErrorUnknown")),
        ("RawModule", failing("no CUDA headers")),
        ("Device.mem_info", (10**7, 10**8)),
        ("PROPERTIES", cupy_on_host.PROPERTIES | {"singleToDoublePrecisionPerfRatio": 32}),
    ],
)
def test_auto_passes_over_a_card_that_is_broken_or_busy_or_slow(stand_in, monkeypatch, name, replacement):
    monkeypatch.setattr(f"{stand_in.__name__}.{name}", replacement)
    assert chosen(100) == "the CPU"


def test_auto_takes_cards_only_if_every_rank_has_its_own(stand_in):
    assert chosen(100, local_rank=1, local_size=2) == "GPU stand-in 1"
    assert chosen(100, local_size=3) == "the CPU"
    assert chosen(100, reduce=lambda mine, combine: combine(mine, False)) == "the CPU"


def test_a_run_gives_the_card_two_large_batches_at_once_and_no_neighbours(stand_in, monkeypatch):
    both, launch, given = threading.Barrier(2), Card.launch, []

    def watched(card, kernel, arguments, *others, **options):
        given.append(len(arguments[0]))
        return launch(card, kernel, arguments, *others, **options)

    def meeting(stream):
        if threading.current_thread() is not threading.main_thread() and stream not in streams:
            streams.add(stream)
            both.wait(30)  # Passes only if two threads wait for two streams at the same time.
        synchronize(stream)

    streams, synchronize = set(), stand_in.Stream.synchronize
    monkeypatch.setattr(Card, "launch", watched)
    monkeypatch.setattr(stand_in.Stream, "synchronize", meeting)
    genotypes = bp.simulate(3, 10, fp=0.001, fn=0.2, seed=1).genotypes
    bp.annotate(None, genotypes, method="bclt", device="gpu", samples=4000, seed=1, threads=2)
    assert (len(streams), max(given)) == (2, 2000)


@pytest.mark.parametrize("wide", [False, True])
def test_the_cuda_source_compiles_for_a_device(wide):
    if sys.platform != "linux":
        pytest.skip("NVRTC is installed on Linux only")
    files = {file.name: str(file.locate()) for file in importlib.metadata.files("nvidia-cuda-nvrtc")}
    ctypes.CDLL(next(path for name, path in files.items() if name.startswith("libnvrtc-builtins.so")))
    nvrtc = ctypes.CDLL(next(path for name, path in files.items() if name.startswith("libnvrtc.so")))
    program, size, log = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.create_string_buffer(100_000)
    assert (
        nvrtc.nvrtcCreateProgram(
            ctypes.byref(program), gpu.source(wide=wide, n_cells=100).encode(), b"score.cu", 0, None, None
        )
        == 0
    )
    status = nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"--gpu-architecture=sm_90"))
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    assert (status, log.value, size.value > 0) == (0, b"", True)
