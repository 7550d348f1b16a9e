"""A region of the binary tree, with the mutations that arose in it: what regrafts and interchanges work on."""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Bools, Floats, Ints
from ....kernels.jit import inline
from ....kernels.wide import WIDTH, Number, Numbers, get_vector, new_numbers, scaled
from ..resolving import NONE
from .binary import BinaryTree, new_binary_tree, unless_barred
from .tumour import Tumour

AS_IT_IS, ON_PATH, UPPER, LOWER = range(4)
"""The columns of `Region.factors`."""
N_WEIGHTS = 6
"""Among which an interchange chooses."""


class RegionNumbers(NamedTuple):
    """One vector for each node, for the block of columns in hand."""

    tips: Numbers
    """The odds of the tips and then of the stray, for all blocks."""
    odds: Numbers
    beneath: Numbers
    """The weight of the origins below a node."""
    beside: Numbers
    path: Numbers


class Region(NamedTuple):
    tree: BinaryTree
    """Its tips come first."""
    nodes: Ints
    columns: Ints
    """What its nodes and columns are in the whole tree."""
    cut: Bools
    first_column: Ints
    next_column: Ints
    """The mutations of each branch of the whole tree, as linked lists."""
    weight: Floats
    factors: Floats
    """A branch's weight times its listing factor: as it is, on the path, and as the parts of a split."""
    candidates: Floats
    """The logs of the weights that are tried for a branch, and those weights."""
    logs: Floats
    scores: Numbers
    plain: RegionNumbers
    wide: RegionNumbers


def new_region(tumour: Tumour) -> Region:
    tree = new_binary_tree(tumour)
    n_nodes, width = tree.sums.shape
    counts = ((n_nodes // 2 + 1) * width, *[n_nodes * WIDTH] * 4)
    return Region(
        tree=tree,
        nodes=np.zeros(n_nodes, np.int64),
        columns=np.zeros(width, np.int64),
        cut=np.zeros(n_nodes, bool),
        first_column=np.zeros(n_nodes, np.int64),
        next_column=np.zeros(width, np.int64),
        weight=np.zeros(n_nodes),
        factors=np.zeros((n_nodes, 4)),
        candidates=np.zeros((2, N_WEIGHTS)),
        logs=np.zeros(n_nodes + 3 * N_WEIGHTS),
        scores=new_numbers((n_nodes + 3 * N_WEIGHTS) * WIDTH, wide=True),
        plain=RegionNumbers(*(new_numbers(count, wide=False) for count in counts)),
        wide=RegionNumbers(*(new_numbers(count, wide=True) for count in counts)),
    )


@inline
def odds_of_arising(tree: BinaryTree, odds: Numbers, node: int, block: int) -> Number:
    """The node's odds, but 0 for the columns that cannot arise on it."""
    if tree.last_deletion[node] == NONE:
        return get_vector(odds, node)
    return scaled(get_vector(odds, node), unless_barred(tree, node, block, 1.0, 0.0))


@inline
def replace_child(tree: BinaryTree, old: int, new: int) -> None:
    parent = tree.parent[new] = tree.parent[old]
    if parent != NONE and tree.left[parent] == old:
        tree.left[parent] = new
    elif parent != NONE:
        tree.right[parent] = new


@inline
def set_weight(region: Region, node: int, log_weight: float) -> None:
    region.tree.log_weight[node], region.weight[node] = log_weight, math.exp(log_weight)
