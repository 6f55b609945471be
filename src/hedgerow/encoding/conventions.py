"""Decide how to read cells that fit both conventions, such as 1.234 and 01/02/2024."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hedgerow.core.errors import RowError
from hedgerow.encoding.cells import cell_text, quoted
from hedgerow.encoding.column import CONVENTIONS, NUMBER, Column
from hedgerow.encoding.options import ReadState

_FIXES = {
    "number": "pass --decimal . or --decimal , (in Python, convert the column to numbers)",
    "date": "pass --dates day-first or --dates month-first (in Python, convert the column to dates)",
}


class Evidence:
    """What the options and the cells read so far say about each column's convention."""

    def __init__(self, state: ReadState, columns: Sequence[Column]) -> None:
        self._state, self._columns = state, columns
        self._anywhere = {convention for shown in state.shown.values() for convention in shown}
        self._changed = {
            convention for at, shown in state.shown.items() for convention in shown - {columns[at].convention}
        }

    def proven(self, position: int) -> set[str]:
        """What the options say; else what the column's cells have shown; else what all the other columns' have."""
        column, options = self._columns[position], self._state.options
        if given := options.decimal if column.kind == NUMBER else options.dates:
            return {given}
        if own := self._state.shown.get(position):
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
        trusted = self._state.points_are_decimal
        return "." if mark == "." and (trusted or (trusted is None and not column.convention)) else None

    def refuse_misreading(self, assumptions: Iterable[tuple[int, str]], title: Callable[[int], str]) -> None:
        """Raise if a convention that was assumed for a column in one batch is disproved by another batch."""
        for position, assumed in assumptions:
            if self.proven(position) - {assumed}:
                kind = self._columns[position].kind
                fault = f"In {title(position)}, ambiguous {kind}s were read as {assumed!r}"
                raise RowError(f"{fault}, but other rows show otherwise (see the batch from ", 0, f"); {_FIXES[kind]}.")


def ambiguous(kind: str, title: str, row: int, cell: Any) -> RowError:
    """The refusal to guess at a doubtful cell."""
    doubt = "has either a decimal mark or a thousands separator" if kind == NUMBER else "is either day or month first"
    return RowError(f"In {title}, ", row, f" is ambiguous: {quoted(cell)} {doubt}; {_FIXES[kind]}.")


def unreadable(kind: str, title: str, row: int, cell: Any, way_out: str = "") -> RowError:
    """The refusal of a cell that is not of its column's kind."""
    fault = f" holds {quoted(cell)}, which is not a {kind}"
    return RowError(f"In {title}, ", row, f"{fault}; correct or empty the cell{way_out}.")
