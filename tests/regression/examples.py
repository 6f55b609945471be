"""Generated quantities, and quick regressors, that these tests share."""

import warnings

import numpy as np

from hedgerow import ConformalForestRegressor, HedgerowWarning, RandomForest


def uneven(rows=300, seed=0):
    """Column 0 sets the mean and column 1 the noise. Column 2 is a region, and column 3 an amount."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 4))
    X[:, 2], X[:, 3] = X[:, 2] > 0, np.exp(X[:, 3] / 2)
    return X, 3 * X[:, 0] + np.exp(X[:, 1] / 1.5) * random.normal(size=rows)


def fitted(X, y, groups=None, **settings):
    """A small model, fitted without the notes that small tables bring."""
    settings = {"forest": RandomForest(12), "n_jobs": 1, "random_state": 0} | settings
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HedgerowWarning)
        return ConformalForestRegressor(**settings).fit(X, y, groups)


def missed(bounds, y):
    return np.mean((y < bounds[:, 0]) | (y > bounds[:, 1]))
