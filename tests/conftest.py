import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

# With every library loaded, frequent collections slow Numba's compiler and DendroPy down.
gc.set_threshold(100_000, 20, 100)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """With BIPART_NO_SKIPS set, as in CI, a test may skip only for want of a GPU or of outside data."""
    report = yield
    excused = item.get_closest_marker("gpu") or "real_data" in getattr(item, "fixturenames", ())
    if report.skipped and os.environ.get("BIPART_NO_SKIPS") and not excused:
        report.outcome, report.longrepr = "failed", f"skipped, which is not allowed here: {report.longrepr}"
    return report


@pytest.fixture
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the published data sets are not beside the checkout")
    return folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
