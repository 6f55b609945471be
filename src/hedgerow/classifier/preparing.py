"""Turn the user's forest and table into a source and a sample."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from hedgerow.core.errors import require
from hedgerow.core.rows import Sample
from hedgerow.core.types import Array, Ints
from hedgerow.forests.base import Source
from hedgerow.forests.blended import BlendedSource
from hedgerow.forests.estimator import require_same_length, table_rows
from hedgerow.forests.external import ExternalSource, encodes_itself
from hedgerow.forests.frozen import adopt
from hedgerow.forests.local_clusters import LocalClusters
from hedgerow.forests.random_forest import RandomForest
from hedgerow.schemes.choosing import at_most
from hedgerow.tables.frames import take_rows
from hedgerow.tables.labels import group_codes, label_codes, learn_labels
from hedgerow.tables.schema import Schema


class Prepared(NamedTuple):
    source: Source
    schema: Schema
    classes: Array
    labels: Ints


def prepare(forest: Any, X: Any, y: Any, regrows: bool) -> Prepared:
    """What grows the forests, how it reads tables, the classes, and each row's class number."""
    if isinstance(forest, FrozenEstimator):
        frozen, classes, schema = adopt(forest.estimator, X)
        return Prepared(frozen, schema, classes, label_codes(classes, y))
    classes, labels = learn_labels(y)
    source: Source
    if forest is None:
        source = RandomForest(balanced=True).source() if regrows else BlendedSource()
    elif isinstance(forest, RandomForest):
        source = forest.source()
    elif isinstance(forest, LocalClusters):
        source = forest.source(classes, len(labels))
    else:
        require(
            _is_classifier(forest),
            f"forest={forest!r} is not allowed: give None, RandomForest(), LocalClusters() or a classifier",
        )
        return Prepared(
            ExternalSource(forest, classes), Schema.learn(X, strict=not encodes_itself(forest)), classes, labels
        )
    return Prepared(source, Schema.learn(X), classes, labels)


def _is_classifier(forest: Any) -> bool:
    needed = ("fit", "predict", "get_params", "__sklearn_tags__")
    estimator = not isinstance(forest, type) and all(hasattr(forest, name) for name in needed)
    return estimator and get_tags(forest).estimator_type in ("classifier", None)


def labelled_sample(
    schema: Schema, X: Any, labels: Ints, n_classes: int, groups: Any, most: int | None = None, seed: int = 0
) -> Sample:
    """The encoded rows. Of a class with more than ``most``, only that many are encoded, chosen at random.

    Grouped rows are all kept: thinning would lose small groups more often than large ones.
    """
    numbers = None if groups is None else group_codes(groups)
    require_same_length(X, y=labels, groups=numbers)
    if most is not None and numbers is None and len(labels) > most:
        kept = at_most(labels, most, n_classes, False, np.random.default_rng([seed, 2]))
        if len(kept) < len(labels):
            X, labels = take_rows(X, kept), labels[kept]
    return Sample(table_rows(schema, X), labels, n_classes, numbers)
