"""All that a fitted classifier can be asked. It needs no scikit-learn."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from hedgerow.conformal.guarantees import Guarantee, note_shortfalls
from hedgerow.conformal.pvalues import Alpha, class_alphas
from hedgerow.conformal.schemes.base import Scheme
from hedgerow.core.errors import HedgerowError
from hedgerow.core.rows import Rows
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.estimators.classes import class_ratio, wanted_columns
from hedgerow.estimators.conformal import ConformalModel, as_model
from hedgerow.estimators.fitted_classifier import FittedClassifier
from hedgerow.estimators.prediction import Prediction


class SetModel(ConformalModel[FittedClassifier]):
    """``ConformalForestClassifier`` without ``fit``, which describes the settings."""

    known_as = "ConformalForestClassifier"

    def __init__(
        self,
        forest: Any = None,
        measure: Any = "probability",
        calibration: str | Scheme = "auto",
        conditional: str = "class",
        alpha: Alpha = 0.05,
        smoothing: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
        *,
        segments: str | int | Sequence[str | int] | None = None,
        weight: str | int | None = None,
        groups: str | int | None = None,
        time: str | int | Literal[False] | None = None,
        preprocess: Any = None,
        wanted: Any = None,
        prevalence: Mapping[Any, float] | None = None,
        delta: float | None = None,
        holdout: float = 0.3,
        folds: int = 5,
        check_feed: bool = True,
    ) -> None:
        self.forest = forest
        self.measure = measure
        self.calibration = calibration
        self.conditional = conditional
        self.alpha = alpha
        self.smoothing = smoothing
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.segments = segments
        self.weight = weight
        self.groups = groups
        self.time = time
        self.preprocess = preprocess
        self.wanted = wanted
        self.prevalence = prevalence
        self.delta = delta
        self.holdout = holdout
        self.folds = folds
        self.check_feed = check_feed

    @property
    def classes_(self) -> Array:
        return self.fitted_.classes

    @property
    def class_counts_(self) -> Ints:
        return self.fitted_.class_counts

    @property
    def class_ratio_(self) -> Floats:
        return class_ratio(self.fitted_.class_ratio, self.prevalence, self.classes_)

    @property
    def wanted_(self) -> list[Any]:
        return list(self.classes_[wanted_columns(self.classes_, self.class_ratio_, self.wanted)].tolist())

    @property
    def guarantees_(self) -> dict[Any, Guarantee]:
        return self.guarantees()

    def alphas(self, alpha: Alpha | None = None) -> Floats:
        """The level of each class. Classes that a mapping does not name keep the model's own.

        Parameters
        ----------
        alpha : float or mapping, optional
            The share of each class that sets may miss, or ``{label: share}``. By default, the model's own.

        Returns
        -------
        ndarray of shape (classes,)
        """
        self._require_fitted()
        return class_alphas(self.alpha if alpha is None else alpha, self.classes_, self.alpha)

    def predict_p(self, X: Any) -> Floats:
        """The p-value of each row under each label.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            Small values rule a label out. The columns follow ``classes_``.
        """
        return self.assess_rows(self.fitted_.rows(X)).p

    def predict_set(self, X: Any, alpha: Alpha | None = None) -> Bools:
        """The labels that cannot be ruled out for each row.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        alpha : float or mapping, optional
            The share of each class that sets may miss, or ``{label: share}``. By default, the model's own.

        Returns
        -------
        ndarray of bool, of shape (rows, classes)
            Whether the label's p-value is above its alpha.
        """
        return self.assess_rows(self.fitted_.rows(X), alpha).sets

    def predict(self, X: Any) -> Array:
        """The label with the largest p-value. It carries no bound: only sets do.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.assess_rows(self.fitted_.rows(X)).labels

    def decision_function(self, X: Any) -> Floats:
        """Numbers that rank rows, for scikit-learn's scorers and curves. They are no probabilities.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes), or (rows,) for two classes
            The p-values, with ties broken by the scores. For two classes, the second's less the first's.
        """
        result = self.assess_rows(self.fitted_.rows(X))
        ranked = result.p - 1e-9 * np.arctan(result.scores)
        return np.asarray(ranked[:, 1] - ranked[:, 0] if ranked.shape[1] == 2 else ranked)

    def predict_frame(self, X: Any, alpha: Alpha | None = None, *, sets_as_text: bool = False) -> Any:
        """All results for each row, as a table.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        alpha : float or mapping, optional
            The share of each class that sets may miss, or ``{label: share}``. By default, the model's own.
        sets_as_text : bool, default=False
            Give a set as text, such as ``{fraud, ok}``, in place of a list.

        Returns
        -------
        frame
            Of the kind of ``X``, with prediction, prediction_set, confidence, credibility, p_<label> and novelty.
        """
        return self.assess(X, alpha).frame_like(X, sets_as_text)

    def assess(self, X: Any, alpha: Alpha | None = None) -> Prediction:
        """P-values, scores, sets, labels and novelty from one pass over the rows.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        alpha : float or mapping, optional
            The share of each class that sets may miss, or ``{label: share}``. By default, the model's own.

        Returns
        -------
        Prediction
        """
        rows = self.fitted_.rows(X)
        return self.with_novelty(self.assess_rows(rows, alpha), rows)

    def assess_rows(self, rows: Rows, alpha: Alpha | None = None) -> Prediction:
        """The same without novelty, for rows that ``fitted_.rows`` has already encoded."""
        alphas = self.alphas(alpha)
        if alpha is not None and (alphas < self.alphas()).any():
            note_shortfalls(self.guarantees(alpha), self.smoothing)
        return self.fitted_.assess(rows, alphas, self.smoothing, self._delta(), count_threads(self.n_jobs))

    def note_shortfalls(self) -> None:
        wanted_columns(self.classes_, self.class_ratio_, self.wanted)  # Refuses bad settings now.
        note_shortfalls(self.guarantees(), self.smoothing)


def as_classifier(estimator: Any, *, by_rows: bool = False) -> SetModel:
    """``as_model`` for a tool that has a meaning only for classes."""
    model = as_model(estimator, by_rows=by_rows)
    if not isinstance(model, SetModel):
        raise HedgerowError("This is for classes, and the model is a regressor: it predicts a quantity.")
    return model
