"""Favourite and forced predictions, and the figures by which Wang, Chen, Chen and Yang judge them."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from hedgerow.analysis.trial import Trial
from hedgerow.core.pvalues import best_labels
from hedgerow.core.types import Bools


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
