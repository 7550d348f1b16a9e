"""Observations, error models, clades and results, as arrays."""
