"""The engines that sample: the Markov chain on conflict-free matrices."""
