"""What makes a model a scikit-learn estimator. Using a saved one needs none of it."""

from typing import Any

from sklearn.base import BaseEstimator

from hedgerow.estimators.base import TableReader


class TableEstimator(TableReader, BaseEstimator):  # type: ignore[misc]
    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags
