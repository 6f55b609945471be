"""Other libraries' classifiers and regressors, unfitted or frozen."""

import math
import threading
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.parts import Layout
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.containers import view
from hedgerow.encoding.frames import take_columns, take_rows
from hedgerow.models.base import Learner, Predictor
from hedgerow.models.ensembles import leaf_ids, library_of, soft_shares, vote_shares
from hedgerow.models.features import PlainFeatures

# Other libraries bring their own threads, and do not all allow calls from several of ours.
_one_at_a_time = threading.RLock()
# Their sums over trees depend on thread order in the last digits, which must not break a tie.
_DIGITS = 13


@dataclass(frozen=True)
class External(Predictor):
    """A fitted estimator. It reads ``features`` or, without them, the user's own table less its ``hidden`` columns."""

    estimator: Any
    features: PlainFeatures | None
    hidden: tuple[int, ...]

    brings_threads = True

    def leaves(self, rows: Rows) -> Array:
        with _one_at_a_time:
            return leaf_ids(self.estimator, self._input(rows))

    def check(self, layout: Layout) -> None:
        raise HedgerowError(f"a model file cannot hold a fitted {type(self.estimator).__name__}; use joblib.dump")

    def _input(self, rows: Rows) -> Any:
        table = _model_input(rows, self.features)
        if not self.hidden:
            return table
        seen = view(table)
        kept = [position for position in range(seen.n_columns) if position not in self.hidden]
        if seen.names:
            return take_columns(table, kept, [seen.names[position] for position in kept])
        return (np.asarray(table) if seen.numbers is None else seen.numbers)[:, kept]


@dataclass(frozen=True)
class ExternalRegressor(External):
    """It predicts in units of ``unit``, and has no idea of spread."""

    unit: float = 1.0

    def estimates(self, rows: Rows) -> Floats:
        name, estimates = type(self.estimator).__name__, np.full((len(rows), 3), self.unit)
        with _one_at_a_time:
            found = getattr(self.estimator, "inplace_predict", self.estimator.predict)(self._input(rows))
        found = np.asarray(found).reshape(len(rows), -1)
        require(found.shape[1] == 1 and found.dtype.kind in "biuf", f"{name} must predict one number for each row")
        require(np.isfinite(found).all(), f"{name} gave a prediction that is NaN or infinite")
        estimates[:, 0] *= found[:, 0]
        return estimates


@dataclass(frozen=True)
class ExternalModel(External):
    """A classifier, which knows the classes at ``columns``."""

    columns: Ints
    n_classes: int

    def shares(self, rows: Rows, hard: bool) -> Floats:
        name, shares = type(self.estimator).__name__, np.zeros((len(rows), self.n_classes))
        with _one_at_a_time:
            found = (vote_shares if hard else soft_shares)(self.estimator, self._input(rows))
        found = np.asarray(found, np.float64).round(_DIGITS).reshape(len(rows), -1)
        found = np.column_stack([1 - found, found]) if found.shape[1] == 1 < len(self.columns) else found
        columns = found.shape[1]
        require(columns == len(self.columns), f"{name} gives {columns} scores a row, for {len(self.columns)} classes")
        shares[:, self.columns] = found
        require(not np.isnan(shares).any(), f"{name} gave NaN for a class probability")
        return shares


@dataclass(frozen=True)
class OneLeaf(External):
    def leaves(self, rows: Rows) -> Array:
        return np.zeros((len(rows), 1), np.uint32)


@dataclass(frozen=True)
class ConstantRegressor(OneLeaf):
    value: float

    def estimates(self, rows: Rows) -> Floats:
        return np.tile([self.value, 1.0, 1.0], (len(rows), 1))


@dataclass(frozen=True)
class ConstantModel(OneLeaf, ExternalModel):
    def shares(self, rows: Rows, hard: bool) -> Floats:
        shares = np.zeros((len(rows), self.n_classes))
        shares[:, self.columns] = 1 / len(self.columns)
        return shares


@dataclass(frozen=True)
class ExternalLearner(Learner):
    """Fits copies of an estimator. Any of ``fit_params`` with a value for each of ``n_rows`` is cut as they are."""

    estimator: Any
    fit_params: Mapping[str, Any]
    n_rows: int

    def grow(self, sample: Sample, seed: int, threads: int) -> Predictor:
        # CatBoost copies its list of categories, which scikit-learn's clone takes for a fault.
        estimator = (deepcopy if "catboost" in library_of(self.estimator) else clone)(self.estimator)
        seeded(estimator, seed)
        features = None
        if sample.rows.original is None and not sample.rows.is_sparse:
            features = PlainFeatures.learn(sample.rows, keep_gaps=get_tags(estimator).input_tags.allow_nan)
        teaches = (sample.outcomes != sample.outcomes[:1]).any() and (features is None or features.width > 0)
        return self._fitted(estimator, features, sample) if teaches else self._constant(sample)

    def _fitted(self, estimator: Any, features: PlainFeatures | None, sample: Sample) -> Predictor:
        raise NotImplementedError

    def _constant(self, sample: Sample) -> Predictor:
        """What stands in for an estimator that has one outcome or no feature to learn from, which most would refuse."""
        raise NotImplementedError

    def _fit(self, estimator: Any, features: PlainFeatures | None, sample: Sample, y: Array) -> Any:
        params = {
            name: take_rows(value, sample.rows.places()) if self._by_row(value) else value
            for name, value in self.fit_params.items()
        }
        if sample.growing_weights is not None:
            params[_weight_parameter(estimator)] = sample.growing_weights
        estimator.fit(_model_input(sample.rows, features), y, **params)
        return estimator

    def _by_row(self, value: Any) -> bool:
        return (getattr(value, "shape", None) or (len(value) if isinstance(value, list) else None,))[0] == self.n_rows


@dataclass(frozen=True)
class ExternalClassifiers(ExternalLearner):
    classes: Array

    def _fitted(self, estimator: Any, features: PlainFeatures | None, sample: Sample) -> Predictor:
        present, numbers = np.unique(sample.labels, return_inverse=True)
        # The user's labels keep settings such as class_weight meaningful, but XGBoost takes only 0, 1, 2...
        by_number = self.classes.dtype.kind not in "biufU" or any("xgboost" in library_of(p) for p in _parts(estimator))
        y = numbers if by_number else self.classes[sample.labels]
        return ExternalModel(self._fit(estimator, features, sample, y), features, (), present, sample.n_classes)

    def _constant(self, sample: Sample) -> Predictor:
        return ConstantModel(self.estimator, None, (), np.unique(sample.labels), sample.n_classes)


@dataclass(frozen=True)
class ExternalRegressors(ExternalLearner):
    def _fitted(self, estimator: Any, features: PlainFeatures | None, sample: Sample) -> Predictor:
        # Other libraries square the targets, often as float32, and take a tiny variance for none.
        largest = float(np.abs(sample.outcomes).max())
        unit = 1.0 if 1e-6 < largest < 1e15 else 2.0 ** math.frexp(largest)[1]
        return ExternalRegressor(self._fit(estimator, features, sample, sample.outcomes / unit), features, (), unit)

    def _constant(self, sample: Sample) -> Predictor:
        first = sample.outcomes[0]
        return ConstantRegressor(self.estimator, None, (), float(first + (sample.outcomes - first).mean()))


def _weight_parameter(estimator: Any) -> str:
    """What ``fit`` calls the rows' weights. A pipeline hands them to its last step."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        return f"{estimator.steps[-1][0]}__{_weight_parameter(estimator[-1])}"
    parameters = signature(estimator.fit).parameters.values()
    takes = any(each.name == "sample_weight" or each.kind == each.VAR_KEYWORD for each in parameters)
    require(takes, f"{type(estimator).__name__} takes no sample_weight")
    return "sample_weight"


def encodes_itself(estimator: Any) -> bool:
    """Whether an unfitted estimator should get the user's own table instead of our numeric features."""
    own_categories = ("cat_features", "enable_categorical", "categorical_feature", "categorical_features")
    settings = estimator.get_params()
    given = [settings.get(key) for key in own_categories]
    # Histogram boosting's default is a word.
    named = any(
        value is not None and not isinstance(value, str) and np.size(value) and value is not False for value in given
    )
    named |= str(settings.get("categorical_feature")).startswith("name:")
    return named or any(isinstance(part, Pipeline) for part in _parts(estimator))


def _parts(estimator: Any) -> list[Any]:
    return [estimator, *estimator.get_params().values()]


def _model_input(rows: Rows, features: PlainFeatures | None) -> Any:
    if features is not None:
        return features.apply(rows)
    return rows.values() if rows.original is None else own_table(rows)


def own_table(rows: Rows) -> Any:
    """These rows of the user's own table."""
    return rows.original if rows.positions is None else take_rows(rows.original, rows.positions)


def seeded(estimator: Any, seed: int) -> Any:
    """The estimator, with ``seed`` wherever it has none."""
    settings = estimator.get_params()
    if unset := [key for key in settings if key.endswith("random_state") and settings[key] is None]:
        estimator.set_params(**dict.fromkeys(unset, seed))
    return estimator
