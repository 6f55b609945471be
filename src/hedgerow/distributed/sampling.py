"""Bring back a uniform random sample of each class, or of the whole table."""

from functools import partial
from typing import Any

import dask
import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.rows import members
from hedgerow.core.types import Ints
from hedgerow.distributed.census import Census
from hedgerow.distributed.partitions import Partition
from hedgerow.encoding.frames import take_rows
from hedgerow.encoding.values import cells_of, distinct


def gather_sample(
    partitions: list[Partition], census: Census, columns: list[str], target: str, most: int, marginal: bool, seed: int
) -> list[Any]:
    """The sampled rows of each partition that has any, in the table's order: up to ``most`` of each stratum.

    The caller draws which of a stratum's rows to take, by their ranks in the whole table. Workers draw nothing, so
    the sample depends neither on how the table is cut, nor on which worker runs what, nor on retries.
    """
    counts = census.counts.sum(axis=1, keepdims=True) if marginal else census.counts
    # The stream that the estimator thins a large class with, so that both keep the same rows.
    random = np.random.default_rng([seed, 2])
    by_stratum = [_draw_ranks(stratum, most, random) for stratum in counts.T]
    tasks = [
        partition.apply(partial(_pick, columns, target, census.codes, expected, ranks))
        for partition, expected, *ranks in zip(partitions, census.counts, *by_stratum, strict=True)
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
    found = distinct(cells_of(frame[target]))
    labels = np.array([codes.get(value, len(expected)) for value in found.values], np.int64)[found.index]
    require(
        np.array_equal(np.bincount(labels, minlength=len(expected)), expected),
        "The table changed between counting and sampling; persist it, or write it to Parquet first.",
    )
    strata = members(labels, len(ranks)) if len(ranks) > 1 else [np.arange(len(labels))]
    chosen = np.concatenate([rows[np.asarray(taken, np.int64)] for rows, taken in zip(strata, ranks, strict=True)])
    return take_rows(frame, np.sort(chosen))[columns]
