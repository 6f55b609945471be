"""Measures that score a row from the calibration rows that share its leaves."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from hedgerow.conformal.measures.base import Population, ProximityMeasure
from hedgerow.core.errors import require
from hedgerow.core.settings import per_class
from hedgerow.core.types import Array, Floats, Ints


class KProx(ProximityMeasure):
    """A(i, not y) / A(i, y), where A(i, S) sums row i's ``k`` largest proximities to rows with a label in S.

    The score is infinite when A(i, y) is 0 (Bhattacharyya, section 3.2).

    Parameters
    ----------
    k : int, default=10
        The nearest rows that count, on each side.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, KProx, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(measure=KProx(k=5)).fit(X, y).predict_p(X[:2]).shape
    (2, 3)
    """

    name = "kProx"

    def __init__(self, k: int = 10) -> None:
        self.k = k


class RelProx(KProx):
    """kProx times m(y) / m(not y), where m(S) is the mean of A(j, label of j) over the rows with a label in S.

    The factor is 1 when either mean is 0. It evens out classes that are spread differently (Bhattacharyya, section
    3.2). Within a class it is constant, so with class pools the p-values are those of kProx.

    Parameters
    ----------
    k : int, default=10
        The nearest rows that count, on each side.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, RelProx, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(measure=RelProx(k=5)).fit(X, y).predict_p(X[:2]).shape
    (2, 3)
    """

    name = "relProx"

    def standardise(self, population: Population) -> tuple[Floats, Floats]:
        inside, sizes = population.same_totals(), population.sizes
        outside = inside.sum(axis=1, keepdims=True) - inside
        # m(not y) / m(y) = (outside / rows outside) / (inside / rows inside)
        top, bottom = outside * sizes, inside * (sizes.sum() - sizes)
        return np.zeros_like(top), np.divide(top, bottom, out=np.ones_like(top), where=(top > 0) & (bottom > 0))


class NumProx(ProximityMeasure):
    """1 minus the number of rows of the label whose proximity is above ``theta`` (Bhattacharyya, section 3.2).

    Parameters
    ----------
    theta : float, mapping or sequence, default=0.1
        The proximity above which a row counts: one number, one for each label, or a list in the order of ``classes_``.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, NumProx, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(measure=NumProx({0: 0.2})).fit(X, y).predict_p(X[:2]).shape
    (2, 3)
    """

    name = "numProx"
    contrast = False

    def __init__(self, theta: float | Mapping[Any, float] | Sequence[float] = 0.1) -> None:
        self.theta = theta

    def weights(self, shared: Ints, trees: float, classes: Array) -> Array:
        listed = isinstance(self.theta, list | tuple | np.ndarray)
        thetas = np.asarray(self.theta).tolist() if listed else per_class(self.theta, classes, 0.1)
        valid = len(thetas) == len(classes) and all(isinstance(t, Real) and 0 <= float(t) < 1 for t in thetas)
        require(valid, f"theta={self.theta!r} is not allowed: give a number from 0 to below 1, or one for each class")
        return np.asarray(shared / trees > np.array(thetas)[:, None])


class NumProxShare(NumProx):
    """1 - u(y) / sum of u, where u(c) is the share of class c's rows whose proximity is above ``theta``.

    The score is 1 when the sum is 0. It equals r / (1 + r) for the ratio r = (sum of the other u) / u(y), which is
    ranked in its place. Unlike the printed numProx, it does not favour the larger class.

    Parameters
    ----------
    theta : float, mapping or sequence, default=0.1
        The proximity above which a row counts: one number, one for each label, or a list in the order of ``classes_``.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, NumProxShare, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(measure=NumProxShare(0.2)).fit(X, y).predict_p(X[:2]).shape
    (2, 3)
    """

    name = "numProxShare"
    contrast = True
    per_capita = True


class Outlier(ProximityMeasure):
    """Breiman's outlier score: rows / sum of squared proximities to the label's class (infinite if that is 0).

    It is centred on the class median and divided by the class's median absolute deviation, or by 1 if that is 0. A
    class whose median is infinite is left as it is.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Outlier, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(measure=Outlier()).fit(X, y).predict_p(X[:2]).shape
    (2, 3)
    """

    name = "outlier"
    contrast = False

    def weights(self, shared: Ints, trees: float, classes: Array) -> Array:
        return shared**2

    def standardise(self, population: Population) -> tuple[Floats, Floats]:
        # A ratio is 1 / sum of squared counts, so Breiman's raw score of 1 is a ratio of ``unit``.
        unit = 1 / (population.sizes.sum() * population.trees**2)
        centres, scales = [], []
        for label, size in enumerate(population.sizes):
            ratios = population.ratios(label) if size else np.zeros((1, 1))
            median = _medians(ratios)
            centres.append(np.where(np.isfinite(median), median, 0))
            spread = _medians(np.abs(ratios - centres[-1][:, None]))
            scales.append(np.where(np.isfinite(spread) & (spread > 0), spread, unit))
        return np.column_stack(np.broadcast_arrays(*centres)), np.column_stack(np.broadcast_arrays(*scales))


def _medians(values: Floats) -> Floats:
    """Each row's median. One partition is several times faster than ``np.median``'s three."""
    middle = values.shape[1] // 2
    parted = np.partition(values, middle, axis=1)
    return parted[:, middle] if values.shape[1] % 2 else (parted[:, :middle].max(axis=1) + parted[:, middle]) / 2
