"""Choose the rows most worth labelling, and calibrate a model afresh once it has learnt from them."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow.analysis.wanted import assessed
from hedgerow.core.settings import whole_number
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Ints
from hedgerow.estimators.conformal import as_model
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.set_model import as_classifier


def least_credible(prediction: Prediction, count: int) -> Ints:
    """The positions of the ``count`` rows whose largest p-value is smallest. The stranger score breaks a tie."""
    credibility = prediction.p.max(axis=1)
    low = np.arange(len(credibility))
    if count < len(low):
        low = np.flatnonzero(credibility <= np.partition(credibility, count)[count])
    return low[np.lexsort((-prediction.scores[low].min(axis=1), credibility[low]))[:count]]


def suggest(model: Any, X: Any, count: int = 100) -> Ints:
    """The positions of the rows of ``X`` that fit every class worst, the worst first.

    These rows are not a random sample. Their labels may grow a forest but must never calibrate one, and ``fit``
    calibrates on all that it is given. So after fitting on them, ``recalibrate`` on rows that were drawn at random.

    Parameters
    ----------
    model : ConformalForestClassifier
        A fitted model, or a pipeline or search that ends in one.
    X : table
        A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
    count : int, default=100
        The most rows to list.

    Returns
    -------
    ndarray of int
        Positions in ``X``, from 0.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform, suggest
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> suggest(model, X[400:], count=10).shape
    (10,)
    """
    return least_credible(assessed(as_classifier(model, by_rows=True), X), whole_number("count", count))


def recalibrate(model: Any, X: Any, y: Any, groups: Any = None, *, review_chance: Any = None) -> Any:
    """A copy of ``model`` with the same forest, calibrated on these rows alone. Of several folds, it keeps the first.

    The rows must be new to the model and drawn like future rows. What the forest was grown on no longer matters to
    the bound, so this repairs it after drift, and after training on rows that were picked.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
        A fitted model, or a pipeline or search that ends in one.
    X : table
        A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
    y : array-like of shape (rows,)
        Each row's true label or value.
    groups : array-like of shape (rows,), optional
        Rows that share a value, such as those of one customer, count as one.
    review_chance : float or array-like of shape (rows,), optional
        Each row's chance of getting a label, if only some rows got one. ``triage`` records it.

    Returns
    -------
    ConformalForestClassifier or ConformalForestRegressor
        The copy, at the end of a pipeline if ``model`` was.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform, recalibrate
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> fresh = recalibrate(model, X[400:], y[400:])
    >>> fresh.guarantees_[0].scheme
    'split'
    """
    inner = as_model(model)
    sample = inner.fitted_.sample(X, y, groups, review_chance)
    fitted = inner.fitted_.calibrated_on(sample, True, inner.alphas(), count_threads(inner.n_jobs))
    fresh = copy(inner).set_fitted(replace(fitted, steps=None))
    fresh.metadata = inner.metadata
    fresh.note_shortfalls()
    if not fitted.steps:
        return fresh
    from sklearn.pipeline import make_pipeline

    return make_pipeline(*fitted.steps, fresh)
