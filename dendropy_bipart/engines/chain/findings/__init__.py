"""Clones, order, genotypes and seedings, from the kept states of either model."""
