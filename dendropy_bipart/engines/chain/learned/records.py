"""The records that the learned model keeps in checkpoints and results."""

from typing import NamedTuple

import numpy as np

from ....kernels.arrays import Floats, Indices

MIX = np.dtype(
    [
        ("cells", float),  # The share of the cells that a sweep places anew,
        ("doublets", float),  # and that it tries as doublets.
        ("clades", float),  # How many of each move it makes, on average.
        ("subclones", float),
        ("twigs", float),
        ("misfits", float),  # Among how many mutations it looks for those.
        ("origins", float),  # The share of the sweeps that work on a binary tree.
        ("weights", float),  # The share of those that draw origins given the branch weights,
        ("deletions", float),  # and of these, that draw the deletions,
        ("urn", float),  # and that also draw origins with the weights summed out, as all others do.
        ("regions", float),  # The share of the sweeps on a binary tree that cut it into regions,
        ("regrafts", float),  # their regrafts for each branch point,
        ("cuts", float),  # and the mean share of the branch points at which regions end.
        ("interchanges", float),  # How often the others try each branch.
        ("outliers", float),  # How many of each move on the parameters a sweep makes.
        ("dropouts", float),
        ("effects", float),
        ("rates", float),  # The share of the rounds on effects that also move typical values and spreads.
        ("concentrations", float),
    ]
)

TRACE = np.dtype(
    [
        (name, np.float32)
        for name in (
            *("fn", "fp"),  # The mean over all entries.
            *("fn_spread_cells", "fn_spread_mutations", "fp_spread_cells", "fp_spread_mutations"),
            *("concentration_leaf", "concentration_inner", "concentration_trunk", "concentration_stray"),
        )
    ]
)
"""What is kept of the parameters, beside each kept state."""


class Output(NamedTuple):
    """What a kernel keeps of its sweeps."""

    states: Indices
    traces: Floats
    """In the order of `TRACE`."""
    log_weights: Floats
    cell_rates: Floats
    mutation_rates: Floats
    """Running totals over the kept states, by rate."""
