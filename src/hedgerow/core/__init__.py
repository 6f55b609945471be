"""What every layer shares: array types, errors, limits, threads, and the step from ranks to p-values."""
