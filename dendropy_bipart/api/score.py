"""Ranking given trees by how probably the true genotypes fit them."""

import itertools
import os
from collections.abc import Iterable
from typing import Any

import dendropy
import numpy as np
import pandas as pd

from ..errors import naming
from ..io.files import PathLike
from ..io.trees.any_tree import stream_inferred
from ..model.genotypes import Genotypes
from ..runtime.settings import Device, Method, Settings
from ..trees.fitting import Fitter
from ..trees.inferred import Inferred
from ..trees.nodes import match_tree
from ..trees.rooting import copy_shape, is_unrooted

_BATCH_CELLS = 1_000_000


def score(
    trees: Iterable[dendropy.Tree] | PathLike,
    genotypes: Genotypes,
    *,
    cells: Iterable[str] | None = None,
    device: str = Device.AUTO,
    threads: int | None = None,
) -> pd.DataFrame:
    """Return `tree`, counted from 1, and `log_probability` that every mutation is a clade of that tree.

    `trees` is a `TreeList` or any iterable, which is read in batches and not changed, or a path, which is
    read as the command reads it. An unrooted tree is scored on the root that fits best. `cells` keeps some
    cells only: a list, or "tree" for those on the first tree. `attrs["device"]` says what ran, and
    `attrs["notes"]` what was done to the input.

    >>> genotypes = Genotypes.from_calls([[1], [1], [0]], fp=0.01, fn=0.2, cells="abc")
    >>> trees = dendropy.TreeList.get(data="((a,b),c); ((a,c),b);", schema="newick")
    >>> score(trees, genotypes)["log_probability"].round(2).tolist()
    [-0.0, -1.68]
    """
    settings, fitter = (
        Settings(method=Method.BCLT, device=device, threads=threads),
        Fitter(genotypes, cells=cells),
    )
    if isinstance(trees, str | os.PathLike):
        return score_fitted(stream_inferred(trees), fitter, settings, f"{trees}, tree")
    copies = (copy_shape(tree) if cells is not None or is_unrooted(tree) else tree for tree in trees)
    return score_fitted(copies, fitter, settings, "tree")


def score_fitted(
    trees: Iterable[Inferred | dendropy.Tree], fitter: Fitter, settings: Settings, name: str
) -> pd.DataFrame:
    """`score`, calling a faulty tree by `name` and its number."""
    from ..scoring.card import Card
    from ..scoring.merges import merges_of
    from ..scoring.scorer import Scorer

    def convert(number: int, given: Inferred | dendropy.Tree) -> Any:
        with naming(f"{name} {number}"):
            tree = fitter.fit(given)
            return merges_of(match_tree(tree, fitter.genotypes))

    converted, scores = itertools.starmap(convert, enumerate(trees, 1)), [np.zeros(0)]
    batch = list(itertools.islice(converted, 1))  # The first tree settles which cells are used.
    fitter.genotypes.require_rates()
    # Reading a tree takes longer than scoring it on the CPU, so "auto" opens no card.
    card = Card() if settings.device == Device.GPU else None
    scorer = Scorer(fitter.genotypes.log_odds, card=card, threads=settings.threads)
    while batch:
        scores.append(scorer.log_cm(np.array(batch)))
        batch = list(itertools.islice(converted, 1 + _BATCH_CELLS // len(fitter.genotypes.cells)))
    logs = np.minimum(np.concatenate(scores), 0.0)
    table = pd.DataFrame({"tree": np.arange(1, len(logs) + 1), "log_probability": logs})
    table.attrs.update(device=scorer.device, notes=fitter.notes)
    return table
