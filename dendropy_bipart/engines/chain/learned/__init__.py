"""The learned model: branch weights, error rates, doublets, deletions and strays. See docs/model.md."""
