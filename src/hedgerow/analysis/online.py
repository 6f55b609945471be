"""The online protocol: predict a row, learn its label, go on."""

from copy import copy
from typing import Any

import numpy as np

from hedgerow.analysis.trial import Trial
from hedgerow.conformal.pvalues import Alpha
from hedgerow.core.errors import collected_notes, note, require
from hedgerow.core.progress import track
from hedgerow.encoding.frames import count_rows, take_rows
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.set_model import as_classifier
from hedgerow.tables.labels import label_codes


@collected_notes(note)
def predict_online(model: Any, X: Any, y: Any, alpha: Alpha | None = None) -> Trial:
    """Predict the rows in order, each with the labels of all before it. ``model`` itself learns nothing.

    Transductive and local models grow their forests on the rows learnt; the other schemes only calibrate on them.

    Parameters
    ----------
    model : ConformalForestClassifier
        A fitted model, or a pipeline or search that ends in one.
    X : table
        A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
    y : array-like of shape (rows,)
        Each row's true label.
    alpha : float or mapping, optional
        The share of each class that sets may miss, or ``{label: share}``. By default, the model's own.

    Returns
    -------
    Trial
        Each row's answer beside its label.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform, predict_online
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> predict_online(model, X[400:420], y[400:420]).cumulative_errors().shape
    (20,)
    """
    model = as_classifier(model, by_rows=True)
    alphas = model.alphas(alpha)
    require(not model.fitted_.grouped, "the online protocol learns row by row, so it cannot keep groups apart")
    truth = label_codes(model.classes_, y)
    require_same_length(count_rows(X), y=truth)
    model.fitted_.rows(X)  # Whatever is wrong or new in the table is said now, and of all its rows.
    # add_calibration replaces the model's parts and never changes them, so a shallow copy is enough.
    learner = copy(model)
    p, scores = np.empty((2, len(truth), len(model.classes_)))
    for place in track(range(len(truth)), len(truth), "Predicting online"):
        row = take_rows(X, [place])
        answer = learner.assess_rows(learner.fitted_.rows(row))
        p[place], scores[place] = answer.p[0], answer.scores[0]
        learner.add_calibration(row, model.classes_[truth[[place]]])
    return Trial(Prediction(model.classes_, p, scores, alphas), truth, np.ones(len(truth)))
