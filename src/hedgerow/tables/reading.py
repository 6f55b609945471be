"""Read a table from a file, a folder of Parquet files, or standard input."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.core.errors import HedgerowError, first_line, require
from hedgerow.encoding.options import ReadOptions, ReadState, default_state, reading_with
from hedgerow.tables.atomic import PARQUET_ENDINGS, FilePath
from hedgerow.tables.delimited import SAMPLE_BYTES, read_delimited

__all__ = ["ReadOptions", "parquet_files", "read_batches", "read_table", "reading_with", "source_name"]

BATCH_ROWS = 100_000
_BATCH_CELLS = 4_000_000
_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(source: FilePath, state: ReadState | None = None) -> pl.DataFrame:
    """The whole table; ``-`` is standard input. A text file gives text columns, as written, for a schema to type."""
    return pl.concat(read_batches(source, state))


def read_batches(
    source: FilePath, state: ReadState | None = None, *, batch_rows: int = BATCH_ROWS
) -> Iterator[pl.DataFrame]:
    """The table in order, at most ``batch_rows`` at a time. A table without rows gives one empty batch.

    ``state`` brings the options, and takes what the file shows. Pass it on with each batch: ``view(batch, state)``.
    """
    state, path, name = state or default_state(), os.fspath(source), source_name(source)
    state.rows_before, state.share_read, state.points_are_decimal = 0, 0.0, True
    try:
        for block, share in _read_blocks(path, name, state):
            share_per_row = ((share or 0) - (state.share_read or 0)) / max(1, block.height)
            for batch in block.iter_slices(batch_rows):
                state.share_read = share and (state.share_read or 0) + share_per_row * batch.height
                yield batch
                state.rows_before += batch.height
        if not state.rows_before:
            yield block
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise HedgerowError(f"Cannot read {name}: {first_line(error)}.") from error
    finally:
        state.rows_before = 0


def source_name(source: FilePath) -> str:
    """A source as messages name it."""
    return "standard input" if source == "-" else os.fspath(source)


def parquet_files(folder: FilePath) -> list[Path]:
    """The Parquet files in and below a folder, with part 2 before part 10."""
    root = Path(folder).absolute()
    files = [
        file
        for file in root.rglob("*")
        if file.suffix.lower() in PARQUET_ENDINGS
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(root).parts)
    ]
    require(files, f"The folder {folder} holds no Parquet files.")
    return sorted(files, key=lambda file: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(file)))


def _read_blocks(path: str, name: str, state: ReadState) -> Iterator[tuple[pl.DataFrame, float | None]]:
    """Blocks of rows, each with the share of the file that it completes.

    The reader is chosen by the first bytes, which a pipe has and a wrong extension does not change.
    """
    if os.path.isdir(path):
        yield from _read_parquet(pl.scan_parquet(parquet_files(path), glob=False, hive_partitioning=True))
        return
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        stream: Any
        start, stream = _peek(file)
        on_disk = path != "-" and os.path.isfile(path)
        size = os.path.getsize(path) if on_disk else 0
        if start.startswith(_GZIP):
            (start, stream), on_disk = _peek(stack.enter_context(gzip.GzipFile(fileobj=stream))), False
        if start.startswith(_PARQUET):
            # Parquet's index is at its end, so a stream has to be taken in whole.
            yield from _read_parquet(pl.scan_parquet(Path(path).absolute() if on_disk else stream.read(), glob=False))
        elif start.startswith(_WORKBOOKS):
            from hedgerow.tables.workbook import read_workbook

            yield read_workbook(stream.read(), name, state.options.sheet), 1.0
        else:
            for block in read_delimited(start, stream, name, state):
                yield block, file.tell() / size if size else None


def _read_parquet(scan: pl.LazyFrame) -> Iterator[tuple[pl.DataFrame, float]]:
    # pandas and Dask store their row numbers as columns that the user never made.
    scan = scan.drop("__index_level_0__", "__null_dask_index__", strict=False)
    schema = scan.collect_schema()
    yield pl.DataFrame(schema=schema), 0.0
    done, total = 0, scan.select(pl.len()).collect().item()
    for block in scan.collect_batches(chunk_size=max(1, min(BATCH_ROWS, _BATCH_CELLS // max(1, len(schema))))):
        done += block.height
        yield block, done / max(1, total)


def _peek(stream: Any) -> tuple[bytes, io.BufferedReader]:
    """The first bytes, and a stream that still starts with them: a pipe cannot seek."""
    buffered = io.BufferedReader(stream, SAMPLE_BYTES)
    return buffered.peek(), buffered
