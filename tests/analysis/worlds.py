"""Rows with known classes, for the tests of the analyst's tools."""

from functools import cache

import numpy as np

from hedgerow import ConformalForestClassifier

CENTRES = np.array([[0, 0, 0, 0], [2.2, 1.5, 0, 0], [-2.2, 1.5, 0, 0]])


def features(random, y):
    return random.normal(size=(len(y), 4)) + CENTRES[y]


def draw(seed, rows, shares=(0.9, 0.1)):
    random = np.random.default_rng(seed)
    y = random.choice(len(shares), rows, p=shares)
    return features(random, y), y


def true_chances(X, shares):
    weights = np.array(shares) * np.exp(-np.square(X[:, None] - CENTRES[: len(shares)]).sum(axis=2) / 2)
    return weights / weights.sum(axis=1, keepdims=True)


@cache
def fitted(sizes=(900, 100), seed=0, **settings):
    """A model that tests share, and so must not change."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = features(np.random.default_rng([seed, 99]), y)
    return ConformalForestClassifier(random_state=seed, n_jobs=1, **settings).fit(X, y)
