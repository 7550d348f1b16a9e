"""What Numba kernels are built from: options, vectors, wide numbers, bit sets and random numbers."""
