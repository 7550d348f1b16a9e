"""Alignments and likelihoods in, tables out."""
