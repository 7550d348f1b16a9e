"""Putting a result on the nodes of a DendroPy tree."""

from typing import Any

import dendropy
import numpy as np

from ..model.result import Result
from ..runtime.settings import Method
from .nodes import clade_nodes, safe_name

SUPPORT = "bipart_support"
KEYS = (
    *("bipart_node", "bipart_method", SUPPORT, "bipart_se", "bipart_transfer"),
    *("bipart_expected_mutations", "bipart_mutations", "bipart_probabilities"),
)
LEADING_MUTATIONS = 10


def put_on_tree(result: Result, tree: dendropy.Tree) -> None:
    """Replace our annotations, and no others. Values short of the accuracy asked for are left off."""
    for node in tree.preorder_node_iter(lambda node: node.has_annotations):
        for annotation in [item for item in node.annotations if item.name in KEYS]:
            node.annotations.remove(annotation)
    for row, node in enumerate(clade_nodes(tree)):
        for key, value in _annotations(result, row).items():
            node.annotations.add_new(key, value)


def _annotations(result: Result, row: int) -> dict[str, Any]:
    values = result.values
    found: dict[str, Any] = {"bipart_node": safe_name(result.node_names[row])}
    if values.support.converged[row] and not np.isnan(values.support.value[row]):
        found |= {SUPPORT: float(values.support.value[row]), "bipart_se": float(values.support.se[row])}
    if values.transfer.converged[row] and not np.isnan(values.transfer.value[row]):
        found["bipart_transfer"] = float(values.transfer.value[row])
    if result.method == Method.BCLT:
        found["bipart_method"] = "binary-tree-approximation"
    probability, converged = values.probability.value[row], values.probability.converged[row]
    if converged.all():
        found["bipart_expected_mutations"] = float(result.expected_mutations[row])
    leading = result.leading_mutations(row)[:LEADING_MUTATIONS]
    if len(leading):
        found["bipart_mutations"] = [safe_name(result.genotypes.mutations[column]) for column in leading]
        found["bipart_probabilities"] = probability[leading].tolist()
    return found
