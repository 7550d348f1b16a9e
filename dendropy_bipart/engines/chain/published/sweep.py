"""One run of the chain: replicas at several heats, each swept by all moves, trading places in turn."""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Ints
from ....kernels.jit import kernel
from ....kernels.rng import Generator, accept, uniform
from ....kernels.wide import needs_wide
from .cell import CellScratch, move_clades, new_cell_scratch, redraw_cells
from .column import ColumnScratch, new_column_scratch, redraw_columns
from .data import Data
from .jump import JumpScratch, jump
from .regraft import regraft
from .relink import relink
from .resolved_tree import ResolvedNumbers, ResolvedTree, new_frame, new_frame_numbers
from .rivals import Rivals
from .state import Tree, load_state, new_tree, save_state
from .swap import new_swap_scratch, swap_columns

# A mix gives how many of each move a sweep makes on average, and the steps in a regraft and a relink.
COLUMNS, CELLS, CLADES, SWAPS, REGRAFTS, RELINKS, REGRAFT_STEPS, RELINK_STEPS = range(8)
# A tally counts, for each level, the regrafts and relinks tried and accepted, and the trades with the
# next level tried and (in expectation) accepted.
REGRAFT, RELINK, TRADE = range(3)


class Workspace(NamedTuple):
    """One thread's working memory."""

    tree: Tree
    column: ColumnScratch
    cell: CellScratch
    clade: CellScratch
    sums: Floats
    cell_frame: ResolvedTree
    cell_numbers: ResolvedNumbers
    mutation_frame: ResolvedTree
    mutation_numbers: ResolvedNumbers


def new_workspace(data: Data) -> Workspace:
    n_cells, n_mutations = len(data.by_cell), len(data.by_mutation)
    tree = new_tree(n_cells, n_mutations)
    wide_columns, wide_rows = needs_wide(data.by_cell), needs_wide(data.by_mutation)
    return Workspace(
        tree=tree,
        column=new_column_scratch(tree, wide=wide_columns),
        cell=new_cell_scratch(tree, wide=wide_rows),
        clade=new_cell_scratch(tree, wide=True),
        sums=new_swap_scratch(tree, data),
        cell_frame=new_frame(tree, 2 * n_cells - 1),
        cell_numbers=new_frame_numbers(data.columns, 2 * n_cells - 1, wide=wide_columns),
        mutation_frame=new_frame(tree, n_mutations + 1),
        mutation_numbers=new_frame_numbers(data.rows, n_mutations + 1, wide=wide_rows),
    )


def new_tally(n_levels: int) -> Floats:
    return np.zeros((n_levels, 3, 2))


@kernel
def _rounded(rng: Generator, mean: float) -> int:
    return int(mean + uniform(rng))


@kernel
def advance(
    rng: Generator,
    replicas: Indices,
    heats: Floats,
    mixes: Floats,
    sweeps: Ints,
    data: Data,
    space: Workspace,
    rivals: Rivals,
    jumps: float,
    jump_scratch: JumpScratch,
    log_weights: Floats,
    tally: Floats,
    kept: Indices,
    kept_log_weights: Floats,
) -> None:
    """Make sweeps `sweeps[0]` to `sweeps[1]`, and keep level 0 after each multiple of `sweeps[2]`.

    A heat multiplies the log-odds. Even and odd pairs of levels trade in turn, so that a replica tends
    to keep moving in one direction. Level 0 also tries `jumps` jumps a sweep, on average.
    """
    tree, n_kept = space.tree, 0
    for sweep in range(sweeps[0], sweeps[1]):
        for level in range(len(heats)):
            heat, mix = heats[level], mixes[level]
            load_state(tree, replicas[level])
            for _ in range(_rounded(rng, mix[REGRAFTS])):
                steps = int(mix[REGRAFT_STEPS])
                tally[level, REGRAFT, 0] += 1
                tally[level, REGRAFT, 1] += regraft(
                    rng, tree, data, heat, steps, space.cell_frame, space.cell_numbers
                )
            for _ in range(_rounded(rng, mix[RELINKS])):
                steps, frame = int(mix[RELINK_STEPS]), space.mutation_frame
                tally[level, RELINK, 0] += 1
                tally[level, RELINK, 1] += relink(rng, tree, data, heat, steps, frame, space.mutation_numbers)
            for _ in range(_rounded(rng, jumps) if level == 0 else 0):
                jump(rng, tree, data, heat, rivals, space.cell_frame, space.cell_numbers, jump_scratch)
            move_clades(rng, tree, data, heat, _rounded(rng, mix[CLADES]), space.clade)
            redraw_cells(rng, tree, data, heat, _rounded(rng, mix[CELLS]), space.cell)
            redraw_columns(rng, tree, data, heat, _rounded(rng, mix[COLUMNS]), space.column)
            log_weights[level] = swap_columns(rng, tree, data, heat, _rounded(rng, mix[SWAPS]), space.sums)
            save_state(tree, replicas[level])
        for level in range(sweep & 1, len(heats) - 1, 2):
            log_ratio = (heats[level] - heats[level + 1]) * (log_weights[level + 1] - log_weights[level])
            tally[level, TRADE, 0] += 1
            tally[level, TRADE, 1] += np.exp(min(log_ratio, 0.0))
            if accept(rng, log_ratio):
                log_weights[level], log_weights[level + 1] = log_weights[level + 1], log_weights[level]
                for index in range(replicas.shape[1]):
                    colder = replicas[level, index]
                    replicas[level, index], replicas[level + 1, index] = replicas[level + 1, index], colder
        if (sweep + 1) % sweeps[2] == 0:
            for index in range(replicas.shape[1]):
                kept[n_kept, index] = replicas[0, index]
            kept_log_weights[n_kept] = log_weights[0]
            n_kept += 1
