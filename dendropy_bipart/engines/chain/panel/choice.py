"""Which sampler of the learned model suits a matrix."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ....model.soft_calls import SoftCalls


def is_panel(calls: "SoftCalls") -> bool:
    n_cells, n_mutations = len(calls.q), calls.called.sum()
    return bool(n_cells >= 3 * n_mutations and n_cells >= 50)
