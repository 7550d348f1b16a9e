"""Whether trees that are close along a genome are more alike than trees that are far apart."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import dendropy
import numpy as np
import pandas as pd
from scipy import sparse

from ...errors import InputError
from ...kernels.arrays import Floats
from ...runtime.control import Progress, no_progress
from ..limits import check_memory
from ..prior.topologies import split_within
from .split_support import SupportedTree, Supports, read_supports

MAX_TREES = 10_000
MAX_LAGS = 10_000
MAX_PERMUTATIONS = 10**7
_TIE = 1e-12  # Means of the same distances in another order differ by rounding.


def check_tree_count(count: int) -> None:
    if count > MAX_TREES:
        raise InputError(
            f"There are at least {count:,} trees, and the limit is {MAX_TREES:,}. Take a region."
        )


def weighted_rf(
    trees: Sequence[dendropy.Tree] | Sequence[SupportedTree], *, progress: Progress = no_progress
) -> Floats:
    """Return the weighted Robinson-Foulds distance between every two trees.

    On the taxa that two trees share, it is the support of the splits found in only one, divided by
    the support of the splits of both. Edges that pruning merges keep their largest support. The
    distance is NaN where no supported split is left, as with fewer than four shared taxa.
    Pass the result of `read_supports` to choose how support is read.
    """
    check_tree_count(len(trees))
    # Four tables of distances at the peak, which also leaves room for the pairs of `correlation_test`.
    check_memory(32 * len(trees) ** 2, f"Comparing {len(trees):,} trees", "Take a region.")
    supported = trees if all(isinstance(tree, SupportedTree) for tree in trees) else read_supports(trees)
    groups = defaultdict(list)
    for index, tree in enumerate(supported):
        groups[tree.taxa].append(index)
    distances = np.empty((len(trees), len(trees)))
    for members in groups.values():
        distances[np.ix_(members, members)] = _on_the_same_taxa(
            [supported[index].splits for index in members], progress
        )
    done, pairs = 0, (len(trees) ** 2 - sum(len(members) ** 2 for members in groups.values())) // 2
    for (taxa, members), (other_taxa, others) in combinations(groups.items(), 2):
        pruned = [_pruned(supported[other].splits, taxa & other_taxa) for other in others]
        for index in members:
            progress("Comparing trees that lack taxa", done / pairs)
            done += len(others)
            own = _pruned(supported[index].splits, taxa & other_taxa)
            for other, splits in zip(others, pruned, strict=True):
                distances[index, other] = distances[other, index] = _between(own, splits)
    return distances


def _pruned(splits: Supports, kept: int) -> Supports:
    pruned: Supports = {}
    for side, support in splits.items():
        if (split := split_within(side, kept)) and support >= pruned.get(split, 0):
            pruned[split] = support
    return pruned


def _between(one: Supports, other: Supports) -> float:
    total = sum(one.values()) + sum(other.values())
    unshared = sum(one[split] if split in one else other[split] for split in one.keys() ^ other.keys())
    return min(unshared / total, 1.0) if total else math.nan


def _on_the_same_taxa(trees: list[Supports], progress: Progress) -> Floats:
    column: dict[int, int] = {}
    columns = [column.setdefault(split, len(column)) for tree in trees for split in sorted(tree)]
    starts = np.cumsum([0, *map(len, trees)])
    shape = (len(trees), len(column))
    values = [tree[split] for tree in trees for split in sorted(tree)]
    support = sparse.csr_array((values, columns, starts), shape, dtype=float)
    holders = sparse.csr_array((np.ones(len(columns)), columns, starts), shape).T.tocsr()
    shared = np.empty((len(trees), len(trees)))
    for row in range(0, len(trees), 128):
        progress("Comparing trees", row / len(trees))
        shared[row : row + 128] = (support[row : row + 128] @ holders).toarray()
    totals = shared.diagonal().copy()  # Summed in the same order, so equal topologies give exactly 0.
    unshared = np.subtract(totals[:, None], shared, out=shared)
    unshared += unshared.T
    with np.errstate(invalid="ignore"):
        unshared /= np.add.outer(totals, totals)
    return unshared


def correlation_test(
    trees: Sequence[dendropy.Tree] | Sequence[SupportedTree],
    *,
    positions: Sequence[int] | None = None,
    max_lag: int = 20,
    permutations: int = 9999,
    seed: int = 0,
    progress: Progress = no_progress,
) -> pd.DataFrame:
    """Test, for each lag, whether trees that many segments apart are unusually alike.

    `positions` numbers each tree's segment, and may have gaps; by default the trees are adjacent.
    The trees are shuffled among those positions. Lags with no comparable pair get no row. Columns:
    `lag`, `pairs`, `mean_wrf`, `shuffled_mean_wrf`, `p_value`, and `p_holm`, which is corrected for
    testing all the lags.
    """
    if len(trees) < 3:
        raise InputError(f"The test needs at least 3 trees, one per segment, and got {len(trees)}.")
    if max_lag < 1 or seed < 0 or not 1 <= permutations <= MAX_PERMUTATIONS:
        raise InputError(
            f"The largest lag is {max_lag}, the seed {seed} and the number of permutations {permutations}. "
            f"Give a lag of at least 1, a seed of at least 0, and 1 to {MAX_PERMUTATIONS:,} permutations."
        )
    places = np.arange(len(trees)) if positions is None else np.asarray(positions)
    if places.shape != (len(trees),) or places.dtype.kind not in "iu" or len(set(places)) < len(trees):
        raise InputError(f"The positions must be {len(trees):,} different whole numbers, one for each tree.")
    order = np.argsort(places)
    distances = weighted_rf([trees[index] for index in order], progress=progress)
    pairs = _pairs_by_lag(places[order], max_lag, distances)
    if not pairs:
        raise InputError(
            f"No two trees within {max_lag:,} segments of each other share four taxa and a supported split. "
            "Check that the taxon names agree and that positions count segments, not sites."
        )

    def means(arrangements: np.ndarray) -> Floats:
        columns = []
        for left, right in pairs.values():
            values = distances.take(arrangements[:, left] * len(trees) + arrangements[:, right])
            with np.errstate(invalid="ignore"):
                columns.append(np.nansum(values, axis=1) / (~np.isnan(values)).sum(axis=1))
        return np.column_stack(columns)

    identity = np.arange(len(trees))
    observed = means(identity[None])[0]
    # The observed arrangement counts as one shuffle. One with no comparable pair at a lag counts as none.
    as_low, defined, total = np.ones(len(pairs)), np.ones(len(pairs)), observed.copy()
    random = np.random.default_rng(seed)
    batch = max(1, 100_000 // len(trees))
    for done in range(0, permutations, batch):
        progress("Shuffling", done / permutations)
        shuffled = means(random.permuted(np.tile(identity, (min(batch, permutations - done), 1)), axis=1))
        as_low += (shuffled <= observed + _TIE).sum(axis=0)
        defined += (~np.isnan(shuffled)).sum(axis=0)
        total += np.nansum(shuffled, axis=0)
    return pd.DataFrame(
        {
            "lag": list(pairs),
            "pairs": [np.count_nonzero(~np.isnan(distances[pair])) for pair in pairs.values()],
            "mean_wrf": observed,
            "shuffled_mean_wrf": total / defined,
            "p_value": as_low / defined,
            "p_holm": _holm(as_low / defined),
        }
    )


def _pairs_by_lag(
    positions: np.ndarray, max_lag: int, distances: Floats
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Return the slots that lie each lag apart, given ascending positions."""
    lags: set[int] = set()
    for step in range(1, min(max_lag + 1, len(positions))):
        gaps = positions[step:] - positions[:-step]
        lags.update(gaps[(gaps <= max_lag) & ~np.isnan(distances.diagonal(step))].tolist())
        if len(lags) > MAX_LAGS:
            raise InputError(
                f"The trees lie at more than {MAX_LAGS:,} different lags, which is the limit. Lower --max-lag."
            )
    return {lag: np.intersect1d(positions + lag, positions, return_indices=True)[1:] for lag in sorted(lags)}


def _holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
