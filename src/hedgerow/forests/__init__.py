"""Forests: ours, local clusters, and other libraries' models."""
