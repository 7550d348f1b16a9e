"""Noisy matrices on which two trees that cross each other compete."""

import numpy as np

import dendropy_bipart as bp
from dendropy_bipart.model.cell_sets import CellSets
from dendropy_bipart.model.clades import Clades
from dendropy_bipart.trees.nodes import build_tree

FP, FN = 0.001, 0.1
SHAPES = ("halves and pairs", "thirds and triples", "pairs and pairs", "ladder and pairs", "nested")


def _families(shape, n):
    cells = np.arange(n)
    halves, pairs = np.array_split(cells, 2), [cells[i :: n // 2][:2] for i in range(n // 2)]
    if shape == "halves and pairs":
        return halves, pairs
    if shape == "thirds and triples":
        return np.array_split(cells, 3), [cells[i::4] for i in range(4)]
    if shape == "pairs and pairs":
        return np.array_split(cells, n // 2), pairs
    if shape == "ladder and pairs":
        return [cells[:size] for size in range(3, n - 1, 2)], pairs
    return [cells[:4], cells[4:8]], [cells[i:8:4] for i in range(4)]


def _as_sets(family, n):
    return np.array([np.isin(np.arange(n), clade) for clade in family])


def rival_case(seed, shape=None, n=None, lead=None):
    """Genotypes and the two trees. The second leads by about `lead` log units: either side, often narrowly."""
    rng = np.random.default_rng([seed, 77])
    shape, n = shape or SHAPES[seed % len(SHAPES)], n or int(rng.integers(10, 13))
    lead = rng.normal(0, rng.choice([3, 25])) if lead is None else lead
    first, second = (_as_sets(family, n) for family in _families(shape, n))
    cells = [f"c{cell}" for cell in range(n)]
    trees = [build_tree(Clades.from_sets(CellSets.from_rows(sets)), cells) for sets in (first, second)]

    def noisy(sets, count):
        truth = sets[np.arange(count) % len(sets)].T
        calls = (truth ^ (rng.random(truth.shape) < np.where(truth, FN, FP))).astype(int)
        return np.where(rng.random(truth.shape) < 0.05, 3, calls)

    fixed, pool = noisy(first, int(rng.integers(16, 32))), noisy(second, 400)
    if shape == "nested":  # The dispute lies within a clade that is beyond doubt.
        fixed = np.hstack([fixed, noisy(_as_sets([np.arange(8)], n), 12)])
    for count in range(2, 400):
        genotypes = bp.Genotypes.from_calls(np.hstack([fixed, pool[:, :count]]), fp=FP, fn=FN, cells=cells)
        if np.diff(bp.score(trees, genotypes)["log_probability"])[0] >= lead:
            break
    return genotypes, trees
