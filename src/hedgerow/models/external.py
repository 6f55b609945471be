"""Other libraries' classifiers, unfitted or frozen."""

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
class ExternalModel(Predictor):
    """A fitted estimator. It reads ``features`` or, without them, the user's own table less its ``hidden`` columns."""

    estimator: Any
    features: PlainFeatures | None
    columns: Ints
    n_classes: int
    hidden: tuple[int, ...] = ()

    brings_threads = True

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
    """Fits copies of an estimator. Any of ``fit_params`` with a value for each of ``n_rows`` is cut as they are."""

    estimator: Any
    classes: Array
    fit_params: Mapping[str, Any]
    n_rows: int

    def grow(self, sample: Sample, seed: int, threads: int) -> Predictor:
        # CatBoost copies its list of categories, which scikit-learn's clone takes for a fault.
        estimator = (deepcopy if "catboost" in library_of(self.estimator) else clone)(self.estimator)
        rows = sample.rows
        seeded(estimator, seed)
        features = None
        if rows.original is None and not rows.is_sparse:
            features = PlainFeatures.learn(rows, keep_gaps=get_tags(estimator).input_tags.allow_nan)
        present, numbers = np.unique(sample.labels, return_inverse=True)
        if len(present) < 2 or (features is not None and not features.width):
            return ConstantModel(estimator, None, present, sample.n_classes)
        # The user's labels keep settings such as class_weight meaningful, but XGBoost takes only 0, 1, 2...
        by_number = self.classes.dtype.kind not in "biufU" or any("xgboost" in library_of(p) for p in _parts(estimator))
        params = {
            name: take_rows(value, rows.places()) if self._by_row(value) else value
            for name, value in self.fit_params.items()
        }
        if sample.growing_weights is not None:
            params[_weight_parameter(estimator)] = sample.growing_weights
        estimator.fit(_model_input(rows, features), numbers if by_number else self.classes[sample.labels], **params)
        return ExternalModel(estimator, features, present, sample.n_classes)

    def _by_row(self, value: Any) -> bool:
        return (getattr(value, "shape", None) or (len(value) if isinstance(value, list) else None,))[0] == self.n_rows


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
