"""The walk visits every tree once, with the right mu, from any starting point."""

from itertools import accumulate, pairwise

import pytest

from dendropy_bipart.engines.exact.counting import count_trees
from dendropy_bipart.engines.exact.units import stretches
from dendropy_bipart.engines.exact.walk import new_walk, record, seek

from ... import definitions as literal


def walked(n, first, count):
    walk, trees = new_walk(n), []
    depth = seek(walk, first)
    while len(trees) < count:
        length, _, depth = record(walk, depth, count - len(trees))
        held = [frozenset()]
        for entry in walk.tape[1:length]:
            held.append(held[entry["parent"]] | {frozenset(i for i in range(n) if entry["clade"] >> i & 1)})
        trees += [(tree, mu) for tree, mu in zip(held, walk.tape["mu"][:length], strict=True) if mu]
    return trees


def test_counts():
    assert [count_trees(n) for n in range(1, 11)] == [
        1,
        1,
        4,
        26,
        236,
        2752,
        39208,
        660032,
        12818912,
        282137824,
    ]


@pytest.mark.parametrize("n", range(1, 7))
def test_every_tree_once(n):
    trees = walked(n, 0, count_trees(n))
    assert dict(trees) == {tree: literal.mu(tree, n) for tree in literal.lineage_trees(n)}
    assert len(dict(trees)) == len(trees)


def test_seek_lands_on_every_position():
    assert [walked(6, position, 1)[0] for position in range(2752)] == walked(6, 0, 2752)


def test_first_level_partitions_follow_one_another():
    firsts = [frozenset(c for c in tree if not any(c < d for d in tree)) for tree, _ in walked(6, 0, 2752)]
    assert 1 + sum(a != b for a, b in pairwise(firsts)) == len(set(firsts))


@pytest.mark.parametrize("workers", [1, 7, 1024])
@pytest.mark.parametrize("n", [1, 3, 8, 16])
def test_the_first_units_cover_every_tree_once(n, workers):
    units = sorted(stretches(n, workers))
    assert [first for first, _ in units] + [count_trees(n)] == [0, *accumulate(count for _, count in units)]
