"""What is remembered about one input column."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.settings import MAX_CATEGORIES
from hedgerow.core.types import Floats
from hedgerow.encoding.cells import category_code
from hedgerow.encoding.options import DATE_ORDERS, DECIMAL_MARKS
from hedgerow.encoding.parsing import SECONDS_PER_DAY

NUMBER, BOOLEAN, DATE, CATEGORY, UNUSED = "number", "boolean", "date", "category", "unused"
CONVENTIONS = {NUMBER: DECIMAL_MARKS, DATE: DATE_ORDERS}
DATE_PARTS = ("time", "month", "day", "weekday", "hour")


@dataclass(frozen=True, eq=False)
class Column:
    """A column's kind, and how its text was written when the schema was learnt."""

    kind: str
    # The decimal mark or the order of day and month; empty if no cell showed one.
    convention: str = ""
    has_thousands: bool = False
    # True if no cell held a value. The column tells a model nothing, so nothing in it is refused later.
    empty: bool = False
    # The sorted codes of the categories. A column of ids or of sentences keeps none.
    known: Floats = field(default_factory=lambda: np.empty(0))
    is_id: bool = False
    is_text: bool = False

    def check(self) -> None:
        """Raise unless the fields agree with each other."""
        require(self.kind in (NUMBER, BOOLEAN, DATE, CATEGORY, UNUSED), "A column is of an unknown kind.")
        require(self.convention in ("", *CONVENTIONS.get(self.kind, ())), "A column has an unknown convention.")
        known = self.known
        require(known.dtype == np.float64 and known.ndim == 1, "A column's categories are not a list of codes.")
        require(len(known) <= (MAX_CATEGORIES if self.kind == CATEGORY else 0), "A column has too many categories.")
        require(np.isfinite(known).all() and (known[1:] > known[:-1]).all(), "A column's categories are out of order.")

    @property
    def width(self) -> int:
        """How many features the column becomes."""
        return len(DATE_PARTS) if self.kind == DATE else int(self.kind != UNUSED)

    @property
    def open_ended(self) -> bool:
        """Whether a value that training did not have is the usual case."""
        return self.is_id or self.is_text

    @cached_property
    def known_set(self) -> frozenset[float]:
        """``known``, for looking up one code at a time."""
        return frozenset(self.known.tolist())

    def gap_code(self, cell: Any) -> float:
        """The code of a cell such as ``NA``: NaN, unless training had it as a category of its own."""
        code = category_code(cell, gaps=("",))
        return code if code in self.known_set else np.nan


def date_parts(seconds: Any) -> tuple[Any, ...]:
    """The ``DATE_PARTS`` of seconds since 1970, for one float or an array. Monday is 0, and NaN stays NaN."""
    days = seconds // SECONDS_PER_DAY
    # Counting from 1 March of year 0 puts leap days last. The calendar repeats after 146,097 days.
    day_of_era = (days + 719_468) % 146_097
    year = (day_of_era - day_of_era // 1460 + day_of_era // 36_524 - day_of_era // 146_096) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    # From March on, every five months have 153 days.
    month = (5 * day_of_year + 2) // 153
    day = day_of_year - (153 * month + 2) // 5 + 1
    return seconds / SECONDS_PER_DAY, (month + 2) % 12 + 1, day, (days + 3) % 7, seconds // 3600 % 24
