"""The tree sampler's answer: weighted binary trees, from which any value is one pass of the scorer."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...kernels.arrays import Bools, Floats, Indices, Ints
from ...model.cell_sets import CellSets
from ...model.posterior import CladeValues, Estimate
from ...runtime.settings import Weighting

if TYPE_CHECKING:
    from ...scoring.scorer import Scorer


@dataclass(eq=False)
class TreePosterior:
    log_odds: Floats
    trees: Indices
    """Merge arrays, the heaviest first."""
    log_cm: Floats
    offsets: Floats
    """A tree's weight is exp(log CM + offset)."""
    part_offsets: Floats
    """The same for each independent part of the samples, with minus infinity for trees it lacks."""
    weights: str
    samples: int
    seed: int
    precision: float
    device: str
    fault: str = ""
    """Why no value can be trusted, if so."""
    largest_se: float = np.nan
    effective_size: float = np.nan
    pareto_k: float = np.nan

    method = "bclt"

    @cached_property
    def scorer(self) -> "Scorer":
        from ...scoring.scorer import Scorer

        return Scorer(self.log_odds)

    def values(self, sets: CellSets) -> CladeValues:
        average = self.scorer.averager(sets)

        def estimates(offsets: Floats) -> tuple[Floats, float]:
            order = np.argsort(-(self.log_cm + offsets), kind="stable")[: max(1, np.isfinite(offsets).sum())]
            scores = average(self.trees[order], offsets[order])
            columns = np.column_stack([scores.probability, scores.probability.sum(axis=1), scores.support])
            return np.nan_to_num(columns), scores.log_total

        whole, log_total = estimates(self.offsets)
        squares, n_parts = np.zeros_like(whole), len(self.part_offsets)
        for offsets in self.part_offsets:
            part, log_part = estimates(offsets)
            # Importance weights make a ratio, in which a part counts by its share of the weight.
            share = (
                np.exp(log_part - max(log_total, -1e300))
                if self.weights == Weighting.IMPORTANCE
                else 1 / n_parts
            )
            squares += (share * (part - whole)) ** 2
        se = np.sqrt(squares * n_parts / (n_parts - 1))
        converged = (se <= self.precision) & (not self.fault)
        nothing = np.full(len(sets), np.nan)
        return CladeValues(
            probability=Estimate(whole[:, :-2].copy(), se[:, :-2].copy(), converged[:, :-2].copy()),
            support=Estimate(whole[:, -1], se[:, -1], converged[:, -1]).without(sets.trivial),
            transfer=Estimate(nothing, nothing, np.ones(len(sets), bool)),
            expected_se=se[:, -2],
        )

    def pairs(self, sets: Bools, mutations: Ints) -> Estimate:
        distinct, which = np.unique(sets, axis=0, return_inverse=True)
        return self.values(CellSets.from_rows(distinct)).probability.at(which.ravel(), mutations)

    def majority(self) -> CellSets:
        from ...scoring.merges import clade_hashes, sets_of_merges

        n_cells, log_weights = len(self.log_odds), np.maximum(self.log_cm + self.offsets, -1e300)
        weights = np.exp(log_weights - log_weights.max())
        hashes = clade_hashes(self.trees)[:, :-1]
        _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
        held = np.bincount(which.ravel(), np.repeat(weights, hashes.shape[1]), len(first)) > weights.sum() / 2
        places = (divmod(position, hashes.shape[1]) for position in first[held])
        clades = [sets_of_merges(self.trees[tree])[[n_cells + row]] for tree, row in places]
        sets = CellSets.concatenate([CellSets.none(n_cells), *clades])
        return sets[self.values(sets).support.value > 0.5 + 1e-9]

    def favourites(self, mutations: Ints) -> Bools:
        from ...scoring.merges import sets_of_merges

        sets = CellSets.concatenate([sets_of_merges(tree) for tree in self.trees[:20]])
        sets = sets[np.unique(sets.hashes(), return_index=True)[1]]
        return sets[self.values(sets).probability.value[:, mutations].argmax(axis=0)].rows()

    def chosen_settings(self) -> dict[str, Any]:
        return {"seed": self.seed}

    def verdict(self) -> str:
        facts = [f"{self.samples:,} samples", f"{len(self.trees):,} trees kept", f"scored on {self.device}"]
        fault, distinct = self.fault, self.weights == Weighting.DISTINCT
        if not distinct:
            facts += [f"effective sample size {self.effective_size:,.1f}", f"Pareto k {self.pareto_k:.2f}"]
        if not fault and self.largest_se > self.precision:
            fault = (
                "the two halves disagree" if distinct else "there are too few samples"
            ) + ". Raise --samples"
        return (
            "Binary-tree approximation, biased unless mutations far outnumber cells. The largest standard "
            f"error is {self.largest_se:.2g} ({', '.join(facts)}, --seed {self.seed})."
        ) + (f" Not converged: {fault}." if fault else "")
