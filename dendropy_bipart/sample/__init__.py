"""The engines that sample: the Markov chain on conflict-free matrices, and the tree sampler in `bclt`."""
