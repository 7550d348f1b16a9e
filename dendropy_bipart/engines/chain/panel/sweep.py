"""One run of the panel sampler."""

from typing import NamedTuple

from ....kernels.arrays import Floats, Indices, Records
from ....kernels.jit import kernel, routine
from ....kernels.rng import Generator, below, uniform
from ..learned.concentrations import Occupancy, new_occupancy
from ..learned.records import Output
from ..resolving import NONE
from ..summed.modes import Modes
from ..summed.move import SummedScratch, move_summed, new_summed_scratch
from ..summed.rows import Rows
from ..tempering import Sweeps, rounded
from .cells import CellScratch, move_cells, new_cell_scratch
from .concentrations import move_concentrations
from .data import PanelData
from .entries import (
    Entries,
    add_mean_rates,
    fill_cell_odds,
    fill_genotypes,
    fill_mutation_odds,
    list_on_tree,
    new_entries,
)
from .gains import sort_cells
from .groups import Groups, move_nodes, new_groups
from .inherited import InheritedScratch, move_inherited, new_inherited_scratch
from .marks import COMPANY, ORIGIN, SITE, MarkScratch, move_marks, new_mark_scratch
from .panel import Panel, load_panel, new_panel, save_panel
from .prior import Prior, fill_listing, fill_rising, new_prior
from .qualities import QualityScratch, move_qualities, new_quality_scratch
from .rates import RateScratch, log_likelihood, move_rates, new_rate_scratch
from .ridges import RidgeScratch, move_ridges, new_ridge_scratch
from .strays import draw_stray_effects
from .trunk import move_trunk
from .weighing import Weighing, new_weighing


class Workspace(NamedTuple):
    """One thread's working memory."""

    panel: Panel
    prior: Prior
    entries: Entries
    weighing: Weighing
    cells: CellScratch
    qualities: QualityScratch
    groups: Groups
    marks: MarkScratch
    ridges: RidgeScratch
    rates: RateScratch
    inherited: InheritedScratch
    summed: SummedScratch
    occupancy: Occupancy


def new_workspace(data: PanelData, rows: Rows, n_visits: int) -> Workspace:
    panel = new_panel(data)
    return Workspace(
        panel=panel,
        prior=new_prior(data),
        entries=new_entries(data),
        cells=new_cell_scratch(data, panel.clones),
        weighing=new_weighing(panel.clones),
        qualities=new_quality_scratch(data, panel),
        groups=new_groups(data, panel.clones),
        marks=new_mark_scratch(data, panel.clones),
        ridges=new_ridge_scratch(data, panel),
        rates=new_rate_scratch(data),
        inherited=new_inherited_scratch(data),
        summed=new_summed_scratch(data, rows, panel, n_visits),
        occupancy=new_occupancy(len(panel.clones.parent)),
    )


@routine
def _sweep(rng: Generator, mix: Records, modes: Modes, data: PanelData, space: Workspace) -> None:
    panel, prior, entries = space.panel, space.prior, space.entries
    if mix.summed:
        move_summed(rng, panel, data, prior, mix, modes, space.rates.saved, space.marks, space.summed)
    fill_cell_odds(panel, entries)
    fill_mutation_odds(panel, data, entries)
    fill_rising(panel, prior)
    if uniform(rng) < mix.in_place:
        _move_in_place(rng, mix, data, space)
    list_on_tree(panel.clones, entries)
    fill_genotypes(panel, entries)
    if uniform(rng) < mix.trunk:
        move_trunk(rng, panel, data, prior, entries, space.rates)
    for _ in range(rounded(rng, mix.concentrations)):
        move_concentrations(rng, panel, space.occupancy)
    for _ in range(rounded(rng, mix.rates)):
        if mix.trunk:
            move_inherited(
                rng, panel, data, prior, entries, mix.concentrations > 0, space.occupancy, space.inherited
            )
        move_rates(rng, panel, data, prior, entries, space.rates)
    for mutation in range(data.n_mutations):
        if panel.clones.place[mutation] == NONE:
            draw_stray_effects(rng, panel, data, mutation, NONE, entries)


@routine
def _move_in_place(rng: Generator, mix: Records, data: PanelData, space: Workspace) -> None:
    """The moves that keep most cells where they are."""
    panel, prior, entries = space.panel, space.prior, space.entries
    fill_listing(panel, data, prior, True)
    n_rounds = rounded(rng, mix.cells)
    if n_rounds:
        move_cells(
            rng,
            panel,
            data,
            prior,
            entries,
            n_rounds,
            uniform(rng) < mix.doublets,
            space.weighing,
            space.cells,
            space.groups,
        )
        move_nodes(rng, panel.clones, data, prior, rounded(rng, mix.nodes), mix.sites > 0, space.groups)
    sort_cells(panel, space.marks.gains)
    for mutation, share in enumerate(data.origin_shares):
        for _ in range(rounded(rng, mix.origins * share)):
            move_marks(rng, panel, data, prior, entries, ORIGIN, mutation, space.marks)
    for kind, amount in ((SITE, mix.sites), (COMPANY, mix.companies)):
        first = below(rng, data.n_mutations)
        for step in range(rounded(rng, amount)):
            move_marks(rng, panel, data, prior, entries, kind, (first + step) % data.n_mutations, space.marks)
    move_ridges(rng, panel, data, prior, entries, mix.ridges, space.rates.saved, space.ridges)
    if mix.qualities:
        list_on_tree(panel.clones, entries)
        move_qualities(
            rng,
            panel,
            data,
            prior,
            entries,
            mix.qualities,
            space.rates.saved,
            space.weighing,
            space.qualities,
        )


@kernel
def advance(
    rng: Generator,
    state: Indices,
    mixes: Records,
    modes: Modes,
    sweeps: Sweeps,
    repeats: int,
    data: PanelData,
    space: Workspace,
    kept: Output,
) -> None:
    """Sweep `state` and the parameters of `space` in place. Each of `sweeps` stands for `repeats`."""
    panel, n_kept = space.panel, 0
    for number in range(sweeps.first, sweeps.stop):
        load_panel(panel, state)  # It numbers the nodes afresh, so where a round ends makes no difference.
        for _ in range(repeats):
            _sweep(rng, mixes[0], modes, data, space)
        save_panel(panel, state)
        if (number + 1) % sweeps.thinning:
            continue
        for index in range(len(state)):
            kept.states[n_kept, index] = state[index]
        kept.log_weights[n_kept] = log_likelihood(panel, data, space.prior, space.entries, space.rates)
        trace: Floats = kept.traces[n_kept]
        for rate in range(2):
            trace[rate] = add_mean_rates(
                data, space.entries, rate, kept.cell_rates[rate], kept.mutation_rates[rate]
            )
            trace[2 + 2 * rate], trace[3 + 2 * rate] = panel.spreads[rate, 0], panel.spreads[rate, 1]
        for kind in range(4):
            trace[6 + kind] = panel.concentrations[kind]
        n_kept += 1
