"""The random forest that users name, as a scikit-learn classifier."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from hedgerow.core.rows import Rows, Sample
from hedgerow.core.settings import yes_or_no
from hedgerow.core.threads import BLOCK, count_threads, cut_evenly, run_each
from hedgerow.core.types import Array, Floats
from hedgerow.forests.breiman import BreimanSource
from hedgerow.forests.estimator import TableEstimator, draw_seed, require_same_length
from hedgerow.tables.labels import learn_labels
from hedgerow.tables.schema import Schema


class RandomForest(ClassifierMixin, TableEstimator, BaseEstimator):  # type: ignore[misc]
    """Breiman's random forest, for tables with text and gaps.

    Pass it as ``forest`` to ``ConformalForestClassifier``, which then sets the seed and the threads, or use it alone.

    Parameters
    ----------
    n_estimators : the number of trees.
    max_features : the columns tried at each split: "sqrt", "log2", a count, a share, or None for all.
    min_samples_leaf : the fewest different rows in a leaf.
    max_depth : the most splits from root to leaf; None grows trees in full.
    balanced : draw equally from every class. Votes are then not probabilities, and there is no ``predict_proba``.
    n_jobs, random_state : as in scikit-learn.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        max_features: int | float | str | None = "sqrt",
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        balanced: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.balanced = balanced
        self.n_jobs = n_jobs
        self.random_state = random_state

    def source(self) -> BreimanSource:
        """These settings, checked."""
        sizes = (self.n_estimators, self.max_features, self.min_samples_leaf, self.max_depth)
        plain: list[Any] = [size.item() if isinstance(size, np.generic) else size for size in sizes]
        return BreimanSource(plain[0], plain[1], plain[2], plain[3], yes_or_no("balanced", self.balanced))

    def fit(self, X: Any, y: Any) -> Self:
        source, (classes, labels), schema = self.source(), learn_labels(y), Schema.learn(X)
        require_same_length(X, y=labels)
        sample = Sample(Rows(schema.encode(X), schema.categorical), labels, len(classes))
        self.trees_ = source.grow(sample, draw_seed(self.random_state), count_threads(self.n_jobs))
        self.schema_, self.classes_ = schema, classes
        return self

    def predict(self, X: Any) -> Array:
        shares = self.leaf_shares(X)
        return np.asarray(self.classes_[shares.argmax(axis=1)])

    def leaf_shares(self, X: Any) -> Floats:
        """For each row and class, the class's share of the row's leaf, averaged over the trees."""
        shares = self._in_blocks(lambda rows: self.trees_.shares(rows, False), X)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    @available_if(lambda forest: not forest.balanced)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return self.leaf_shares(X)

    def apply(self, X: Any) -> Array:
        """For each row and tree, the id of the row's leaf."""
        return self._in_blocks(lambda rows: self.trees_.leaves(rows), X)

    def _in_blocks(self, work: Callable[[Rows], Array], X: Any) -> Array:
        rows, threads = self._rows(X), count_threads(self.n_jobs)
        blocks = cut_evenly(len(rows), BLOCK, threads)
        return np.concatenate(run_each(lambda block: work(rows.take(block)), blocks, threads))
