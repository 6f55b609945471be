"""One method's answers on some test rows, and the figures of Wang, Chen, Chen and Yang for them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import roc_auc_score

from hedgerow.conformal.pvalues import Alpha, best_labels, class_alphas
from hedgerow.core.errors import require
from hedgerow.core.settings import class_position
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.estimators.prediction import Prediction
from hedgerow.metrics.sets import misses
from hedgerow.tables.labels import label_codes


@dataclass(frozen=True)
class Trial:
    """One method's answers on some test rows, beside their labels. Make one with ``Trial.of``.

    Attributes
    ----------
    prediction : Prediction
        The answers.
    truth : ndarray of int, of shape (rows,)
        Each row's class number.
    weights : ndarray of shape (rows,)
        The number of test rows that each stands for.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Trial, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> trial = Trial.of(model.assess(X[400:]), y[400:])
    >>> list(trial.error_figures())
    ['error', 'error_0', 'error_1', 'error_2']
    """

    prediction: Prediction
    truth: Ints
    weights: Floats

    @classmethod
    def of(cls, prediction: Prediction, y: Any) -> Self:
        """The result of ``model.assess(X)`` beside the labels of ``X``."""
        truth = label_codes(prediction.classes, y)
        require(len(truth) == len(prediction.p), f"there are {len(prediction.p)} predictions and {len(truth)} labels")
        return cls(prediction, truth, np.ones(len(truth)))

    def at(self, alpha: Alpha) -> Self:
        """The same p-values, cut into sets at another level."""
        return replace(self, prediction=replace(self.prediction, alphas=class_alphas(alpha, self.prediction.classes)))

    @property
    def missed(self) -> Bools:
        """The rows whose set lacks their label."""
        return misses(self.truth, self.prediction.sets)

    def cumulative_errors(self) -> Ints:
        """For each row, the misses up to and including it. A valid method's count rises with a slope of alpha."""
        return np.cumsum(self.missed)

    def column(self, label: Any) -> int:
        return class_position(label, self.prediction.classes)

    def share(self, event: Bools, among: Bools | None = None) -> float:
        """The weighted share of ``event`` among some rows, by default all. It is NaN if there are none."""
        weights = self.weights if among is None else self.weights * among
        return float(weights[event].sum() / weights.sum()) if weights.any() else np.nan

    def error_figures(self) -> dict[str, float]:
        """The share of sets that lack the true label: ``error`` over all rows, and ``error_<label>`` in each class."""
        missed, classes = self.missed, self.prediction.classes
        each = {f"error_{label}": self.share(missed, self.truth == place) for place, label in enumerate(classes)}
        return {"error": self.share(missed)} | each


def is_favourite(trial: Trial) -> Bools:
    """For each row, whether its set holds the true label and no other."""
    return np.asarray(~trial.missed & (trial.prediction.sets.sum(axis=1) == 1))


def favourite_rate(trial: Trial) -> float:
    return trial.share(is_favourite(trial))


def forced_figures(trial: Trial, positive: Any) -> dict[str, float]:
    """How well the label with the largest p-value tells ``positive`` from the rest. No level enters them.

    ``F`` is the harmonic mean of ``recall`` and ``precision``, and ``G-mean`` the geometric mean of recall and
    specificity. ``AUC`` is the area under the ROC curve through that one point, which is their plain mean and what
    the paper's table holds. ``rank AUC`` is the area when rows are ranked by the positive p-value's lead.
    """
    column = trial.column(positive)
    is_positive = trial.truth == column
    called_positive = best_labels(trial.prediction.p, trial.prediction.scores) == column
    recall, specificity = trial.share(called_positive, is_positive), trial.share(~called_positive, ~is_positive)
    # F = 2 J / (1 + J) for the Jaccard index J, which is defined even if no row is called positive.
    jaccard = trial.share(is_positive & called_positive, is_positive | called_positive)
    return {
        "recall": recall,
        "precision": trial.share(is_positive, called_positive),
        "F": 2 * jaccard / (1 + jaccard),
        "G-mean": float(np.sqrt(recall * specificity)),
        "AUC": (recall + specificity) / 2,
        "rank AUC": _rank_auc(trial, column),
    }


def _rank_auc(trial: Trial, column: int) -> float:
    is_positive, p = trial.truth == column, trial.prediction.p
    if is_positive.all() or not is_positive.any():
        return np.nan
    lead = p[:, column] - np.delete(p, column, axis=1).max(axis=1)
    # As in the forced prediction, the smaller score breaks a tie.
    keys = np.column_stack([lead, -trial.prediction.scores[:, column]])
    ranks = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    return float(roc_auc_score(is_positive, ranks, sample_weight=trial.weights))
