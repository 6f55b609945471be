"""Read a table from a file, a folder of Parquet files, or standard input."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.core.errors import HedgerowError, first_line, require
from hedgerow.encoding.names import listed
from hedgerow.encoding.options import ReadOptions, ReadState, default_state, reading_with
from hedgerow.tables.atomic import FilePath
from hedgerow.tables.columnar import read_json, scan_folder, scan_typed
from hedgerow.tables.delimited import SAMPLE_BYTES, read_delimited

__all__ = ["ReadOptions", "read_batches", "read_table", "reading_with", "source_name"]

BATCH_ROWS = 100_000
_BATCH_CELLS = 4_000_000
# Formats, by a pattern for their first bytes.
_COMPRESSED: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_TYPED: dict[bytes, Callable[..., pl.LazyFrame]] = {b"PAR1": pl.scan_parquet, b"ARROW1": pl.scan_ipc}
_ZIP, _OLD_WORKBOOK, _JSON = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"'
_NOT_READ = {
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[ \x00]": "a 7z, RAR or tar archive",
    rb"FEA1|\xff\xff\xff\xff": "an Arrow stream or a version 1 Feather file",
    rb"SQLite format": "an SQLite database",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY|\x80[\x02-\x05]": "a NumPy or pickle file",
    rb"%PDF": "a PDF document",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "XML or HTML",
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_table(source: FilePath, state: ReadState | None = None) -> pl.DataFrame:
    """Read a whole table. A text file gives text columns, as written, for a model to type.

    Parameters
    ----------
    source : str or path
        A file, a folder of Parquet files, or ``-`` for standard input.
    state : ReadState, optional
        Brings the options, and takes what the file shows. By default, that of ``reading_with``.

    Returns
    -------
    polars.DataFrame

    Examples
    --------
    >>> from pathlib import Path
    >>> from hedgerow import read_table
    >>> _ = Path("claims.csv").write_text("city;amount\\nOslo;1,5\\nRome;2,5")
    >>> read_table("claims.csv").columns
    ['city', 'amount']
    """
    return pl.concat(read_batches(source, state))


def read_batches(
    source: FilePath, state: ReadState | None = None, *, batch_rows: int = BATCH_ROWS
) -> Iterator[pl.DataFrame]:
    """Read a table in order, a batch at a time. A table without rows gives one empty batch.

    Parameters
    ----------
    source : str or path
        A file, a folder of Parquet files, or ``-`` for standard input.
    state : ReadState, optional
        Brings the options, and takes what the file shows. By default, that of ``reading_with``. Pass it on with each
        batch: ``view(batch, state)``.
    batch_rows : int, default=100000
        The most rows in a batch.

    Yields
    ------
    polars.DataFrame

    Examples
    --------
    >>> from pathlib import Path
    >>> from hedgerow import read_batches
    >>> _ = Path("claims.csv").write_text("city;amount\\nOslo;1,5\\nRome;2,5")
    >>> [len(batch) for batch in read_batches("claims.csv", batch_rows=1)]
    [1, 1]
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
    except (*_DAMAGE, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise HedgerowError(f"Cannot read {name}: {first_line(error)}.") from error
    finally:
        state.rows_before = 0


def source_name(source: FilePath) -> str:
    """A source as messages name it."""
    return "standard input" if source == "-" else os.fspath(source)


def _read_blocks(path: str, name: str, state: ReadState) -> Iterator[tuple[pl.DataFrame, float | None]]:
    """Blocks of rows, each with the share of the file that it completes.

    The reader is chosen by the first bytes, which a pipe has and a wrong extension does not change.
    """
    if os.path.isdir(path):
        yield from _in_blocks(scan_folder(path))
        return
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        stream: Any
        start, stream = _peek(file)
        on_disk = path != "-" and os.path.isfile(path)
        size = os.path.getsize(path) if on_disk else 0
        if start.startswith(_ZIP):
            (start, stream), on_disk, size = _peek(_unzipped(io.BytesIO(stream.read()), name)), False, 0
        if decompress := _by_start(_COMPRESSED, start):
            (start, stream), on_disk = _peek(stack.enter_context(decompress(stream))), False
        if kind := _by_start(_NOT_READ, start):
            raise HedgerowError(f"Cannot read {name}: it is {kind}. Give the table as CSV, Parquet or xlsx.")
        if scan := _by_start(_TYPED, start):
            # The index is at the end, so a stream has to be taken in whole.
            yield from _in_blocks(scan_typed(scan, Path(path).absolute() if on_disk else stream.read()))
        elif re.match(_JSON, start):
            yield read_json(stream.read(), name), 1.0
        elif start.startswith((_ZIP, _OLD_WORKBOOK)):
            from hedgerow.tables.workbook import read_workbook

            yield read_workbook(stream.read(), name, state.options.sheet), 1.0
        else:
            for block in read_delimited(start, stream, name, state):
                yield block, file.tell() / size if size else None


def _by_start(formats: dict[bytes, Any], start: bytes) -> Any:
    return next((found for pattern, found in formats.items() if re.match(pattern, start)), None)


def _unzipped(packed: io.BytesIO, name: str) -> Any:
    """The one file in a zip archive. A workbook is a zip archive too, and stays as it is."""
    try:
        archive = zipfile.ZipFile(packed)
        members = [member for member in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX/)", member)]
        if {"[Content_Types].xml", "mimetype"} & set(members):
            return io.BytesIO(packed.getvalue())
        require(len(members) == 1, f"{name} is a zip archive of {listed(members) or 'nothing'}; unpack the table.")
        return archive.open(members[0])
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise HedgerowError(f"{name} is damaged, locked or not a workbook or zip file: {first_line(error)}.") from error


def _in_blocks(scan: pl.LazyFrame) -> Iterator[tuple[pl.DataFrame, float]]:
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
