"""The denoised matrix."""

import numpy as np
import pandas as pd

from .result import Result


def denoised_table(result: Result) -> pd.DataFrame:
    """Where a mutation is stray, the tree says nothing: a cell keeps its call, or has the column's share of calls."""
    carried, genotypes = result.require_findings().carried(), result.genotypes
    probability = carried.value
    if result.learned:
        calls, seen = genotypes.log_odds > 0, genotypes.log_odds != 0
        share = calls.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
        probability = probability + np.nan_to_num(result.learned.stray) * np.where(seen, calls, share)
    table = pd.DataFrame(
        np.minimum(probability, 1.0), pd.Index(genotypes.cells, name="cell"), genotypes.mutations
    )
    if not carried.converged.all():
        table.insert(table.shape[1], "converged", carried.converged.all(axis=1), allow_duplicates=True)
    return table
