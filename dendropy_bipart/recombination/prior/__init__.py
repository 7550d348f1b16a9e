"""Topologies, their distances, and the Gibbs prior."""
