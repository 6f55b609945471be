"""The conformal classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from hedgerow.classifier.prediction import Prediction
from hedgerow.classifier.preparing import labelled_sample, prepare
from hedgerow.core.errors import note, require
from hedgerow.core.pvalues import Alpha, check_level, class_alphas, p_values
from hedgerow.core.rows import Rows
from hedgerow.core.settings import choice, whole_number
from hedgerow.core.smoothing import uniform_draws
from hedgerow.core.threads import count_threads, cut_evenly, run_each
from hedgerow.core.types import Array, Bools, Floats
from hedgerow.forests.estimator import TableEstimator, draw_seed
from hedgerow.measures import resolve_measure
from hedgerow.pools import Scoring
from hedgerow.schemes import Plan, calibrate, find_scheme
from hedgerow.schemes.guarantees import Guarantee, check_delta, guarantees, shortfalls
from hedgerow.schemes.segments import Segments
from hedgerow.tables.atomic import FilePath
from hedgerow.tables.frames import frame_like
from hedgerow.tables.labels import label_codes

_MOST_NOTES = 5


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
        calibration: str = "auto",
        conditional: str = "class",
        alpha: Alpha = 0.05,
        smoothing: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
        *,
        segments: str | int | None = None,
        delta: float | None = None,
        holdout: float = 0.3,
        folds: int = 5,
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
        self.delta = delta
        self.holdout = holdout
        self.folds = folds

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Grow and calibrate. Rows that share a value in ``groups`` stay on one side of every split, fold and bag."""
        scheme, measure = find_scheme(self.calibration), resolve_measure(self.measure)
        seed, threads = draw_seed(self.random_state), count_threads(self.n_jobs)
        marginal = choice("conditional", self.conditional, ("class", "marginal")) == "marginal"
        holdout, folds = check_level(self.holdout, "holdout"), whole_number("folds", self.folds, 2, 100)
        delta = check_delta(self.delta, self.smoothing, measure)
        source, schema, classes, labels = prepare(self.forest, X, y, scheme.regrows)
        class_alphas(self.alpha, classes)
        most = None if marginal or self.segments is not None else source.enough_rows
        sample = labelled_sample(schema, X, labels, len(classes), groups, most, seed)
        segments = Segments.learn(self.segments, schema, X, sample.rows)
        scoring = Scoring(measure, marginal, classes)
        plan = Plan(source, scoring, segments, holdout, folds, delta is not None, seed, threads)
        self.calibration_ = calibrate(scheme, plan, sample)
        self.schema_, self.classes_, self.seed_, self.grouped_ = schema, classes, seed, groups is not None
        self.class_counts_ = np.bincount(labels, minlength=len(classes))
        self._metadata: dict[str, str] = {}
        self._note_shortfalls(None)
        return self

    def add_calibration(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Add newly labelled rows without regrowing. They must be drawn like future rows, and be new to the model."""
        self._require_fitted()
        require(groups is not None or not self.grouped_, "this model was fitted with groups, so new rows need theirs")
        sample = labelled_sample(self.schema_, X, label_codes(self.classes_, y), len(self.classes_), groups)
        self.calibration_.segments.note_unknown(sample.rows, "they calibrate nothing")
        self.calibration_ = self.calibration_.extend(sample, self.seed_, count_threads(self.n_jobs))
        self.class_counts_ = self.class_counts_ + sample.class_sizes()
        return self

    @property
    def metadata(self) -> dict[str, str]:
        self._require_fitted()
        return self._metadata

    @metadata.setter
    def metadata(self, notes: dict[str, str]) -> None:
        self._require_fitted()
        self._metadata = dict(notes)

    @property
    def guarantees_(self) -> dict[Any, Guarantee]:
        return self.guarantees()

    def guarantees(self, alpha: Alpha | None = None) -> dict[Any, Guarantee]:
        """What is promised for each label at level ``alpha``, by default the model's own."""
        alphas = self.alphas(alpha)
        return guarantees(self.calibration_, alphas, self._delta())

    def alphas(self, alpha: Alpha | None = None) -> Floats:
        """The level of each class. Classes that a mapping does not name keep the model's own."""
        self._require_fitted()
        return class_alphas(self.alpha if alpha is None else alpha, self.classes_, self.alpha)

    def predict_p(self, X: Any) -> Floats:
        """The p-value of each row under each label, as (rows, classes)."""
        return self._p_and_scores(self._rows(X))[0]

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
        return self.assess_rows(self._rows(X), alpha)

    def assess_rows(self, rows: Rows, alpha: Alpha | None = None) -> Prediction:
        """The same for rows that ``schema_`` has already encoded."""
        alphas = self.alphas(alpha)
        if alpha is not None and (alphas < self.alphas()).any():
            self._note_shortfalls(alpha)
        return Prediction(self.classes_, *self._p_and_scores(rows), alphas)

    def save(self, path: FilePath) -> None:
        """Write the model to one file, whole or not at all."""
        from hedgerow.modelfile.model import SavedModel

        self._require_fitted()
        fitted = self.schema_, self.calibration_, self.class_counts_, self.seed_, self.grouped_
        SavedModel.of(self.get_params(deep=False), self.metadata, *fitted).write(path)

    def _p_and_scores(self, rows: Rows) -> tuple[Floats, Floats]:
        delta, classes = self._delta(), len(self.classes_)
        threads = self.calibration_.threads(count_threads(self.n_jobs))
        self.calibration_.segments.note_unknown(rows, "their sets hold every label")
        p, scores = np.empty((2, len(rows), classes))

        def fill(block: slice) -> None:
            part = rows.take(block)
            ranks = self.calibration_.rank(part)
            draws = np.where(ranks.size > 0, uniform_draws(part, classes, self.seed_), 1) if self.smoothing else None
            p[block], scores[block] = p_values(ranks, draws, delta), ranks.score

        run_each(fill, cut_evenly(len(rows), self.calibration_.block, threads) if len(rows) else [], threads, "Scoring")
        return p, scores

    def _delta(self) -> float | None:
        return check_delta(self.delta, self.smoothing, self.calibration_.scoring.measure, self.calibration_.schemes)

    def _note_shortfalls(self, alpha: Alpha | None) -> None:
        sentences = shortfalls(self.guarantees(alpha), self.smoothing)
        if len(sentences) > _MOST_NOTES:
            sentences[_MOST_NOTES:] = [f"So are {len(sentences) - _MOST_NOTES} more classes; see the guarantees."]
        if sentences:
            note(" ".join(sentences))


def load(path: FilePath) -> ConformalForestClassifier:
    """Read a model that ``save`` wrote. The file is checked in full, and no code in it is run."""
    from hedgerow.modelfile.model import SavedModel

    saved = SavedModel.read(path)
    model = ConformalForestClassifier(**vars(saved.settings))
    model.schema_, model.calibration_, model.classes_ = (
        saved.schema,
        saved.calibration,
        saved.calibration.scoring.classes,
    )
    model.class_counts_, model.seed_, model.grouped_ = saved.class_counts, saved.seed, saved.grouped
    model.metadata = saved.metadata
    return model
