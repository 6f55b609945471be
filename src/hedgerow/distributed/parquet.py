"""Parquet files in partitions, read as the in-process command reads them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dask
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from hedgerow.core.errors import HedgerowError, first_line, require
from hedgerow.distributed.partitions import Partition
from hedgerow.encoding.containers import view
from hedgerow.encoding.options import ReadOptions, ReadState
from hedgerow.tables.atomic import FilePath
from hedgerow.tables.columnar import parquet_files, scan_typed
from hedgerow.tables.labels import file_labels
from hedgerow.tables.reading import BATCH_ROWS, read_batches, source_name

_SAMPLED_PIECES = 16


def files_of(source: FilePath) -> list[Path]:
    """The files of a folder, or the one file. Only Parquet lets each worker read its own rows."""
    if os.path.isdir(source):
        return parquet_files(source)
    name, start = os.fspath(source), b""
    require(name == "-" or os.path.exists(name), f"Cannot read {name}: No such file or directory.")
    if name != "-" and os.path.isfile(name):
        with open(name, "rb") as file:
            start = file.read(4)
    shown = source_name(source)
    require(start == b"PAR1", f"Dask workers read only a Parquet file or a folder of them, and {shown} is neither.")
    return [Path(name).absolute()]


@dataclass(frozen=True)
class _Piece:
    """Consecutive rows of one file."""

    file: Path
    start: int
    rows: int

    def read(self, columns: list[str], types: pl.Schema | None) -> pl.DataFrame:
        """With ``types``, folder names such as ``year=2024`` are columns, typed as in the whole table."""
        try:
            # The worker's other threads read pieces of their own.
            scan = scan_typed(
                pl.scan_parquet, [self.file], parallel="none", hive_partitioning=types is not None, hive_schema=types
            )
            frame = scan.slice(self.start, self.rows).select(columns).collect()
            return frame if types is None else frame.cast({name: types[name] for name in columns})
        except (OSError, pl.exceptions.PolarsError) as error:
            raise HedgerowError(f"Cannot read {self.file} on a worker: {first_line(error)}.") from None


class ParquetTable:
    """A Parquet file or folder that the workers reach by the same path."""

    def __init__(self, source: FilePath, options: ReadOptions) -> None:
        self.source, self._pieces = source, [piece for file in files_of(source) for piece in _pieces(file)]
        self.rows = sum(piece.rows for piece in self._pieces)
        # The in-process reader decides the columns and their types.
        state = ReadState(options)
        self.empty = view(next(read_batches(source, state, batch_rows=1)).clear(), state)
        self._folder_types = self.empty.native.schema if os.path.isdir(source) else None

    def partitions(self, columns: Sequence[str]) -> list[Partition]:
        partitions, rows_before = [], 0
        for piece in self._pieces:
            frame = dask.delayed(partial(piece.read, list(columns), self._folder_types))()
            partitions.append(Partition(frame, rows_before))
            rows_before += piece.rows
        return partitions

    def sample_of(self, column: str) -> pl.Series:
        """A column's cells in a few parts from all over the table, read in this process."""
        pieces = self._pieces[:: 1 + len(self._pieces) // _SAMPLED_PIECES]
        return pl.concat(
            [self.empty.native.select(column), *(piece.read([column], self._folder_types) for piece in pieces)],
            how="vertical_relaxed",
        )[column]

    def concat(self, parts: list[Any]) -> Any:
        return pl.concat(parts)

    def labels(self, column: pl.Series) -> pl.Series:
        return file_labels(column)


def _pieces(file: Path) -> Iterator[_Piece]:
    """Whole row groups, small ones joined: reading part of a group costs as much as reading all of it."""
    try:
        footer = pq.read_metadata(file)
    except (OSError, pa.ArrowException) as error:
        raise HedgerowError(f"Cannot read {file}: {first_line(error)}.") from error
    start = rows = 0
    for group in range(footer.num_row_groups):
        size = footer.row_group(group).num_rows
        if rows and rows + size > BATCH_ROWS:
            yield _Piece(file, start, rows)
            start, rows = start + rows, 0
        rows += size
    if rows:
        yield _Piece(file, start, rows)
