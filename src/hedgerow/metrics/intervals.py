"""How often intervals miss, and how wide they are. ``bounds`` is (rows, 2), as ``predict_interval`` gives it."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.settings import check_level
from hedgerow.core.types import Bools, Floats
from hedgerow.metrics.sets import weighted_mean


def outside(y: Floats, bounds: Floats) -> tuple[Bools, Bools]:
    """For each row, whether its value is below its interval, and whether it is above. An end is inside."""
    below = y < bounds[:, 0]
    return below, (y > bounds[:, 1]) & ~below


def interval_score(y: Any, bounds: Any, alpha: float, weights: Floats | None = None) -> float:
    """The mean of an interval's width plus 2 / alpha times the distance by which it misses. Smaller is better.

    It is the score of Winkler (1972). Unlike the width, it cannot be improved by giving up on hard rows.

    Parameters
    ----------
    y : array-like of shape (rows,)
        Each row's true value.
    bounds : array-like of shape (rows, 2)
        The result of ``predict_interval``.
    alpha : float
        The level of those intervals.
    weights : ndarray of shape (rows,), optional
        How many rows each one stands for.

    Returns
    -------
    float
        In the unit of the values. It is infinite if any interval is.

    Examples
    --------
    >>> from hedgerow.metrics import interval_score
    >>> interval_score([1, 5], [[0, 2], [0, 4]], alpha=0.1)
    13.0
    """
    y, bounds = np.asarray(y, np.float64), np.asarray(bounds, np.float64)
    require(y.ndim == 1 and bounds.shape == (len(y), 2), f"values of {y.shape} do not match bounds of {bounds.shape}")
    require(np.isfinite(y).all(), "every row needs a finite value")
    lower, upper = bounds.T
    distance = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return weighted_mean(upper - lower + 2 / check_level(alpha) * distance, weights)


class Widths(NamedTuple):
    """What some intervals cost. The mean and the score are of the finite ones, and NaN if there are none."""

    mean_width: float
    median_width: float
    interval_score: float
    infinite: float

    @classmethod
    def of(cls, y: Floats, bounds: Floats, alpha: float, weights: Floats | None = None) -> Self:
        if not len(y):
            return cls(*[math.nan] * 4)
        widths, weights = bounds[:, 1] - bounds[:, 0], np.ones(len(y)) if weights is None else weights
        finite, order = np.isfinite(widths), widths.argsort()
        reached = weights[order].cumsum()
        middle = [reached.searchsorted(reached[-1] / 2, "left"), reached.searchsorted(reached[-1] / 2, "right")]
        return cls(
            weighted_mean(widths[finite], weights[finite]),
            float(widths[order[middle]].mean()),
            interval_score(y[finite], bounds[finite], alpha, weights[finite]),
            weighted_mean(~finite, weights),
        )
