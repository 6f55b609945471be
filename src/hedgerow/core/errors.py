"""The errors and warnings that the package raises on purpose. What code needs of one is in its fields."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ClassVar, Self


class HedgerowError(ValueError):
    """A mistake in the input or the options. The message is one line that names the cause."""


class RowError(HedgerowError):
    """A mistake in one row, at ``position`` from 0. ``before`` and ``after`` are the words around its number."""

    def __init__(self, before: str, position: int, after: str) -> None:
        super().__init__(before, position, after)
        self.before, self.position, self.after = before, position, after

    def __str__(self) -> str:
        return f"{self.before}row {self.position + 1}{self.after}"

    def at(self, position: int) -> Self:
        """The same mistake, for a caller that knows where the row stands in a larger table."""
        return type(self)(self.before, position, self.after)


@contextmanager
def rows_from(start: int) -> Iterator[None]:
    """The block works on a part of a table that has ``start`` rows before it. Its errors name rows of the whole."""
    try:
        yield
    except RowError as error:
        raise error.at(start + error.position) from None


class HedgerowWarning(UserWarning):
    """Something the user should know about a result that is still right.

    Notes with one ``topic`` say the same thing about different batches or splits.
    """

    counts: ClassVar[bool] = False

    def __init__(self, message: str, topic: Hashable = None) -> None:
        super().__init__(message)
        self.topic = message if topic is None else topic

    def merged(self, later: Self) -> Self:
        """One note for this one and a later one on its topic."""
        return self


class RowsWarning(HedgerowWarning):
    """A number of ``rows`` of which something is true, worded to follow "3 row(s)"."""

    counts = True

    def __init__(self, rows: int, what: str) -> None:
        self.args, self.rows, self.topic = (rows, what), rows, what

    def __str__(self) -> str:
        return f"{self.rows:,} row(s) {self.topic}"

    def merged(self, later: Self) -> Self:
        return type(self)(self.rows + later.rows, str(self.topic))


class UnseenCategoriesWarning(HedgerowWarning):
    """``cells`` counts, by column, the cells whose category training never saw."""

    counts = True

    def __init__(self, cells: Counter[str]) -> None:
        self.args, self.cells, self.topic = (cells,), cells, "unseen categories"

    def __str__(self) -> str:
        most = [f"{count:,} in {name!r}" for name, count in self.cells.most_common(5)]
        rest = f" and more in {len(self.cells) - len(most):,} other column(s)" if len(self.cells) > len(most) else ""
        return f"{self.cells.total():,} cell(s) hold a category never seen in training: {', '.join(most)}{rest}."

    def merged(self, later: Self) -> Self:
        return type(self)(self.cells + later.cells)


_listener: ContextVar[Callable[[HedgerowWarning], None] | None] = ContextVar("hedgerow_notes", default=None)


def note(message: str | HedgerowWarning) -> None:
    """Warn in the library; the command prints these as notes on standard error."""
    warning = HedgerowWarning(message) if isinstance(message, str) else message
    if listen := _listener.get():
        listen(warning)
    else:
        warnings.warn(warning, stacklevel=3)


@contextmanager
def collected_notes(
    on_first: Callable[[HedgerowWarning], None] | None = None,
) -> Iterator[dict[Hashable, HedgerowWarning]]:
    """Gather this thread's notes by topic, with their counts added up. ``on_first`` gets each topic's first."""
    notes: dict[Hashable, HedgerowWarning] = {}
    outer = _listener.get()

    def listen(warning: HedgerowWarning) -> None:
        earlier = notes.get(warning.topic)
        notes[warning.topic] = earlier.merged(warning) if earlier else warning
        if on_first and not earlier:
            _listener.set(outer)
            on_first(warning)
            _listener.set(listen)

    _listener.set(listen)
    try:
        yield notes
    finally:
        _listener.set(outer)


def first_line(error: BaseException) -> str:
    """Another library's error, short enough for a message of ours."""
    return (getattr(error, "strerror", None) or str(error)).partition("\n")[0].rstrip(".") or type(error).__name__


def require(holds: object, message: str) -> None:
    """Raise ``message`` unless ``holds`` is true."""
    if not holds:
        raise HedgerowError(message)
