"""Find the header among the first rows of a sheet or a text file, and name the columns by it."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import polars as pl

from hedgerow.core.errors import HedgerowError, note, require
from hedgerow.encoding.cells import quoted
from hedgerow.encoding.names import refuse_repeated
from hedgerow.encoding.parsing import read_number

Row: TypeAlias = Sequence[str | None]

HEAD_ROWS = 100


def find_header(rows: Sequence[Row], source: str) -> int:
    """The position of the header. A row of one or two cells that stops short of half the table is a title."""
    filled = [[position for position, cell in enumerate(row, 1) if cell and cell.strip()] for row in rows]
    used = [number for number, positions in enumerate(filled) if positions]
    require(used, f"{source} is empty.")
    # Ties go to the later rows, which are data.
    usual_length = Counter(len(rows[number]) for number in reversed(used)).most_common(1)[0][0]
    margin = min(filled[number][0] for number in used) - 1
    width = min(usual_length, max(filled[number][-1] for number in used)) - margin
    header = next(number for number in used if len(filled[number]) > 2 or 2 * (filled[number][-1] - margin) > width)
    if header and len(filled[header - 1]) == 2 and any(read_number(rows[header][at - 1]) for at in filled[header]):
        header -= 1  # Numbers are data, so what stands above them is a header that is too short.
    if header != used[0]:
        title = rows[used[0]][filled[used[0]][0] - 1]
        note(f"Skipped {used.index(header)} line(s) above the header of {source}, starting with {quoted(title)}.")
    return header


def name_columns(body: pl.DataFrame, header: Row, source: str) -> pl.DataFrame:
    """Text columns under their header's names, without the rows and the unnamed columns that hold nothing."""
    names = [(name or "").strip() for name in header]
    # pandas and R write their row labels as a first column without a name.
    if not names[0] and not _is_blank(body.to_series(0)).all():
        names[0] = "column 1"
    refuse_repeated([name or f"\0{position}" for position, name in enumerate(names)])
    columns = dict(zip(names, body.get_columns(), strict=True))
    for position, name in enumerate(names):
        if not name and not _is_blank(body.to_series(position)).all():
            raise HedgerowError(
                f"Column {position + 1} of {source} has values but no name; the header must be one full row."
            )
    table = pl.DataFrame({name: column for name, column in columns.items() if name})
    # With a single column, an empty line is a missing value.
    return table if len(header) == 1 else _without_empty_rows(table)


def _is_blank(column: pl.Series) -> pl.Series:
    return column.is_null() if column.dtype != pl.String else column.str.strip_chars().eq("").fill_null(True)


def _without_empty_rows(table: pl.DataFrame) -> pl.DataFrame:
    empty = pl.repeat(True, table.height, eager=True)
    for column in table.iter_columns():
        empty &= _is_blank(column)
        if not empty.any():
            return table
    return table.filter(~empty)
