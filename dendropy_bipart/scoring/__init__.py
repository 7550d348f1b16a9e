"""Scoring batches of trees, on the CPU or a GPU."""
