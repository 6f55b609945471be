"""Decide how to read cells that fit both conventions, such as 1.234 and 01/02/2024."""

from collections.abc import Sequence
from typing import Any

from hedgerow.core.errors import HedgerowError
from hedgerow.encoding.cells import cell_text, quoted
from hedgerow.encoding.column import Column
from hedgerow.encoding.column_parsing import CONVENTIONS, NUMBER
from hedgerow.encoding.options import Reading, row_name

_FIXES = {
    "number": "pass --decimal . or --decimal , (in Python, convert the column to numbers)",
    "date": "pass --dates day-first or --dates month-first (in Python, convert the column to dates)",
}


class Evidence:
    """What the options and the cells read so far say about each column's convention."""

    def __init__(self, reading: Reading, columns: Sequence[Column]) -> None:
        self._reading, self._columns = reading, columns
        self._anywhere = {convention for shown in reading.shown.values() for convention in shown}
        self._changed = {
            convention for at, shown in reading.shown.items() for convention in shown - {columns[at].convention}
        }

    def proven(self, position: int) -> set[str]:
        """What the options say; else what the column's cells have shown; else what all the other columns' have."""
        column, options = self._columns[position], self._reading.options
        if given := options.decimal if column.kind == NUMBER else options.dates:
            return {given}
        if own := self._reading.shown.get(position):
            return own
        # Columns may differ, so another column overrules this one's habit only if it has left its own.
        others = (self._changed if column.convention else self._anywhere).intersection(CONVENTIONS[column.kind])
        return others if len(others) == 1 else set()

    def choose(self, position: int, cell: Any) -> str | None:
        """The convention for a doubtful ``cell`` of the column, or None if it would be a guess."""
        if proven := self.proven(position):
            return next(iter(proven)) if len(proven) == 1 else None
        column = self._columns[position]
        mark = "." if "." in cell_text(cell) else ","
        if column.kind != NUMBER or column.convention == mark or column.has_thousands:
            return column.convention or None
        trusted = self._reading.points_are_decimal
        return "." if mark == "." and (trusted or (trusted is None and not column.convention)) else None


def ambiguous(kind: str, title: str, row: int, cell: Any) -> HedgerowError:
    """The refusal to guess at a doubtful cell."""
    doubt = "has either a decimal mark or a thousands separator" if kind == NUMBER else "is either day or month first"
    return HedgerowError(f"In {title}, {row_name(row)} is ambiguous: {quoted(cell)} {doubt}; {_FIXES[kind]}.")


def contradicted(kind: str, title: str, assumed: str) -> HedgerowError:
    """The refusal to go on when a later batch shows that an earlier one was misread."""
    return HedgerowError(
        f"In {title}, ambiguous {kind}s were read as {assumed!r}, but the rows from {row_name(0)} on show otherwise; "
        f"{_FIXES[kind]}."
    )


def unreadable(kind: str, title: str, row: int, cell: Any, way_out: str = "") -> HedgerowError:
    """The refusal of a cell that is not of its column's kind."""
    return HedgerowError(
        f"In {title}, {row_name(row)} holds {quoted(cell)}, which is not a {kind}; correct or empty the cell{way_out}."
    )
