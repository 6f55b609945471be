"""The settings of local clustering, as users give them."""

from typing import Any

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.settings import Parameters, class_position, whole_number
from hedgerow.core.types import Array
from hedgerow.estimators.forest_settings import ForestSettings
from hedgerow.models.clustering import Clustering
from hedgerow.models.local_clusters import LocalLearner
from hedgerow.tables.labels import group_codes


class LocalClusters(Parameters):
    """One forest for each part of the majority classes, grown on that part and all minority rows.

    A row is scored by the forest of its nearest centroids. Pass this as ``forest`` to ``ConformalForestClassifier``.

    Parameters
    ----------
    n_clusters : int, optional
        J, the clusters of each majority class. By default, the class's size over the minority's.
    clusterer : estimator, optional
        Any scikit-learn clusterer, in place of k-means. It keeps its own count unless ``n_clusters`` is set.
    clusters : array-like of shape (rows,), optional
        A cluster label for each row given to ``fit``, in place of clustering.
    majority : label or list of labels, optional
        The classes to cluster. By default, those at least 1.5 times the size of the smallest.
    forest : RandomForest, optional
        The forest to grow in each region. By default, 100 trees on balanced bags.
    max_forests : int, default=32
        The most forests, and the most clusters in a class.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, LocalClusters, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(LocalClusters(2)).fit(X, y == 0).predict_p(X[:2]).shape
    (2, 2)
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        clusterer: Any = None,
        clusters: Any = None,
        majority: Any = None,
        forest: ForestSettings | None = None,
        max_forests: int = 32,
    ) -> None:
        self.n_clusters = n_clusters
        self.clusterer = clusterer
        self.clusters = clusters
        self.majority = majority
        self.forest = forest
        self.max_forests = max_forests

    def learner(self, classes: Array, n_rows: int) -> LocalLearner:
        """These settings, checked against a table."""
        inner = ForestSettings(balanced=True) if self.forest is None else self.forest
        require(
            isinstance(inner, ForestSettings), f"LocalClusters(forest={inner!r}) is not allowed: give a RandomForest"
        )
        clusters_well = self.clusterer is None or (
            hasattr(self.clusterer, "fit_predict") and not isinstance(self.clusterer, type)
        )
        require(clusters_well, f"clusterer={self.clusterer!r} is not allowed: give a scikit-learn clusterer")
        given = None if self.clusters is None else group_codes(self.clusters)
        require(given is None or len(given) == n_rows, f"clusters needs one label for each of the {n_rows} rows")
        majority = None
        if self.majority is not None:
            listed = self.majority if isinstance(self.majority, list | tuple | set | np.ndarray) else [self.majority]
            majority = np.array([class_position(label, classes) for label in listed], np.int64)
        count = None if self.n_clusters is None else whole_number("n_clusters", self.n_clusters)
        most = whole_number("max_forests", self.max_forests, 1, 1024)
        return LocalLearner(Clustering(count, self.clusterer, given, majority, most), inner.learner())
