"""A regressor's intervals on rows with known values, beside what it promised."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.types import Floats, Ints
from hedgerow.estimators.conformal import as_model
from hedgerow.estimators.interval_model import IntervalModel
from hedgerow.estimators.prediction import Intervals
from hedgerow.metrics.intervals import Widths, outside
from hedgerow.metrics.rates import ErrorRate, Judge, Judged, counted_rows
from hedgerow.metrics.sets import weighted_mean
from hedgerow.metrics.verdicts import Verdict

_PARTS = 5


@dataclass(frozen=True)
class IntervalResult(ErrorRate):
    """The ``ErrorRate`` of some rows' intervals, and their width.

    Attributes
    ----------
    below, above : float
        The parts of ``error`` that lie below the interval, and above it.
    mean_width, interval_score : float
        The means over the finite intervals. See the function ``interval_score``.
    median_width : float
        The median over all of them.
    infinite : float
        The share of intervals that are infinite.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from hedgerow import ConformalForestRegressor, evaluate
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalForestRegressor(random_state=0).fit(X[:300], y[:300])
    >>> own = evaluate(model, X[300:], y[300:]).overall
    >>> own.interval_score >= own.mean_width
    True
    """

    below: float
    above: float
    mean_width: float
    median_width: float
    interval_score: float
    infinite: float


@dataclass(frozen=True)
class IntervalEvaluation(Judged):
    """A regressor's intervals on rows with known values, beside what it promised: the result of ``evaluate``.

    Attributes
    ----------
    overall : IntervalResult
        The share of values outside their interval, its verdict, and the widths.
    by_width : list of IntervalResult
        The same in each fifth of the rows, from the narrowest intervals to the widest. Equally wide ones stay together,
        so there may be fewer. Nothing is promised for them.
    mean_absolute_error, root_mean_squared_error, r2 : float
        How good the point prediction is. ``r2`` is the share of the variance that it explains.
    segments : dict of str to IntervalResult
        The result within each segment.
    weight : str or None
        The column of whose total the errors are shares.
    grouped : bool
        Whether the errors are means over groups.
    estimate : bool
        Whether the model only aims at alpha. Its misses are then never "broken".

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from hedgerow import ConformalForestRegressor, evaluate
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalForestRegressor(random_state=0).fit(X[:300], y[:300])
    >>> result = evaluate(model, X[300:], y[300:])
    >>> result.overall.rows, len(result.by_width), result.failed
    (142, 5, False)
    """

    overall: IntervalResult
    by_width: list[IntervalResult]
    mean_absolute_error: float
    root_mean_squared_error: float
    r2: float
    segments: dict[str, IntervalResult] = field(default_factory=dict)
    weight: str | None = None
    grouped: bool = False
    estimate: bool = False

    @classmethod
    def of(cls, model: Any, intervals: Intervals, y: Any, groups: Any = None, review_chance: Any = None) -> Self:
        """Evaluate intervals that ``model`` has already given. Rows whose value is blank are left out."""
        model = as_regressor(model)
        require(intervals.side == "both", "only intervals with two sides can be evaluated")
        values = model.fitted_.targets(y)
        known = ~np.isnan(values)
        units, weights = counted_rows(len(intervals.prediction), known, groups, review_chance)
        intervals, values = intervals.take(known), values[known]
        bounds, promises = intervals.bounds, list(model.guarantees(intervals.alpha).values())
        below, above = outside(values, bounds)
        missed, codes = below | above, np.zeros(len(values), np.int64)
        judge = Judge(
            model.fitted_, promises, codes, missed, missed, intervals.segments, intervals.amounts, units, weights
        )

        def result(rows: Ints, promised: bool, segment: int | None = None) -> IntervalResult:
            return IntervalResult(
                **vars(judge.rate(rows, [0], promised, segment)),
                below=judge.share(rows, below),
                above=judge.share(rows, above),
                **Widths.of(values[rows], bounds[rows], intervals.alpha, judge.weights[rows])._asdict(),
            )

        return cls(
            result(np.arange(len(values)), True),
            [result(rows, False) for rows in fifths(bounds[:, 1] - bounds[:, 0])],
            *_point_errors(values, intervals.prediction, weights),
            {name: result(rows, True, at) for at, (name, rows) in enumerate(judge.segments.items())},
            model.fitted_.weight,
            groups is not None,
            promises[0].estimate,
        )

    @property
    def verdicts(self) -> set[Verdict]:
        """Every verdict that was given, on all rows or on a segment."""
        return {own.verdict for own in (self.overall, *self.segments.values())}


def as_regressor(estimator: Any) -> IntervalModel:
    """``as_model`` for a figure that has a meaning only for a quantity."""
    model = as_model(estimator)
    if not isinstance(model, IntervalModel):
        raise HedgerowError("This is for a quantity, and the model is a classifier: it predicts classes.")
    return model


def fifths(sizes: Floats) -> list[Ints]:
    """The positions of the smallest fifth of ``sizes``, of the next, and so on. Equal ones go where their middle is."""
    # Widths that differ only by rounding are equal.
    sizes = (sizes / (sizes[np.isfinite(sizes)].max(initial=0) or 1)).astype(np.float32)
    ordered = np.sort(sizes)
    parts = (ordered.searchsorted(sizes) + ordered.searchsorted(sizes, "right")) * _PARTS // (2 * len(sizes))
    return [np.flatnonzero(parts == part) for part in np.unique(parts)]


def _point_errors(values: Floats, predictions: Floats, weights: Floats | None) -> tuple[float, float, float]:
    errors, deviations = np.abs(values - predictions), np.abs(values - weighted_mean(values, weights))
    # Scaled, so that the squares of huge values do not overflow.
    unit = max(errors.max(), deviations.max()) or 1
    squared, variance = (weighted_mean(np.square(each / unit), weights) for each in (errors, deviations))
    r2 = 1 - squared / variance if variance and np.ptp(values) else math.nan
    return weighted_mean(errors, weights), float(unit * math.sqrt(squared)), r2
