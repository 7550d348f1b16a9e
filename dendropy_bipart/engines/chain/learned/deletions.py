"""Drawing the deletions: their branches, their sizes and the sites that they take, with the origins summed out."""

import math

from ....kernels.arrays import Floats, Ints, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept, below, draw_from_logs, uniform
from ....kernels.simd import (
    filled,
    fma,
    load,
    store,
)
from ....kernels.variates import log_add, log_gamma, normal
from ....kernels.wide import (
    WIDTH,
    log_product,
    ones,
    times,
)
from ..resolving import NONE
from .binary import LEAST_WEIGHT, BinaryTree, listing_class
from .data import Data
from .listing import Listing
from .losses import DeletionScratch, fill_likelihoods
from .tumour import Tumour

_TRIES = 9
"""For each deletion, by turns: a new branch and size, a new branch, a step in size."""
_JUMPS = 0.15
"""The share of the deletions that are also tried on all branches at once."""
_MANY_SITES = 200
"""With fewer, only some deletions are moved, as drawing the sites one by one does nearly as well."""
_LARGE_SHAPE = 0.5
"""Of the gamma distribution from which half of the sizes are then proposed."""


@routine
def _log_likelihood(node: int, size: float, other_sizes: float, scratch: DeletionScratch) -> float:
    product = ones(scratch.wide.odds)
    for block in range(len(scratch.real) // WIDTH):
        total = fma(load(scratch.likelihoods[node], block, WIDTH), size, load(scratch.others, block, WIDTH))
        product = times(product, (total * (1 / (size + other_sizes)), filled(0.0, WIDTH)))
    return log_product(product)


@inline
def _set_size(scratch: DeletionScratch, deletion: int, log_size: float) -> None:
    scratch.log_sizes[deletion], scratch.sizes[deletion] = log_size, max(math.exp(log_size), LEAST_WEIGHT)


@routine
def _mix(likelihoods: Floats, size: float, rest: Floats, mixed: Floats) -> None:
    for block in range(len(mixed) // WIDTH):
        store(mixed, block, fma(load(likelihoods, block, WIDTH), size, load(rest, block, WIDTH)))


@routine
def _move(
    rng: Generator,
    places: Ints,
    deletion: int,
    shape: float,
    other_sizes: float,
    n_branches: int,
    scratch: DeletionScratch,
) -> None:
    """Metropolis steps with the sites summed out: those taken to no effect would hold a deletion fast."""
    current = _log_likelihood(places[deletion], scratch.sizes[deletion], other_sizes, scratch)
    for attempt in range(_TRIES):
        node = scratch.branches[below(rng, n_branches)]
        old = new = scratch.log_sizes[deletion]
        log_prior_ratio = 0.0
        if attempt % 3 == 0:
            new = log_gamma(rng, shape)
        elif attempt % 3 == 2:
            node, new = places[deletion], old + normal(rng) * 4 / attempt
            log_prior_ratio = shape * (new - old) - math.exp(new) + math.exp(old)
        proposed = _log_likelihood(node, max(math.exp(new), LEAST_WEIGHT), other_sizes, scratch)
        if accept(rng, proposed - current + log_prior_ratio):
            current, places[deletion] = proposed, node
            _set_size(scratch, deletion, new)


@routine
def _scan(log_size: float, shape: float, other_sizes: float, logs: Floats, scratch: DeletionScratch) -> float:
    """Fill in each branch's log-likelihood. Returns the log of the size's posterior over its chance of proposal."""
    size, total = max(math.exp(log_size), LEAST_WEIGHT), -math.inf
    for index in range(len(logs)):
        logs[index] = _log_likelihood(scratch.branches[index], size, other_sizes, scratch)
        total = log_add(total, logs[index])
    large = (_LARGE_SHAPE - shape) * log_size + math.lgamma(shape) - math.lgamma(_LARGE_SHAPE)
    return total - log_add(0.0, large)


@routine
def _jump(
    rng: Generator,
    places: Ints,
    deletion: int,
    shape: float,
    other_sizes: float,
    n_branches: int,
    scratch: DeletionScratch,
) -> None:
    """A new size, with the branch summed out too. In a large tree, `_move` seldom tries the one that suits it."""
    logs = scratch.logs[:, :n_branches]
    new = log_gamma(rng, shape if uniform(rng) < 0.5 else _LARGE_SHAPE)
    current = _scan(scratch.log_sizes[deletion], shape, other_sizes, logs[0], scratch)
    taken = accept(rng, _scan(new, shape, other_sizes, logs[1], scratch) - current)
    if taken:
        _set_size(scratch, deletion, new)
    places[deletion] = scratch.branches[draw_from_logs(rng, scratch.logs[signed(taken), :n_branches])]


@routine
def _move_each(rng: Generator, places: Ints, shape: float, n_branches: int, scratch: DeletionScratch) -> None:
    """Leaves in `earlier` the likelihoods of all choices, mixed by their sizes."""
    likelihoods, sizes, later, earlier = scratch.likelihoods, scratch.sizes, scratch.later, scratch.earlier
    _mix(likelihoods[NONE], sizes[NONE], later[NONE], earlier)
    for deletion in range(len(places) - 1, 0, -1):
        _mix(likelihoods[places[deletion]], sizes[deletion], later[deletion], later[deletion - 1])
    for deletion in range(len(places)):
        if uniform(rng) * _MANY_SITES < len(earlier) + WIDTH:
            _mix(later[deletion], 1.0, earlier, scratch.others)
            other_sizes = sizes[:deletion].sum() + sizes[deletion + 1 :].sum()
            _move(rng, places, deletion, shape, other_sizes, n_branches, scratch)
            if uniform(rng) < _JUMPS:
                _jump(rng, places, deletion, shape, other_sizes, n_branches, scratch)
        _mix(likelihoods[places[deletion]], sizes[deletion], earlier, earlier)


@routine
def _draw_sizes(rng: Generator, tumour: Tumour, prior: Floats, scratch: DeletionScratch) -> None:
    """Only their shares have a posterior. Their total follows the prior, under which they are independent."""
    sizes, n_deletions = scratch.sizes, len(scratch.sizes) - 1
    sizes[:] = prior[0]
    sizes[n_deletions] = prior[1]
    for deletion in tumour.deletion:
        sizes[deletion] += 1
    total = 0.0
    for choice in range(len(sizes)):
        _set_size(scratch, choice, log_gamma(rng, sizes[choice]))
        total += sizes[choice]
    rescaling = log_gamma(rng, n_deletions * prior[0] + prior[1]) - math.log(total)
    for choice in range(len(sizes)):
        _set_size(scratch, choice, scratch.log_sizes[choice] + rescaling)


@routine
def _draw_sites(rng: Generator, tumour: Tumour, places: Ints, scratch: DeletionScratch) -> None:
    scratch.n_sites[:] = 0
    for mutation in range(len(tumour.deletion)):
        rest, choice, node = scratch.earlier[mutation] * uniform(rng), len(places), NONE
        while choice:
            rest -= scratch.sizes[choice] * scratch.likelihoods[node, mutation]
            if rest < 0:
                break
            choice, node = choice - 1, places[choice - 1]
        tumour.deletion[mutation] = choice
        scratch.n_sites[choice] += 1


@routine
def _list_deletions(scratch: DeletionScratch) -> int:
    """List those that have sites, and then those that have none. Returns how many have."""
    n_used, n_deletions = 0, len(scratch.listed)
    for deletion in range(n_deletions):
        scratch.listed[n_used if scratch.n_sites[deletion] else n_deletions - 1 - deletion + n_used] = (
            deletion
        )
        n_used += scratch.n_sites[deletion] > 0
    return n_used


@routine
def _redraw_sites(
    rng: Generator, tumour: Tumour, places: Ints, prior: Floats, n_branches: int, scratch: DeletionScratch
) -> None:
    """Site by site, with the sizes summed out, and the branches of the deletions that have no site.

    So one site can found a deletion on whichever branch suits it. One that ends with none is taken off the tree.
    """
    likelihoods, n_sites, anywhere, spared = scratch.likelihoods, scratch.n_sites, scratch.others, len(places)
    anywhere[:] = 0.0
    for node in scratch.branches[:n_branches]:
        for block in range(len(anywhere) // WIDTH):
            store(anywhere, block, load(anywhere, block, WIDTH) + load(likelihoods[node], block, WIDTH))
    n_used = _list_deletions(scratch)
    for mutation in range(len(tumour.deletion)):
        choice = signed(tumour.deletion[mutation])
        n_sites[choice] -= 1
        n_used = n_used if n_sites[choice] else _list_deletions(scratch)
        share = prior[0] * (spared - n_used) / n_branches
        taken = founding = share * anywhere[mutation]
        for deletion in scratch.listed[:n_used]:
            taken += (n_sites[deletion] + prior[0]) * likelihoods[places[deletion], mutation]
        rest = uniform(rng) * (taken + (n_sites[spared] + prior[1]) * likelihoods[NONE, mutation])
        if rest >= taken:
            choice = spared
        elif rest < founding:
            choice = scratch.listed[n_used + below(rng, spared - n_used)]
            for node in scratch.branches[:n_branches]:
                places[choice], rest = node, rest - share * likelihoods[node, mutation]
                if rest < 0:
                    break
        else:
            for deletion in scratch.listed[:n_used]:
                choice, rest = (
                    deletion,
                    rest - (n_sites[deletion] + prior[0]) * likelihoods[places[deletion], mutation],
                )
                if rest < founding:
                    break
        tumour.deletion[mutation] = choice
        n_sites[choice] += 1
        n_used = n_used if n_sites[choice] > 1 else _list_deletions(scratch)
    for deletion in scratch.listed[n_used:]:
        places[deletion] = NONE


@routine
def draw_deletions(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    binary: BinaryTree,
    n_nodes: int,
    listing: Listing,
    scratch: DeletionScratch,
) -> None:
    """The origins must be drawn anew afterwards."""
    places, n_branches, n_single = binary.origin[len(tumour.deletion) :], 0, scratch.n_single
    for position in range(n_nodes - 1, -1, -1):
        node = binary.order[position]
        weight = max(math.exp(binary.log_weight[node]), LEAST_WEIGHT)
        scratch.weight[node] = weight * listing.factors[listing_class(binary, node)]
        if binary.left[node] != NONE:
            n_single[node] = n_single[binary.left[node]] + n_single[binary.right[node]]
        else:
            n_single[node] = node < data.n_cells and binary.parent[node + data.n_cells] == NONE
        if binary.left[node] != NONE or data.leaves_lose:
            scratch.branches[n_branches], n_branches = node, n_branches + 1
    for deletion in range(len(places)):
        if places[deletion] == NONE:
            places[deletion] = scratch.branches[below(rng, n_branches)]
    _draw_sizes(rng, tumour, data.deletion_prior, scratch)
    fill_likelihoods(binary, n_nodes, n_branches, scratch)
    for node in scratch.branches[: 0 if data.leaves_lose else n_branches]:
        if n_single[node] < 2:
            scratch.likelihoods[node, : data.n_mutations] = 0.0
    _move_each(rng, places, data.deletion_prior[0], n_branches, scratch)
    _draw_sites(rng, tumour, places, scratch)
    _redraw_sites(rng, tumour, places, data.deletion_prior, n_branches, scratch)


@routine
def erase_deleted(tumour: Tumour, binary: BinaryTree, n_nodes: int) -> None:
    """Make the entries that are under a deletion of their site say nothing about the origin, and bar it there."""
    n_mutations, above, under, last = (
        len(tumour.deletion),
        binary.spare[1],
        binary.spare[2],
        binary.last_deletion,
    )
    places = binary.origin[n_mutations:]
    above[NONE], last[NONE] = 0, NONE
    for node in binary.order[:n_nodes]:
        above[node], last[node] = above[binary.parent[node]], last[binary.parent[node]]
        for deletion, branch in enumerate(places):
            if branch == node:
                above[node], last[node] = above[node] | 1 << deletion, deletion
    for deletion, branch in enumerate(places):
        under[branch] = 0
        for other, other_branch in enumerate(places):
            under[branch] |= (above[other_branch] >> deletion & 1) << other
    for mutation, deletion in enumerate(tumour.deletion):
        binary.barred[mutation] = under[places[deletion]] if deletion < len(places) else 0
        for node in binary.order[: n_nodes if deletion < len(places) else 0]:
            if above[node] >> signed(deletion) & 1:
                binary.sums[node, mutation] = 0.0
