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
    forest : None for the default forest, a ``RandomForest``, ``LocalClusters``, or any scikit-learn classifier. Wrap
        one that is already fitted in ``sklearn.frozen.FrozenEstimator``; ``fit`` then only calibrates.
    measure : "probability", "rfP", "kProx", "relProx", "numProx", "numProxShare" or "outlier", in any letter case, or
        a measure object such as ``KProx(k=5)``.
    calibration : "auto", "split", "oob", "cross", "transductive" or "local".
    conditional : "class" keeps the bound in each class; "marginal" only over all rows together.
    alpha : the share of errors allowed: one number, or a mapping from label to number (0.05 for the others).
    smoothing : break ties at random, which makes the error equal to alpha instead of at most alpha.
    n_jobs : the number of threads; -1 uses all cores. Results do not depend on it.
    random_state : the seed of the splits, the forest and the smoothing.
    segments : the name or position of a column within each of whose values the bound should hold.
    delta : if set, the error of this very model is at most alpha with probability 1 - delta. It needs held-out
        rows and a measure that scores each row alone.
    holdout : the share of rows held out for calibration, where any are.
    folds : the number of folds of cross calibration.
    check_feed : raise ``BrokenFeedError`` on a table in which a column that the model relies on has changed its unit,
        or is all blank, all 0 or all unknown. It can be changed after ``fit``.

    Attributes
    ----------
    classes_ : the labels, in the order of the columns of every result.
    class_counts_ : the rows of each class that the model was given.
    guarantees_ : for each label, what is promised.
    metadata : your own notes, text to text, which are saved with the model. ``fit`` empties them.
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
        """Grow and calibrate. Rows that share a value in ``groups`` stay on one side of every split, fold and bag."""
        self.set_fitted(fit_table(self, X, y, Extras(groups, sample_weight, review_chance, fit_params))).metadata = {}
        wanted_columns(self.classes_, self.class_ratio_, self.wanted)  # Refuses bad settings now.
        note_shortfalls(self.guarantees(), self.smoothing)
        return self

    def add_calibration(self, X: Any, y: Any, groups: Any = None, *, review_chance: Any = None) -> Self:
        """Add newly labelled rows without regrowing. They must be drawn like future rows, and be new to the model."""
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
        """What is promised for each label at level ``alpha``, by default the model's own."""
        return self.fitted_.guarantees(self.alphas(alpha), self._delta())

    def alphas(self, alpha: Alpha | None = None) -> Floats:
        """The level of each class. Classes that a mapping does not name keep the model's own."""
        self._require_fitted()
        return class_alphas(self.alpha if alpha is None else alpha, self.classes_, self.alpha)

    def predict_p(self, X: Any) -> Floats:
        """The p-value of each row under each label, as (rows, classes)."""
        return self.assess(X).p

    def predict_set(self, X: Any, alpha: Alpha | None = None) -> Bools:
        """For each row and label, whether the label is in the row's set: whether its p-value is above alpha."""
        return self.assess(X, alpha).sets

    def predict(self, X: Any) -> Array:
        """The label with the largest p-value. It carries no bound: only sets do."""
        return self.assess(X).labels

    def predict_frame(self, X: Any, alpha: Alpha | None = None) -> Any:
        """A frame of the kind of ``X``: prediction, prediction_set, confidence, credibility and p_<label>."""
        return frame_like(X, self.assess(X, alpha).columns())

    def assess(self, X: Any, alpha: Alpha | None = None) -> Prediction:
        """P-values, scores, sets and labels from one pass over the rows."""
        return self.assess_rows(self.fitted_.rows(X), alpha)

    def assess_rows(self, rows: Rows, alpha: Alpha | None = None) -> Prediction:
        """The same for rows that ``fitted_.rows`` has already encoded."""
        alphas = self.alphas(alpha)
        if alpha is not None and (alphas < self.alphas()).any():
            note_shortfalls(self.guarantees(alpha), self.smoothing)
        return self.fitted_.assess(rows, alphas, self.smoothing, self._delta(), count_threads(self.n_jobs))

    def save(self, path: FilePath) -> None:
        """Write the model to one file, whole or not at all."""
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
