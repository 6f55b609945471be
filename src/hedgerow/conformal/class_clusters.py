"""Cluster classes whose scores are spread alike (Ding, Angelopoulos, Bates, Jordan and Tibshirani, 2023)."""

import numpy as np

from hedgerow.conformal.pools.base import Examples
from hedgerow.core.rows import members
from hedgerow.core.types import Ints

CLUSTERING_SHARE = 0.25
_QUANTILES = (0.5, 0.6, 0.7, 0.8, 0.9)
# In clustering rows, each of which stands for three that calibrate: the fewest that describe a class, the fewest that
# a cluster should have, and those with which a class needs no cluster.
_FEWEST_DESCRIBING, _FEWEST_IN_CLUSTER, _ENOUGH_ALONE = 4, 25, 50


def cluster_classes(examples: Examples, n_classes: int, seed: int) -> Ints:
    """A cluster number for each class, from rows that will not calibrate.

    A large class stays alone, and so keeps its own bound. Classes too small to describe form one cluster, where the
    paper ranks them among all rows and promises them nothing.
    """
    from scipy.stats import rankdata
    from sklearn.cluster import KMeans

    by_class, ranks = members(examples.labels, n_classes), rankdata(examples.scores)  # Ranks make the scale irrelevant.
    sizes = np.array([len(rows) for rows in by_class])
    alone = sizes >= _ENOUGH_ALONE
    described = np.flatnonzero(~alone & (sizes >= _FEWEST_DESCRIBING))
    clusters = np.where(alone, n_classes + np.arange(n_classes), -1)
    if len(described):
        shapes = np.array([np.quantile(ranks[by_class[label]], _QUANTILES) for label in described])
        count = np.clip(sizes[described].sum() // _ENOUGH_ALONE, 1, len(np.unique(shapes, axis=0)))
        means = KMeans(int(count), n_init=3, random_state=seed)
        clusters[described] = means.fit_predict(shapes, sample_weight=np.sqrt(sizes[described]))
    # A small cluster would be in every set, so it joins the next smallest.
    while True:
        names, numbers = np.unique(clusters, return_inverse=True)
        rows = np.bincount(numbers, sizes)
        order = np.argsort(rows, kind="stable")
        if len(names) == 1 or rows[order[0]] >= _FEWEST_IN_CLUSTER:
            return np.asarray(numbers, np.int64)
        clusters[numbers == order[0]] = names[order[1]]
