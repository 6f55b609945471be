"""Generated tables with a rare class, and the share of each class that a model misses."""

import numpy as np
import pandas as pd

from hedgerow import ConformalForestClassifier


def rare_events(rows, seed, share=0.12, columns=5):
    random = np.random.default_rng(seed)
    y = (random.random(rows) < share).astype(int)
    X = random.normal(size=(rows, columns))
    X[:, :2] += 1.2 * y[:, None]
    return X, y


def customers(count, seed, sizes=5, first=0, spread=0.3):
    """A frame whose rows are alike within a ``customer``, shuffled, and its labels."""
    random = np.random.default_rng(seed)
    X, y = rare_events(count, random, 0.3, 4)
    owners = random.permutation(np.arange(count).repeat(sizes))
    frame = pd.DataFrame(X[owners] + random.normal(0, spread, (len(owners), 4)), columns=list("abcd"))
    return frame.assign(customer=[f"c{first + owner}" for owner in owners]), y[owners]


def default(seed=0, **settings):
    return ConformalForestClassifier(n_jobs=1, random_state=seed, **settings)


def missed(model, X, y):
    """The share of each class whose set lacks its label."""
    absent = ~model.predict_set(X)[np.arange(len(y)), y]
    return np.bincount(y, absent) / np.bincount(y)


def counted(model):
    return [promise.calibration_rows for promise in model.guarantees_.values()]
