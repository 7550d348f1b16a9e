"""Simulate a DNA alignment whose tree changes at known sites, to try `recomb breakpoints` on.

    python examples/recombination_alignment.py > alignment.fasta

The breakpoints go to standard error. Sites evolve under HKY (kappa 2, equal base frequencies) with
gamma rates (shape 1). At each breakpoint one subtree is regrafted, and all branch lengths are redrawn.
"""

import argparse
import sys

import dendropy
import numpy as np
from dendropy.calculate.treecompare import symmetric_difference

# Bases are in the order ACGT, and a unit of length is one expected substitution.
RATES = np.array([[-4, 1, 2, 1], [1, -4, 1, 2], [2, 1, -4, 1], [1, 2, 1, -4]]) / 4


def graft(subtree: dendropy.Node, tree: dendropy.Tree, random: np.random.Generator) -> None:
    """Attach a subtree to a random edge."""
    below = [node for node in tree if node.parent_node]
    target = below[random.integers(len(below))]
    joint = target.parent_node.new_child()
    joint.set_child_nodes([target.parent_node.remove_child(target), subtree])


def random_tree(taxa: int, random: np.random.Generator) -> dendropy.Tree:
    """Draw a uniform topology by adding one leaf at a time."""
    tree = dendropy.Tree.get(data="(t1,t2,t3);", schema="newick")
    for number in range(4, taxa + 1):
        graft(dendropy.Node(taxon=tree.taxon_namespace.new_taxon(f"t{number}")), tree, random)
    return tree


def regrafted(tree: dendropy.Tree, random: np.random.Generator) -> dendropy.Tree:
    """Move a random subtree, so that the unrooted topology changes."""
    while True:
        moved = tree.clone(depth=1)
        below = [node for node in moved if node.parent_node]
        subtree = below[random.integers(len(below))]
        subtree.parent_node.remove_child(subtree)
        moved.suppress_unifurcations()
        graft(subtree, moved, random)
        if symmetric_difference(tree, moved):
            return moved


def evolve(tree: dendropy.Tree, sites: int, scale: float, random: np.random.Generator) -> dict[str, str]:
    """Return each taxon's sequence, with branch lengths uniform from 0.1 to 1.9 times `scale`."""
    values, vectors = np.linalg.eigh(RATES)
    speeds = random.gamma(1, size=sites)
    states = {tree.seed_node: random.integers(4, size=sites)}
    for node in tree:
        if node.parent_node:
            decay = np.exp(np.outer(speeds * scale * random.uniform(0.1, 1.9), values))
            chances = (vectors[states[node.parent_node]] * decay) @ vectors.T
            states[node] = (chances.cumsum(axis=1)[:, :3] < random.random((sites, 1))).sum(axis=1)
    return {leaf.taxon.label: "".join("ACGT"[base] for base in states[leaf]) for leaf in tree.leaf_nodes()}


def simulate(
    *, taxa: int, sites: int, breakpoints: list[int], seed: int, scale: float = 0.05, regraft: bool = True
) -> str:
    """Return FASTA text. Without `regraft`, only the branch lengths change at the breakpoints."""
    random = np.random.default_rng(seed)
    tree, blocks = random_tree(taxa, random), []
    for length in np.diff([0, *breakpoints, sites]):
        blocks.append(evolve(tree, length, scale, random))
        tree = regrafted(tree, random) if regraft else tree
    return "".join(f">{name}\n{''.join(block[name] for block in blocks)}\n" for name in sorted(blocks[0]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a recombinant alignment as FASTA.")
    parser.add_argument("--taxa", type=int, default=8)
    parser.add_argument("--sites", type=int, default=25_000)
    parser.add_argument("--breakpoints", type=int, nargs="*", default=[6000, 13_200, 19_500])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(simulate(**vars(options)), end="")
    print("The tree changes after the sites", options.breakpoints, file=sys.stderr)
