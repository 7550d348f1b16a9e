"""Simulated single-cell data with a known tree."""

from dataclasses import dataclass

import dendropy
import numpy as np
import pandas as pd

from ..errors import InputError
from ..model.clades import Clades
from ..model.genotypes import MISSING, Genotypes, check_rates, check_size
from ..trees.nodes import build_tree, clade_nodes


@dataclass(frozen=True, eq=False)
class Simulation:
    tree: dendropy.Tree
    """The true tree; a branch's length is the number of mutations on it."""
    truth: pd.DataFrame
    """The true genotypes, cells by mutations."""
    calls: pd.DataFrame
    """What was observed: 0, 1, and 3 for missing."""
    genotypes: Genotypes
    """The calls as log-odds, under the true rates."""


def simulate(
    n_cells: int, n_mutations: int, *, fp: float, fn: float, missing: float = 0.0, seed: int | None = None
) -> Simulation:
    """Draw a binary tree by merging random pairs, put each mutation on a random node, and add noise.

    Each absent mutation is called with probability `fp`, each present one lost with probability `fn`,
    and then each call hidden with probability `missing`.
    """
    check_size(max(n_cells, 0), max(n_mutations, 0))
    check_rates(fp, fn, n_mutations)
    if not 0 <= missing <= 1:
        raise InputError(f"--missing is {missing}. Give a share from 0 to 1.")
    if seed is not None and seed < 0:
        raise InputError(f"--seed is {seed}. Give 0 or more.")
    rng = np.random.default_rng(seed)
    clades = _random_tree(n_cells, rng)
    seeded = rng.integers(len(clades), size=n_mutations)
    truth = np.zeros((n_cells, n_mutations), dtype=np.int8)
    for mutation, node in enumerate(seeded):
        truth[clades.cells_of(node), mutation] = 1
    calls = truth ^ (rng.random(truth.shape) < np.where(truth, fn, fp))
    calls[rng.random(truth.shape) < missing] = MISSING

    cells = pd.Index([f"cell_{number + 1}" for number in range(n_cells)], name="cell")
    mutations = [f"mut_{number + 1}" for number in range(n_mutations)]
    tree = build_tree(clades, list(cells))
    for node, count in zip(clade_nodes(tree), np.bincount(seeded, minlength=len(clades)), strict=True):
        node.edge.length = int(count)
    genotypes = Genotypes.from_calls(calls, fp=fp, fn=fn, cells=cells, mutations=mutations)
    return Simulation(
        tree, pd.DataFrame(truth, cells, mutations), pd.DataFrame(calls, cells, mutations), genotypes
    )


def _random_tree(n_cells: int, rng: np.random.Generator) -> Clades:
    """Splitting every group at a uniform size gives the same trees as merging random pairs."""
    order = rng.permutation(n_cells)
    parents: list[int] = []
    cells: list[int] = []
    pending = [(-1, 0, n_cells)]
    while pending:
        parent, start, stop = pending.pop()
        if stop - start > 1:
            cut = int(rng.integers(start + 1, stop))
            pending += [(len(parents), cut, stop), (len(parents), start, cut)]
        parents.append(parent)
        cells.append(order[start] if stop - start == 1 else -1)
    return Clades(np.array(parents), np.array(cells))
