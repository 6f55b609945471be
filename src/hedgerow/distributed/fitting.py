"""Fit in this process, on a sample that the workers bring."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np
from sklearn.base import is_regressor
from sklearn.frozen import FrozenEstimator

from hedgerow.conformal.schemes import find_scheme
from hedgerow.core.errors import HedgerowError, note, require
from hedgerow.core.settings import MAX_CATEGORIES, choice, whole_number
from hedgerow.core.types import Floats
from hedgerow.distributed.partitions import Partitioned
from hedgerow.distributed.sampling import ClassCounts, count_classes, count_values, gather_sample
from hedgerow.encoding.cells import category_code
from hedgerow.encoding.column import CATEGORY
from hedgerow.encoding.containers import view
from hedgerow.encoding.names import listed, split_columns
from hedgerow.encoding.schema import Schema
from hedgerow.encoding.values import cells_of, distinct
from hedgerow.estimators.base import draw_seed
from hedgerow.estimators.fitting import CONDITIONALS
from hedgerow.estimators.local_clusters import LocalClusters
from hedgerow.models.trees.learners import DefaultLearner


def fit_partitioned(
    model: Any,
    table: Partitioned,
    target: str,
    drop: Iterable[str],
    groups: str | None = None,
    rows_per_class: int | None = None,
) -> Any:
    features, target, groups = split_columns(list(table.empty.native.columns), target, drop, groups)
    quantity = is_regressor(model)
    marginal = not quantity and choice("conditional", model.conditional, CONDITIONALS) != "class"
    most = None if rows_per_class is None else whole_number("rows_per_class", rows_per_class, 2)
    require(
        not isinstance(model.forest, LocalClusters) or model.forest.clusters is None,
        "Given clusters belong to the rows of a whole table, so they cannot be used on Dask: let the model cluster.",
    )
    seed = draw_seed(model.random_state)
    frozen = isinstance(model.forest, FrozenEstimator) and hasattr(model.forest, "classes_")
    classes = np.asarray(model.forest.classes_) if frozen else None
    counted = count_values(table, target) if quantity else count_classes(table, target, classes)
    class_counts = counted.counts.sum(axis=0)
    most = (most or DefaultLearner.enough_rows) * (len(class_counts) if marginal else 1)
    largest = int(class_counts.sum() if marginal else class_counts.max())
    require(
        (groups is None and model.groups is None) or largest <= most,
        f"A sample of {most:,} of {largest:,} rows would favour large groups and lose the bound: raise rows_per_class, "
        "or pass a sample of whole groups.",
    )

    columns = [*features, target, *([groups] if groups else [])]
    sample = table.concat(gather_sample(table.partitions(columns), counted, columns, target, most, marginal, seed))
    labels = view(sample[[target]], table.empty.state) if quantity else table.labels(sample[target])
    if marginal:
        _refuse_lost_classes(counted, sample[target], most)
    model.fit(view(sample[features], table.empty.state), labels, sample[groups] if groups else None)
    ratio = model.fitted_.class_ratio * class_counts / np.maximum(model.fitted_.class_counts, 1)
    model.set_fitted(replace(model.fitted_, class_counts=class_counts, class_ratio=ratio / ratio.sum()))
    if largest > most:
        model.set_fitted(replace(model.fitted_, schema=_with_every_category(model.fitted_.schema, table)))
        # Only the default forest with plain class pools takes the same sample in one process.
        custom = model.forest is not None or model.segments is not None or find_scheme(model.calibration).regrows
        if rows_per_class is None and (marginal or custom):
            note(f"The model was fitted on a random {len(sample):,} of the table's {class_counts.sum():,} rows.")
    return model


def _refuse_lost_classes(counted: ClassCounts, sampled: Any, most: int) -> None:
    found = {counted.codes[value] for value in distinct(cells_of(sampled)).values}
    if lost := sorted(set(counted.codes.values()) - found):
        raise HedgerowError(
            f"A uniform sample of {most:,} rows holds none of class {listed(counted.classes[lost].tolist())}: "
            "raise rows_per_class, or keep the bound in each class (conditional='class')."
        )


def _with_every_category(schema: Schema, table: Partitioned) -> Schema:
    """``schema`` with the categories of rows outside the sample, which would otherwise be reported as never seen."""
    wanted = {
        name: position
        for position, (name, column) in enumerate(zip(schema.names or (), schema.columns, strict=False))
        if column.kind == CATEGORY and not column.open_ended and name in table.empty.native.columns
    }
    if not wanted:
        return schema
    tasks = [part.apply(partial(_category_codes, list(wanted))) for part in table.partitions(list(wanted))]
    # Merged on the workers, because each partition may repeat a long list of categories.
    while len(tasks) > 1:
        tasks = [dask.delayed(_merged)(*tasks[start : start + 8]) for start in range(0, len(tasks), 8)]
    columns = list(schema.columns)
    for position, known in zip(wanted.values(), tasks[0].compute(), strict=True):
        known = np.union1d(known, columns[position].known)
        if len(known) <= MAX_CATEGORIES:
            columns[position] = replace(columns[position], known=known)
    return replace(schema, columns=tuple(columns))


def _category_codes(names: list[str], frame: Any) -> list[Floats]:
    codes = (np.array(list(map(category_code, distinct(cells_of(frame[name])).values)), np.float64) for name in names)
    return [np.unique(found[~np.isnan(found)]) for found in codes]


def _merged(*parts: list[Floats]) -> list[Floats]:
    return [np.unique(np.concatenate(codes))[: MAX_CATEGORIES + 1] for codes in zip(*parts, strict=True)]
