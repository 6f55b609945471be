"""The conformal classifier."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Literal, Self

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline

from hedgerow.conformal.guarantees import Guarantee, check_delta, note_shortfalls
from hedgerow.conformal.pvalues import Alpha, class_alphas
from hedgerow.conformal.schemes.base import Scheme
from hedgerow.core.errors import require
from hedgerow.core.rows import Rows
from hedgerow.core.settings import yes_or_no
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Array, Bools, Floats
from hedgerow.encoding.frames import frame_like
from hedgerow.estimators.base import TableEstimator
from hedgerow.estimators.classes import class_ratio, wanted_columns
from hedgerow.estimators.fitted import Fitted
from hedgerow.estimators.fitting import Extras, fit_table
from hedgerow.estimators.prediction import Prediction
from hedgerow.tables.atomic import FilePath


class ConformalForestClassifier(ClassifierMixin, TableEstimator, BaseEstimator):  # type: ignore[misc]
    """Label sets that miss at most a share ``alpha`` of each class, on rows drawn like the training rows.

    Parameters
    ----------
    forest : estimator, "precomputed" or None, default=None
        None for the default forest, a ``RandomForest``, ``LocalClusters``, or any scikit-learn classifier. Wrap one
        that is already fitted in ``sklearn.frozen.FrozenEstimator``; ``fit`` then only calibrates. With "precomputed",
        ``X`` holds your own model's scores; see ``Precomputed``.
    measure : str or measure, default="probability"
        How strange a row is under a label: "probability", "rfP", "margin", "APS", "RAPS", "kProx", "relProx",
        "numProx", "numProxShare" or "outlier", in any letter case, or an object such as ``KProx(k=5)``.
    calibration : str or scheme, default="auto"
        Which rows calibrate: "auto", "split", "oob", "cross", "blocks", "transductive" or "local".
    conditional : str, default="class"
        "class" keeps the bound in each class, "clustered" in each cluster of similar classes, and "marginal" only over
        all rows together.
    alpha : float or mapping, default=0.05
        The share of each class that sets may miss, or ``{label: share}`` with 0.05 for the other labels.
    smoothing : bool, default=False
        Break ties at random, which makes the error equal to alpha instead of at most alpha.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores. Results do not depend on it.
    random_state : int or RandomState, optional
        The seed of the splits, the forest and the smoothing.
    segments : column or list of columns, optional
        The bound holds within each of their values, or combinations of values. A column is a name or a position.
    weight : column, optional
        Alpha is a share of this column's total, such as the money missed, and not of the rows.
    groups : column, optional
        Rows that share its value, such as a customer, stay together. The bound is then for new groups.
    time : column, False or None, default=None
        The column that orders the rows. None tests whether they depend on their order in the table, and False declares
        them independent. On ordered rows alpha is an estimate; ``Tracker`` gives a bound.
    preprocess : transformer, sampler, or a pipeline or list of them, optional
        Steps that are fitted with each forest, and so never see the rows that calibrate it.
    wanted : label or list of labels, optional
        The classes that the tools look for. By default, all but the commonest at ``fit``.
    prevalence : mapping, optional
        Classes' real shares, as ``{label: share}``, if the labelled rows have others.
    delta : float, optional
        Keep the error of this very model at most alpha, with probability 1 - delta. It needs held-out rows and a
        measure that scores each row alone.
    holdout : float, default=0.3
        The share of rows held out for calibration, where any are.
    folds : int, default=5
        The number of folds of cross calibration.
    check_feed : bool, default=True
        Raise ``BrokenFeedError`` on a table in which a column that the model relies on has changed its unit, or is all
        blank, all 0 or all unknown. It can be changed after ``fit``.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, in the order of the columns of every result.
    class_counts_ : ndarray of shape (classes,)
        The rows of each class that the model was given.
    class_ratio_ : ndarray of shape (classes,)
        Each class's share, from ``prevalence`` or ``fit``. No update changes it.
    wanted_ : list
        The labels that the tools look for.
    guarantees_ : dict of label to Guarantee
        What is promised for each class.
    metadata : dict of str to str
        Your own notes, which are saved with the model. ``fit`` empties them.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(alpha={0: 0.02}, random_state=0).fit(X[:400], y[:400])
    >>> model.predict_set(X[400:]).shape
    (200, 3)
    >>> model.guarantees_[0].alpha, model.guarantees_[1].alpha
    (0.02, 0.05)
    """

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
            Each row's true label.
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
        self.set_fitted(fit_table(self, X, y, Extras(groups, sample_weight, review_chance, fit_params))).metadata = {}
        wanted_columns(self.classes_, self.class_ratio_, self.wanted)  # Refuses bad settings now.
        note_shortfalls(self.guarantees(), self.smoothing)
        return self

    def add_calibration(self, X: Any, y: Any, groups: Any = None, *, review_chance: Any = None) -> Self:
        """Add newly labelled rows without regrowing.

        They must be drawn like future rows. Rows and groups that the model has seen are skipped, with a note.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        y : array-like of shape (rows,)
            Each row's true label.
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

    def set_fitted(self, fitted: Fitted) -> Self:
        """Take over a fitted state, such as a changed copy of ``fitted_``."""
        self._fitted, self.schema_, self.classes_ = fitted, fitted.schema, fitted.classes
        self.calibration_, self.class_counts_ = fitted.calibration, fitted.class_counts
        return self

    @property
    def fitted_(self) -> Fitted:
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

    @property
    def class_ratio_(self) -> Floats:
        return class_ratio(self.fitted_.class_ratio, self.prevalence, self.classes_)

    @property
    def wanted_(self) -> list[Any]:
        return list(self.classes_[wanted_columns(self.classes_, self.class_ratio_, self.wanted)].tolist())

    @property
    def guarantees_(self) -> dict[Any, Guarantee]:
        return self.guarantees()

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
        return self.assess(X).p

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
        return self.assess(X, alpha).sets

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
        return self.assess(X).labels

    def predict_frame(self, X: Any, alpha: Alpha | None = None) -> Any:
        """All results for each row, as a table.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
        alpha : float or mapping, optional
            The share of each class that sets may miss, or ``{label: share}``. By default, the model's own.

        Returns
        -------
        frame
            Of the kind of ``X``, with prediction, prediction_set, confidence, credibility and p_<label>.
        """
        return frame_like(X, self.assess(X, alpha).columns())

    def assess(self, X: Any, alpha: Alpha | None = None) -> Prediction:
        """P-values, scores, sets and labels from one pass over the rows.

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
        return self.assess_rows(self.fitted_.rows(X), alpha)

    def assess_rows(self, rows: Rows, alpha: Alpha | None = None) -> Prediction:
        """The same for rows that ``fitted_.rows`` has already encoded."""
        alphas = self.alphas(alpha)
        if alpha is not None and (alphas < self.alphas()).any():
            note_shortfalls(self.guarantees(alpha), self.smoothing)
        return self.fitted_.assess(rows, alphas, self.smoothing, self._delta(), count_threads(self.n_jobs))

    def save(self, path: FilePath) -> None:
        """Write the model to one file, whole or not at all.

        Parameters
        ----------
        path : str or path
            The file.
        """
        from hedgerow.modelfile import save

        save(self, path)

    def _delta(self) -> float | None:
        calibration, weighted = self.calibration_, self.fitted_.roles.weight is not None
        return check_delta(self.delta, self.smoothing, calibration.scoring.measure, calibration.schemes, weighted)


def as_classifier(estimator: Any, *, by_rows: bool = False) -> ConformalForestClassifier:
    """The fitted classifier that a pipeline or a search ends in, set to pass tables through the steps before it.

    With ``by_rows``, its p-values count rows even if it was fitted with a ``weight``.
    """
    model, steps = estimator, []
    while not isinstance(model, ConformalForestClassifier):
        if isinstance(model, Pipeline):
            # imbalanced-learn's samplers act only while fitting.
            steps += [
                step for _, step in model.steps[:-1] if hasattr(step, "transform") and not hasattr(step, "fit_resample")
            ]
            model = model.steps[-1][1]
        else:
            wanted = "a ConformalForestClassifier, or a Pipeline that ends in one"
            require(hasattr(model, "best_estimator_"), f"this needs {wanted}, not {type(model).__name__}")
            model = model.best_estimator_
    fitted = model.fitted_
    if steps:
        fitted = replace(fitted, steps=steps)
    if by_rows and fitted.weight is not None:
        fitted = replace(fitted, roles=replace(fitted.roles, weight=None))
    return model if fitted is model.fitted_ else copy(model).set_fitted(fitted)
