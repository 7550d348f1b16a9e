"""Counts of topologies by distance and by shape."""

import math
import random
from collections import Counter

import dendropy
import numpy as np
import pytest

from dendropy_bipart.errors import InputError
from dendropy_bipart.recombination import distance_counts, distance_distribution
from dendropy_bipart.recombination.prior.shapes import ShapeTables
from dendropy_bipart.recombination.prior.topologies import Topologies, count_topologies, nni_neighbours

from . import literal
from .literal import REFERENCE, parse, shape


def joint_counts(tree):
    table = distance_distribution(tree, by_shape=True)
    shapes = {text: shape(parse(text)) for text in set(table["shape"])}
    return Counter(
        dict(
            zip(zip(table["shape"].map(shapes), table["distance"], strict=True), table["count"], strict=True)
        )
    )


@pytest.mark.parametrize("taxa", range(4, 9))
def test_counts_match_enumeration_for_every_shape(taxa):
    trees, distances = literal.all_trees(taxa), literal.all_distances(taxa)
    shapes = [shape(tree) for tree in trees]
    for index in {name: index for index, name in enumerate(shapes)}.values():
        assert joint_counts(trees[index]) == Counter(zip(shapes, distances[index].tolist(), strict=True))
        assert distance_counts(trees[index]) == np.bincount(distances[index]).tolist()


@pytest.mark.parametrize("taxa", REFERENCE["zeta"])
def test_reference_joint_counts(taxa):
    block = REFERENCE["zeta"][taxa]
    for fixed, rows in block["zeta"].items():
        expected = {(shape(parse(other)), d): n for other, row in rows.items() for d, n in enumerate(row)}
        assert joint_counts(parse(fixed)) == Counter(expected)
    tables = ShapeTables(int(taxa))
    for text, facts in block["shapes"].items():
        index = tables.shape_of(Topologies.from_trees([parse(text)]).members[0])
        assert tables.labellings[index] == facts["topologies"] == math.factorial(int(taxa)) // facts["aut"]


@pytest.mark.parametrize("taxa", range(4, 19))
def test_reference_numbers_of_shapes_and_agreement_of_the_two_methods(taxa):
    tables = ShapeTables(taxa)
    assert {"binary": len(tables.newick), "all": tables.all_shapes} == REFERENCE["shape_counts"]["values"][
        str(taxa)
    ]
    assert tables.labellings.sum() == count_topologies(taxa)
    tree = parse(literal.random_newick(taxa, random.Random(taxa)))
    own = tables.shape_of(Topologies.from_trees([tree]).members[0])
    assert shape(parse(tables.newick[own])) == shape(tree)
    assert tables.counts(own, own + 1).sum(axis=(1, 2)).tolist() == distance_counts(tree)


@pytest.mark.parametrize("case", REFERENCE["fixed_tree_distribution"]["values"], ids=lambda case: case["N"])
def test_reference_fixed_trees(case):
    assert distance_counts(parse(case["tree"])) == [int(count) for count in case["counts_by_d"]]


def test_hundreds_of_taxa():
    tree = parse(literal.random_newick(200, random.Random(1)))
    table = distance_distribution(tree)
    assert sum(table["count"]) == count_topologies(200)
    assert list(table["count"][:2]) == [1, 2 * 197]
    assert table["log_probability"][0] == literal.close(-math.log(count_topologies(200)))
    sizes = [len(next(iter(split))) for split in literal.splits(tree)]
    holders = sum(count_topologies(size + 1) * count_topologies(201 - size) for size in sizes)
    assert sum(count * (197 - d) for d, count in enumerate(table["count"])) == holders


@pytest.mark.parametrize(
    "text", ["((A,B),(C,(D,E)));", "(((A,(B,(C,(D,E))))));", "[&R] (E,(((D)),(C,(A,B))));"]
)
def test_roots_and_single_children_are_ignored_and_the_tree_is_untouched(text):
    tree = parse(text)
    before = tree.as_string("newick")
    assert distance_counts(tree) == [1, 4, 10]
    assert tree.as_string("newick") == before


@pytest.mark.parametrize("taxa", range(4, 8))
def test_topologies_agree_with_the_definitions(taxa):
    pool, distances = Topologies.from_trees(literal.all_trees(taxa)), literal.all_distances(taxa)
    assert np.array_equal(pool.distances(), distances)
    assert [*map(literal.splits, pool.to_trees())] == [*map(literal.splits, literal.all_trees(taxa))]
    for member, row in zip(pool.members, distances, strict=True):
        assert Counter(nni_neighbours(member, taxa)) == Counter(
            pool.members[i] for i in np.flatnonzero(row == 1)
        )


def test_trees_built_by_hand_need_distinct_names():
    tree = parse("((A,B),C,(D,E));")
    first, second, *_ = tree.leaf_nodes()
    second.taxon = dendropy.Taxon(first.taxon.label)
    with pytest.raises(InputError, match="more than one leaf is named 'A'"):
        distance_counts(tree)
