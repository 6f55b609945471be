"""Models, which give evidence about rows: our trees, local clusters, and other libraries' models."""
