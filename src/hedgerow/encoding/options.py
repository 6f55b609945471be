"""What the user says about a file, and what its rows have shown so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from hedgerow.core.errors import require

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("day-first", "month-first")


@dataclass(frozen=True)
class ReadOptions:
    """Answers for files that are ambiguous. Each is worked out from the file when it is left unset.

    Parameters
    ----------
    separator : str, optional
        The character between fields.
    decimal : "." or ",", optional
        The decimal mark.
    dates : "day-first" or "month-first", optional
        How to read a date such as 01/02/2024.
    encoding : str, optional
        The text encoding, such as "cp1251".
    sheet : str, optional
        The sheet of a workbook.
    categories : tuple of str
        Columns to read as categories, although they look like numbers.

    Examples
    --------
    >>> from hedgerow import ReadOptions
    >>> options = ReadOptions(dates="day-first", categories=("postcode",))
    """

    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    categories: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require(self.decimal in (None, *DECIMAL_MARKS), f"--decimal must be '.' or ',', not {self.decimal!r}.")
        require(self.dates in (None, *DATE_ORDERS), f"--dates must be day-first or month-first, not {self.dates!r}.")
        require(
            self.separator in (None, "tab", "\\t")
            or (len(self.separator or "") == 1 and self.separator not in '"\r\n'),
            f"--separator must be one character or 'tab', not {self.separator!r}.",
        )


@dataclass
class ReadState:
    """The state of typing one file's cells, which lasts from batch to batch."""

    options: ReadOptions = ReadOptions()
    rows_before: int = 0
    # How much of the file has been handed out, for progress bars. None for a pipe, whose length is unknown.
    share_read: float | None = None
    # Whether 1.234 can be taken at face value, as between commas. None for a table that is not from a file.
    points_are_decimal: bool | None = None
    # By column: the conventions that cells have proved, and the one taken for cells that fit both.
    shown: dict[int, set[str]] = field(default_factory=dict)
    assumed: dict[int, str] = field(default_factory=dict)
    # The schema's columns, which the positions above refer to.
    columns: object = None

    def attach(self, columns: object) -> None:
        """Keep what was shown only for a later batch of the same file, typed by the same columns."""
        if not self.rows_before or columns is not self.columns:
            self.columns, self.shown, self.assumed = columns, {}, {}


_default: ContextVar[ReadState | None] = ContextVar("hedgerow_reading", default=None)


@contextmanager
def reading_with(options: ReadOptions) -> Iterator[None]:
    """Make ``options`` the default for every file that is read, and every table that is typed, in this block.

    Read a file and fit or predict on it inside one block. Messages then count its cells' rows from the start of the
    file, and all its batches are read by the same conventions.

    Parameters
    ----------
    options : ReadOptions

    Returns
    -------
    context manager

    Examples
    --------
    >>> from pathlib import Path
    >>> from hedgerow import ReadOptions, read_table, reading_with
    >>> _ = Path("claims.csv").write_text("city;amount\\nOslo;1,5\\nRome;2,5")
    >>> with reading_with(ReadOptions(separator=";", decimal=",")):
    ...     read_table("claims.csv").shape
    (2, 2)
    """
    token = _default.set(ReadState(options))
    try:
        yield
    finally:
        _default.reset(token)


def default_state() -> ReadState:
    """The state of the enclosing ``reading_with`` block, or a fresh one. Only the readers and ``view`` ask for it."""
    return _default.get() or ReadState()
