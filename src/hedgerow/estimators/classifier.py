"""The conformal classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from sklearn.base import ClassifierMixin

from hedgerow.conformal.guarantees import Guarantee, note_shortfalls
from hedgerow.conformal.pvalues import Alpha, class_alphas
from hedgerow.conformal.schemes.base import Scheme
from hedgerow.core.errors import HedgerowError
from hedgerow.core.rows import Rows
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.encoding.frames import frame_like
from hedgerow.estimators.classes import class_ratio, wanted_columns
from hedgerow.estimators.conformal import ConformalEstimator, as_model
from hedgerow.estimators.fitted_classifier import FittedClassifier
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.tasks import Classification


class ConformalForestClassifier(ClassifierMixin, ConformalEstimator[FittedClassifier]):  # type: ignore[misc]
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
        Which rows calibrate: "auto", "proven", "split", "oob", "cross", "blocks", "transductive" or "local".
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
    feature_importances_ : ndarray of shape (columns,)
        Each input column's share of what the model knows, measured on rows that its trees did not see.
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

    _task = Classification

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
        return frame_like(X, self.assess(X, alpha).columns(sets_as_text))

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


def as_classifier(estimator: Any, *, by_rows: bool = False) -> ConformalForestClassifier:
    """``as_model`` for a tool that has a meaning only for classes."""
    model = as_model(estimator, by_rows=by_rows)
    if not isinstance(model, ConformalForestClassifier):
        raise HedgerowError("This is for classes, and the model is a regressor: it predicts a quantity.")
    return model
