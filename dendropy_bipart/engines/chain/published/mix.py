"""A mix: how many of each move a sweep makes on average, and the steps in a regraft and in a relink."""

import numpy as np

MIX = np.dtype(
    [
        (name, "f8")
        for name in (
            "columns",
            "cells",
            "clades",
            "swaps",
            "regrafts",
            "relinks",
            "regraft_steps",
            "relink_steps",
        )
    ]
)
