"""Write cells so that a spreadsheet shows text as text and numbers as numbers."""

import io
import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any, BinaryIO

import polars as pl

from hedgerow.core.errors import HedgerowError, require
from hedgerow.encoding.cells import quoted
from hedgerow.tables.atomic import scratch_folder

# Excel's own limits. It keeps 15 digits of a number.
MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS, _MAX_DIGITS = 1_048_575, 16_384, 32_767, 15

_FORMULA = r"^\s*[-=+@]"
_SIGNED_NUMBER = r"^\s*[-+][.,]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+|%)?\s*$"
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(?:\.([0-9]+))?")
_TIME_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}


def flatten(batch: pl.DataFrame) -> pl.DataFrame:
    """The batch with only the types that a cell can hold: durations as seconds, and lists and the like as text."""
    return pl.DataFrame([_flat(column) for column in batch.iter_columns()])


def _flat(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    return column


def defuse_formulas(batch: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula when it opens a CSV file."""
    return pl.DataFrame([_defused(column) if column.dtype == pl.String else column for column in batch.iter_columns()])


def _defused(column: pl.Series) -> pl.Series:
    formula = column.str.contains(_FORMULA).fill_null(False)
    if not formula.any():
        return column
    formula &= ~column.str.contains(_SIGNED_NUMBER).fill_null(False)
    return ("'" + column).zip_with(formula, column).alias(column.name)


def write_workbook(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Write one sheet of an xlsx file."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import XlsxFileError

    held, n_rows = [], 0
    # Gathered first, so that too many rows are refused before the slow part.
    for batch in batches:
        held.append(flatten(batch))
        n_rows += batch.height
        require(
            n_rows <= MAX_ROWS and batch.width <= _MAX_COLUMNS,
            f"An xlsx sheet holds {MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns at most; write .csv or .parquet.",
        )
    packed = io.BytesIO()
    with scratch_folder() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True, "use_zip64": True}
        book = Workbook(packed, options)
        try:
            if held:
                _Sheet(book).fill(pl.concat(held, how="vertical_relaxed"))
        finally:
            try:
                book.close()
            except XlsxFileError as error:
                raise OSError(str(error)) from error
    file.write(packed.getbuffer())


def _holds_codes(column: pl.Series) -> bool:
    """Whether different texts, such as 1.1 and 1.10, would become one number."""
    if column.dtype != pl.String:
        return False
    texts = column.unique()
    return bool(texts.filter(texts.str.contains(f"^{_PLAIN_NUMBER.pattern}$")).cast(pl.Float64).is_duplicated().any())


class _Sheet:
    """Writes each cell by its type. XlsxWriter's own choice would make formulas and links of text."""

    def __init__(self, book: Any) -> None:
        self._sheet = book.add_worksheet()
        self._format = cache(lambda layout: book.add_format({"num_format": layout}))

    def fill(self, table: pl.DataFrame) -> None:
        self._sheet.freeze_panes(1, 0)
        for position, name in enumerate(table.columns):
            self._sheet.set_column(position, position, min(40, max(18, len(name) + 2)))
            self._write_string(0, position, name)
        layouts = [_TIME_FORMATS.get(dtype.base_type()) for dtype in table.dtypes]
        codes = [_holds_codes(column) for column in table.iter_columns()]
        for row, cells in enumerate(table.iter_rows(), 1):
            for position, (cell, layout) in enumerate(zip(cells, layouts, strict=True)):
                if cell is not None and codes[position]:
                    self._write_string(row, position, cell)
                elif cell is not None and cell == cell:
                    self._write(row, position, cell, layout)

    def _write(self, row: int, position: int, cell: Any, time_layout: str | None) -> None:
        if time_layout:
            self._sheet.write_datetime(row, position, cell, self._format(time_layout))
        elif isinstance(cell, bool):
            self._sheet.write_boolean(row, position, cell)
        elif isinstance(cell, float) and math.isfinite(cell):
            self._sheet.write_number(row, position, cell)
        elif (number := _PLAIN_NUMBER.fullmatch(str(cell))) and len(number[1] + (number[2] or "")) <= _MAX_DIGITS:
            # The format shows 12.50 as it was written.
            layout = self._format("0." + "0" * len(number[2]) if number[2] else "0")
            self._sheet.write_number(row, position, float(cell), layout)
        else:
            self._write_string(row, position, str(cell))

    def _write_string(self, row: int, position: int, text: str) -> None:
        if len(text) > _MAX_CHARACTERS:
            raise HedgerowError(f"The text {quoted(text)} in row {row} is too long for xlsx; write .csv or .parquet.")
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy this into the file as markup.
            self._sheet.write_rich_string(row, position, text[:1], text[1:2], text[2:])
        else:
            self._sheet.write_string(row, position, text)
