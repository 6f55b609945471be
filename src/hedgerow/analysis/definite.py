"""Definite predictions, and the figures by which Bhattacharyya judges them."""

from numbers import Real
from typing import Any

import numpy as np

from hedgerow.analysis.trial import Trial
from hedgerow.core.errors import require
from hedgerow.core.types import Bools
from hedgerow.estimators.prediction import Prediction


def check_credibility(credibility: Any) -> None:
    valid = isinstance(credibility, Real) and 0 <= float(credibility) < 1
    require(valid, f"credibility={credibility!r} is not allowed: give a share from 0 to below 1, such as 0.05")


def is_definite(prediction: Prediction, credibility: float = 0.05) -> Bools:
    """For each row, whether its set holds exactly one label and that label's p-value is above ``credibility``.

    Parameters
    ----------
    prediction : Prediction
        The result of ``model.assess``.
    credibility : float, default=0.05
        The p-value that the one label has to exceed.

    Returns
    -------
    ndarray of bool, of shape (rows,)

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, is_definite, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> is_definite(model.assess(X[400:])).shape
    (200,)
    """
    check_credibility(credibility)
    sets = prediction.sets
    return np.asarray((sets.sum(axis=1) == 1) & (sets & (prediction.p > credibility)).any(axis=1))


def definite_figures(trial: Trial, positive: Any, credibility: float = 0.05) -> dict[str, float]:
    """How often a set holds exactly one credible label, and how often that label is right.

    Over all rows: ``single`` are definite, ``err`` are definite and wrong, and ``corr+`` and ``corr-`` are the definite
    and right shares of the positive and the negative rows.

    Over definite rows: ``acc`` are right; ``tpr`` of the positive rows are called positive and ``tnr`` of the negative
    rows negative; ``prec`` of those called positive are so, and ``tna`` of those called negative.

    Parameters
    ----------
    trial : Trial
        A method's answers beside the true labels.
    positive : label
        The class of interest. Every other class is negative.
    credibility : float, default=0.05
        The p-value that the one label has to exceed.

    Returns
    -------
    dict of str to float
        Shares from 0 to 1, or NaN where there is no row to count.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Trial, definite_figures, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> trial = Trial.of(model.assess(X[400:]), y[400:])
    >>> definite_figures(trial, positive=0)["acc"] > 0.8
    True
    """
    definite, called = is_definite(trial.prediction, credibility), trial.prediction.sets.argmax(axis=1)
    right, column = called == trial.truth, trial.column(positive)
    is_positive, called_positive = trial.truth == column, called == column
    return {
        "single": trial.share(definite),
        "corr+": trial.share(definite & right, is_positive),
        "corr-": trial.share(definite & right, ~is_positive),
        "err": trial.share(definite & ~right),
        "acc": trial.share(right, definite),
        "tpr": trial.share(called_positive, definite & is_positive),
        "tnr": trial.share(~called_positive, definite & ~is_positive),
        "prec": trial.share(is_positive, definite & called_positive),
        "tna": trial.share(~is_positive, definite & ~called_positive),
    }
