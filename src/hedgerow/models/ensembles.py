"""Look inside other libraries' tree ensembles, by their public attributes."""

from typing import Any

import numpy as np
import scipy
from sklearn.pipeline import Pipeline

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.settings import MAX_TREES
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


def _unnamed(X: Any) -> Any:
    return X.tocsr() if scipy.sparse.issparse(X) else np.asarray(X)


def _members(model: Any, X: Any) -> list[tuple[Any, Any]]:
    """An ensemble's members, each with its input."""
    if not hasattr(model, "named_estimators_"):  # Only voting and stacking hand the table on as it is.
        X = _unnamed(X)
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
        # Gradient boosting hands the table to its array of trees, which warn about names that they never saw.
        leaves = model.apply(_unnamed(X) if isinstance(getattr(model, "estimators_", None), np.ndarray) else X)
    elif hasattr(model, "estimators_"):
        leaves = np.hstack([leaf_ids(member, part) for member, part in _members(model, X)])
    else:
        raise HedgerowError(f"{type(model).__name__} gives no leaves for a proximity measure; use the default measure")
    leaves = np.asarray(leaves.toarray() if hasattr(leaves, "toarray") else leaves)
    leaves = leaves.reshape(np.shape(X)[0], -1)
    trees = leaves.shape[1]
    require(trees <= MAX_TREES, f"proximities take at most {MAX_TREES:,} trees, not {trees:,}; use the default measure")
    return np.ascontiguousarray(leaves, np.uint32)


def soft_shares(model: Any, X: Any) -> Floats:
    """Probabilities; else leaf shares; else shares that rise with a decision function; else all on the prediction."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    model, X = _innermost(model, X)
    if hasattr(model, "leaf_shares"):
        return np.asarray(model.leaf_shares(X))
    if not hasattr(model, "classes_"):  # A bare booster or network, which predicts scores.
        return np.asarray(getattr(model, "inplace_predict", model.predict)(X))
    if not hasattr(model, "decision_function"):
        return np.asarray(np.asarray(model.predict(X))[:, None] == model.classes_, np.float64)
    margins = np.asarray(model.decision_function(X))
    margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    by_class = margins.shape[1] == len(model.classes_) and getattr(model, "decision_function_shape", "") != "ovo"
    require(by_class or len(model.classes_) == 2, f"{type(model).__name__} must give one decision value for each class")
    return np.asarray(0.5 + np.arctan(margins) / np.pi)


def vote_shares(model: Any, X: Any) -> Floats:
    """For each row and each of the model's classes, the share of members that vote for it."""
    model, X = _innermost(model, X)
    if hasattr(model, "vote_shares"):
        return np.asarray(model.vote_shares(X))
    if hasattr(model, "tree_"):
        votes = [model.predict_proba(X).argmax(axis=1)]
    # Forests and bagging, whose members predict class numbers. On the object, this property redraws every bag.
    elif hasattr(type(model), "estimators_samples_"):
        votes = [member.predict(part) for member, part in _members(model, X)]
    else:
        raise HedgerowError(
            f"{type(model).__name__} has no trees that vote, which rfP needs; use measure='probability'"
        )
    return np.asarray(sum(vote[:, None] == np.arange(len(model.classes_)) for vote in votes) / len(votes))
