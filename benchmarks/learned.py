"""The learned model on real data: checks that need no truth."""

import argparse
import itertools

import numpy as np
import pandas as pd

import dendropy_bipart as bp
from dendropy_bipart.model.cell_sets import CellSets

from .common import RATES, data_parser, run_parts

SURE = 0.95


def _sure(support: bp.Support) -> set[frozenset[str]]:
    """The sure clades of the majority tree."""
    sure = support.clades[support.clades["support"] >= SURE]
    return {frozenset(cells.split(",")) for cells in sure["cells"]}


def _cross(one: frozenset[str], other: frozenset[str]) -> bool:
    return bool(one & other and one - other and other - one)


def _support_of(support: bp.Support, clade: frozenset[str]) -> float:
    sets = CellSets.from_rows(support.genotypes.members(clade)[None])
    return float(support.posterior.values(sets).support.value[0])


def _settings(options: argparse.Namespace) -> dict:
    return {"seed": 1, "precision": options.precision, "max_time": options.max_time}


def halves(options: argparse.Namespace) -> None:
    """Split the melanoma matrix's mutations at random, and compare what the two halves are sure of."""
    calls = pd.read_csv(options.data / "melanoma" / "matrix.tsv", sep="\t", index_col=0)
    fp, fn = RATES["melanoma"]
    shared = kept = 0
    for split in range(5):
        order = np.random.default_rng(split).permutation(calls.shape[1])
        parts = [bp.read_genotypes(calls.iloc[:, part], fp=fp, fn=fn) for part in np.array_split(order, 2)]
        found = {
            model: [bp.annotate(None, part, model=model, **_settings(options)) for part in parts]
            for model in ("learned", "published")
        }
        for model, supports in found.items():
            pairs = itertools.product(*map(_sure, supports))
            crossing = [(sorted(one), sorted(other)) for one, other in pairs if _cross(one, other)]
            sizes, converged = [len(_sure(s)) for s in supports], [s.converged for s in supports]
            print(f"Split {split}, {model}: sure {sizes}, converged {converged}, contradictions {crossing}")
        for clade in set.intersection(*map(_sure, found["published"])):
            shared, kept = shared + 1, kept + all(_support_of(s, clade) > 0.9 for s in found["learned"])
    print(
        f"Of {shared} clades that the published model is sure of in both halves, {kept} stay above 0.9 in both."
    )


def sublines(options: argparse.Namespace) -> None:
    """Each subline grew from one cell, so no true clade cuts across one."""
    import anndata

    path = options.data / "as-published" / "scphylo" / "genotype.h5ad.gz"
    groups = anndata.read_h5ad(path).obs.groupby("group", observed=True).groups.values()
    lines = [frozenset(cells) for cells in groups]
    for use, model in (("reads", "learned"), ("calls", "learned"), ("reads", "published")):
        support = bp.annotate(None, bp.read_genotypes(path, use=use), model=model, **_settings(options))
        sure = _sure(support)
        cutting = sum(any(_cross(clade, line) for line in lines) for clade in sure)
        print(
            f"{model}, {use}: {len(sure)} sure clades, {cutting} across a subline. {support.posterior.verdict()}"
        )
        print(describe_rates(support))


def describe_rates(support: bp.Support) -> str:
    rates = support.rates.loc[support.rates.index.intersection(["fn", "fp", "doublets", "losses", "strays"])]
    return "; ".join(
        f"{name} {row.estimate:.2g} ({row.low:.2g} to {row.high:.2g})" for name, row in rates.iterrows()
    )


if __name__ == "__main__":
    parser = data_parser(__doc__)
    parser.add_argument("--precision", type=float, default=0.01)
    parser.add_argument("--max-time", type=float)
    bp.annotate(None, bp.simulate(5, 5, seed=1).genotypes, precision=0.1)  # Compiles.
    run_parts(parser, halves, sublines)
