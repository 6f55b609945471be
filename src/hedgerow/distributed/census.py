"""Count the classes of a partitioned table, and refuse the labels that a fit in one process would refuse."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import dask
import numpy as np

from hedgerow.conformal.schemes import find_scheme
from hedgerow.core.errors import RowError, require
from hedgerow.core.settings import MAX_CLASSES
from hedgerow.core.types import Array, Ints
from hedgerow.distributed.partitions import Partition, Partitioned
from hedgerow.encoding.frames import take_rows
from hedgerow.encoding.values import cells_of, distinct
from hedgerow.estimators.classifier import ConformalForestClassifier
from hedgerow.estimators.learners import Prepared, prepare
from hedgerow.models.base import Learner
from hedgerow.tables.labels import learn_labels


@dataclass(frozen=True)
class Census:
    """``counts`` is (partitions, classes). ``codes`` gives the class number of each value in the target column."""

    learner: Learner
    classes: Array
    counts: Ints
    codes: dict[Any, int]


class _Tally(NamedTuple):
    """One partition's different labels, in order of appearance: as a column, their first rows, and their counts."""

    labels: Any
    first_rows: Ints
    counts: Ints


def take_census(
    model: ConformalForestClassifier, table: Partitioned, partitions: list[Partition], target: str
) -> Census:
    tallies: list[_Tally] = list(dask.compute(*(part.apply(_tally, target) for part in partitions)))
    sizes = [int(tally.counts.sum()) for tally in tallies]
    require(sum(sizes), "The table has no rows.")
    labels = table.concat([tally.labels for tally in tallies if len(tally.counts)])
    starts = np.cumsum([0, *sizes])
    first_rows = np.concatenate([start + tally.first_rows for start, tally in zip(starts, tallies, strict=False)])
    prepared = _judge(model, table, labels, first_rows, sum(sizes))
    codes = prepared.labels[: len(labels)]
    counts = np.zeros((len(tallies), len(prepared.classes)), np.int64)
    owners = np.repeat(np.arange(len(tallies)), [len(tally.counts) for tally in tallies])
    np.add.at(counts, (owners, codes), np.concatenate([tally.counts for tally in tallies]))
    found = distinct(cells_of(labels))
    by_value = {found.values[at]: code for at, code in zip(found.index.tolist(), codes.tolist(), strict=True)}
    return Census(prepared.learner, prepared.classes, counts, by_value)


def _tally(frame: Any, target: str) -> _Tally:
    found = distinct(cells_of(frame[target]))
    if len(found.values) > MAX_CLASSES:
        learn_labels(frame[target])  # Refuses a continuous target here, before all its values travel.
    present, first_rows = np.unique(found.index, return_index=True)
    order = np.argsort(first_rows)
    return _Tally(take_rows(frame[target], first_rows[order]), first_rows[order], found.counts()[present[order]])


def _judge(model: ConformalForestClassifier, table: Partitioned, labels: Any, first_rows: Ints, rows: int) -> Prepared:
    """Put the different labels through the estimator's own checks."""
    # Labels that hardly repeat are taken for a quantity. Past twice the limit on classes, more rows change nothing.
    length = max(len(labels), min(rows, 2 * MAX_CLASSES))
    stand_in = take_rows(labels, np.arange(length) % len(labels))
    try:
        return prepare(model.forest, np.zeros((1, 1)), table.labels(stand_in), find_scheme(model.calibration).regrows)
    except RowError as error:
        raise error.at(int(first_rows[error.position])) from None
