"""Naming the clades of states by numbers."""

from ...kernels.arrays import Indices, Ints
from ...kernels.jit import kernel


@kernel
def fill_hashes(states: Indices, keys: Ints, nowhere: int, hashes: Ints) -> None:
    """Hash each inner node's clade as the sum of its cells' keys; by node, counted from the root."""
    n_cells = root = len(keys)
    for index, state in enumerate(states):
        for cell in range(n_cells):
            hashes[index, state[cell] - root] += keys[cell]
        for node in range(nowhere - 1, root, -1):
            if state[node] != nowhere:
                hashes[index, state[node] - root] += hashes[index, node - root]
