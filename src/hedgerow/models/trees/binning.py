"""Encoded features to bins and category levels, by rules learnt from training rows without their labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, Part, expect, expect_runs, run_starts
from hedgerow.core.rows import Rows
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.kernels.binning import MAX_EDGES, bin_dense, bin_entries, choose_edges, find_levels
from hedgerow.kernels.vectors import LANES

# How far beyond the anchors, in ranges, there are bins for the other rows.
_TAILS = 2.0 ** np.array([-20, -6, -5, -4, -3, -2, -1, 0, 1, 2, 4, 6])
_SAMPLE_ROWS = 100_000
_BLOCK_CELLS = 2**18
MOST_SPARSE_COLUMNS = 2**16


@dataclass(frozen=True)
class Binning(Part):
    """The numeric ``columns`` with their ``edges``, and the ``category_columns`` with their sorted ``codes``."""

    columns: Ints
    edges: Floats
    edge_starts: Ints
    category_columns: Ints
    codes: Floats
    code_starts: Ints

    @classmethod
    def learn(cls, rows: Rows, seed: int, threads: int, anchors: Rows | None = None) -> tuple[Self, Floats]:
        """The binning, and the exact middles between bins, by which a tree places its cuts.

        Any ``anchors`` alone set the edges. The list of categories needs none: a bag ignores those that it lacks.
        """
        categories = np.flatnonzero(rows.categorical)
        codes = [np.append(repeated_values(rows.column(column)), [np.inf, np.inf]) for column in categories]
        rows, tails = (rows, np.empty(0)) if anchors is None else (anchors, _TAILS)
        if len(rows) > _SAMPLE_ROWS:
            rows = rows.take(np.sort(np.random.default_rng(seed).choice(len(rows), _SAMPLE_ROWS, replace=False)))
        if rows.is_sparse:
            columns, edges, counts = _sparse_edges(rows.values(), tails)
        else:
            columns = np.flatnonzero(~rows.categorical)
            cells = _BLOCK_CELLS // max(1, len(rows))
            blocks = cut_evenly(len(columns), 4 * cells, threads, cells // 8 + 1)
            parts = run_each(lambda block: _dense_edges(rows, columns[block], tails), blocks, threads)
            edges, counts = map(np.hstack, zip(*parts, strict=True))
        all_codes = np.concatenate([np.empty(0), *codes])
        code_starts = run_starts([len(each) for each in codes])
        return cls(columns, edges[0].copy(), run_starts(counts), categories, all_codes, code_starts), edges[1].copy()

    def bins(self, rows: Rows, spare: int = 0) -> tuple[Array, Array]:
        """The rows' bins, followed by ``spare`` unset columns, and their levels. Both are as (columns, rows)."""
        bins = np.empty((len(self.columns) + spare, len(rows)), np.uint8)
        levels = np.empty((len(self.category_columns), len(rows)), np.uint32)
        if rows.is_sparse:
            entries = self.sparse_bins(rows.values()).tocoo()
            bins[: len(self.columns)] = self.zero_bins[:, None]
            bins[entries.col, entries.row] ^= entries.data
            return bins, levels
        cells, held, below = rows.cells(), np.empty((64, 72)), np.empty(72, np.uint64)
        bin_dense(cells, self.columns, self.edges, self.edge_starts, held, below, bins)
        if len(levels):
            find_levels(cells, self.category_columns, self.codes, self.code_starts, held, below, levels)
        return bins, levels

    def all_bins(self, rows: Rows, threads: int, by_column: bool) -> tuple[Any, Array]:
        """The same for any number of rows, with the bins as (rows, columns). Sparse rows stay sparse.

        Dense bins can be stored ``by_column``. A vector that starts inside them may read past their end.
        """
        levels = np.empty((len(self.category_columns), len(rows)), np.uint32)
        if rows.is_sparse:
            return self.sparse_bins(rows.values()), levels
        size = len(rows) * len(self.columns)
        bins = np.empty(size + LANES, np.uint8)[:size].reshape(
            len(rows), len(self.columns), order="F" if by_column else "C"
        )

        def fill(block: slice) -> None:
            bins[block].T[:], levels[:, block] = self.bins(rows.take(block))

        run_each(fill, cut_evenly(len(rows), max(256, _BLOCK_CELLS // len(rows.categorical)), threads), threads)
        return bins, levels

    def sparse_bins(self, values: Any) -> Any:
        """Bins as a sparse matrix. Each is stored XOR its column's bin for 0, so that zeros stay unstored."""
        entries = values[:, self.columns].tocsc()
        firsts = entries.indptr.astype(np.int64)
        bins = np.empty(entries.nnz, np.uint8)
        bin_entries(entries.data, firsts, self.edges, self.edge_starts, np.empty(values.shape[0], np.uint64), bins)
        entries.data = bins ^ np.repeat(self.zero_bins, np.diff(firsts))
        return entries.tocsr()

    @cached_property
    def zero_bins(self) -> Array:
        return np.diff(run_starts(self.edges < 0)[self.edge_starts]).astype(np.uint8)

    def check(self, layout: Layout) -> None:
        features = len(layout.categorical)
        expect("numeric columns", self.columns, np.int64, (None,), features)
        expect("bin edges", self.edges, np.float64, (None,))
        expect_runs("bin edges", self.edge_starts, len(self.columns), len(self.edges), 0, MAX_EDGES)
        expect("category columns", self.category_columns, np.int64, (None,), features)
        require(np.array_equal(self.category_columns, np.flatnonzero(layout.categorical)), "category columns differ")
        expect("category codes", self.codes, np.float64, (None,))
        expect_runs("category codes", self.code_starts, len(self.category_columns), len(self.codes), 2)


def repeated_values(column: Floats) -> Floats:
    """The values that occur at least twice, sorted. One that occurs once can teach nothing, and may be an id."""
    ordered = np.sort(column)
    return np.unique(ordered[1:][ordered[1:] == ordered[:-1]])


def _dense_edges(rows: Rows, columns: Ints, tails: Floats) -> tuple[Floats, Ints]:
    return _edges(rows.sorted_columns(columns).ravel(), np.arange(len(columns) + 1) * len(rows), tails)


def _sparse_edges(values: Any, tails: Floats) -> tuple[Ints, Floats, Ints]:
    """The columns with most entries, and their edges. A column's zeros count as one entry.

    With ``tails``, other rows may fill a column that is empty here, so it is kept.
    """
    filled = np.bincount(values.indices, minlength=values.shape[1])
    count = len(filled) if len(tails) else max(1, np.count_nonzero(filled))
    columns = np.sort(np.argsort(-filled, kind="stable")[: min(count, MOST_SPARSE_COLUMNS)])
    entries = values[:, columns].tocoo()
    with_zeros = np.flatnonzero(filled[columns] < values.shape[0])
    places, data = np.append(entries.col, with_zeros), np.append(entries.data, np.zeros(len(with_zeros)))
    starts = run_starts(np.bincount(places, minlength=len(columns)))
    return columns, *_edges(data[np.lexsort((data, places))], starts, tails)


def _edges(ordered: Floats, starts: Ints, tails: Floats) -> tuple[Floats, Ints]:
    lengths, most = np.diff(starts), MAX_EDGES - 2 * len(tails)
    # Closer together toward both ends, because rare classes live in the tails.
    quantiles = (1 - np.cos(np.pi * np.arange(1, most + 1) / (most + 1))) / 2
    room = MAX_EDGES * len(lengths) if len(tails) else np.minimum(lengths, MAX_EDGES).sum()
    edges, counts = np.empty((2, room)), np.empty(len(lengths), np.int64)
    choose_edges(ordered, starts, quantiles, tails, np.empty((2, lengths.max(initial=1))), edges, counts)
    return edges[:, : counts.sum()], counts
