"""The exact engine: one signed sum over all cell lineage trees."""
