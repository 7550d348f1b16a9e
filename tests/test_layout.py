"""The package's root stays small. `lint-imports` holds the layers."""

from pathlib import Path

import dendropy_bipart as bp


def test_the_root_has_at_most_eight_modules():
    assert len(list(Path(bp.__file__).parent.glob("*.py"))) <= 8
