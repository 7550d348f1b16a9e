"""Moves for the *misfits*: mutations that are stray, or alone on a branch, or lost on a branch of their own.

A column that fits no branch of the others has those three explanations. Misfits are often few, and then much of
what is in doubt. These moves keep a misfit a misfit, so they can pass over all other mutations at no cost.
"""

import math

from ....kernels.arrays import Singles, signed
from ....kernels.jit import routine
from ....kernels.rng import Generator, below, draw_from_logs, uniform
from ....kernels.variates import log_add
from ..resolving import NONE
from ..state import move_mutation
from .data import Data
from .founding import (
    Founding,
    dissolve,
    draw_members,
    found,
    list_children,
    log_new_branch,
    parent_of,
    prepare_founding,
    weigh_subsets,
)
from .listing import Listing
from .priors import n_losing_branches
from .subclones import log_origin, redraw_origin
from .tumour import Tumour, count_sites, deletion_node, draw_free_deletion, is_single, is_under


@routine
def _has_own_loss(tumour: Tumour, mutation: int) -> bool:
    """Whether its origin has other marks, and its deletion is alone on an inner branch below, with no other site."""
    tree, origin, deleted = tumour.tree, tumour.tree.place[mutation], deletion_node(tumour, mutation)
    if (
        not tree.root < deleted < tree.nowhere
        or tree.n_mutations[deleted] > 1
        or tree.n_mutations[origin] < 2
    ):
        return False
    return count_sites(tumour, tumour.deletion[mutation]) == 1 and is_under(tree, deleted, origin)


@routine
def _log_odds_of_loss(tumour: Tumour, data: Data, mutation: int, n_free: int) -> float:
    """The prior of a deletion that takes this site alone on a given branch, over that of the site being spared."""
    n_spared = count_sites(tumour, data.n_deletions) + (tumour.deletion[mutation] < data.n_deletions)
    n_branches = n_losing_branches(data.leaves_lose, tumour.size[tumour.tree.root])
    return math.log(n_free * data.deletion_prior[0] / n_branches / (n_spared - 1 + data.deletion_prior[1]))


@routine
def _holds_two_single_cells(tumour: Tumour, first: int, stop: int, founding: Founding) -> bool:
    tree, count = tumour.tree, 0
    for child in founding.subset.items[first:stop]:
        for cell in range(tree.root // 2 if count < 2 else 0):
            count += is_single(tree, cell) and is_under(tree, cell, child)
    return count >= 2


@routine
def _redraw_loss(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    mutation: int,
    rows: Singles,
    listing: Listing,
    founding: Founding,
) -> None:
    """Draw whether it is stray or has a loss of its own, and then its origin and the leaves that lose it."""
    tree, choices, above, n_inner = tumour.tree, founding.choices, founding.above, tumour.tree.n_inner[0]
    dissolved = deletion_node(tumour, mutation) if tumour.deletion[mutation] < data.n_deletions else NONE
    n_free = founding.n_deletions[tree.nowhere] + (dissolved != NONE)
    n_nodes, log_loss = (
        weigh_subsets(rng, tumour, rows, mutation, -1.0, dissolved, founding),
        _log_odds_of_loss(tumour, data, mutation, n_free),
    )
    choices[0] = log_origin(tumour, mutation, tree.nowhere, listing, founding) + rows[NONE, mutation]
    above[tree.root] = -math.inf
    for position in range(1, n_inner):
        inner = signed(tree.order[position])
        own = log_origin(tumour, mutation, inner, listing, founding) - founding.log_odds[inner]
        above[inner] = log_add(own, above[parent_of(tree, inner, dissolved)])
        choices[position] = above[inner] + log_loss + log_new_branch(tree, inner, dissolved, founding)
    choice, origin, n_children, n_left_out = draw_from_logs(rng, choices[:n_inner]), tree.nowhere, 0, 0
    parent = signed(tree.order[choice])
    if choice:
        n_children, origin = list_children(tree, parent, n_nodes, dissolved, founding), parent
        n_left_out = draw_members(rng, n_children, founding)
        if not (
            n_left_out
            and (data.leaves_lose or _holds_two_single_cells(tumour, n_left_out, n_children, founding))
        ):
            return
        while uniform(rng) < math.exp(above[parent_of(tree, origin, dissolved)] - above[origin]):
            origin = parent_of(tree, origin, dissolved)

    move_mutation(tree, mutation, origin)
    if dissolved != NONE:
        move_mutation(tree, data.n_mutations + tumour.deletion[mutation], tree.nowhere)
        dissolve(tree, dissolved, founding.nodes[:n_nodes])
        tumour.deletion[mutation] = data.n_deletions
    if choice:
        deletion = draw_free_deletion(rng, tumour)
        node = found(tumour, parent, founding.subset.items[n_left_out:n_children])
        move_mutation(tree, data.n_mutations + deletion, node)
        tumour.deletion[mutation] = deletion
    if choice or dissolved != NONE:
        prepare_founding(tumour, founding)


@routine
def move_misfits(
    rng: Generator,
    tumour: Tumour,
    data: Data,
    rows: Singles,
    count: int,
    losses: bool,
    listing: Listing,
    founding: Founding,
) -> None:
    """Those among `count` mutations in turn, from a random one on. The rows are those of the halves."""
    tree, first = tumour.tree, below(rng, data.n_mutations)
    prepare_founding(tumour, founding)
    for step in range(count):
        mutation = (first + step) % data.n_mutations
        origin, is_spared = tree.place[mutation], tumour.deletion[mutation] == data.n_deletions
        if uniform(rng) < 0.5:
            if is_spared and (origin == tree.nowhere or tree.n_mutations[origin] == 1):
                redraw_origin(rng, tumour, mutation, False, rows, listing, founding)
        elif losses and (origin == tree.nowhere if is_spared else _has_own_loss(tumour, mutation)):
            _redraw_loss(rng, tumour, data, mutation, rows, listing, founding)
