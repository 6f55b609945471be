"""Our own trees: binning, bags, the builder, and the fitted forest."""
