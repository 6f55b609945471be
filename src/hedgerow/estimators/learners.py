"""From the user's ``forest`` to a learner, and the schema by which that reads tables."""

import re
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from hedgerow.conformal.schemes.choosing import at_most
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.types import Array, Ints
from hedgerow.encoding.containers import view
from hedgerow.encoding.frames import take_columns, take_rows
from hedgerow.encoding.names import find_positions
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.local_clusters import LocalClusters
from hedgerow.estimators.random_forest import RandomForest
from hedgerow.models.base import FrozenLearner, Learner
from hedgerow.models.external import ExternalLearner, ExternalModel, encodes_itself
from hedgerow.models.trees.learners import DefaultLearner
from hedgerow.tables.labels import label_codes, learn_labels


class Prepared(NamedTuple):
    learner: Learner
    schema: Schema
    classes: Array
    labels: Ints


def prepare(forest: Any, X: Any, y: Any, regrows: bool) -> Prepared:
    """What grows the forests, how it reads tables, the classes, and each row's class number."""
    if isinstance(forest, FrozenEstimator):
        frozen, classes, schema = adopt(forest.estimator, X)
        return Prepared(frozen, schema, classes, label_codes(classes, y))
    classes, labels = learn_labels(y)
    learner: Learner
    if forest is None:
        learner = RandomForest(balanced=True).learner() if regrows else DefaultLearner()
    elif isinstance(forest, RandomForest):
        learner = forest.learner()
    elif isinstance(forest, LocalClusters):
        learner = forest.learner(classes, len(labels))
    else:
        require(
            _is_classifier(forest),
            f"forest={forest!r} is not allowed: give None, RandomForest(), LocalClusters() or a classifier",
        )
        return Prepared(
            ExternalLearner(forest, classes), Schema.learn(X, strict=not encodes_itself(forest)), classes, labels
        )
    return Prepared(learner, Schema.learn(X), classes, labels)


def _is_classifier(forest: Any) -> bool:
    needed = ("fit", "predict", "get_params", "__sklearn_tags__")
    estimator = not isinstance(forest, type) and all(hasattr(forest, name) for name in needed)
    return estimator and get_tags(forest).estimator_type in ("classifier", None)


def adopt(estimator: Any, X: Any) -> tuple[FrozenLearner, Array, Schema]:
    """A fitted estimator as a learner, with its classes and the schema by which it reads tables like ``X``."""
    name = type(estimator).__name__
    require(hasattr(estimator, "fit"), f"a {name} cannot be frozen: pass it without FrozenEstimator")
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise HedgerowError(f"the frozen {name} is not fitted: fit it, or pass it without FrozenEstimator") from None
    if isinstance(estimator, RandomForest):
        return FrozenLearner(estimator.trees_), estimator.classes_, estimator.schema_
    classes: Any = getattr(estimator, "classes_", [])
    one_target = len(classes) >= 2 and not isinstance(classes[0], np.ndarray)
    require(one_target, f"the frozen {name} is not a classifier of one target with two or more classes")
    classes = np.asarray(classes)
    forest = ExternalModel(estimator, None, np.arange(len(classes)), len(classes))
    return FrozenLearner(forest), classes, Schema.learn(_own_columns(estimator, X), strict=False)


def _own_columns(estimator: Any, X: Any) -> Any:
    """The columns of ``X`` that the estimator was fitted on, in its order. LightGBM would take any order in silence."""
    given = view(X, allow_one_column=True).names
    fitted_on = getattr(estimator, "feature_names_in_", None)
    wanted = [] if fitted_on is None else [str(name) for name in fitted_on]
    if not given or wanted in ([], [f"Column_{place}" for place in range(len(wanted))]):
        return X
    # LightGBM stores names with underscores for spaces.
    respelt = {re.sub(r"\s", "_", name): name for name in given} | {name: name for name in given}
    places = find_positions(given, [respelt.get(name, name) for name in wanted])
    return take_columns(X, places, [respelt.get(name, name) for name in wanted])


def thinned(X: Any, labels: Ints, n_classes: int, most: int | None, seed: int) -> tuple[Any, Ints]:
    """A table and its labels with at most ``most`` rows of each class, chosen at random."""
    if most is not None and len(labels) > most:
        kept = at_most(labels, most, n_classes, np.random.default_rng([seed, 2]))
        if len(kept) < len(labels):
            return take_rows(X, kept), labels[kept]
    return X, labels
