"""The state of the learned model, as the panel sampler holds it.

Its compact form is one array: the node of each cell, that of each cell's second half, the parent of each node,
the place of each mark, and the deletion of each site. Nodes are numbered after their parents, from the root at
0, and `most_nodes` stands for none.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....kernels.arrays import Floats, Indices, Ints, aligned_zeros
from ....kernels.jit import routine
from ..learned.tumour import copy
from ..resolving import NONE
from .clones import FREE, Clones, new_clones, refresh
from .data import PanelData


class Panel(NamedTuple):
    clones: Clones
    halves: NDArray[np.int16]
    """The node of each cell, and then that of its second half or `NONE`."""
    label: Ints
    parameters: Floats
    """The rest are views of this, as in `Tumour`."""
    cell_effects: Floats
    rates: Floats
    """All but the cells' effects."""
    frequencies: Floats
    """Of the strays. Only the move that sums the cells out keeps them."""
    mutation_effects: Floats
    logits: Floats
    spreads: Floats
    concentrations: Floats


def count_rates(n_mutations: int) -> int:
    """The length of `rates`."""
    return 3 * n_mutations + 10


def new_panel(data: PanelData) -> Panel:
    clones = new_clones(data.n_mutations, data.n_deletions)
    lengths = [2 * data.calls.shape[1], data.n_mutations, 2 * data.n_mutations, 2, 4, 4]
    parameters = aligned_zeros(sum(lengths))
    by_cell, frequencies, by_mutation, logits, spreads, concentrations = np.split(
        parameters, np.cumsum(lengths[:-1])
    )
    return Panel(
        clones=clones,
        halves=np.zeros((2, data.n_cells), np.int16),
        parameters=parameters,
        cell_effects=by_cell.reshape(2, -1),
        rates=parameters[lengths[0] :],
        frequencies=frequencies,
        mutation_effects=by_mutation.reshape(2, -1),
        logits=logits,
        spreads=spreads.reshape(2, 2),
        concentrations=concentrations,
        label=np.zeros_like(clones.parent),
    )


@routine
def copy_cells(source: Panel, target: Panel) -> None:
    """Their nodes and their effects."""
    for row in range(2):
        copy(source.cell_effects[row], target.cell_effects[row])
        copy(source.halves[row], target.halves[row])


@routine
def recount(panel: Panel) -> None:
    """Bring the clones up to date with the cells."""
    clones = panel.clones
    clones.n_halves[:] = 0
    clones.n_single[:] = 0
    clones.cell_sum[:] = 0
    for cell in range(panel.halves.shape[1]):
        first, second = panel.halves[0, cell], panel.halves[1, cell]
        clones.cell_sum[first] += cell
        if second == NONE:
            clones.n_single[first] += 1
        else:
            clones.n_halves[first] += 1
            clones.n_halves[second] += 1
            clones.cell_sum[second] += cell
    for node in range(len(clones.parent)):
        clones.n_halves[node] += clones.n_single[node]
    refresh(clones)


@routine
def load_panel(panel: Panel, state: Indices) -> None:
    clones, n_cells = panel.clones, panel.halves.shape[1]
    none = len(clones.place) + 1
    for half in range(2):
        for cell in range(n_cells):
            node = state[half * n_cells + cell]
            panel.halves[half, cell] = NONE if node == none else node
    rest = state[2 * n_cells :]
    clones.parent[:] = FREE
    for node in range(none):
        clones.parent[node] = NONE if node == 0 else FREE if rest[node] == none else rest[node]
    for mark in range(len(clones.place)):
        clones.place[mark] = NONE if rest[none + mark] == none else rest[none + mark]
    for mutation in range(len(clones.deletion)):
        clones.deletion[mutation] = rest[none + len(clones.place) + mutation]
    recount(panel)


@routine
def save_panel(panel: Panel, state: Indices) -> None:
    clones, label, n_cells = panel.clones, panel.label, panel.halves.shape[1]
    none = label[NONE] = len(clones.place) + 1
    rest = state[2 * n_cells :]
    rest[:none] = none
    for position, node in enumerate(clones.order[: clones.n_nodes[0]]):
        label[node], rest[position] = position, label[clones.parent[node]]
    for half in range(2):
        for cell in range(n_cells):
            state[half * n_cells + cell] = label[panel.halves[half, cell]]
    for mark in range(len(clones.place)):
        rest[none + mark] = label[clones.place[mark]]
    for mutation in range(len(clones.deletion)):
        rest[none + len(clones.place) + mutation] = clones.deletion[mutation]
