import sys

import pytest

from dendropy_bipart.scoring import gpu
from dendropy_bipart.scoring.card import Card

from .. import cupy_on_host


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy_on_host)
    return cupy_on_host


@pytest.fixture(params=["cpu", "cuda on the host", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    if request.param == "cuda on the host":
        request.getfixturevalue("stand_in")
        monkeypatch.setattr(gpu, "PIECE_BYTES", 1000)
    elif request.param == "gpu" and not pytest.importorskip("cupy").is_available():
        pytest.skip("there is no GPU")
    return "cpu" if request.param == "cpu" else "gpu"


@pytest.fixture
def card(device):
    return Card() if device == "gpu" else None
