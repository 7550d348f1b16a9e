"""The fewest separate lineages that hold the cells of a label, as of one tissue.

A lineage is a clade of any binary tree that a state fits, with no cell of another label. Doublets and cells without
a mutation are left out: normal cells come with every sample.
"""

import numpy as np

from ....kernels.arrays import Bools, Floats, Indices, Ints
from ....kernels.jit import kernel
from ..kept import KeptStates, Shape


def lineage_shares(kept: KeptStates, labels: Ints) -> Floats:
    n_labels, n_inner = labels.max() + 1, kept.shape.nowhere + 1 - 2 * kept.shape.n_cells
    counts = np.zeros((len(kept), n_labels), np.int64)

    def count(states: Indices, which: slice, sums: list[Floats]) -> None:
        mutated, held = np.zeros(kept.shape.nowhere + 1, bool), np.zeros((n_inner, n_labels + 1), bool)
        _count(states, kept.shape, labels, mutated, held, counts[which])

    kept.sums([], count)
    return np.array([np.bincount(column, minlength=counts.max() + 1) for column in counts.T]) / len(kept)


@kernel
def _count(states: Indices, shape: Shape, labels: Ints, mutated: Bools, held: Bools, counts: Ints) -> None:
    """`held` says for each inner node which labels have a child to themselves, and last whether any child is mixed."""
    n_cells, n_mutations, nowhere = shape
    root, mixed = 2 * n_cells, held.shape[1] - 1
    for index, state in enumerate(states):
        mutated[:] = False
        held[:] = False
        for node in state[nowhere : nowhere + n_mutations]:
            mutated[node] = True
        for node in range(root + 1, nowhere):
            mutated[node] |= mutated[state[node]]
        for cell in range(n_cells):
            if (
                labels[cell] >= 0
                and state[n_cells + cell] == nowhere
                and (mutated[cell] or mutated[state[cell]])
            ):
                held[state[cell] - root, labels[cell]] = True
        for node in range(nowhere - 1, root - 1, -1):
            kinds, last = 0, mixed
            for label in range(mixed + 1):
                if held[node - root, label]:
                    kinds, last = kinds + 1, label
            if kinds:
                held[state[node] - root, last if kinds == 1 else mixed] = True
            for label in range(mixed if kinds > 1 or node == root else 0):
                counts[index, label] += held[node - root, label]
