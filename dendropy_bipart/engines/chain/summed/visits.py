"""A sample of the states of a run's coldest replica and of its scouts, in coordinates that are near normal.

A *visit* is a row of numbers. It starts with a *code* for each node, in rising order: 1 more than the bits of the
mutations that have arisen on the way to it, and above those the bits of the sites that are deleted. Codes name a tree
whatever its nodes and deletions are numbered.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Ints, Singles
from ....kernels.jit import inline, routine
from ....kernels.rng import Generator, below, uniform
from ..learned.priors import CELL
from ..learned.tumour import copy
from ..panel.clones import FREE, Clones, refresh
from ..panel.data import PanelData
from ..panel.entries import logit_of
from ..panel.panel import Panel
from ..resolving import NONE
from .holding import slope_of
from .mixture import DOUBLETS, Mixture, signal_share

MOST_NODES = 12
SHARES, DOUBLET_SHARE = MOST_NODES, 2 * MOST_NODES
"""Where a visit has the cube roots of the nodes' shares and of that of the doublets,"""
CELL_SPREADS, CONCENTRATIONS, LIKELIHOOD = DOUBLET_SHARE + 1, DOUBLET_SHARE + 3, DOUBLET_SHARE + 7
"""the square roots of the spreads among cells, the logs of the concentrations, and the log-likelihood."""
LOGITS, SIGNALS, SLOPES = 0, 2, 3
"""Then come rows by mutation: both rates' logits, the share of signals, and the log of its slope by each logit."""


class Visits(NamedTuple):
    rows: Singles
    n_made: Ints
    """Of which `rows` hold a sample."""
    latest: Floats
    nodes: Ints
    """Those of the latest visit's codes."""
    scores: Floats
    """Its standard scores in some mode."""


@inline
def column_of(n_mutations: int, row: int, mutation: int) -> int:
    return LIKELIHOOD + 1 + row * n_mutations + mutation


def visit_length(n_mutations: int) -> int:
    return LIKELIHOOD + 1 + (SLOPES + 2) * n_mutations


def new_visits(n_mutations: int, n_rows: int) -> Visits:
    length = visit_length(n_mutations)
    rows = np.zeros((n_rows, length), np.float32)
    return Visits(
        rows, np.zeros(1, np.int64), np.zeros(length), np.zeros(MOST_NODES, np.int64), np.zeros(length)
    )


@routine
def _fill_codes(clones: Clones, visits: Visits) -> bool:
    codes, nodes = visits.latest, visits.nodes
    if clones.n_nodes[0] > MOST_NODES:
        return False
    for count, node in enumerate(clones.order[: clones.n_nodes[0]]):
        if clones.n_deletions[node] > 1:
            return False
        code, position = 1 + (clones.arisen[node, 0] | clones.erased[node, 0] << len(clones.deletion)), count
        while position and codes[position - 1] > code:
            codes[position], nodes[position], position = (
                codes[position - 1],
                nodes[position - 1],
                position - 1,
            )
        codes[position], nodes[position] = code, node
    return True


@routine
def describe(panel: Panel, data: PanelData, mixture: Mixture, visits: Visits) -> bool:
    """Make the state the latest visit, but for its likelihood. Returns whether its tree has codes."""
    visit, m = visits.latest, data.n_mutations
    visit[:] = 0.0
    if not _fill_codes(panel.clones, visits):
        return False
    for position, node in enumerate(visits.nodes[: panel.clones.n_nodes[0]]):
        visit[SHARES + position] = mixture.shares[node] ** (1 / 3)
    visit[DOUBLET_SHARE] = mixture.shares[DOUBLETS] ** (1 / 3)
    for kind in range(4):
        visit[CONCENTRATIONS + kind] = math.log(panel.concentrations[kind])
    for rate in range(2):
        visit[CELL_SPREADS + rate] = math.sqrt(panel.spreads[rate, CELL])
    for mutation in range(m):
        is_stray = panel.clones.place[mutation] == NONE
        share = panel.frequencies[mutation] if is_stray else signal_share(mixture, mutation)
        visit[column_of(m, SIGNALS, mutation)] = share
        for rate in range(0 if is_stray else 2):
            visit[column_of(m, LOGITS + rate, mutation)] = logit_of(panel, data, rate, mutation)
            slope = max(slope_of(mixture, rate, mutation), 1e-300)
            visit[column_of(m, SLOPES + rate, mutation)] = math.log(slope)
    return True


@routine
def record_visit(
    rng: Generator, panel: Panel, data: PanelData, mixture: Mixture, log_likelihood: float, visits: Visits
) -> None:
    """The sample leans to later visits."""
    if not (len(visits.rows) and describe(panel, data, mixture, visits)):
        return
    n_rows, count = len(visits.rows), visits.n_made[0]
    visits.latest[LIKELIHOOD], visits.n_made[0] = log_likelihood, count + 1
    if uniform(rng) * count < 2 * n_rows:
        copy(visits.latest, visits.rows[count if count < n_rows else below(rng, n_rows)])


@routine
def build_tree(codes: Floats, clones: Clones) -> None:
    """Its nodes are numbered as the codes are."""
    n_mutations, n_deletions = len(clones.deletion), 0
    clones.parent[:], clones.place[:], clones.deletion[:] = FREE, NONE, len(clones.n_sites) - 1
    for node in range(MOST_NODES):
        if not codes[node]:
            break
        bits, parent = int(codes[node]) - 1, node - 1
        while parent != NONE and int(codes[parent]) - 1 & ~bits:
            parent -= 1
        clones.parent[node], own = parent, bits if parent == NONE else bits ^ int(codes[parent]) - 1
        for mutation in range(n_mutations):
            if own >> mutation & 1:
                clones.place[mutation] = node
            if own >> n_mutations + mutation & 1:
                clones.deletion[mutation], clones.place[n_mutations + n_deletions] = n_deletions, node
        n_deletions += own >> n_mutations > 0
    refresh(clones)
