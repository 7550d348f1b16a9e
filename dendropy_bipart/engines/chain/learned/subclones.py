"""The subclone move: draw one mutation's origin among all sets of leaves that fit the other marks.

Where cells outnumber mutations, this lets a mutation found a clone in one step.
"""

import math

from ....kernels.arrays import Singles, signed
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, accept, below, draw_from_logs
from ..resolving import NONE
from ..state import move_mutation
from .founding import (
    Founding,
    degree_of,
    dissolve,
    draw_members,
    found,
    list_children,
    log_new_branch,
    prepare_founding,
    weigh_subsets,
)
from .listing import Listing, class_of
from .priors import INNER, LEAF, STRAY, TRUNK
from .tumour import Tumour, deletion_node, is_under, kind_of


@inline
def log_origin(tumour: Tumour, mutation: int, node: int, listing: Listing, founding: Founding) -> float:
    """Its prior given the other mutations, with its listing factor."""
    tree = tumour.tree
    count = signed(tree.n_mutations[node]) - founding.n_deletions[node] - (node == tree.place[mutation])
    if node == tree.nowhere:
        return math.log(tumour.concentrations[STRAY] + count)
    log_prior = math.log(tumour.concentrations[kind_of(tree, tumour.size, node)] + count)
    return log_prior + listing.factor_logs[class_of(tree.root // 2, node, tumour.size[node])]


@routine
def redraw_origin(
    rng: Generator,
    tumour: Tumour,
    mutation: int,
    joins: bool,
    sums: Singles,
    listing: Listing,
    founding: Founding,
) -> None:
    """Unless it `joins` other marks, it stays alone on a branch or stray."""
    tree, size, concentrations, choices = tumour.tree, tumour.size, tumour.concentrations, founding.choices
    old, n_cells, log_odds = signed(tree.place[mutation]), tree.root // 2, founding.log_odds
    dissolved = old if tree.root < old < tree.nowhere and tree.n_mutations[old] == 1 else NONE
    n_nodes, log_leaf = (
        weigh_subsets(rng, tumour, sums, mutation, 1.0, dissolved, founding),
        math.log(concentrations[LEAF]),
    )
    for index, node in enumerate(founding.nodes[:n_nodes]):
        if tree.n_mutations[node] == (node == old):
            choices[index] = log_leaf + listing.factor_logs[class_of(n_cells, node, 1)] + log_odds[node]
        else:
            choices[index] = (
                log_origin(tumour, mutation, node, listing, founding) + log_odds[node] if joins else -math.inf
            )
    log_inner = math.log(concentrations[INNER])
    for position, inner in enumerate(tree.order[: tree.n_inner[0]]):
        choices[n_nodes + position] = log_inner + log_new_branch(tree, inner, dissolved, founding)
    trunk = n_nodes + tree.n_inner[0]
    choices[trunk] = -math.inf
    if degree_of(tree, tree.root, dissolved) > 1:
        choices[trunk] = math.log(concentrations[TRUNK]) + log_odds[tree.root]
        choices[trunk] += listing.factor_logs[n_cells + size[tree.root]]
    choices[trunk + 1] = log_origin(tumour, mutation, tree.nowhere, listing, founding) + sums[NONE, mutation]
    deleted = deletion_node(tumour, mutation)
    for index in range(trunk if deleted != tree.nowhere else 0):
        node = founding.nodes[index] if index < n_nodes else signed(tree.order[index - n_nodes])
        if is_under(tree, node, deleted):
            choices[index] = -math.inf
    choice = draw_from_logs(rng, choices[: trunk + 2])

    new, founds = founding.nodes[choice] if choice < n_nodes else tree.nowhere, n_nodes <= choice <= trunk
    n_children = n_left_out = new_size = 0
    if founds:
        new = signed(tree.order[choice - n_nodes]) if choice < trunk else tree.root
        n_children = list_children(tree, new, n_nodes, dissolved, founding)
    if n_nodes <= choice < trunk:
        n_left_out = draw_members(rng, n_children, founding)
        if not n_left_out:
            return
        for child in founding.subset.items[n_left_out:n_children]:
            new_size += size[child]
    old_size = size[old] if dissolved != NONE and size[old] < size[tree.root] else 0
    if not accept(rng, listing.factor_logs[n_cells + new_size] - listing.factor_logs[n_cells + old_size]):
        return
    move_mutation(tree, mutation, tree.nowhere)
    if dissolved != NONE:
        dissolve(tree, dissolved, founding.nodes[:n_nodes])
    if founds:
        new = found(tumour, new, founding.subset.items[n_left_out:n_children])
    move_mutation(tree, mutation, new)


@routine
def move_subclones(
    rng: Generator, tumour: Tumour, sums: Singles, count: int, listing: Listing, founding: Founding
) -> None:
    """Redraw `count` mutations in turn, from a random one on. `sums` is as in `BinaryTree`."""
    n_mutations = len(tumour.deletion)
    prepare_founding(tumour, founding)
    first = below(rng, n_mutations)
    for step in range(count):
        redraw_origin(rng, tumour, (first + step) % n_mutations, True, sums, listing, founding)
