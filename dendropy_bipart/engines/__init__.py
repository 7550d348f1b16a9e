"""The ways to compute support. None imports another."""
