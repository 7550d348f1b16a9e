"""The published model: states are conflict-free matrices."""
