"""The random forest that users name, as a scikit-learn classifier."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from hedgerow.conformal.units.seen import Seen
from hedgerow.core.rows import Rows
from hedgerow.core.threads import BLOCK, count_threads, cut_evenly, run_each
from hedgerow.core.types import Array, Floats
from hedgerow.encoding.containers import view
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.base import draw_seed
from hedgerow.estimators.forest_settings import ForestSettings
from hedgerow.estimators.roles import growing_weights
from hedgerow.estimators.samples import labelled_sample, with_stamps
from hedgerow.estimators.scikit import TableEstimator
from hedgerow.tables.labels import learn_labels


class RandomForest(ClassifierMixin, TableEstimator, ForestSettings):  # type: ignore[misc]
    """Breiman's random forest, for tables with text and gaps.

    Pass it as ``forest`` to ``ConformalForestClassifier`` or ``ConformalForestRegressor``, which then sets the seed and
    the threads, or use it alone as a classifier.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_features : int, float, str or None, default="auto"
        The columns tried at each split: "sqrt", "log2", a count, a share, or None for all. "auto" is "sqrt" for
        classes, and all columns in a regression.
    min_samples_leaf : int, default=1
        The fewest different rows in a leaf.
    max_depth : int, optional
        The most splits from root to leaf. By default, trees grow in full.
    balanced : bool, default=False
        Draw equally from every class. Votes are then not probabilities, and there is no ``predict_proba``.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores.
    random_state : int or RandomState, optional
        The seed.

    Examples
    --------
    >>> from hedgerow import RandomForest, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> RandomForest(50, random_state=0).fit(X, y).predict_proba(X[:2]).shape
    (2, 3)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix.
        y : array-like of shape (rows,)
            Each row's true label.
        sample_weight : array-like of shape (rows,), optional
            How much each row counts, as in scikit-learn.

        Returns
        -------
        self
        """
        learner, (classes, labels), table = self.learner(), learn_labels(y), view(X)
        schema = Schema.learn(table)
        rows = schema.rows(table)
        schema = with_stamps(schema, rows, labels)
        sample = labelled_sample(schema, rows, labels, len(classes))
        sample = replace(sample, growing_weights=growing_weights(sample_weight, len(labels)))
        self.trees_ = learner.grow(sample, draw_seed(self.random_state), count_threads(self.n_jobs))
        self.schema_, self.classes_, self.seen_ = schema, classes, Seen.of(sample, sample)
        return self

    def predict(self, X: Any) -> Array:
        """The label with the largest leaf share.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows,)
        """
        shares = self.leaf_shares(X)
        return np.asarray(self.classes_[shares.argmax(axis=1)])

    def leaf_shares(self, X: Any) -> Floats:
        """For each row and class, the class's share of the row's leaf, averaged over the trees.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        shares = self._in_blocks(lambda rows: self.trees_.shares(rows, False), X)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def vote_shares(self, X: Any) -> Floats:
        """For each row and class, the share of the trees that vote for it.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        return self._in_blocks(lambda rows: self.trees_.shares(rows, True), X)

    @available_if(lambda forest: not forest.balanced)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """The leaf shares, which are probabilities unless the forest is balanced.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        return self.leaf_shares(X)

    def apply(self, X: Any) -> Array:
        """For each row and tree, the id of the row's leaf.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, trees)
        """
        return self._in_blocks(lambda rows: self.trees_.leaves(rows), X)

    def _in_blocks(self, work: Callable[[Rows], Array], X: Any) -> Array:
        self._require_fitted()
        rows, threads = self.schema_.rows(X), count_threads(self.n_jobs)
        blocks = cut_evenly(len(rows), BLOCK, threads)
        return np.concatenate(run_each(lambda block: work(rows.take(block)), blocks, threads))
