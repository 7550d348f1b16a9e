"""The clone tree as a DendroPy tree."""

import dendropy

from ..model.clone_tables import mutations_of
from ..model.result import Result
from .annotations import SUPPORT
from .nodes import contract, safe_name


def build_clone_tree(result: Result, collapse: float | None) -> dendropy.Tree:
    """A branch is as long as its number of mutations. Values short of the accuracy asked for are left off."""
    clones, names = result.require_clones(), result.genotypes.mutations
    tree, nodes, weak = dendropy.Tree(is_rooted=True), list[dendropy.Node](), set()
    for row, parent, own in zip(
        result.clones.itertuples(), clones.parent, mutations_of(clones, names), strict=True
    ):
        node = nodes[parent].new_child(edge_length=len(own)) if parent >= 0 else tree.seed_node
        nodes.append(node)
        found = {"bipart_clone": row.clone, "bipart_converged": str(row.converged).lower()}
        if row.converged and parent >= 0:
            found |= {SUPPORT: float(f"{row.support:.10g}"), "bipart_se": float(f"{row.support_se:.10g}")}
            weak |= {node} if row.support < (collapse or 0) else set()
        if row.converged and clones.cell_probability.converged[:, row.Index].all():
            found |= {
                f"bipart_{key}": getattr(row, key) for key in ("n_cells", "n_cells_low", "n_cells_high")
            }
        settled = [column for column in own if clones.mutation_probability.converged[column]]
        found["bipart_mutations"] = [safe_name(names[column]) for column in settled]
        found["bipart_probabilities"] = clones.mutation_probability.value[settled].round(10).tolist()
        for key, value in found.items():
            node.annotations.add_new(key, value)
    contract(tree, weak)
    for leaf in tree.leaf_node_iter():  # toytree cannot read inner labels beside a table of taxa.
        leaf.label = leaf.annotations.get_value("bipart_clone")
    return tree
