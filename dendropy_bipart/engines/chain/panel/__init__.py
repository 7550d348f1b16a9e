"""A second sampler of the learned model, for matrices with many more cells than mutations."""
