"""Read the formats that keep their columns' types: Parquet, Feather and JSON."""

import io
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.core.errors import note, require
from hedgerow.encoding.cells import quoted
from hedgerow.encoding.names import listed
from hedgerow.encoding.values import without_extension
from hedgerow.tables.atomic import PARQUET_ENDINGS, FilePath

_MOST_DIGITS = 38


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


def scan_folder(folder: FilePath) -> pl.LazyFrame:
    """The Parquet files of a folder as one table, in which each column has a type that holds all its parts."""
    files = parquet_files(folder)
    types = folder_types(files)
    parts = [scan_typed(pl.scan_parquet, [file], hive_partitioning=True, hive_schema=types) for file in files]
    names = parts[0].collect_schema().names()
    for file, part in zip(files, parts, strict=True):
        odd = sorted(set(names) ^ set(part.collect_schema()))
        require(not odd, f"Only one of {files[0]} and {file} has the column(s) {listed(odd)}.")
    return pl.concat([part.select(names) for part in parts], how="vertical_relaxed")


def folder_types(files: Sequence[Path]) -> pl.Schema:
    """The types of the first file's columns, and of those that folder names such as ``year=2024`` stand for."""
    return _scan(pl.scan_parquet, list(files), hive_partitioning=True).collect_schema()


def scan_typed(scan: Callable[..., pl.LazyFrame], source: Any, **options: Any) -> pl.LazyFrame:
    """``scan(source)``, with only types that polars can work on."""
    # pandas and Dask store their row numbers as columns that the user never made.
    table = _scan(scan, source, **options).drop("__index_level_0__", "__null_dask_index__", strict=False)
    return table.with_columns(
        column for name, dtype in table.collect_schema().items() if (column := _workable(name, dtype)) is not None
    )


def read_json(content: bytes, source: str) -> pl.DataFrame:
    """An object on each line, or one list of objects."""
    content = content.removeprefix(b"\xef\xbb\xbf").lstrip()
    table = (pl.read_json if content.startswith(b"[") else pl.read_ndjson)(
        io.BytesIO(content), infer_schema_length=None
    )
    require(
        table.height > 1 or not any(dtype.is_nested() for dtype in table.dtypes),
        f"{source} is JSON, but not an object for each row; save it as JSON lines, CSV or Parquet.",
    )
    return table


def _scan(scan: Callable[..., pl.LazyFrame], source: Any, **options: Any) -> pl.LazyFrame:
    # polars' own switch. Without it, a zone such as +05:30 is a panic.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    return scan(source, glob=False, **options)


def _workable(name: str, dtype: pl.DataType) -> pl.Expr | None:
    """What takes a column's place, if anything has to."""
    column = pl.selectors.by_name(name).as_expr()
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return column.dt.convert_time_zone("UTC")
    if isinstance(dtype, pl.BaseExtension):
        return column.map_batches(
            without_extension, without_extension(pl.Series(dtype=dtype)).dtype, is_elementwise=True
        )
    if isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > _MOST_DIGITS:
        note(
            f"Column {quoted(name)} is not read: its decimals have over {_MOST_DIGITS} digits. To use it, save floats."
        )
        # Text and not a gap, so that a model which needs numbers there refuses it.
        return pl.lit(f"(a decimal of over {_MOST_DIGITS} digits)").alias(name)
    return None
