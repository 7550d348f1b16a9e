"""The order of mutations, as a table of pairs."""

import numpy as np
import pandas as pd

from ..errors import InputError
from ..kernels.arrays import Ints
from .result import Result

MOST_ORDERED = 1000


def order_table(result: Result, columns: Ints) -> pd.DataFrame:
    """A row for each pair of these mutations."""
    findings = result.require_findings()
    if len(columns) > MOST_ORDERED:
        raise InputError(
            f"the pairs of {len(columns):,} mutations are too many: the limit is {MOST_ORDERED:,} mutations. "
            "Name those that you want, or read the order of their clones from the table of clones."
        )
    order = findings.order(columns)
    first, second = np.triu_indices(len(columns), 1)
    parts = {
        "before": order.before.at(first, second),
        "after": order.before.at(second, first),
        "together": order.together.at(first, second),
        "apart": order.apart.at(first, second),
    }
    names = np.array(result.genotypes.mutations, object)[columns]
    return pd.DataFrame(
        {
            "first": names[first],
            "second": names[second],
            **{name: part.value for name, part in parts.items()},
            "converged": np.all([part.converged for part in parts.values()], axis=0),
        }
    )
