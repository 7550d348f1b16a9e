"""The posterior of breakpoints, trees and beta, from each segment's likelihoods of candidate trees."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import dendropy
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ...errors import InputError
from ...kernels.arrays import Floats
from ...runtime.control import Progress, no_progress
from ..limits import LEAF_BYTES, check_candidates, check_memory
from ..prior.gibbs import GibbsPrior, check_beta
from ..prior.shapes import table_bytes
from ..prior.topologies import Topologies, Topology, nni_neighbours, node_splits, taxon_bits
from .beta_integral import USUAL_EVALUATIONS, average_over_beta
from .forward_backward import smooth

DEFAULT_BETA_RATE = 0.1


@dataclass(frozen=True)
class BreakpointPosterior:
    """What `infer_breakpoints` found.

    `breakpoint_probability[l]` is for the boundary after segment l, from 0. `tree_probability` is
    segments by `candidates`, in which each topology stands once. `beta_posterior` has the columns
    `beta`, `density` and `cumulative`, and is None where beta was fixed. `method` is the
    normaliser's: "exact", or "independence", which is an approximation.
    """

    candidates: Topologies
    breakpoint_probability: Floats
    tree_probability: Floats
    log_evidence: float
    beta_mean: float
    beta_posterior: pd.DataFrame | None
    method: str

    def beta_quantile(self, share: float) -> float:
        """Return the value that beta is below with this posterior probability."""
        if self.beta_posterior is None:
            return self.beta_mean
        return float(np.interp(share, self.beta_posterior["cumulative"], self.beta_posterior["beta"]))

    def split_support(self) -> pd.DataFrame:
        """Return segments by splits. A split is named by its side without the first taxon by name."""
        splits, holds = self.candidates.incidence()
        names = [",".join(self.candidates.side(split)) for split in splits]
        return pd.DataFrame(np.minimum(self.tree_probability @ holds, 1), columns=names)

    def best_topologies(self) -> Topologies:
        """Return the most probable candidate of each segment."""
        members = (self.candidates.members[index] for index in self.tree_probability.argmax(axis=1))
        return Topologies(self.candidates.taxa, tuple(members))

    def best_tree_changes(self) -> NDArray[np.bool_]:
        """Mark the boundaries at which the most probable tree changes.

        A certain breakpoint in an uncertain place is marked once, though no boundary may reach 0.5.
        """
        return np.diff(self.tree_probability.argmax(axis=1)) != 0

    def best_trees(self) -> dendropy.TreeList:
        """Return each segment's most probable tree, with its splits' support as `posterior`."""
        splits, holds = self.candidates.incidence()
        column, bits = {split: index for index, split in enumerate(splits)}, taxon_bits(self.candidates.taxa)
        trees = self.best_topologies().to_trees()
        for number, (tree, probabilities) in enumerate(zip(trees, self.tree_probability, strict=True), 1):
            tree.label = f"segment_{number}"
            support = np.minimum(probabilities @ holds, 1)
            for node, split in node_splits(tree, bits):
                node.annotations.add_new("posterior", float(support[column[split]]))
        return trees

    def missing_neighbours(self, progress: Progress = no_progress) -> int:
        """Count the NNI neighbours of the best trees that were not candidates. It should be zero."""
        # Millions of neighbours would not fit as sets of splits. Each is kept as a sum of random codes.
        codes: defaultdict[int, int] = defaultdict(partial(secrets.randbits, 128))

        def code(topology: Topology) -> int:
            return sum(map(codes.__getitem__, topology))

        best, nearby = set(self.best_topologies().members), set[int]()
        for done, topology in enumerate(best):
            progress("Looking for missing neighbours", done / len(best))
            nearby.update(map(code, nni_neighbours(topology, len(self.candidates.taxa))))
        return len(nearby.difference(map(code, self.candidates.members)))


def _topologies(trees: Sequence[dendropy.Tree] | Topologies) -> Topologies:
    return trees if isinstance(trees, Topologies) else Topologies.from_trees(trees)


def candidate_trees(
    trees: Sequence[dendropy.Tree] | Topologies,
    *,
    keep: Sequence[dendropy.Tree] | Topologies | None = None,
    progress: Progress = no_progress,
) -> dendropy.TreeList:
    """Pool the distinct topologies of `trees` and their NNI neighbours, after those of `keep`."""
    centres = _topologies(trees)
    kept = Topologies(centres.taxa, ()) if keep is None else _topologies(keep)
    if kept.taxa != centres.taxa:
        raise InputError(
            "The trees to keep are on other taxa than the new ones. Give trees on the same taxa."
        )
    pool = dict.fromkeys((*kept.members, *centres.members))
    taxa = len(centres.taxa)
    check_candidates(max(len(pool), 2 * taxa - 5), taxa)
    for centre in dict.fromkeys(centres.members):
        pool.update(dict.fromkeys(nni_neighbours(centre, taxa)))
        check_candidates(len(pool), taxa)
    check_memory(len(pool) * taxa * LEAF_BYTES, f"{len(pool):,} candidates", "Use fewer taxa or trees.")
    return Topologies(centres.taxa, tuple(pool)).to_trees(progress)


def infer_breakpoints(
    candidates: Sequence[dendropy.Tree] | Topologies,
    log_likelihoods: ArrayLike,
    *,
    beta: float | None = None,
    beta_rate: float | None = None,
    method: str = "auto",
    progress: Progress = no_progress,
) -> BreakpointPosterior:
    """Combine natural log-likelihoods, as segments by candidates, with the Gibbs prior.

    Topologies that are not candidates have likelihood zero, but still count in the normaliser. A
    topology given twice keeps the higher likelihood in each segment. Unless `beta` is given, all
    results are averaged over it, under an exponential prior with rate `beta_rate` (default 0.1).
    `method` is as for `GibbsPrior`.
    """
    if beta is not None and beta_rate is not None:
        raise InputError("A fixed beta has no prior. Give either beta or its rate, not both.")
    if beta is not None:
        check_beta(beta)
    rate = DEFAULT_BETA_RATE if beta_rate is None else beta_rate
    if not 0.01 <= rate <= 1000:
        raise InputError(f"The rate of beta's prior is {rate}. Give a number from 0.01 to 1000.")
    given = _topologies(candidates)
    values = _checked(log_likelihoods, len(given.members))
    prior = GibbsPrior(taxa=len(given.taxa), segments=len(values), method=method, progress=progress)
    column = {member: index for index, member in enumerate(dict.fromkeys(given.members))}
    check_candidates(len(column), len(given.taxa))
    # Distances and their weights, the arrays of the passes and of their average, and the normaliser.
    needed = (
        12 * len(column) ** 2 + 64 * values.size + (table_bytes(prior.taxa) if prior.method == "exact" else 0)
    )
    check_memory(
        needed,
        f"{len(values):,} segments by {len(column):,} candidates",
        "Use longer segments or a shorter region.",
    )
    distinct = Topologies(given.taxa, tuple(column))
    offsets = values.max(axis=1, keepdims=True)
    merged = np.full((len(values), len(column)), -np.inf)
    np.maximum.at(merged.T, [column[member] for member in given.members], (values - offsets).T)

    prior.log_z(0.0)  # Builds its tables now, as a stage of their own.
    passes, expected = 0.0, USUAL_EVALUATIONS if beta is None else 1

    def advance(share: float) -> None:
        nonlocal passes
        passes += share
        progress("Summing over sequences of trees", min(passes / expected, 0.99))

    at_beta = partial(smooth, merged, distinct.distances(), advance=advance)
    if beta is None:
        log_evidence, trees, breaks, mean, posterior = average_over_beta(at_beta, prior.log_z, rate)
    else:
        log_paths, trees, breaks = at_beta(beta)
        log_evidence, mean, posterior = log_paths - prior.log_z(beta), beta, None
    log_evidence += float(offsets.sum())
    return BreakpointPosterior(
        distinct, np.minimum(breaks, 1), np.minimum(trees, 1), log_evidence, mean, posterior, prior.method
    )


def _checked(log_likelihoods: ArrayLike, candidates: int) -> Floats:
    values = np.asarray(log_likelihoods, dtype=float)
    if values.ndim != 2 or values.shape[1] != candidates:
        raise InputError(
            f"The log-likelihoods have shape {values.shape}, and there are {candidates:,} candidate trees. "
            "Give a row for each segment and a column for each tree."
        )
    if len(values) < 2:
        raise InputError(
            f"A breakpoint needs at least 2 segments, and got {len(values)}. Use shorter segments."
        )
    if len(broken := np.flatnonzero(~np.isfinite(values.max(axis=1)))):
        raise InputError(
            f"Segment {broken[0] + 1} has a log-likelihood that is NaN or +inf, or none that is finite. "
            "Score every candidate in every segment."
        )
    return values
