"""What all our models have in common."""

from typing import Any

import numpy as np

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.types import Array
from hedgerow.encoding.schema import Schema


class TableReader:
    """A model that reads tables through the schema that it learnt in ``fit``."""

    schema_: Schema

    @property
    def n_features_in_(self) -> int:
        return self.schema_.n_columns

    @property
    def feature_names_in_(self) -> Array:
        if self.schema_.names is None:
            raise AttributeError("feature_names_in_ exists only after fitting on named columns")
        return np.array(self.schema_.names, dtype=object)

    def _require_fitted(self) -> None:
        if not hasattr(self, "schema_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")


def draw_seed(random_state: Any) -> int:
    from sklearn.utils import check_random_state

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
