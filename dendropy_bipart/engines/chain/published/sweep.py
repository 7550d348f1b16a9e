"""One run of the chain: replicas at several temperatures, each swept by all moves, trading places in turn."""

from typing import NamedTuple

from ....kernels.arrays import Floats, Indices, Ints, Records
from ....kernels.jit import kernel
from ....kernels.rng import Generator
from ....kernels.wide import needs_wide
from ..state import Tree, load_state, new_tree, save_state
from ..tempering import Sweeps, count, rounded, trade
from .cell import CellScratch, move_clades, new_cell_scratch, redraw_cells
from .column import ColumnScratch, new_column_scratch, redraw_columns
from .data import Data
from .jump import JumpScratch, jump
from .regraft import RegraftScratch, new_regraft_scratch, regraft
from .relink import RelinkScratch, new_relink_scratch, relink
from .rivals import Rivals
from .swap import new_swap_scratch, swap_columns

REGRAFT, RELINK = range(2)
"""The moves in a tally, before the trade."""


class Workspace(NamedTuple):
    """One thread's working memory."""

    tree: Tree
    column: ColumnScratch
    cell: CellScratch
    clade: CellScratch
    sums: Floats
    regraft: RegraftScratch
    relink: RelinkScratch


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
        regraft=new_regraft_scratch(tree, data, wide=wide_columns),
        relink=new_relink_scratch(tree, data, wide=wide_rows),
    )


@kernel
def advance(
    rng: Generator,
    replicas: Indices,
    rows: Ints,
    inverse_temperatures: Floats,
    mixes: Records,
    sweeps: Sweeps,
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
    """Sweep every level, each with its own `MIX`; `rows` says which of the replicas it holds.

    An inverse temperature multiplies the log-odds. Level 0 also tries `jumps` jumps a sweep, on average.
    """
    tree, n_kept = space.tree, 0
    for sweep in range(sweeps.first, sweeps.stop):
        for level, inverse_temperature in enumerate(inverse_temperatures):
            mix = mixes[level]
            load_state(tree, replicas[rows[level]])
            for _ in range(rounded(rng, mix.regrafts)):
                accepted = regraft(
                    rng, tree, data, inverse_temperature, int(mix.regraft_steps), space.regraft
                )
                count(tally, level, REGRAFT, accepted)
            for _ in range(rounded(rng, mix.relinks)):
                accepted = relink(rng, tree, data, inverse_temperature, int(mix.relink_steps), space.relink)
                count(tally, level, RELINK, accepted)
            for _ in range(rounded(rng, jumps) if level == 0 else 0):
                jump(rng, tree, data, inverse_temperature, rivals, space.regraft, jump_scratch)
            move_clades(rng, tree, data, inverse_temperature, rounded(rng, mix.clades), space.clade)
            redraw_cells(rng, tree, data, inverse_temperature, rounded(rng, mix.cells), space.cell)
            redraw_columns(rng, tree, data, inverse_temperature, rounded(rng, mix.columns), space.column)
            n_swaps = rounded(rng, mix.swaps)
            log_weights[rows[level]] = swap_columns(rng, tree, data, inverse_temperature, n_swaps, space.sums)
            save_state(tree, replicas[rows[level]])
        trade(rng, sweep, inverse_temperatures, log_weights, rows, tally)
        if (sweep + 1) % sweeps.thinning == 0:
            for index in range(replicas.shape[1]):
                kept[n_kept, index] = replicas[rows[0], index]
            kept_log_weights[n_kept] = log_weights[rows[0]]
            n_kept += 1
