"""Reading and writing, one module per family of formats."""
