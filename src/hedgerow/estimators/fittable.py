"""The ``fit`` of both conformal estimators."""

from typing import Any, ClassVar, Self

from hedgerow.estimators.fitting import Extras, fit_table
from hedgerow.estimators.learners import Task
from hedgerow.estimators.scikit import TableEstimator


class ConformalEstimator(TableEstimator):
    """A subclass names its ``_task``."""

    _task: ClassVar[type[Task]]

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        *,
        review_chance: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Grow the forest and calibrate it.

        Parameters
        ----------
        X : table
            A pandas, polars or pyarrow frame, an array, a dict of columns or a sparse matrix. Text, dates and gaps are
            fine.
        y : array-like of shape (rows,)
            Each row's true label or value.
        groups : array-like of shape (rows,), optional
            Rows that share a value stay on one side of every split, fold and bag.
        sample_weight : array-like of shape (rows,), optional
            Weights for growing, as in scikit-learn. They change no promise; ``weight`` does.
        review_chance : float or array-like of shape (rows,), optional
            Each row's chance of getting a label, if only some rows got one. ``triage`` records it.
        **fit_params : dict
            Passed to the ``fit`` of another library's model.

        Returns
        -------
        self
        """
        extras = Extras(groups, sample_weight, review_chance, fit_params)
        self.set_fitted(fit_table(self, self._task, X, y, extras)).metadata = {}
        self.note_shortfalls()
        return self
