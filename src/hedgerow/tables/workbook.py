"""Read one sheet of an Excel workbook."""

from typing import Literal

import fastexcel
import polars as pl

from hedgerow.core.errors import HedgerowError, note, require
from hedgerow.encoding.cells import quoted
from hedgerow.encoding.names import listed
from hedgerow.tables.header import HEAD_ROWS, find_header, name_columns, without_totals


def read_workbook(content: bytes, source: str, wanted: str | None) -> pl.DataFrame:
    """The sheet's table. A column of only numbers or only booleans keeps its type, and any other is text."""
    try:
        book = fastexcel.read_excel(content)
        sheet, text = _choose_sheet(book, source, wanted)
        header = find_header(text.head(HEAD_ROWS).rows(), source)
        # fastexcel converts a whole column to one type, so it takes three views to tell what each cell was.
        views = text, _load(book, sheet, "float"), _load(book, sheet, "boolean")
    except fastexcel.FastExcelError as error:
        raise HedgerowError(f"{source} is damaged, locked or not a workbook: {str(error).splitlines()[0]}") from error
    columns = [_merge(*(view[name][header + 1 :] for view in views)).alias(name) for name in text.columns]
    return without_totals(name_columns(pl.DataFrame(columns), text.row(header), source), source, whole=True)


def _load(book: fastexcel.ExcelReader, sheet: str, dtype: Literal["string", "float", "boolean"]) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _choose_sheet(book: fastexcel.ExcelReader, source: str, wanted: str | None) -> tuple[str, pl.DataFrame]:
    """The wanted sheet, or else the first visible one that holds a table and not just notes; and its cells as text."""
    names = book.sheet_names
    require(names, f"{source} has no sheets.")
    if wanted is not None:
        matches = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        require(matches, f"{source} has no sheet {quoted(wanted)}; --sheet may be {listed(names)}.")
        return matches[0], _load(book, matches[0], "string")
    # Lazily, because loading a sheet parses all of it.
    visible = (name for name in names if len(names) == 1 or book.load_sheet(name, n_rows=0).visible == "visible")
    first = None
    for name in visible:
        text = _load(book, name, "string")
        first = first or (name, text)
        if min(text.shape) > 1 and len(names) > 1:
            note(f"Read sheet {quoted(name)} of {source}, which has {listed(names)}; --sheet chooses another.")
            return name, text
    return first or (names[0], _load(book, names[0], "string"))


def _merge(text: pl.Series, numbers: pl.Series, truth: pl.Series) -> pl.Series:
    # Only number and boolean cells have a truth value. The text of a number is rounded to nine decimals.
    is_number = truth.is_not_null() & ~text.is_in(["true", "false"]).fill_null(False)
    is_whole = ((numbers == numbers.floor()) & (numbers.abs() < 2**53)).fill_null(False)
    if is_number.any() and is_number.sum() == text.count():
        return numbers.cast(pl.Int64) if is_whole.sum() == numbers.count() else numbers
    if not is_number.any() and truth.count() == text.count() > 0:
        return truth
    # One more zero keeps a number such as 1.234 from being taken for thousands.
    exact = numbers.cast(pl.String).str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")
    # Excel stores a date as its midnight, and a time of day as a moment of its day zero.
    text = text.str.replace(r"^1899-12-31 ([0-9:.]+)$|^([0-9-]{10}) 00:00:00$", "${1}${2}")
    return exact.zip_with(is_number & ~is_whole, text)
