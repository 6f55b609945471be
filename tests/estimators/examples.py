"""Small generated tables, and quick models, that the estimator's tests share."""

import warnings

import numpy as np
import pandas as pd

from hedgerow import ConformalForestClassifier, HedgerowWarning, RandomForest


def blobs(sizes=(90, 40), seed=0, gap=1.0):
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(len(sizes)).repeat(sizes))
    return random.normal(size=(len(y), 3)) + gap * y[:, None], y


def claims(sizes=(90, 40), seed=0):
    """A frame with numbers, gaps, a category and duplicate rows, and labels as text."""
    X, y = blobs(sizes, seed)
    X[-6:], y[-3:] = X[:6], y[:3]
    table = pd.DataFrame({"amount paid": X[:, 0], "age": np.where(X[:, 1] > -0.8, X[:, 1].round(), np.nan)})
    table["city"] = np.array(["Oslo", "Paris", "Rome"])[np.digitize(X[:, 2], [0, 1])]
    return table, np.array(["ok", "fraud", "error", "other"])[y]


def small_model(**settings):
    return ConformalForestClassifier(**{"forest": RandomForest(12), "n_jobs": 1, "random_state": 0} | settings)


def fitted(X, y, groups=None, **settings):
    """A small model, fitted without the notes that small tables bring."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HedgerowWarning)
        return small_model(**settings).fit(X, y, groups)


def assert_well_formed(p, rows, classes):
    assert p.shape == (rows, classes)
    assert ((p > 0) & (p <= 1)).all()


# As in scikit-learn's own forests: bags are drawn from rows, so a weight of 2 is not the same draw as two rows.
REPEATS_DIFFER = {f"check_sample_weight_equivalence_on_{kind}_data": "bags are random" for kind in ("dense", "sparse")}
