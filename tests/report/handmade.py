"""A result whose findings are made by hand.

root ── c1 ─┬─ c2
            └─ c3
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

import dendropy_bipart as bp
from dendropy_bipart.model.findings import CloneTree, Order
from dendropy_bipart.model.posterior import CladeValues, Estimate

from ..helpers import TESTS

CELLS = ["normal", "t1", "=t2", "<b>m1</b>", "细胞", "s,1", "pair"]
MUTATIONS = ["TP53", "APC", "$x$ <i>", "@sub,[1]", "noise"]
LABELS = dict(zip(CELLS[1:], ["_colon", "_colon", "=<u>liver", "=<u>liver", "_colon", "_colon"], strict=True))
PLACES = np.array(
    [
        [1, 0, 0, 0],
        [0.02, 0.98, 0, 0],
        [0, 0.6, 0, 0.4],
        [0, 0, 1, 0],
        [0, 0, 1, 0],
        [0, 0.1, 0, 0.9],
        [0, 0, 0.1, 0.02],
    ]
)
CALLS = np.array(
    [
        [0, 0, 0, 0, 1],
        [1, 1, 0, 0, 0],
        [1, 3, 0, 3, 0],
        [1, 1, 1, 0, 1],
        [0, 1, 1, 0, 3],
        [1, 1, 0, 1, 0],
        [1, 1, 1, 1, 0],
    ]
)


def handmade(converged=True, copies=1):
    """Each cell stands `copies` times."""

    def estimate(values):
        values = np.array(values, float)
        return Estimate(values, 0 * values, converged | np.isnan(values))

    clones = CloneTree(
        parent=np.array([-1, 0, 1, 1]),
        support=estimate([np.nan, 1, 0.99, 0.6]),
        n_cells=copies * np.array([[1, 1, 1], [2, 1, 3], [2, 2, 3], [1, 0, 2]]),
        of_mutation=np.array([1, 1, 2, 3, -1]),
        mutation_probability=estimate([1, 0.949, 1, 0.7, np.nan]),
        cell_probability=estimate(np.tile(PLACES, (copies, 1))),
    )
    before, together = np.zeros((5, 5)), np.eye(5)
    before[:2, 2], before[:2, 3], together[0, 1], together[1, 0] = 1, 0.6, 0.96, 0.96
    tables = before, together, 1 - before - before.T - together
    findings = SimpleNamespace(
        clones=clones,
        order=lambda columns: Order(*(estimate(table[np.ix_(columns, columns)]) for table in tables)),
        lineages=lambda labels: np.array([[0, 0.75, 0.25], [0, 0, 1]]),
    )
    names = CELLS + [f"copy{row}" for row in range(7 * (copies - 1))]
    genotypes = bp.Genotypes.from_calls(
        np.tile(CALLS, (copies, 1)), fp=0.01, fn=0.2, cells=names, mutations=MUTATIONS
    )
    nodes = clones.clades()
    support = estimate(np.where(nodes.non_trivial, 0.3, np.nan))
    stored = bp.load(TESTS / "formats" / "v2-mcmc.h5")
    return replace(
        stored,
        provenance=stored.provenance | {"tree_given": False},
        genotypes=genotypes,
        nodes=nodes,
        values=CladeValues(estimate(np.zeros((len(nodes), 5))), support, support, np.zeros(len(nodes))),
        posterior=SimpleNamespace(method="mcmc", findings=findings, verdict=lambda: "A verdict."),
    )
