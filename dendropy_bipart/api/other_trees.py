"""Fitting further trees to the cells of a finished result."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

import dendropy

from ..errors import InputError, naming
from ..io.files import PathLike
from ..io.trees.any_tree import stream_inferred
from ..model.clades import Clades
from ..model.genotypes import Genotypes
from ..trees.fitting import Fitter
from ..trees.inferred import Inferred
from ..trees.nodes import match_tree
from ..trees.rooting import copy_shape

GivenTree: TypeAlias = dendropy.Tree | PathLike


def fit_to_result(given: Inferred | dendropy.Tree, genotypes: Genotypes) -> tuple[dendropy.Tree, list[str]]:
    """The rooted tree, and what was done to it."""
    fitter = Fitter(genotypes)
    tree = fitter.fit(given)
    if fitter.leaves_cells_out:
        raise InputError(
            "the tree leaves out doublets that the result includes. Annotate the matrix with this tree."
        )
    return tree, fitter.notes


def named_trees(
    trees: GivenTree | Iterable[GivenTree] | Mapping[str, GivenTree], genotypes: Genotypes
) -> dict[str, Clades]:
    """A tree goes by its key, its path or its number, and those of one file by `:1`, `:2` and so on."""
    if isinstance(trees, str | os.PathLike | dendropy.Tree):
        trees = [trees]
    if not isinstance(trees, Mapping):
        trees = {
            str(number if isinstance(tree, dendropy.Tree) else tree): tree
            for number, tree in enumerate(trees, 1)
        }
    found: dict[str, Clades] = {}
    for name, source in trees.items():
        own = list(_clades_in(source, str(name), genotypes))
        found |= {
            f"{name}:{number}" if len(own) > 1 else str(name): tree for number, tree in enumerate(own, 1)
        }
    return found


def _clades_in(source: GivenTree, name: str, genotypes: Genotypes) -> Iterator[Clades]:
    given = [copy_shape(source)] if isinstance(source, dendropy.Tree) else stream_inferred(source)
    for number, tree in enumerate(given, 1):
        with naming(name if number == 1 else f"{name}, tree {number}"):
            clades = match_tree(fit_to_result(tree, genotypes)[0], genotypes)
        yield clades
