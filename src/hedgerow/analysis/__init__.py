"""What can be learnt from a fitted model: metrics, and the tools that are built on its p-values."""
