"""Slow, literal definitions. A topology is a set of splits; a split is the set of its two sides."""

import json
import math
from functools import cache
from itertools import pairwise, product
from pathlib import Path

import dendropy
import numpy as np
import pytest

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def close(expected, tolerance=1e-9):
    """Relative agreement, or to rounding error near zero."""
    return pytest.approx(expected, rel=tolerance, abs=1e-13, nan_ok=True)


def parse(text):
    return dendropy.Tree.get(data=text, schema="newick", preserve_underscores=True)


def insertions(node, leaf):
    """Yield a nested tuple with `leaf` added on each of its edges, that above it included."""
    yield node, leaf
    if isinstance(node, tuple):
        yield from ((changed, node[1]) for changed in insertions(node[0], leaf))
        yield from ((node[0], changed) for changed in insertions(node[1], leaf))


def newick(nested):
    return str(("t0", *nested)).replace("'", "").replace(" ", "") + ";"


@cache
def all_nested(taxa):
    """Every topology, as what hangs from the leaf t0."""
    if taxa == 3:
        return [("t1", "t2")]
    return [tree for smaller in all_nested(taxa - 1) for tree in insertions(smaller, f"t{taxa - 1}")]


def random_newick(taxa, random):
    nested = ("t1", "t2")
    for leaf in range(3, taxa):
        nested = random.choice(list(insertions(nested, f"t{leaf}")))
    return newick(nested)


def leaves(node):
    return frozenset(leaf.taxon.label for leaf in node.leaf_iter())


def splits(tree):
    everyone = leaves(tree.seed_node)
    sides = [leaves(node) for node in tree]
    return {frozenset([side, everyone - side]) for side in sides if 1 < len(side) < len(everyone) - 1}


def distance(one, other):
    return len(splits(one) ^ splits(other)) // 2


def shape(tree):
    """The least drawing of a tree without labels, over every leaf that it can hang from."""

    def drawing(node, parent):
        return "(" + "".join(sorted(drawing(n, node) for n in node.adjacent_nodes() if n is not parent)) + ")"

    return min(drawing(leaf, None) for leaf in tree.leaf_node_iter())


@cache
def all_trees(taxa):
    return [parse(newick(nested)) for nested in all_nested(taxa)]


@cache
def all_distances(taxa):
    members = [splits(tree) for tree in all_trees(taxa)]
    every = list(set().union(*members))
    holds = np.array([[split in member for split in every] for member in members], np.float32)
    return np.concatenate([(taxa - 3 - rows @ holds.T).astype(np.int8) for rows in np.array_split(holds, 20)])


def log_z(taxa, segments, beta):
    """Sum over every tree of every segment, one segment at a time."""
    weights = np.exp(-beta * np.arange(taxa - 2))
    blocks = np.array_split(all_distances(taxa), 1 + len(all_nested(taxa)) // 100)
    ends, total = np.ones(len(all_nested(taxa))), 0.0
    for _ in range(segments - 1):
        ends = np.concatenate([weights[block] @ ends for block in blocks])
        total += math.log(ends.max())
        ends /= ends.max()
    return total + math.log(ends.sum())


def breakpoint_probabilities(taxa, segments, beta):
    """Follow every tree together with the number of changes so far."""
    distances = all_distances(taxa)
    change = np.exp(-beta * distances.astype(float)) * (distances > 0)
    ends = np.zeros((len(distances), segments))
    ends[:, 0] = 1
    for _ in range(segments - 1):
        ends[:, 1:] += change @ ends[:, :-1]
    return ends.sum(axis=0) / ends.sum()


def weighted_rf(one, other):
    common = leaves(one.seed_node) & leaves(other.seed_node)

    def supports(tree):
        found = {}
        for node in tree:
            side = leaves(node) & common
            if 1 < len(side) < len(common) - 1:
                found.setdefault(frozenset([side, common - side]), []).append(float(node.label))
        return {split: max(values) for split, values in found.items()}

    left, right = supports(one), supports(other)
    total = sum(left.values()) + sum(right.values())
    unshared = sum({**left, **right}[split] for split in left.keys() ^ right.keys())
    return unshared / total if total else math.nan


def every_path(trees, log_likelihoods):
    """Return all paths through the candidates, with their summed log-likelihoods and distances."""
    apart = [[distance(one, other) for other in trees] for one in trees]
    paths = np.array(list(product(range(len(trees)), repeat=len(log_likelihoods))))
    fits = np.asarray(log_likelihoods)[np.arange(paths.shape[1]), paths].sum(axis=1)
    return paths, fits, np.array([sum(apart[one][other] for one, other in pairwise(path)) for path in paths])
