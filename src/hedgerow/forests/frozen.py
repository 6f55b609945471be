"""Models that the user has already fitted."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.rows import Sample
from hedgerow.core.types import Array
from hedgerow.forests.base import Forest, Source
from hedgerow.forests.external import ExternalForest
from hedgerow.forests.random_forest import RandomForest
from hedgerow.tables.containers import view
from hedgerow.tables.frames import take_columns
from hedgerow.tables.names import find_positions
from hedgerow.tables.schema import Schema


@dataclass(frozen=True)
class FrozenSource(Source):
    forest: Forest
    frozen = True

    def grow(self, sample: Sample, seed: int, threads: int) -> Forest:
        return self.forest


def adopt(estimator: Any, X: Any) -> tuple[FrozenSource, Array, Schema]:
    """A fitted estimator as a source, with its classes and the schema by which it reads tables like ``X``."""
    name = type(estimator).__name__
    require(hasattr(estimator, "fit"), f"a {name} cannot be frozen: pass it without FrozenEstimator")
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise HedgerowError(f"the frozen {name} is not fitted: fit it, or pass it without FrozenEstimator") from None
    if isinstance(estimator, RandomForest):
        return FrozenSource(estimator.trees_), estimator.classes_, estimator.schema_
    classes: Any = getattr(estimator, "classes_", [])
    one_target = len(classes) >= 2 and not isinstance(classes[0], np.ndarray)
    require(one_target, f"the frozen {name} is not a classifier of one target with two or more classes")
    classes = np.asarray(classes)
    forest = ExternalForest(estimator, None, np.arange(len(classes)), len(classes))
    return FrozenSource(forest), classes, Schema.learn(_own_columns(estimator, X), strict=False)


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
