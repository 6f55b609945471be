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
    """For each row, whether its set holds exactly one label and that label's p-value is above ``credibility``."""
    check_credibility(credibility)
    sets = prediction.sets
    return np.asarray((sets.sum(axis=1) == 1) & (sets & (prediction.p > credibility)).any(axis=1))


def definite_figures(trial: Trial, positive: Any, credibility: float = 0.05) -> dict[str, float]:
    """Shares from 0 to 1, or NaN where there is no row to count. Every class but ``positive`` is negative.

    Over all rows: ``single`` are definite, ``err`` are definite and wrong, and ``corr+`` and ``corr-`` are the
    definite and right shares of the positive and the negative rows.

    Over definite rows: ``acc`` are right; ``tpr`` of the positive rows are called positive and ``tnr`` of the negative
    rows negative; ``prec`` of those called positive are so, and ``tna`` of those called negative.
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
