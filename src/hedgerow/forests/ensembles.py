"""Look inside other libraries' tree ensembles, by their public attributes."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from hedgerow.core.errors import HedgerowError
from hedgerow.core.types import Array, Floats


def library_of(model: Any) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def _innermost(model: Any, X: Any) -> tuple[Any, Any]:
    """The model inside pipelines and searches, and its input. Resampling steps act only in training."""
    while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        if not isinstance(model, Pipeline):
            model = model.best_estimator_
            continue
        for _, step in model.steps[:-1]:
            X = step.transform(X) if hasattr(step, "transform") else X
        model = model.steps[-1][1]
    return model, X


def _members(model: Any, X: Any) -> list[tuple[Any, Any]]:
    """An ensemble's members, each with its input."""
    if hasattr(model, "feature_names_in_") and not hasattr(model, "named_estimators_"):
        X = np.asarray(X)  # The members were fitted without names.
    columns = getattr(model, "estimators_features_", None)
    return [(member, X if columns is None else X[:, columns[i]]) for i, member in enumerate(model.estimators_)]


def leaf_ids(model: Any, X: Any) -> Array:
    """For each row and tree, a whole number that names the row's leaf."""
    model, X = _innermost(model, X)
    if "lightgbm" in library_of(model):
        leaves = model.predict(X, pred_leaf=True)
    elif hasattr(model, "calc_leaf_indexes"):
        leaves = model.calc_leaf_indexes(X)
    elif hasattr(model, "apply"):
        leaves = model.apply(X)
    elif hasattr(model, "estimators_"):
        leaves = np.hstack([leaf_ids(member, part) for member, part in _members(model, X)])
    else:
        raise HedgerowError(
            f"{type(model).__name__} gives no leaves for a proximity measure; use measure='probability'"
        )
    leaves = np.asarray(leaves.toarray() if hasattr(leaves, "toarray") else leaves)
    return np.ascontiguousarray(leaves.reshape(np.shape(X)[0], -1), np.uint32)


def vote_shares(model: Any, X: Any) -> Floats:
    """For each row and each of the model's classes, the share of members that vote for it."""
    model, X = _innermost(model, X)
    if hasattr(model, "tree_"):
        votes = [model.predict_proba(X).argmax(axis=1)]
    elif hasattr(model, "estimators_samples_"):  # Forests and bagging, whose members predict class numbers.
        votes = [member.predict(part) for member, part in _members(model, X)]
    else:
        raise HedgerowError(
            f"{type(model).__name__} has no trees that vote, which rfP needs; use measure='probability'"
        )
    return np.asarray(sum(vote[:, None] == np.arange(len(model.classes_)) for vote in votes) / len(votes))
