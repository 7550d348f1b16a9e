"""One run of the chain: replicas at several temperatures, each swept by all moves, trading places in turn."""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices, Records
from ....kernels.jit import inline, kernel
from ....kernels.rng import Generator, accept, uniform
from ....kernels.wide import needs_wide
from .cell import CellScratch, move_clades, new_cell_scratch, redraw_cells
from .column import ColumnScratch, new_column_scratch, redraw_columns
from .data import Data
from .jump import JumpScratch, jump
from .regraft import RegraftScratch, new_regraft_scratch, regraft
from .relink import RelinkScratch, new_relink_scratch, relink
from .rivals import Rivals
from .state import Tree, load_state, new_tree, save_state
from .swap import new_swap_scratch, swap_columns

# A tally counts, for each level, the regrafts and relinks tried and accepted, and the trades with the
# next level tried and (in expectation) accepted.
REGRAFT, RELINK, TRADE = range(3)
TRIED, ACCEPTED = range(2)


class Sweeps(NamedTuple):
    first: int
    stop: int
    thinning: int
    """Level 0 is kept after each multiple of this."""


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


def new_tally(n_levels: int) -> Floats:
    return np.zeros((n_levels, 3, 2))


@kernel
def _rounded(rng: Generator, mean: float) -> int:
    return int(mean + uniform(rng))


@inline
def _count(tally: Floats, level: int, move: int, accepted: float) -> None:
    tally[level, move, TRIED] += 1
    tally[level, move, ACCEPTED] += accepted


@kernel
def advance(
    rng: Generator,
    replicas: Indices,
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
    """Sweep every level, each with its own `MIX`.

    An inverse temperature multiplies the log-odds. Even and odd pairs of levels trade in turn, so that a replica tends
    to keep moving in one direction. Level 0 also tries `jumps` jumps a sweep, on average.
    """
    tree, n_kept = space.tree, 0
    for sweep in range(sweeps.first, sweeps.stop):
        for level, inverse_temperature in enumerate(inverse_temperatures):
            mix = mixes[level]
            load_state(tree, replicas[level])
            for _ in range(_rounded(rng, mix.regrafts)):
                accepted = regraft(
                    rng, tree, data, inverse_temperature, int(mix.regraft_steps), space.regraft
                )
                _count(tally, level, REGRAFT, accepted)
            for _ in range(_rounded(rng, mix.relinks)):
                accepted = relink(rng, tree, data, inverse_temperature, int(mix.relink_steps), space.relink)
                _count(tally, level, RELINK, accepted)
            for _ in range(_rounded(rng, jumps) if level == 0 else 0):
                jump(rng, tree, data, inverse_temperature, rivals, space.regraft, jump_scratch)
            move_clades(rng, tree, data, inverse_temperature, _rounded(rng, mix.clades), space.clade)
            redraw_cells(rng, tree, data, inverse_temperature, _rounded(rng, mix.cells), space.cell)
            redraw_columns(rng, tree, data, inverse_temperature, _rounded(rng, mix.columns), space.column)
            n_swaps = _rounded(rng, mix.swaps)
            log_weights[level] = swap_columns(rng, tree, data, inverse_temperature, n_swaps, space.sums)
            save_state(tree, replicas[level])
        for level in range(sweep & 1, len(inverse_temperatures) - 1, 2):
            gap = inverse_temperatures[level] - inverse_temperatures[level + 1]
            log_ratio = gap * (log_weights[level + 1] - log_weights[level])
            _count(tally, level, TRADE, np.exp(min(log_ratio, 0.0)))
            if accept(rng, log_ratio):
                log_weights[level], log_weights[level + 1] = log_weights[level + 1], log_weights[level]
                for index in range(replicas.shape[1]):
                    colder = replicas[level, index]
                    replicas[level, index], replicas[level + 1, index] = replicas[level + 1, index], colder
        if (sweep + 1) % sweeps.thinning == 0:
            for index in range(replicas.shape[1]):
                kept[n_kept, index] = replicas[0, index]
            kept_log_weights[n_kept] = log_weights[0]
            n_kept += 1
