"""DendroPy trees: matching, rooting, pooling and annotating."""
