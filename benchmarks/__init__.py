"""Timings and comparisons with other libraries. Run a module with ``python -m benchmarks.<name> --help``."""
