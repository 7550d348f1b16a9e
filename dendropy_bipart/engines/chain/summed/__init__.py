"""Moves for panels of a few mutations, with all cells summed out and equal rows merged.

Such data fix little but the share of each pattern of calls, and many trees, clone sizes and rates give the same
shares. While the cells stay in place, a chain needs about as many sweeps as there are cells to go between those.
"""
