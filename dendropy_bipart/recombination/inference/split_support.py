"""The support of each split of a tree, from MrBayes's annotations or from node labels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import dendropy

from ...errors import InputError
from ..prior.topologies import node_splits, numbered, taxa_of, taxon_bits

Supports = dict[int, float]


class SupportedTree(NamedTuple):
    """A tree's taxa as bits, shared by all trees read together, and its splits' support."""

    taxa: int
    splits: Supports


def read_supports(
    trees: Sequence[dendropy.Tree],
    *,
    label_part: int | None = None,
    missing_support: float | None = None,
    unweighted: bool = False,
    places: Sequence[str] | None = None,
) -> list[SupportedTree]:
    """Take each split's support from its `prob` or `posterior` annotation, or else its label.

    `label_part` chooses, from 1, among values such as "85.2/97". `missing_support` stands in where
    a split has none, and `unweighted` gives every split support 1. `places` names the trees in
    messages.
    """
    if missing_support is not None and not 0 <= missing_support <= 100:
        raise InputError(f"The value for missing support is {missing_support}. Give one from 0 to 100.")
    places = places or numbered(len(trees))
    names = [taxa_of(tree, place) for tree, place in zip(trees, places, strict=True)]
    bits = taxon_bits(sorted(set().union(*names)))
    supported = []
    for tree, leaves, place in zip(trees, names, places, strict=True):
        found: dict[int, list[float]] = {}
        for node, split in node_splits(tree, bits):
            values = found.setdefault(split, [])
            if unweighted:
                values.append(1.0)
            elif text := _support_text(node):
                values.append(_support(text, label_part, place))
        if missing_support is None and (bare := sum(not values for values in found.values())):
            raise InputError(
                f"{place} has no support for {bare} of its {len(found)} splits. Give trees with support "
                "values, a value for such splits with --missing-support, or --unweighted."
            )
        splits = {split: max(values, default=missing_support or 0.0) for split, values in found.items()}
        supported.append(SupportedTree(sum(bits[leaf] for leaf in leaves), splits))
    _check_one_scale(supported, places)
    return supported


def _support_text(node: dendropy.Node) -> str:
    annotated = {item.name: item.value for item in (*node.edge.annotations, *node.annotations)}
    value = annotated.get("prob", annotated.get("posterior", node.label))
    return "" if value is None or node.is_leaf() else str(value).strip()


def _support(label: str, part: int | None, place: str) -> float:
    parts = label.split("/")
    if (part is None and len(parts) > 1) or (part is not None and not 1 <= part <= len(parts)):
        raise InputError(
            f"{place} has the support label {label!r}. Choose one of its values with --label-part, "
            f"from 1 to {len(parts)}."
        )
    try:
        value = float(parts[(part or 1) - 1])
    except ValueError:
        value = math.nan
    if not 0 <= value <= 100:
        raise InputError(
            f"{place} has the node label {label!r}, which is not a support from 0 to 1 or from 0 to 100. "
            "Give trees with support values, or use --unweighted."
        )
    return value


def _check_one_scale(trees: list[SupportedTree], places: Sequence[str]) -> None:
    """Refuse percentages beside proportions. The distance is the same on either scale alone."""
    percentages, proportions = [], []
    for tree, place in zip(trees, places, strict=True):
        if max(tree.splits.values(), default=0) > 1:
            percentages.append(place)
        elif any(tree.splits.values()):
            proportions.append(place)
    if percentages and proportions:
        raise InputError(
            f"{percentages[0]} has support above 1, as in percentages, but {proportions[0]} has none, "
            "as in proportions. Put all trees on one scale, or leave that tree out."
        )
