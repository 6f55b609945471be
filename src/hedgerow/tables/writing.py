"""Write batches of rows as CSV, TSV, Parquet or xlsx: in order, and whole or not at all."""

import gzip
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain
from queue import Full, Queue
from typing import Any, BinaryIO, TypeAlias

import polars as pl
from polars.io.plugins import register_io_source

from hedgerow.core.errors import HedgerowError, first_line
from hedgerow.tables.atomic import PARQUET_ENDINGS, FilePath, held_back, refuse_overwrite, whole_file
from hedgerow.tables.spreadsheets import defuse_formulas, flatten, write_workbook

_Writer: TypeAlias = Callable[[Iterable[pl.DataFrame], Any], None]


def check_destination(destination: FilePath | None, inputs: Iterable[FilePath] = ()) -> None:
    """Raise if ``write_batches`` would refuse this destination. Call it before long work."""
    if destination is not None and os.fspath(destination) != "-":
        _choose_writer(destination)
        refuse_overwrite(destination, inputs)


def write_batches(
    batches: Iterable[pl.DataFrame], destination: FilePath | None, *, inputs: Iterable[FilePath] = ()
) -> None:
    """Write in the format that the name ends in; None or ``-`` is CSV on standard output."""
    if destination is None or os.fspath(destination) == "-":
        sys.stdout.flush()
        with held_back(sys.stdout.buffer) as file:
            _write_delimited(batches, file, ",")
        return
    write = _choose_writer(destination)
    with whole_file(destination, inputs=inputs) as file:
        write(batches, file)


def _choose_writer(destination: FilePath) -> _Writer:
    name = os.fspath(destination).lower()
    extension = os.path.splitext(name.removesuffix(".gz"))[1]
    if extension in ("", ".csv", ".txt", ".tsv"):
        write = _write_compressed if name.endswith(".gz") else _write_delimited
        return partial(write, separator="\t" if extension == ".tsv" else ",")
    if name.endswith(PARQUET_ENDINGS):
        return _write_parquet
    if name.endswith(".xlsx"):
        return write_workbook
    raise HedgerowError(f"Cannot write {destination}: end its name in .csv, .tsv, .csv.gz, .tsv.gz, .parquet or .xlsx.")


def _write_delimited(batches: Iterable[pl.DataFrame], file: Any, separator: str) -> None:
    for number, batch in enumerate(batches):
        rows = [flatten(batch)] if number else [pl.DataFrame([batch.columns], orient="row"), flatten(batch)]
        for part in rows:
            # Through Python's file, whose errors say what went wrong.
            defuse_formulas(part).write_csv(text := io.BytesIO(), include_header=False, separator=separator)
            file.write(text.getbuffer())
    file.flush()


def _write_compressed(batches: Iterable[pl.DataFrame], file: BinaryIO, separator: str) -> None:
    # With no name or time in the header, the same rows give the same bytes.
    with gzip.GzipFile(filename="", mode="wb", fileobj=file, compresslevel=3, mtime=0) as compressed:
        _write_delimited(batches, compressed, separator)


def _write_parquet(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """polars pulls batches from its own threads. A queue keeps the making of them, and its errors, on ours."""
    batches = iter(batches)
    first = next(batches, pl.DataFrame())
    queue: Queue[pl.DataFrame | None] = Queue(maxsize=2)

    def queued(*_: Any) -> Iterator[pl.DataFrame]:
        while (batch := queue.get()) is not None:
            yield batch

    def offer(batch: pl.DataFrame | None) -> None:
        while not sink.done():
            with suppress(Full):
                queue.put(batch, timeout=0.05)
                return

    with ThreadPoolExecutor(1) as thread:
        sink = thread.submit(register_io_source(queued, schema=first.schema).sink_parquet, file)
        try:
            for batch in chain([first], batches):
                offer(batch.cast(first.schema))
                if sink.done():
                    break
        finally:
            offer(None)
            with suppress(Full):
                queue.put_nowait(None)  # A sink that failed may have left its reader waiting.
    try:
        sink.result()
    except pl.exceptions.PolarsError as error:
        raise OSError(first_line(error)) from error
