"""The mix of moves that the panel sampler keeps in checkpoints and results."""

import numpy as np

MIX = np.dtype(
    [
        ("ladder", float),  # The passes that a sweep makes with all cells summed out,
        ("heated", float),  # the share of them that move every level of the ladder and not just the coldest,
        ("summed", float),  # the steps of a pass at each level,
        ("jumps", float),  # and its jumps at the coldest.
        ("scouts", float),  # The share of the sweeps that send one out.
        ("in_place", float),  # The share of the sweeps that make the moves down to "qualities",
        ("cells", float),  # how often those place every cell anew, on average,
        ("doublets", float),  # and the share of them that draw which cells are doublets.
        ("nodes", float),  # The most steps that a sweep makes on the tree of nodes.
        ("origins", float),  # How many of each move on marks it makes, on average.
        ("companies", float),
        ("sites", float),
        ("ridges", float),  # The share of the common mutations' ridges that it takes.
        ("qualities", float),  # How often a cell with a large effect draws its effects along with its node.
        ("trunk", float),  # The share of the sweeps that try a mutation between the trunk and the strays.
        ("rates", float),  # Rounds. Unless "trunk" is 0, each begins by drawing the trunk and the strays.
        ("concentrations", float),
    ]
)
