"""How many binary topologies lie at each Robinson-Foulds distance from a given tree."""

import math
from itertools import count

import dendropy
import numpy as np
import pandas as pd

from ...errors import InputError
from ...kernels.arrays import Ints
from ...runtime.control import Progress, no_progress
from ..limits import MAX_TAXA
from .shapes import ShapeTables, check_exact
from .topologies import Topologies, children_of, count_topologies

# Residues below 2^26 let a thousand products be summed in 64 bits before reducing.
_LARGEST_MODULUS = 2**26 - 1


def distance_counts(
    tree: dendropy.Tree, *, place: str = "The tree", progress: Progress = no_progress
) -> list[int]:
    """Return the exact number of topologies at each distance d = RF/2, from 0 to N-3.

    This is the recursion of Bryant and Steel (2009). The counts are the coefficients of a
    polynomial, which is evaluated and interpolated modulo many primes and then reassembled.

    >>> distance_counts(dendropy.Tree.get(data="((A,B),C,(D,E));", schema="newick"))
    [1, 4, 10]
    """
    fixed = Topologies.from_trees([tree], [place])
    taxa = len(fixed.taxa)
    if taxa > MAX_TAXA:
        raise InputError(f"{place} has {taxa:,} taxa, and counting stops at {MAX_TAXA:,}. Prune the tree.")
    from .fixed_tree_kernel import evaluate

    children = children_of(fixed.members[0], taxa)
    program, pending = [], [(1 << taxa) - 2]
    while pending:
        inner = [child for child in children[pending.pop()] if child in children]
        program.append(len(inner))
        pending += inner
    postorder = np.array(program[::-1])

    primes = _primes_beyond(count_topologies(taxa))
    values = np.empty((len(primes), taxa - 2), np.int64)
    resolutions, stack = np.empty(taxa, np.uint32), np.empty(2 * taxa, np.uint32)
    starts, sums = np.empty(taxa, np.int64), np.empty(taxa, np.uint64)
    for done, (prime, row) in enumerate(zip(primes, values, strict=True), 1):
        evaluate(postorder, prime, row, resolutions, stack, starts, sums)
        progress("Counting topologies", done / len(primes))  # Not before: the first call may compile.
    modulus = math.prod(primes)
    units = [modulus // prime * pow(modulus // prime, -1, prime) for prime in primes]
    by_shared = _interpolate(values, primes).T.tolist()
    return [sum(map(int.__mul__, residues, units)) % modulus for residues in reversed(by_shared)]


def _primes_beyond(bound: int) -> list[int]:
    """Return primes whose product exceeds `bound`."""
    divisors = np.arange(3, math.isqrt(_LARGEST_MODULUS) + 1, 2)
    candidates = (odd for odd in count(_LARGEST_MODULUS, -2) if (odd % divisors).all())
    primes: list[int] = []
    while math.prod(primes) <= bound:
        primes.append(next(candidates))
    return primes


def _interpolate(values: Ints, primes: list[int]) -> Ints:
    """Turn each row's values at 0, 1, 2, ... into coefficients, by Newton's divided differences."""
    moduli = np.array(primes)[:, None]
    table = values.copy()
    for order in range(1, table.shape[1]):
        inverses = np.array([pow(order, -1, prime) for prime in primes])[:, None]
        table[:, order:] = np.diff(table[:, order - 1 :]) * inverses % moduli
    for point in range(table.shape[1] - 2, 0, -1):
        table[:, point:-1] = (table[:, point:-1] - point * table[:, point + 1 :]) % moduli
    return table


def distance_distribution(
    tree: dendropy.Tree, *, by_shape: bool = False, place: str = "The tree", progress: Progress = no_progress
) -> pd.DataFrame:
    """Tabulate `distance` (RF/2), `rf`, the exact `count`, and its share of all topologies.

    With `by_shape`, for up to 18 taxa, there is a row for each `shape` (Newick without labels) and
    distance. `place` names the tree in messages.
    """
    fixed = Topologies.from_trees([tree], [place])
    taxa = len(fixed.taxa)
    table = pd.DataFrame({"distance": range(taxa - 2)})
    if by_shape:
        check_exact(taxa, "Prune the tree, or ask for the distances without the shapes.")
        tables = ShapeTables(taxa, progress)
        own = tables.shape_of(fixed.members[0])
        counts = tables.counts(own, own + 1)[:, 0].T.ravel().tolist()
        table = pd.DataFrame({"shape": tables.newick}).merge(table, how="cross")
    else:
        counts = distance_counts(tree, place=place, progress=progress)
    total = count_topologies(taxa)
    table["rf"] = 2 * table["distance"]
    table["count"] = pd.Series(counts, dtype=object)
    table["probability"] = [number / total for number in counts]
    table["log_probability"] = [
        math.log(number) - math.log(total) if number else -math.inf for number in counts
    ]
    return table
