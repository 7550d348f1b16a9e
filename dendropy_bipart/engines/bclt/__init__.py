"""The paper's sampler of binary cell lineage trees, with two ways to weigh what it draws."""
