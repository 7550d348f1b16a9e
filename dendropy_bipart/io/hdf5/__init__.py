"""Our own HDF5 files: packed input, results and checkpoints."""
