"""`simulate`: grow a tumour, sequence it, and list the sites."""

from typing import Any

import numpy as np

from ...errors import InputError
from ...model.genotypes import check_size
from .design import Design
from .sequencing import sequence
from .simulation import Simulation
from .tumour import grow


def simulate(
    n_cells: int, n_mutations: int, *, kind: str | None = None, seed: int | None = None, **options: Any
) -> Simulation:
    """Draw a tumour and noisy data from it. `options` are the fields of `Design`, and override the `kind`.

    With neither, random pairs merge into a binary tree, and each mutation falls on a random node. Each
    absent mutation is called with probability `fp`, each present one missed with probability `fn`, and then
    each call hidden with probability `missing`.

    >>> data = simulate(1000, 30, kind="clones", doublets=0.05, reads=40, seed=1)
    >>> data.depths.shape, data.cells["clone"].nunique() <= 6
    ((1000, 30), True)
    """
    check_size(max(n_cells, 0), max(n_mutations, 0))
    design = Design.of(kind, **options)
    design.check(n_cells, n_mutations)
    if seed is not None and seed < 0:
        raise InputError(f"--seed is {seed}. Give 0 or more.")
    rng = np.random.default_rng(seed)
    tumour = grow(n_cells, n_mutations, design, rng)
    sequenced = sequence(tumour, design, rng)
    listed = (sequenced.calls == 1).sum(axis=0) >= design.min_calls
    if not listed.any():
        raise InputError(f"no site has {design.min_calls:,} calls. Lower --min-calls.")
    if not listed.all():
        tumour, sequenced = tumour.listing(listed), sequenced.listing(listed)
    return Simulation(design, tumour, sequenced, listed)
