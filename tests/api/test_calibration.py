"""The calibration benchmark's figures, on clades few enough to count by hand."""

import pandas as pd
import pytest

from benchmarks.calibration import bands, figures, targets


def test_the_figures():
    kinds, true = ["paper", "paper", "clones", "clones"], [True, True, False, True]
    supports = {"bootstrap": [0.5, 0.5, 0.5, 0.5], "learned": [1.0, 0.95, 0.96, 0.2]}
    clades = pd.concat(
        pd.DataFrame({"method": method, "kind": kinds, "support": values, "true": true})
        for method, values in supports.items()
    )
    runs = clades.drop_duplicates(["method", "kind"])[["method", "kind"]].assign(converged=True, seconds=1.0)
    runs["fn covered"] = [None, None, 1.0, 0.0]
    found = targets(figures(clades, runs), bands(clades, [0, 0.5, 0.95, 1]))["learned"]
    brier = (0.05**2 + 0.96**2 + 0.8**2) / 4
    assert found.tolist() == pytest.approx([1 / 3, 1, 2 / 3, 0.8, brier / 0.25, 1, 0.5])
