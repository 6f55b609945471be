"""Count the classes of a partitioned table, and bring back a uniform random sample of each, or of the whole table."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np

from hedgerow.core.errors import RowError, require
from hedgerow.core.rows import members
from hedgerow.core.settings import MAX_CLASSES
from hedgerow.core.types import Array, Ints
from hedgerow.distributed.partitions import Partition, Partitioned
from hedgerow.encoding.containers import view
from hedgerow.encoding.frames import take_rows
from hedgerow.encoding.options import ReadState
from hedgerow.encoding.values import cells_of, distinct
from hedgerow.tables.labels import label_codes, learn_labels
from hedgerow.tables.targets import learn_targets


@dataclass(frozen=True)
class ClassCounts:
    """``counts`` is (partitions, classes). ``codes`` gives the class number of each value in the target column.

    A quantity has one class, and no ``codes``.
    """

    classes: Array
    counts: Ints
    codes: dict[Any, int]


class _Tally(NamedTuple):
    """One partition's different labels, in order of appearance: as a column, their first rows, and their counts."""

    labels: Any
    first_rows: Ints
    counts: Ints


def count_values(table: Partitioned, target: str) -> ClassCounts:
    """Refuse the targets that a regressor's fit in one process would refuse."""
    tasks = (part.apply(partial(_checked_rows, target, table.empty.state)) for part in table.partitions([target]))
    sizes = np.array(dask.compute(*tasks), np.int64)
    require(sizes.sum(), "The table has no rows.")
    return ClassCounts(np.zeros(1, np.int64), sizes[:, None], {})


def _checked_rows(target: str, state: ReadState, frame: Any) -> int:
    return len(learn_targets(view(frame[[target]], state))[1]) if len(frame) else 0


def count_classes(table: Partitioned, target: str, classes: Array | None) -> ClassCounts:
    """Refuse the labels that a fit in one process would refuse. ``classes`` are those of a frozen forest."""
    tallies: list[_Tally] = list(dask.compute(*(part.apply(_tally, target) for part in table.partitions([target]))))
    sizes = [int(tally.counts.sum()) for tally in tallies]
    require(sum(sizes), "The table has no rows.")
    labels = table.concat([tally.labels for tally in tallies if len(tally.counts)])
    starts = np.cumsum([0, *sizes])
    first_rows = np.concatenate([start + tally.first_rows for start, tally in zip(starts, tallies, strict=False)])
    # Labels that hardly repeat are taken for a quantity. Past twice the limit on classes, more rows change nothing.
    stand_in = take_rows(labels, np.arange(max(len(labels), min(sum(sizes), 2 * MAX_CLASSES))) % len(labels))
    try:
        stand_in = table.labels(stand_in)
        classes, codes = learn_labels(stand_in) if classes is None else (classes, label_codes(classes, stand_in))
    except RowError as error:
        raise error.at(int(first_rows[error.position])) from None
    codes = codes[: len(labels)]
    counts = np.zeros((len(tallies), len(classes)), np.int64)
    owners = np.repeat(np.arange(len(tallies)), [len(tally.counts) for tally in tallies])
    np.add.at(counts, (owners, codes), np.concatenate([tally.counts for tally in tallies]))
    found = distinct(cells_of(labels))
    by_value = {found.values[at]: code for at, code in zip(found.index.tolist(), codes.tolist(), strict=True)}
    return ClassCounts(classes, counts, by_value)


def _tally(frame: Any, target: str) -> _Tally:
    found = distinct(cells_of(frame[target]))
    if len(found.values) > MAX_CLASSES:
        learn_labels(frame[target])  # Refuses a continuous target here, before all its values travel.
    present, first_rows = np.unique(found.index, return_index=True)
    order = np.argsort(first_rows)
    return _Tally(take_rows(frame[target], first_rows[order]), first_rows[order], found.counts()[present[order]])


def gather_sample(
    partitions: list[Partition],
    counted: ClassCounts,
    columns: list[str],
    target: str,
    most: int,
    marginal: bool,
    seed: int,
) -> list[Any]:
    """The sampled rows of each partition that has any, in the table's order: up to ``most`` of each stratum.

    The caller draws which of a stratum's rows to take, by their ranks in the whole table. Workers draw nothing, so
    the sample depends neither on how the table is cut, nor on which worker runs what, nor on retries.
    """
    counts = counted.counts.sum(axis=1, keepdims=True) if marginal else counted.counts
    # The stream that the estimator thins a large class with, so that both keep the same rows.
    random = np.random.default_rng([seed, 2])
    by_stratum = [_draw_ranks(stratum, most, random) for stratum in counts.T]
    tasks = [
        partition.apply(partial(_pick, columns, target, counted.codes, expected, ranks))
        for partition, expected, *ranks in zip(partitions, counted.counts, *by_stratum, strict=True)
        if any(map(len, ranks))
    ]
    return list(dask.compute(*tasks))


def _draw_ranks(counts: Ints, most: int, random: np.random.Generator) -> list[Any]:
    """For each partition, the positions to take among its rows of one stratum."""
    total, ends = int(counts.sum()), np.cumsum(counts)
    if total <= most:
        return [range(count) for count in counts]
    drawn = np.sort(random.choice(total, most, replace=False, shuffle=False))
    parts = np.split(drawn, drawn.searchsorted(ends[:-1]))
    return [(part - start).astype(np.uint32) for part, start in zip(parts, ends - counts, strict=True)]


def _pick(columns: list[str], target: str, codes: dict[Any, int], expected: Ints, ranks: list[Any], frame: Any) -> Any:
    labels = np.zeros(len(frame), np.int64)
    if codes:
        found = distinct(cells_of(frame[target]))
        labels = np.array([codes.get(value, len(expected)) for value in found.values], np.int64)[found.index]
    require(
        np.array_equal(np.bincount(labels, minlength=len(expected)), expected),
        "The table changed between counting and sampling; persist it, or write it to Parquet first.",
    )
    strata = members(labels, len(ranks)) if len(ranks) > 1 else [np.arange(len(labels))]
    chosen = np.concatenate([rows[np.asarray(taken, np.int64)] for rows, taken in zip(strata, ranks, strict=True)])
    return take_rows(frame, np.sort(chosen))[columns]
