"""Choose which columns of a wide table a bag works on."""

from typing import Any

import numpy as np
import scipy

from hedgerow.core.types import Array, Ints


def screen_columns(bins: Any, labels: Array, weights: Array, count: int, seed: int) -> Ints:
    """Draw ``count`` columns, each with a chance that grows with the share of its variance that lies between classes.

    Weak columns keep a chance, so that bags differ and interactions can be found. For sparse bins, what counts is
    whether a cell is filled.
    """
    cells = (bins != 0).astype(np.float32) if scipy.sparse.issparse(bins) else bins.astype(np.float32)
    shares = (weights / max(1, weights.sum())).astype(np.float32)
    priors = np.bincount(labels, shares, 1)
    by_class = scipy.sparse.csr_array((shares, (labels, np.arange(len(labels)))), (len(priors), len(labels)))
    sums, squares = by_class @ cells, by_class @ (cells * cells)
    mean_squared = sums.sum(axis=0).astype(np.float64) ** 2
    between = (sums * sums * (1 / np.maximum(priors, 1e-12))[:, None]).sum(axis=0) - mean_squared
    variance = squares.sum(axis=0) - mean_squared
    strength = np.where(
        variance > 1e-6 * (1 + mean_squared), np.maximum(between, 0) / np.maximum(variance, 1e-12) + 1e-4, 0
    )
    # The largest of weight / exponential draws are a weighted sample without replacement.
    keys = strength**2 / np.random.default_rng(seed).exponential(size=len(strength))
    return np.sort(np.argpartition(-keys, count)[:count])
