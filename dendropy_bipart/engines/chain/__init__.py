"""The Markov chain: what every model shares here, and each model's state and moves in a folder."""
