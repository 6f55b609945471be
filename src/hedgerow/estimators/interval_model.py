"""All that a fitted regressor can be asked. It needs no scikit-learn."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from hedgerow.conformal.guarantees import Guarantee, note_shortfalls
from hedgerow.conformal.intervals import SIDES
from hedgerow.conformal.schemes.base import Scheme
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.rows import Rows
from hedgerow.core.settings import check_level, choice
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Floats
from hedgerow.encoding.frames import frame_like
from hedgerow.estimators.conformal import ConformalModel
from hedgerow.estimators.fitted_regressor import FittedRegressor
from hedgerow.estimators.prediction import Intervals


class IntervalModel(ConformalModel[FittedRegressor]):
    """``ConformalForestRegressor`` without ``fit``, which describes the settings."""

    known_as = "ConformalForestRegressor"

    def __init__(
        self,
        forest: Any = None,
        measure: str = "scaled",
        calibration: str | Scheme = "auto",
        alpha: float = 0.1,
        n_jobs: int | None = -1,
        random_state: Any = None,
        *,
        segments: str | int | Sequence[str | int] | None = None,
        weight: str | int | None = None,
        groups: str | int | None = None,
        time: str | int | Literal[False] | None = None,
        preprocess: Any = None,
        delta: float | None = None,
        holdout: float | None = None,
        folds: int = 5,
        check_feed: bool = True,
    ) -> None:
        self.forest = forest
        self.measure = measure
        self.calibration = calibration
        self.alpha = alpha
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.segments = segments
        self.weight = weight
        self.groups = groups
        self.time = time
        self.preprocess = preprocess
        self.delta = delta
        self.holdout = holdout
        self.folds = folds
        self.check_feed = check_feed

    @property
    def guarantee_(self) -> Guarantee:
        return self.guarantee()

    def guarantee(self, alpha: float | None = None) -> Guarantee:
        """What is promised at level ``alpha``, for two sides or for one.

        Parameters
        ----------
        alpha : float, optional
            The share of the values that intervals may miss. By default, the model's own.

        Returns
        -------
        Guarantee
        """
        return next(iter(self.guarantees(alpha).values()))

    def alphas(self, alpha: Any = None) -> Floats:
        """The level, as the one entry of an array: all rows are of one class."""
        self._require_fitted()
        return np.array([self._level(alpha)])

    def predict(self, X: Any) -> Floats:
        """The expected value of each row. It carries no bound: only intervals do.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.fitted_.predictions(self.fitted_.rows(X), count_threads(self.n_jobs))

    def predict_interval(self, X: Any, alpha: float | None = None, side: str = "both") -> Floats:
        """The lowest and the highest value that cannot be ruled out for each row.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        alpha : float, optional
            The share of the values that intervals may miss. By default, the model's own.
        side : "both", "lower" or "upper", default="both"
            One side spends all of alpha on that bound, and leaves the other infinite.

        Returns
        -------
        ndarray of shape (rows, 2)
            Both ends belong to the interval.
        """
        return self.assess_rows(self.fitted_.rows(X), alpha, side).bounds

    def predict_quantile(self, X: Any, q: float | Sequence[float]) -> Floats:
        """Quantiles of each row's predictive distribution.

        From the median on, each is an upper bound with alpha = 1 - q; below it, a lower bound with alpha = q. They
        count rows whatever the ``weight``, and ignore ``delta``.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        q : float or list of float
            Levels above 0 and below 1.

        Returns
        -------
        ndarray of shape (rows,), or (rows, levels) for a list
        """
        levels = [check_level(level, "q") for level in np.atleast_1d(np.array(q, object)).tolist()]
        require(levels, "q is empty: give at least one level")
        found = self.fitted_.quantiles(self.fitted_.rows(X), levels, count_threads(self.n_jobs))
        return found if np.ndim(q) else found[:, 0]

    def predict_cdf(self, X: Any, value: Any) -> Floats:
        """The chance that each row's target is at most ``value``. One minus it is the chance of exceeding it.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        value : float, or array-like of shape (rows,), (rows, k) or (1, k)
            One limit for all rows, one for each row, or several.

        Returns
        -------
        ndarray of shape (rows,), or (rows, k)
        """
        rows = self.fitted_.rows(X)
        found = self.fitted_.cdf(rows, _for_each_row(value, len(rows)), count_threads(self.n_jobs))
        return found if np.ndim(value) == 2 else found[:, 0]

    def predict_p(self, X: Any, value: Any, side: str = "both") -> Floats:
        """The p-value of a value for each row. Intervals hold the values whose p-value is above alpha.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        value : float or array-like of shape (rows,)
            One value for all rows, or one for each.
        side : "both", "lower" or "upper", default="both"
            Which values are strange: far ones, low ones or high ones.

        Returns
        -------
        ndarray of shape (rows,)
        """
        rows, side = self.fitted_.rows(X), choice("side", side, SIDES)
        values = _for_each_row(value, len(rows))
        require(values.shape[1] == 1, "value must be one number, or one for each row")
        return self.fitted_.p_values(rows, values[:, 0], side, self._delta(), count_threads(self.n_jobs))

    def predict_frame(self, X: Any, alpha: float | None = None, side: str = "both") -> Any:
        """All results for each row, as a table.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        alpha : float, optional
            The share of the values that intervals may miss. By default, the model's own.
        side : "both", "lower" or "upper", default="both"
            One side spends all of alpha on that bound, and leaves the other infinite.

        Returns
        -------
        frame
            Of the kind of ``X``, with prediction, lower, upper and novelty.
        """
        return frame_like(X, self.assess(X, alpha, side).columns())

    def assess(self, X: Any, alpha: float | None = None, side: str = "both") -> Intervals:
        """Predictions, bounds and spreads from one pass over the rows.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        alpha : float, optional
            The share of the values that intervals may miss. By default, the model's own.
        side : "both", "lower" or "upper", default="both"
            One side spends all of alpha on that bound, and leaves the other infinite.

        Returns
        -------
        Intervals
        """
        rows = self.fitted_.rows(X)
        return self.with_novelty(self.assess_rows(rows, alpha, side), rows)

    def assess_rows(self, rows: Rows, alpha: float | None = None, side: str = "both") -> Intervals:
        """The same without novelty, for rows that ``fitted_.rows`` has already encoded."""
        level, side = self._level(alpha), choice("side", side, SIDES)
        return self.fitted_.assess(rows, level, side, self._delta(), count_threads(self.n_jobs))

    def _level(self, alpha: Any) -> float:
        return check_level(self.alpha if alpha is None else alpha)

    def note_shortfalls(self) -> None:
        note_shortfalls(self.guarantees(), False, "The model", "every interval is infinite")


def _for_each_row(value: Any, rows: int) -> Floats:
    """A number, a column or a table of them, as (rows, columns)."""
    try:
        values = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        raise HedgerowError("value must hold numbers") from None
    values = values.reshape(-1, 1) if values.ndim < 2 else values
    fits = values.ndim == 2 and len(values) in (1, rows) and values.shape[1]
    require(fits, f"value has the shape {np.shape(value)} and X has {rows} rows: give one number, or one for each row")
    require(not np.isnan(values).any(), "value must not be missing (NaN)")
    return np.broadcast_to(values, (rows, values.shape[1]))
