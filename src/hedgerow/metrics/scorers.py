"""Scorers with which ``GridSearchCV`` and ``cross_val_score`` prefer informative sets and intervals.

Every valid model keeps its error bound, so errors cannot rank models; what differs is how much the sets say. As
scikit-learn expects, greater is better, so each scorer returns minus its metric.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from hedgerow.conformal.pvalues import Alpha
from hedgerow.core.settings import class_position
from hedgerow.core.types import Ints
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.set_model import SetModel, as_classifier
from hedgerow.metrics.evaluation import rarest_class
from hedgerow.metrics.intervals import interval_score
from hedgerow.metrics.regression import as_regressor
from hedgerow.metrics.sets import class_averaged_set_size, false_alarms, observed_fuzziness
from hedgerow.tables.labels import label_codes

Scorer: TypeAlias = Callable[[Any, Any, Any], float]


def set_size_scorer(alpha: Alpha | None = None) -> Scorer:
    """Minus the class-averaged set size at ``alpha``, by default the model's own.

    Parameters
    ----------
    alpha : float or mapping, optional
        The share of each class that sets may miss, or ``{label: share}``. By default, the model's own.

    Returns
    -------
    callable
        A ``scoring`` for scikit-learn's searches and ``cross_val_score``.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> from hedgerow.metrics import set_size_scorer
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> set_size_scorer()(model, X[400:], y[400:]) < 0
    True
    """
    return partial(_set_size, alpha=alpha)


def false_alarm_scorer(alpha: Alpha | None = None, label: Any = None) -> Scorer:
    """Minus the share of other classes' rows whose set holds ``label``, by default the rarest in training.

    Parameters
    ----------
    alpha : float or mapping, optional
        The share of each class that sets may miss, or ``{label: share}``. By default, the model's own.
    label : label, optional
        The class whose false alarms count.

    Returns
    -------
    callable
        A ``scoring`` for scikit-learn's searches and ``cross_val_score``.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> from hedgerow.metrics import false_alarm_scorer
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> false_alarm_scorer()(model, X[400:], y[400:]) < 0
    True
    """
    return partial(_false_alarms, alpha=alpha, label=label)


def fuzziness_scorer() -> Scorer:
    """Minus the observed fuzziness, which needs no alpha and so varies less from fold to fold.

    Returns
    -------
    callable
        A ``scoring`` for scikit-learn's searches and ``cross_val_score``.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> from hedgerow.metrics import fuzziness_scorer
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> fuzziness_scorer()(model, X[400:], y[400:]) < 0
    True
    """
    return _fuzziness


def interval_scorer(alpha: float | None = None) -> Scorer:
    """Minus a regressor's interval score: the mean width, plus a penalty for the distance of each miss.

    Parameters
    ----------
    alpha : float, optional
        The share of the values that intervals may miss. By default, the model's own.

    Returns
    -------
    callable
        A ``scoring`` for scikit-learn's searches and ``cross_val_score``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from hedgerow import ConformalForestRegressor
    >>> from hedgerow.metrics import interval_scorer
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalForestRegressor(random_state=0).fit(X[:300], y[:300])
    >>> interval_scorer()(model, X[300:], y[300:]) < 0
    True
    """
    return partial(_interval_score, alpha=alpha)


def _interval_score(estimator: Any, X: Any, y: Any, alpha: float | None) -> float:
    model = as_regressor(estimator)
    intervals, values = model.assess_rows(model.fitted_.rows(X), alpha), model.fitted_.targets(y)
    return -interval_score(values, intervals.bounds, intervals.alpha)


def _set_size(estimator: Any, X: Any, y: Any, alpha: Alpha | None) -> float:
    _, prediction, codes = _assess(estimator, X, y, alpha)
    return -class_averaged_set_size(codes, prediction.sets)


def _false_alarms(estimator: Any, X: Any, y: Any, alpha: Alpha | None, label: Any) -> float:
    model, prediction, codes = _assess(estimator, X, y, alpha)
    column = rarest_class(model) if label is None else class_position(label, model.classes_)
    return -float(false_alarms(codes, prediction.sets)[column])


def _fuzziness(estimator: Any, X: Any, y: Any) -> float:
    _, prediction, codes = _assess(estimator, X, y, None)
    return -observed_fuzziness(codes, prediction.p)


def _assess(estimator: Any, X: Any, y: Any, alpha: Alpha | None) -> tuple[SetModel, Prediction, Ints]:
    model = as_classifier(estimator)
    return model, model.assess_rows(model.fitted_.rows(X), alpha), label_codes(model.classes_, y)
