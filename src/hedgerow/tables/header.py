"""Find the header among the first rows of a sheet or a text file, and the rows below it that are data."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from hedgerow.core.errors import HedgerowError, RowsWarning, note, require
from hedgerow.encoding.cells import cell_text, quoted
from hedgerow.encoding.column import NUMBER
from hedgerow.encoding.column_parsing import read_column, typed_values
from hedgerow.encoding.names import listed, refuse_repeated
from hedgerow.encoding.parsing import MISSING, read_date, read_number
from hedgerow.encoding.values import cells_of

Row: TypeAlias = Sequence[str | None]

HEAD_ROWS = 100
_SUMMARY = re.compile(
    r"((grand|sub|overall)[ -]?)?(tota+l[es]?|sum|summ[ae]|som|somme|s[ou]ma|gesamt\w*|итого|合[计計])"
    r"( (g[eé]n[eé]ral|geral))?( \(.*\))? ?:?"
)
# These are also common as levels of a category.
_AVERAGE = re.compile(r"(average|avg|mean) ?:?")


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
    if _are_values(rows[header], rows[header + 1 :]):
        cells = listed([cell for cell in rows[header] if cell])
        raise HedgerowError(f"{source} has no header row: it starts with {cells}. Add a row that names the columns.")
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
    return table if len(header) == 1 else _without_repeated_header(_without_empty_rows(table), source)


def without_totals(table: pl.DataFrame, source: str, whole: bool) -> pl.DataFrame:
    """The last rows of a table, or the ``whole`` of it, without the rows at its foot that sum it up."""
    summaries = 0
    while summaries < min(3, table.height - 2 * whole) and len(set(_words(table.row(-1 - summaries)).values())) <= 1:
        summaries += 1
    # Each summary is of the rows above all of them.
    for count in range(summaries, 0, -1):
        above, foot = table[: table.height - count], table[table.height - count :]
        if all(_sums_up(above, row, whole) for row in foot.rows()[::-1]):
            note(f"Skipped the last {count} row(s) of {source}, which sum up the others.")
            return above
    return table


def _words(row: Sequence[object]) -> dict[int, str]:
    """The cells of a row that are neither numbers nor blank, by position."""
    return {at: cell_text(cell).lower() for at, cell in enumerate(row) if not read_number(cell)}


def _sums_up(above: pl.DataFrame, row: Sequence[object], whole: bool) -> bool:
    """Whether a row of numbers and at most one word holds totals. A word such as Total may also be a category."""
    words = _words(row)
    total, average = (any(map(pattern.fullmatch, words.values())) for pattern in (_SUMMARY, _AVERAGE))
    if any((above.to_series(at).cast(pl.String) == str(row[at])).any() for at in words):
        return total and whole and _holds_sums(above, row, False)
    if not whole:
        return total or (average and above.height >= HEAD_ROWS)
    new_gaps = (read_number(cell) is MISSING and not above.to_series(at).has_nulls() for at, cell in enumerate(row))
    return (total and any(new_gaps)) or _holds_sums(above, row, total or average)


def _holds_sums(above: pl.DataFrame, row: Sequence[object], named: bool) -> bool:
    """Whether half of a row's numbers are their columns' sums or, if a word says so, any is a sum or a mean."""
    numbers = {at: pair for at, cell in enumerate(row) if (pair := read_number(cell)) not in (None, MISSING)}
    matches = misses = 0
    for at, pair in numbers.items():
        cells = cells_of(above.to_series(at))
        values = typed_values(cells, NUMBER)
        values = read_column(cells, NUMBER).values() if values is None else values
        values = values[np.isfinite(values)].astype(np.float64)
        # Numbers that are few, or that cancel out, add up to the next by chance.
        many = np.count_nonzero(values) >= (3 if len(numbers) > 2 else 8)
        telling = len(values) and (named or (many and abs(values.sum()) > 1.5 * np.abs(values).max()))
        summaries = [values.sum(), *([values.mean()] if named else [])] if telling else []
        close = np.isclose(np.array(pair)[:, None], summaries, rtol=1e-3 if named else 1e-6, atol=0).any()
        matches, misses = matches + bool(close), misses + (not close)
        if not named and misses > max(matches, 2):
            return False
    return matches > 0 and (named or matches >= misses)


def _are_values(first: Row, below: Sequence[Row]) -> bool:
    """Whether a first row is data. Numbers may also be names, as are years, wavelengths and pandas' own."""
    pairs = [read_number(cell) for cell in first]
    numbers = [np.fmax(*pair) for pair in pairs if pair not in (None, MISSING)]
    steps, whole = np.diff(numbers), all(float(number).is_integer() for number in numbers)
    in_order = (steps > 0).all() or (steps < 0).all()
    if (whole and len(set(numbers)) == len(numbers)) or (in_order and len(numbers) > 4):
        return False
    columns = {at: [row[at] for row in below if at < len(row)] for at, pair in enumerate(pairs) if pair is None}
    texts = {at: cells for at, cells in columns.items() if not read_date(first[at])}
    over_numbers = any(read_number(cell) not in (None, MISSING) for cells in texts.values() for cell in cells)
    return not over_numbers and (not texts or any(first[at] in cells for at, cells in texts.items()))


def _without_repeated_header(table: pl.DataFrame, source: str) -> pl.DataFrame:
    repeats = pl.repeat(True, table.height, eager=True)
    for name in table.columns:
        if name != "column 1":  # We gave the index that name.
            repeats &= table[name].cast(pl.String).str.strip_chars(' \t\ufeff"').eq_missing(name)
        if not repeats.any():
            return table
    note(RowsWarning(int(repeats.sum()), f"of {source} repeat its header, and were skipped."))
    return table.filter(~repeats)


def _is_blank(column: pl.Series) -> pl.Series:
    return column.is_null() if column.dtype != pl.String else column.str.strip_chars().eq("").fill_null(True)


def _without_empty_rows(table: pl.DataFrame) -> pl.DataFrame:
    empty = pl.repeat(True, table.height, eager=True)
    for column in table.iter_columns():
        empty &= _is_blank(column)
        if not empty.any():
            return table
    return table.filter(~empty)
