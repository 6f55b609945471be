"""Weights by which a pool counts each unit once, and makes up for rows that were seldom labelled."""

from dataclasses import replace
from typing import cast

import numpy as np

from hedgerow.conformal.pools.base import Scoring
from hedgerow.core.rows import Sample
from hedgerow.core.types import Bools, Floats, Ints


def with_unit_weights(sample: Sample, weights: Floats) -> Sample:
    """Scale ``weights`` so that a new row, which weighs 1, counts for as much as a whole unit of its class.

    That is the mean unit, unless a few are far heavier than the rest. The light ones then pile up in the tail: by
    renewal theory, about E[w²] / (2 E[w]²) more of them than their weight accounts for. The new row must outweigh that.
    """
    counts, totals, squares = (
        np.bincount(sample.labels, w, sample.n_classes) for w in (weights > 0, weights, weights**2)
    )
    unit = np.maximum(totals / np.maximum(counts, 1), squares / (1.5 * totals.clip(1e-300)))
    return replace(sample, unit_weights=weights / unit.clip(1e-300)[sample.labels])


def few_groups(sample: Sample, scoring: Scoring, needed: Floats) -> Ints:
    """For each class whose pool has hardly the groups ``needed`` and far more rows, their number; else 0.

    Under a proximity measure a row's own group would be its neighbours, so there a group never gives a second row.
    """
    pools = scoring.pool_numbers[sample.labels]
    pairs = np.unique(cast(Ints, sample.groups) * sample.n_classes + pools)
    groups, rows = (
        np.bincount(each, minlength=sample.n_classes)[scoring.pool_numbers]
        for each in (pairs % sample.n_classes, pools)
    )
    return np.asarray(
        groups * ((groups > 1) & (groups <= 1.25 * needed) & (rows >= 2 * groups) & (not scoring.by_leaves))
    )


def each_group_once(sample: Sample, pools: Ints, few: Bools, random: np.random.Generator) -> Sample:
    """A group's rows are not independent, so it gives each of the ``pools`` that it has rows in one of them, at random.

    That leaves a class with ``few`` groups in every set. There all rows count, each group with the same weight in all.
    """
    shuffled, keys = random.permutation(len(sample)), cast(Ints, sample.groups) * (pools.max(initial=0) + 1) + pools
    _, firsts, units, sizes = np.unique(keys[shuffled], return_index=True, return_inverse=True, return_counts=True)
    weights = np.zeros(len(sample))
    weights[shuffled] = few[sample.labels[shuffled]] / sizes[units]
    weights[shuffled[firsts]] += ~few[sample.labels[shuffled[firsts]]]
    return with_unit_weights(sample, weights)


def weights_of(sample: Sample) -> Floats | None:
    """The ``weights`` of a sample's examples."""
    rows, amounts = np.ones(len(sample)), sample.rows.amounts
    for factor in (sample.unit_weights, sample.label_weights):
        rows = rows if factor is None else rows * factor
    if amounts is None and (rows == 1).all():
        return None
    return np.column_stack([rows, rows if amounts is None else rows * amounts])
