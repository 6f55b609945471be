"""Other libraries' classifiers, unfitted or frozen."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.parts import Layout
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.frames import take_rows
from hedgerow.models.base import Learner, Predictor
from hedgerow.models.ensembles import leaf_ids, library_of, soft_shares, vote_shares
from hedgerow.models.features import PlainFeatures

# Other libraries bring their own threads, and do not all allow calls from several of ours.
_one_at_a_time = threading.RLock()
# Their sums over trees depend on thread order in the last digits, which must not break a tie.
_DIGITS = 13


@dataclass(frozen=True)
class ExternalModel(Predictor):
    """A fitted estimator. It reads ``features`` or, without them, the user's own table."""

    estimator: Any
    features: PlainFeatures | None
    columns: Ints
    n_classes: int

    brings_threads = True

    def shares(self, rows: Rows, hard: bool) -> Floats:
        name, shares = type(self.estimator).__name__, np.zeros((len(rows), self.n_classes))
        with _one_at_a_time:
            found = (vote_shares if hard else soft_shares)(self.estimator, _model_input(rows, self.features))
        shares[:, self.columns] = np.asarray(found, np.float64).round(_DIGITS)
        require(not np.isnan(shares).any(), f"{name} gave NaN for a class probability")
        return shares

    def leaves(self, rows: Rows) -> Array:
        with _one_at_a_time:
            return leaf_ids(self.estimator, _model_input(rows, self.features))

    def check(self, layout: Layout) -> None:
        raise HedgerowError(f"a model file cannot hold a fitted {type(self.estimator).__name__}; use joblib.dump")


@dataclass(frozen=True)
class ConstantModel(ExternalModel):
    """One leaf, in place of an estimator that has one class or no feature to learn from, which most would refuse."""

    def shares(self, rows: Rows, hard: bool) -> Floats:
        shares = np.zeros((len(rows), self.n_classes))
        shares[:, self.columns] = 1 / len(self.columns)
        return shares

    def leaves(self, rows: Rows) -> Array:
        return np.zeros((len(rows), 1), np.uint32)


@dataclass(frozen=True)
class ExternalLearner(Learner):
    """Fits copies of an estimator."""

    estimator: Any
    classes: Array

    def grow(self, sample: Sample, seed: int, threads: int) -> Predictor:
        estimator, rows = clone(self.estimator), sample.rows
        settings = estimator.get_params()
        estimator.set_params(
            **{key: seed for key in settings if key.endswith("random_state") and settings[key] is None}
        )
        features = None
        if rows.original is None and not rows.is_sparse:
            features = PlainFeatures.learn(rows, keep_gaps=get_tags(estimator).input_tags.allow_nan)
        present, numbers = np.unique(sample.labels, return_inverse=True)
        if len(present) < 2 or (features is not None and not features.width):
            return ConstantModel(estimator, None, present, sample.n_classes)
        # The user's labels keep settings such as class_weight meaningful, but XGBoost takes only 0, 1, 2...
        by_number = self.classes.dtype.kind not in "biufU" or any("xgboost" in library_of(p) for p in _parts(estimator))
        estimator.fit(_model_input(rows, features), numbers if by_number else self.classes[sample.labels])
        return ExternalModel(estimator, features, present, sample.n_classes)


def encodes_itself(estimator: Any) -> bool:
    """Whether an unfitted estimator should get the user's own table instead of our numeric features."""
    own_categories = ("cat_features", "enable_categorical", "categorical_feature")
    settings = estimator.get_params()
    named = isinstance(settings.get("categorical_features"), list) or any(settings.get(key) for key in own_categories)
    return named or any(isinstance(part, Pipeline) for part in _parts(estimator))


def _parts(estimator: Any) -> list[Any]:
    return [estimator, *estimator.get_params().values()]


def _model_input(rows: Rows, features: PlainFeatures | None) -> Any:
    if features is not None:
        return features.apply(rows)
    if rows.original is not None:
        return rows.original if rows.positions is None else take_rows(rows.original, rows.positions)
    return rows.values()
