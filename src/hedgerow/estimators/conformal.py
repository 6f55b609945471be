"""What the conformal classifier and regressor have in common."""

from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

from hedgerow.conformal.guarantees import Guarantee, check_delta
from hedgerow.conformal.pvalues import Alpha
from hedgerow.core.errors import require
from hedgerow.core.parts import resolved
from hedgerow.core.rows import Rows
from hedgerow.core.settings import Parameters, yes_or_no
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Floats
from hedgerow.encoding.values import is_from
from hedgerow.estimators.base import TableReader
from hedgerow.estimators.fitted import Fitted
from hedgerow.estimators.prediction import Intervals, Prediction
from hedgerow.tables.atomic import FilePath

State = TypeVar("State", bound=Fitted)
Answers = TypeVar("Answers", Prediction, Intervals)


class ConformalModel(TableReader, Parameters, Generic[State]):
    """A model that can be used, updated and saved. A subclass turns its fitted state into answers."""

    known_as: ClassVar[str]
    forest: Any
    measure: Any
    n_jobs: Any
    random_state: Any
    time: Any
    delta: Any
    check_feed: Any
    _fitted: State

    def add_calibration(self, X: Any, y: Any, groups: Any = None, *, review_chance: Any = None) -> Self:
        """Add newly labelled rows without regrowing.

        They must be drawn like future rows. Rows and groups that the model has seen are skipped, with a note.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        y : array-like of shape (rows,)
            Each row's true label or value.
        groups : array-like of shape (rows,), optional
            Rows that share a value, such as those of one customer, count as one.
        review_chance : float or array-like of shape (rows,), optional
            Each row's chance of getting a label, if only some rows got one. ``triage`` records it.

        Returns
        -------
        self
        """
        sample = self.fitted_.sample(X, y, groups, review_chance)
        return self.set_fitted(self.fitted_.calibrated_on(sample, False, self.alphas(), count_threads(self.n_jobs)))

    def predict_novelty(self, X: Any) -> Floats:
        """Each row's p-value for "this row is like the training rows". Of such rows, at most 1% get 0.01 or less.

        The promise needs rows like the training rows, so do not rely on the answer for one with a small value.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,)
        """
        fitted = replace(self.fitted_, checks_feed=False)  # Rows that break the feed are what this is asked about.
        found = fitted.novelty_p(fitted.rows(X), count_threads(self.n_jobs))
        require(
            found is not None,
            "This model cannot tell novel rows: it has only scores, dates, ids or sentences, or is from version 0.1.",
        )
        return cast(Floats, found)

    @property
    def feature_importances_(self) -> Floats:
        if self.fitted_.importances is None:
            raise AttributeError("feature_importances_ needs a model that keeps its forest, and was fitted since 0.2")
        return resolved(self.fitted_.importances).copy()

    def set_fitted(self, fitted: State) -> Self:
        """Take over a fitted state, such as a changed copy of ``fitted_``."""
        self._fitted, self.schema_, self.calibration_ = fitted, fitted.schema, fitted.calibration
        return self

    @property
    def fitted_(self) -> State:
        self._require_fitted()
        if self._fitted.checks_feed is not self.check_feed:
            self._fitted = replace(self._fitted, checks_feed=yes_or_no("check_feed", self.check_feed))
        return self._fitted

    @property
    def metadata(self) -> dict[str, str]:
        self._require_fitted()
        return self._metadata

    @metadata.setter
    def metadata(self, notes: dict[str, str]) -> None:
        self._require_fitted()
        self._metadata = dict(notes)

    def guarantees(self, alpha: Alpha | None = None) -> dict[Any, Guarantee]:
        """What is promised for each label at level ``alpha``, by default the model's own.

        Parameters
        ----------
        alpha : float or mapping, optional
            The share of each class that sets may miss, or ``{label: share}``. By default, the model's own.

        Returns
        -------
        dict of label to Guarantee
        """
        return self.fitted_.guarantees(self.alphas(alpha), self._delta())

    def alphas(self, alpha: Alpha | None = None) -> Floats:
        """The level of each class."""
        raise NotImplementedError

    def assess_rows(self, rows: Rows, alpha: Any = None) -> Any:
        """What ``assess`` gives, without novelty, for rows that ``fitted_.rows`` has already encoded."""
        raise NotImplementedError

    def note_shortfalls(self) -> None:
        """Check the settings that ``fit`` did not use, and say if there were too few rows."""
        raise NotImplementedError

    def save(self, path: FilePath) -> None:
        """Write the model to one file, whole or not at all.

        Parameters
        ----------
        path : str or path
            The file.
        """
        from hedgerow.modelfile import save

        save(self, path)

    def with_novelty(self, result: Answers, rows: Rows) -> Answers:
        """What ``assess_rows`` gave for these rows, with their novelty."""
        return replace(result, novelty=self.fitted_.novelty_p(rows, count_threads(self.n_jobs)))

    def _delta(self) -> float | None:
        calibration, weighted = self.calibration_, self.fitted_.roles.weight is not None
        return check_delta(
            self.delta, getattr(self, "smoothing", False), calibration.scoring.measure, calibration.schemes, weighted
        )


def as_model(estimator: Any, *, by_rows: bool = False) -> ConformalModel[Any]:
    """The fitted model that a pipeline or a search ends in, set to pass tables through the steps before it.

    With ``by_rows``, its p-values count rows even if it was fitted with a ``weight``.
    """
    model, steps = estimator, []
    while not isinstance(model, ConformalModel):
        if is_from("sklearn.pipeline", model, "Pipeline"):
            # imbalanced-learn's samplers act only while fitting.
            steps += [
                step for _, step in model.steps[:-1] if hasattr(step, "transform") and not hasattr(step, "fit_resample")
            ]
            model = model.steps[-1][1]
        else:
            wanted = "a ConformalForestClassifier or ConformalForestRegressor, or a Pipeline that ends in one"
            require(hasattr(model, "best_estimator_"), f"this needs {wanted}, not {type(model).__name__}")
            model = model.best_estimator_
    fitted = model.fitted_
    if steps:
        fitted = replace(fitted, steps=steps)
    if by_rows and fitted.weight is not None:
        fitted = replace(fitted, roles=replace(fitted.roles, weight=None))
    return model if fitted is model.fitted_ else copy(model).set_fitted(fitted)
