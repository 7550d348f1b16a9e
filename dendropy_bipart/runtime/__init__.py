"""How a computation runs: threads, ranks, progress and settings."""
