"""Choose the rows most worth labelling, and calibrate a model afresh once it has learnt from them."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from hedgerow.analysis.wanted import assessed
from hedgerow.conformal.guarantees import note_shortfalls
from hedgerow.core.settings import whole_number
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Ints
from hedgerow.estimators.classifier import as_classifier
from hedgerow.estimators.prediction import Prediction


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
    """
    return least_credible(assessed(as_classifier(model, by_rows=True), X), whole_number("count", count))


def recalibrate(model: Any, X: Any, y: Any, groups: Any = None, *, review_chance: Any = None) -> Any:
    """A copy of ``model`` with the same forest, calibrated on these rows alone. Of several folds, it keeps the first.

    The rows must be new to the model and drawn like future rows. What the forest was grown on no longer matters to
    the bound, so this repairs it after drift, and after training on rows that were picked.
    """
    inner = as_classifier(model)
    sample = inner.fitted_.sample(X, y, groups, review_chance)
    fitted = inner.fitted_.calibrated_on(sample, True, inner.alphas(), count_threads(inner.n_jobs))
    fresh = copy(inner).set_fitted(replace(fitted, steps=None))
    fresh.metadata = inner.metadata
    note_shortfalls(fresh.guarantees_, fresh.smoothing)
    return make_pipeline(*fitted.steps, fresh) if fitted.steps else fresh
