"""Readers of genotype matrices, one module for each family of formats."""
