"""The row and column sums of states, by which warm-up tells runs in different modes apart."""

import numpy as np

from ....kernels.arrays import Floats, Indices
from ....kernels.jit import kernel


def margins_of(states: Indices, n_cells: int, nowhere: int) -> Floats:
    """For runs by states: each cell's number of mutations, and then each mutation's number of cells."""
    margins = np.zeros((*states.shape[:2], n_cells + states.shape[2] - nowhere))
    for run, sums in zip(states, margins, strict=True):
        _fill_margins(run.astype(np.uint32), n_cells, np.zeros((2, nowhere + 1)), sums)
    return margins


@kernel
def _fill_margins(states: Indices, n_cells: int, scratch: Floats, margins: Floats) -> None:
    """Each matrix's row sums, then its column sums."""
    nowhere, depth, size = scratch.shape[1] - 1, scratch[0], scratch[1]
    for index, state in enumerate(states):
        depth[:] = 0.0
        size[:] = 0.0
        for node in state[nowhere:]:
            depth[node] += 1
        for node in range(n_cells + 1, nowhere):
            depth[node] += depth[state[node]]
        for cell in range(n_cells):
            margins[index, cell], size[cell] = depth[cell] + depth[state[cell]], 1
            size[state[cell]] += 1
        for node in range(nowhere - 1, n_cells, -1):
            size[state[node]] += size[node]
        for mutation, node in enumerate(state[nowhere:]):
            margins[index, n_cells + mutation] = size[node]
