"""The estimator: it validates, encodes, and composes a forest, a measure and a scheme."""
