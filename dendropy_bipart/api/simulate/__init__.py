"""Simulated single-cell data with a known truth."""
