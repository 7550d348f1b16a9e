"""Unlabelled tree shapes, and how many topologies of each lie at each distance from a tree.

K(S,C) counts the sets of internal edges of binary shape S that leave shape C when all others are
contracted, and C has K(S',C) Aut(C) / Aut(S') labelled resolutions of shape S'. Summing the
product over the C with k edges counts pairs (topology of shape S', k splits shared with a fixed
tree of shape S). Inclusion and exclusion turns that into counts by distance.

Every shape is rooted at its centre, which contraction leaves in place. Each subtree that can hang
from a centre has a prime of its own, and a set of sibling subtrees is coded as the product of
their primes. Joining sets is then multiplication, which NumPy does for whole tables at once.

Five taxa have one binary shape, ((a,b),c,(d,e)). A leaf has the prime 2 and a pair of leaves 3, so
around the centre its code is 3 * 2 * 3 = 18. Contracting an edge turns a 3 into 2 * 2:

    edges kept   shape C            code   K   Aut(C)   resolutions   K * resolutions
    2            ((a,b),c,(d,e))    18     1   8        1             1
    1            (a,b,c,(d,e))      24     2   12       3             6
    0            (a,b,c,d,e)        32     1   120      15            15

A topology that shares s splits is counted once for each subset of them, so 15 + 6x + x^2 is the sum of
(1 + x)^s. With x - 1 for x it becomes 10 + 4x + x^2: ten topologies share no split, four share one,
and the tree itself shares both.

>>> ShapeTables(5).counts(0, 1).ravel().tolist()
[1, 4, 10]
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement, count

import numpy as np
from scipy import sparse

from ...errors import InputError
from ...kernels.arrays import Ints
from ...runtime.control import Progress, no_progress
from ..limits import check_memory
from .topologies import Topology, children_of

# One taxon more takes several times the memory, and two more overflow 64-bit counts.
MAX_EXACT_TAXA = 18

_Contractions = tuple[Ints, Ints]  # Codes of sibling sets, and the ways to reach each.
_LEAF = 2


def check_exact(taxa: int, remedy: str) -> None:
    if taxa > MAX_EXACT_TAXA:
        raise InputError(
            f"The exact shape tables stop at {MAX_EXACT_TAXA} taxa, and this needs {taxa:,}. {remedy}"
        )


def table_bytes(taxa: int) -> float:
    """The peak memory of building the tables, as measured: a taxon less takes about a third."""
    return 1.6e9 / 3 ** (MAX_EXACT_TAXA - taxa)


@dataclass(frozen=True)
class _Subtree:
    leaves: int
    edges: int  # Internal edges, with the one above the subtree.
    symmetries: int
    newick: str


class _Subtrees:
    """Every rooted shape on up to `limit` leaves, by its prime."""

    def __init__(self, limit: int) -> None:
        self.by_prime = {_LEAF: _Subtree(1, 0, 1, "")}
        self.prime_above = {}  # From the code of a node's children.
        primes = (odd for odd in count(3, 2) if all(odd % k for k in range(3, math.isqrt(odd) + 1, 2)))
        for leaves in range(2, limit + 1):
            for children in list(self._sibling_sets(leaves, max(self.by_prime))):
                prime = self.prime_above[math.prod(children)] = next(primes)
                edges = 1 + sum(self.by_prime[child].edges for child in children)
                symmetries = math.prod(
                    math.factorial(copies) * self.by_prime[child].symmetries ** copies
                    for child, copies in Counter(children).items()
                )
                self.by_prime[prime] = _Subtree(leaves, edges, symmetries, self.newick(children))

    def _sibling_sets(self, leaves: int, largest: int) -> Iterator[tuple[int, ...]]:
        if not leaves:
            yield ()
        for prime, subtree in self.by_prime.items():
            if prime > largest or subtree.leaves > leaves:
                return
            for others in self._sibling_sets(leaves - subtree.leaves, prime):
                yield (*others, prime)

    def newick(self, children: tuple[int, ...]) -> str:
        return "(" + ",".join(self.by_prime[child].newick for child in children) + ")"

    def unrooted_newick(self, centre: tuple[int, ...]) -> str:
        branches = [self.by_prime[prime].newick for prime in centre]
        if len(branches) == 2:  # An unrooted tree is written with three branches at its base.
            branches[0] = branches[0][1:-1]
        return f"({','.join(branches)});"

    def describe(self, codes: Ints) -> tuple[Ints, Ints]:
        """Return the internal edges and the symmetries of whole shapes, by factorising their codes."""
        rest = codes.astype(np.uint32)  # Two halves of nine leaves give the largest code, below 10^8.
        edges, symmetries, branches = np.zeros_like(codes), np.ones_like(codes), np.zeros_like(codes)
        for prime, subtree in self.by_prime.items():
            holders = np.flatnonzero(rest // prime * prime == rest)
            copies = 0
            while len(holders):
                copies += 1
                rest[holders] //= prime
                edges[holders] += subtree.edges
                symmetries[holders] *= copies * subtree.symmetries
                branches[holders] += 1
                holders = holders[rest[holders] % prime == 0]
        return edges - (branches == 2), symmetries  # Two halves share their one central edge.


def _join(left: _Contractions, right: _Contractions) -> _Contractions:
    codes, position = np.unique(np.outer(left[0], right[0]).ravel(), return_inverse=True)
    return codes, np.bincount(position, np.outer(left[1], right[1]).ravel()).astype(np.int64)


def _either(left: _Contractions, right: _Contractions) -> _Contractions:
    return np.concatenate([left[0], right[0]]), np.concatenate([left[1], right[1]])


class ShapeTables:
    """The binary shapes on `taxa` leaves, with what is needed to count topologies by shape.

    `newick[i]` draws shape i without labels, and `labellings[i]` is its number of topologies.
    `all_shapes` counts the shapes with polytomies as well.
    """

    def __init__(self, taxa: int, progress: Progress = no_progress) -> None:
        check_exact(taxa, "Use fewer taxa.")
        check_memory(
            table_bytes(taxa),
            f"The exact shape tables for {taxa} taxa",
            "Use fewer taxa, or where there is a --method, choose independence.",
        )
        stage = f"Listing the shapes on {taxa} taxa"
        progress(stage, 0.0)
        self.taxa = taxa
        self._subtrees = _Subtrees(taxa // 2)
        centres, contractions = zip(*self._binary_shapes(), strict=True)
        self._index = {math.prod(centre): index for index, centre in enumerate(centres)}
        self.newick = [self._subtrees.unrooted_newick(centre) for centre in centres]
        _, own_symmetries = self._subtrees.describe(np.array(list(self._index)))
        self.labellings = math.factorial(taxa) // own_symmetries

        met = np.zeros(max(codes.max() for codes, _ in contractions) + 1, bool)
        for codes, _ in contractions:
            met[codes] = True
        shapes = np.flatnonzero(met)
        self.all_shapes = len(shapes)
        edges, symmetries = self._subtrees.describe(shapes)
        table = sparse.csr_array(
            (
                np.concatenate([ways for _, ways in contractions], dtype=np.int32),
                np.concatenate([np.searchsorted(shapes, codes) for codes, _ in contractions], dtype=np.int32),
                np.cumsum([0, *(len(codes) for codes, _ in contractions)], dtype=np.int32),
            )
        )
        del contractions, met
        table = table.tocsc()
        self._levels = []  # For each number of kept edges: contractions, then resolutions.
        for kept in range(taxa - 2):
            progress(stage, 0.5 + 0.5 * kept / (taxa - 2))
            level = table[:, edges == kept].astype(np.int64)
            resolutions = level.T.copy()
            # The product is at most N!, as a shape has no more than N!/Aut labellings.
            resolutions.data *= np.repeat(symmetries[edges == kept], np.diff(resolutions.indptr))
            resolutions.data //= own_symmetries[resolutions.indices]
            self._levels.append((level.tocsr(), resolutions))

    def _binary_shapes(self) -> Iterator[tuple[tuple[int, ...], _Contractions]]:
        """Yield the subtrees around each binary shape's centre, and the shape's contractions."""
        subtrees = self._subtrees
        kept = {_LEAF: (np.array([_LEAF]), np.array([1]))}  # The edge above the subtree stays.
        loose = {}  # That edge is contracted, so the children join their parent's.
        free = dict(kept)

        def leaves(primes: tuple[int, ...]) -> int:
            return sum(subtrees.by_prime[prime].leaves for prime in primes)

        for size in range(2, self.taxa // 2 + 1):
            for pair in combinations_with_replacement(list(free), 2):
                if leaves(pair) == size:
                    prime = subtrees.prime_above[math.prod(pair)]
                    codes, ways = loose[prime] = _join(free[pair[0]], free[pair[1]])
                    kept[prime] = np.array([subtrees.prime_above[code] for code in codes]), ways
                    free[prime] = _either(kept[prime], loose[prime])
        branches = [prime for prime in free if 2 * leaves((prime,)) < self.taxa]
        for triple in combinations_with_replacement(branches, 3):
            if leaves(triple) == self.taxa:
                yield triple, reduce(_join, (free[prime] for prime in triple))
        halves = [prime for prime in free if 2 * leaves((prime,)) == self.taxa]
        for one, other in combinations_with_replacement(halves, 2):
            yield (one, other), _either(_join(kept[one], kept[other]), _join(loose[one], loose[other]))

    def shape_of(self, topology: Topology) -> int:
        """Return the index of a topology's shape."""
        everything = (1 << self.taxa) - 1
        branches = {}  # For each side of each edge, the two parts into which it divides.
        for clade, (first, second) in children_of(topology, self.taxa).items():
            branches[clade] = first, second
            branches[everything ^ first] = everything ^ clade, second
            branches[everything ^ second] = everything ^ clade, first

        def prime(side: int) -> int:
            if side not in branches:
                return _LEAF
            return self._subtrees.prime_above[math.prod(map(prime, branches[side]))]

        # The smallest side that holds at least half of the leaves is at the centre.
        heavy = min((side for side in branches if 2 * side.bit_count() >= self.taxa), key=int.bit_count)
        around = (heavy,) if 2 * heavy.bit_count() == self.taxa else branches[heavy]
        return self._index[math.prod(map(prime, (everything ^ heavy, *around)))]

    def counts(self, start: int, stop: int) -> Ints:
        """Return zeta[d, S - start, S'] for the shapes S from `start` to before `stop`.

        It counts the topologies of shape S' at distance d from a fixed tree of shape S.
        """
        shared = np.array([(ways[start:stop] @ resolutions).toarray() for ways, resolutions in self._levels])
        # From "k marked splits" to "exactly k shared": substitute x - 1 for x in the polynomial.
        for lowest in range(len(shared) - 1):
            for kept in range(len(shared) - 2, lowest - 1, -1):
                shared[kept] -= shared[kept + 1]
        return shared[::-1]
