"""One run of the learned model's chain: replicas at several temperatures, each swept by all moves."""

import math
from typing import NamedTuple

from ....kernels.arrays import Floats, Indices, Ints, Records, aligned_zeros
from ....kernels.jit import kernel, routine
from ....kernels.rng import Generator, uniform
from ..resolving import NONE, Polytomies, new_polytomies
from ..tempering import Sweeps, rounded, trade
from .binary import BinaryTree, condense, draw_binary_tree, draw_weights, new_binary_tree
from .bridges import BridgeScratch, move_bridges, new_bridge_scratch
from .cells import move_cells, move_clades
from .concentrations import Occupancy, move_concentrations, new_occupancy
from .data import Data
from .deletions import draw_deletions, erase_deleted
from .doublets import split_doublet_rows
from .dropouts import move_dropouts
from .errors import (
    Errors,
    add_mean_rates,
    fill_agreement,
    fill_log_odds,
    fill_odds,
    log_entries,
    new_errors,
)
from .founding import Founding, new_founding
from .grids import Grids, new_grids
from .listing import Listing, count_classes, fill_factors, log_listing, new_listing
from .losses import DeletionScratch, new_deletion_scratch
from .misfits import move_misfits
from .origins import draw_branches, draw_strays, redraw_origins, reweigh_strays
from .outliers import OutlierScratch, move_outlier, new_outlier_scratch
from .placement import Placement, forget_concentrations, new_placement
from .rates import RateScratch, move_effects, move_rates, new_rate_scratch
from .records import Output
from .region import Region, new_region
from .regions import interchange_branches, rearrange_regions
from .strays import correct_strays, draw_stray_effects
from .subclones import move_subclones
from .tumour import Tumour, copy, load_tumour, new_tumour, save_tumour
from .twigs import TwigScratch, move_twigs, new_twig_scratch

_SETTLING = 32
"""Sweeps of each stage before doublets and deletions move. They would else patch up a poor tree or poor rates."""
_BRIDGED_CELLS, _MOST_BRIDGED = 25, 0.3
"""Of so many cells, as large a share is tried as bridges as is tried as other doublets; and the largest share."""


class Workspace(NamedTuple):
    """One thread's working memory."""

    tumour: Tumour
    errors: Errors
    listing: Listing
    binary: BinaryTree
    polytomies: Polytomies
    placement: Placement
    deletions: DeletionScratch
    region: Region
    founding: Founding
    twigs: TwigScratch
    bridges: BridgeScratch
    grids: Grids
    rates: RateScratch
    outliers: OutlierScratch
    occupancy: Occupancy
    genotypes: Floats


def new_workspace(data: Data) -> Workspace:
    tumour = new_tumour(data)
    binary = new_binary_tree(tumour)
    return Workspace(
        tumour=tumour,
        errors=new_errors(data),
        listing=new_listing(data.n_cells),
        binary=binary,
        polytomies=new_polytomies(tumour.tree),
        placement=new_placement(tumour),
        deletions=new_deletion_scratch(tumour, binary),
        region=new_region(tumour),
        founding=new_founding(tumour.tree),
        twigs=new_twig_scratch(data),
        bridges=new_bridge_scratch(tumour),
        grids=new_grids(data),
        rates=new_rate_scratch(tumour),
        outliers=new_outlier_scratch(tumour),
        occupancy=new_occupancy(tumour.tree.nowhere + 1),
        genotypes=aligned_zeros(2, data.calls.shape[1]),
    )


@routine
def sweep(
    rng: Generator,
    state: Indices,
    parameters: Floats,
    inverse_temperature: float,
    mix: Records,
    settled: bool,
    weighs: bool,
    data: Data,
    space: Workspace,
) -> float:
    """Sweep one replica in place, and return its log-likelihood if it `weighs`."""
    tumour, errors, listing, binary = space.tumour, space.errors, space.listing, space.binary
    rows = binary.sums
    load_tumour(tumour, state, parameters)
    for rate in range(2):
        fill_odds(tumour, data, rate, errors)
    if mix.effects:
        draw_stray_effects(rng, tumour, data, True, errors.mutation_odds)
    fill_log_odds(data, errors, inverse_temperature, rows, rows[NONE])
    if mix.effects:
        correct_strays(tumour, data, rows[NONE])
    fill_factors(tumour, data, inverse_temperature, listing)
    forget_concentrations(space.placement)

    move_cells(rng, tumour, data, rows, mix.cells, mix.doublets * settled, listing, space.placement)
    tried = min(mix.doublets * settled * data.n_cells / _BRIDGED_CELLS, _MOST_BRIDGED)
    move_bridges(rng, tumour, data, rows, tried, listing, space.bridges)
    split_doublet_rows(rng, tumour, rows, rows[NONE], space.genotypes)
    move_clades(rng, tumour, data, rows, rounded(rng, mix.clades), listing, space.placement)
    move_twigs(rng, tumour, data, rows, rounded(rng, mix.twigs * settled), space.twigs)
    losses = settled and mix.deletions > 0
    move_misfits(rng, tumour, data, rows, rounded(rng, mix.misfits), losses, listing, space.founding)
    n_nodes = draw_binary_tree(rng, tumour, binary, space.polytomies)
    summed, concentrations = uniform(rng) < mix.origins, tumour.concentrations
    weighted = summed and uniform(rng) < mix.weights
    if weighted:
        draw_weights(rng, binary, n_nodes, data.n_mutations, concentrations)
        if settled and uniform(rng) < mix.deletions:
            draw_deletions(rng, tumour, data, binary, n_nodes, listing, space.deletions)
    erase_deleted(tumour, binary, n_nodes)
    if weighted:
        draw_branches(rng, binary, n_nodes, data.n_mutations, listing)
        if n_nodes > 1:
            reweigh_strays(rng, binary, n_nodes, data.n_mutations, concentrations)
        draw_strays(rng, binary, data.n_mutations)
    if summed and not (weighted and uniform(rng) >= mix.urn):
        redraw_origins(rng, binary, n_nodes, data.n_mutations, concentrations, listing)
        draw_weights(rng, binary, n_nodes, data.n_mutations, concentrations)
    if summed:
        if uniform(rng) < mix.regions:
            cut_share = mix.cuts * (0.25 + 1.5 * uniform(rng))
            rearrange_regions(rng, tumour, binary, n_nodes, cut_share, mix.regrafts, listing, space.region)
        else:
            count = rounded(rng, mix.interchanges * (n_nodes - 1))
            interchange_branches(rng, tumour, binary, n_nodes, count, listing, space.region)
        condense(binary, tumour, state[: len(state) - data.n_mutations])
    move_subclones(rng, tumour, rows, rounded(rng, mix.subclones), listing, space.founding)
    if mix.effects:
        draw_stray_effects(rng, tumour, data, False, errors.mutation_odds)

    for _ in range(rounded(rng, mix.concentrations)):
        move_concentrations(rng, tumour, space.occupancy)
    n_outliers, n_dropouts, n_rounds = (
        rounded(rng, mix.outliers),
        rounded(rng, mix.dropouts),
        rounded(rng, mix.effects),
    )
    if n_outliers or n_dropouts or n_rounds or weighs:
        count_classes(tumour, listing)
    for _ in range(n_outliers):
        move_outlier(rng, tumour, data, inverse_temperature, errors, listing, space.grids, space.outliers)
    for _ in range(n_dropouts):
        move_dropouts(rng, tumour, data, inverse_temperature, errors, listing, space.grids)
    if n_rounds:
        fill_agreement(tumour, data, errors)
    for _ in range(n_rounds):
        move_effects(rng, tumour, data, inverse_temperature, errors, listing, space.rates)
        if uniform(rng) < mix.rates:
            move_rates(rng, tumour, data, inverse_temperature, errors, listing, space.rates)
    save_tumour(tumour, state, parameters)
    if not weighs:
        return 0.0
    # The constant is that of the moves on the rates, in which a rate that does not apply counts 1/2.
    halves = data.n_cells * (2 * data.calls.shape[1] - data.n_mutations)
    return log_entries(tumour, data, errors) + log_listing(data, listing, False) - halves * math.log(2)


@kernel
def advance(
    rng: Generator,
    states: Indices,
    parameters: Floats,
    rows: Ints,
    inverse_temperatures: Floats,
    mixes: Records,
    sweeps: Sweeps,
    data: Data,
    space: Workspace,
    log_weights: Floats,
    tally: Floats,
    kept: Output,
) -> None:
    """Sweep every level; `rows` says which of the replicas it holds."""
    tumour, n_kept = space.tumour, 0
    for number in range(sweeps.first, sweeps.stop):
        for level, row in enumerate(rows):
            log_weights[row] = sweep(
                rng,
                states[row],
                parameters[row],
                inverse_temperatures[level],
                mixes[level],
                number >= _SETTLING,
                len(rows) > 1 or (number + 1) % sweeps.thinning == 0,
                data,
                space,
            )
        trade(rng, number, inverse_temperatures, log_weights, rows, tally)
        if (number + 1) % sweeps.thinning:
            continue
        if len(rows) > 1:
            load_tumour(tumour, states[rows[0]], parameters[rows[0]])
            for rate in range(2):
                fill_odds(tumour, data, rate, space.errors)
        copy(states[rows[0]], kept.states[n_kept])
        trace = kept.traces[n_kept]
        for rate in range(2):
            by_cell, by_mutation = kept.cell_rates[rate], kept.mutation_rates[rate]
            trace[rate] = add_mean_rates(space.errors, rate, data.n_mutations, by_cell, by_mutation)
            trace[2 + 2 * rate], trace[3 + 2 * rate] = tumour.spreads[rate, 0], tumour.spreads[rate, 1]
        for kind in range(4):
            trace[6 + kind] = tumour.concentrations[kind]
        kept.log_weights[n_kept], n_kept = log_weights[rows[0]], n_kept + 1
