"""What our scikit-learn estimators have in common."""

from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.types import Array
from hedgerow.encoding.schema import Schema


class TableEstimator:
    """An estimator that reads tables through the schema that it learnt in ``fit``."""

    schema_: Schema

    @property
    def n_features_in_(self) -> int:
        return self.schema_.n_columns

    @property
    def feature_names_in_(self) -> Array:
        if self.schema_.names is None:
            raise AttributeError("feature_names_in_ exists only after fitting on named columns")
        return np.array(self.schema_.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _require_fitted(self) -> None:
        if not hasattr(self, "schema_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")


def draw_seed(random_state: Any) -> int:
    try:
        return int(check_random_state(random_state).randint(2**31 - 1))
    except (ValueError, TypeError):
        raise HedgerowError(f"random_state={random_state!r} is not allowed: give 0 to 2**32 - 1, or None") from None


def require_same_length(rows: int, **columns: Array | None) -> None:
    for name, column in columns.items():
        if column is not None:
            require(
                len(column) == rows, f"inconsistent numbers of samples: X has {rows} rows, {name} has {len(column)}"
            )
