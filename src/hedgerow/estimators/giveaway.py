"""Find a column that alone gives the target away."""

import numpy as np

from hedgerow.core.rows import Sample, members
from hedgerow.encoding.schema import Schema

_FEWEST_TELLING_ROWS, _GIVEN_AWAY = 20, 0.97


def can_give_away(sample: Sample, schema: Schema) -> bool:
    """Whether there are rows enough for ``giveaway``, and columns enough for the model to do without one."""
    large = (sample.class_sizes() >= _FEWEST_TELLING_ROWS).sum()
    return bool(large >= min(2, sample.n_classes) and len(schema.used) > 1 and not sample.rows.is_sparse)


def giveaway(sample: Sample, schema: Schema, seed: int) -> int | None:
    """The position of a column that alone all but tells the target, if there is one.

    In the order of such a column, a row's neighbour has its class, or nearly its value. A few rows rule most out.
    """
    sizes, random = sample.class_sizes(), np.random.default_rng([seed, 11])
    large, features = np.flatnonzero(sizes >= _FEWEST_TELLING_ROWS), np.arange(len(schema.categorical))
    by_class = members(sample.labels, sample.n_classes)
    for rows, needed in ((64, 0.8), (2000, _GIVEN_AWAY)):
        each = min(sizes[large].min(), max(_FEWEST_TELLING_ROWS, rows // len(large)))
        some = sample.take(random.permutation(np.concatenate([random.choice(by_class[c], each, False) for c in large])))
        outcomes = (
            some.labels
            if some.targets is None
            else some.targets.searchsorted(some.targets, sorter=some.targets.argsort())
        )
        ordered = outcomes[np.argsort(some.rows.columns(features), axis=0, kind="stable")]
        steps = np.diff(ordered, axis=0)
        if some.targets is None:
            agreement = 1 - (np.count_nonzero(steps, axis=0) - len(large) + 1) / len(some)
        else:
            agreement = (1 - np.square(steps).mean(axis=0) / max(1, outcomes.var())) * (np.ptp(outcomes) > 0)
        if not len(features := features[agreement >= needed]):
            return None
    return int(schema.source_column[features[agreement[agreement >= needed].argmax()]])
