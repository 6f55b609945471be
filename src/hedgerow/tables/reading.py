"""Read a table from a file, a folder of Parquet files, or standard input.

Read inside ``with reading_with(ReadOptions(...)):``, and fit or predict inside the same block.
"""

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

from hedgerow.core.errors import HedgerowError, require
from hedgerow.encoding.names import find_column
from hedgerow.encoding.options import Reading, ReadOptions, current_reading, reading_with
from hedgerow.tables.atomic import PARQUET_ENDINGS, FilePath
from hedgerow.tables.delimited import SAMPLE_BYTES, read_delimited

__all__ = ["ReadOptions", "find_column", "parquet_files", "read_batches", "read_table", "reading_with"]

BATCH_ROWS = 100_000
_BATCH_CELLS = 4_000_000
_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(source: FilePath) -> pl.DataFrame:
    """The whole table; ``-`` is standard input. A text file gives text columns, as written, for a schema to type."""
    return pl.concat(read_batches(source))


def read_batches(source: FilePath, *, batch_rows: int = BATCH_ROWS) -> Iterator[pl.DataFrame]:
    """The table in order, at most ``batch_rows`` at a time. A table without rows gives one empty batch."""
    reading, path = current_reading(), os.fspath(source)
    name = "standard input" if path == "-" else path
    reading.rows_before, reading.share_read, reading.points_are_decimal = 0, 0.0, True
    try:
        for block, share in _read_blocks(path, name, reading):
            share_per_row = ((share or 0) - (reading.share_read or 0)) / max(1, block.height)
            for batch in block.iter_slices(batch_rows):
                reading.share_read = share and (reading.share_read or 0) + share_per_row * batch.height
                yield batch
                reading.rows_before += batch.height
        if not reading.rows_before:
            yield block
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise HedgerowError(f"Cannot read {name}: {cause.rstrip('.')}.") from error
    finally:
        reading.rows_before = 0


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


def _read_blocks(path: str, name: str, reading: Reading) -> Iterator[tuple[pl.DataFrame, float | None]]:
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

            yield read_workbook(stream.read(), name, reading.options.sheet), 1.0
        else:
            for block in read_delimited(start, stream, name, reading):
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
    start = stream.read(SAMPLE_BYTES)
    return start, io.BufferedReader(_Rewound(start, stream))


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, because a pipe cannot seek."""

    def __init__(self, start: bytes, rest: Any) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
