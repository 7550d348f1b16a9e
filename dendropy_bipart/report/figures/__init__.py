"""The figures: the clones or the clades, beside the observed matrix."""
