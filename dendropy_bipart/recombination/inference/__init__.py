"""Breakpoints, and the test of correlation along a genome."""
