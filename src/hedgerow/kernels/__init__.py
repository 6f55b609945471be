"""Numba kernels: arrays in, arrays out. Nothing here checks bounds, so callers validate first."""
