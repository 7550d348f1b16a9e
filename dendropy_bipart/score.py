"""Ranking given trees by how probably the true genotypes fit them."""

import itertools
from collections.abc import Iterable
from typing import Any

import dendropy
import numpy as np
import pandas as pd

from .errors import naming
from .genotypes import Genotypes
from .settings import Device, Method, Settings
from .trees import match_tree

_BATCH_CELLS = 1_000_000


def score(
    trees: Iterable[dendropy.Tree],
    genotypes: Genotypes,
    *,
    device: str = Device.AUTO,
    threads: int | None = None,
) -> pd.DataFrame:
    """Return `tree`, counted from 1, and `log_probability` that every mutation is a clade of that tree.

    `trees` is a `TreeList` or any iterable, which is read in batches. `attrs["device"]` says what ran.

    >>> genotypes = Genotypes.from_calls([[1], [1], [0]], fp=0.01, fn=0.2, cells="abc")
    >>> trees = dendropy.TreeList.get(data="((a,b),c); ((a,c),b);", schema="newick")
    >>> score(trees, genotypes)["log_probability"].round(2).tolist()
    [-0.0, -1.68]
    """
    return score_named(trees, genotypes, Settings(method=Method.BCLT, device=device, threads=threads), "tree")


def score_named(
    trees: Iterable[dendropy.Tree], genotypes: Genotypes, settings: Settings, name: str
) -> pd.DataFrame:
    """`score`, calling a faulty tree by `name` and its number."""
    from .scoring.merges import merges_of
    from .scoring.scorer import Scorer

    scorer = Scorer(genotypes.log_odds, device=settings.device, threads=settings.threads)

    def convert(number: int, tree: dendropy.Tree) -> Any:
        with naming(f"{name} {number}"):
            return merges_of(match_tree(tree, genotypes))

    converted, scores = itertools.starmap(convert, enumerate(trees, 1)), [np.zeros(0)]
    while batch := list(itertools.islice(converted, 1 + _BATCH_CELLS // len(genotypes.cells))):
        scores.append(scorer.log_cm(np.array(batch)))
    logs = np.minimum(np.concatenate(scores), 0.0)
    table = pd.DataFrame({"tree": np.arange(1, len(logs) + 1), "log_probability": logs})
    table.attrs["device"] = scorer.device
    return table
