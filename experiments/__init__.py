"""Reproductions of the two papers. Run each from the repository's root as ``python -m experiments.NAME``."""
