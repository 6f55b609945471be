"""The errors and warnings that the package raises on purpose. What code needs of one is in its fields."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ClassVar, Self


class HedgerowError(ValueError):
    """A mistake in the input or the options. The message is one line that names the cause.

    Examples
    --------
    >>> from hedgerow import HedgerowError, rows_needed
    >>> try:
    ...     rows_needed(5)
    ... except HedgerowError as error:
    ...     print(isinstance(error, ValueError))
    True
    """


class RowError(HedgerowError):
    """A mistake in one row.

    Attributes
    ----------
    position : int
        The row, from 0. The message counts from 1.
    before, after : str
        The words around the row's number.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, RowError, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> X = abs(X)
    >>> X[7, 0] = -1
    >>> try:
    ...     ConformalForestClassifier(weight=0).fit(X, y)
    ... except RowError as error:
    ...     print(error.position)
    7
    """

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

    Attributes
    ----------
    topic : hashable
        Notes with one topic say the same thing about different batches or splits.

    Examples
    --------
    >>> import warnings
    >>> from hedgerow import HedgerowWarning
    >>> with warnings.catch_warnings(action="error", category=HedgerowWarning):
    ...     pass  # In here, every note is raised as an error.
    """

    counts: ClassVar[bool] = False

    def __init__(self, message: str, topic: Hashable = None) -> None:
        super().__init__(message)
        self.topic = message if topic is None else topic

    def merged(self, later: Self) -> Self:
        """One note for this one and a later one on its topic."""
        return self


class RowsWarning(HedgerowWarning):
    """A note on some rows, which ``what`` words to follow "3 row(s)".

    Attributes
    ----------
    rows : int
        How many there are.

    Examples
    --------
    >>> import warnings
    >>> from hedgerow import ConformalForestClassifier, RowsWarning, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> with warnings.catch_warnings(record=True, action="always", category=RowsWarning) as notes:
    ...     model = model.add_calibration(X[300:], y[300:])
    >>> notes[0].message.rows  # Those that it was fitted on are skipped.
    100
    """

    counts = True

    def __init__(self, rows: int, what: str) -> None:
        self.args, self.rows, self.topic = (rows, what), rows, what

    def __str__(self) -> str:
        return f"{self.rows:,} row(s) {self.topic}"

    def merged(self, later: Self) -> Self:
        return type(self)(self.rows + later.rows, str(self.topic))


class UnseenCategoriesWarning(HedgerowWarning):
    """Some cells hold a category that training never saw.

    Attributes
    ----------
    cells : Counter
        Their number in each column, by its name.

    Examples
    --------
    >>> import warnings
    >>> from hedgerow import RandomForest, UnseenCategoriesWarning
    >>> forest = RandomForest().fit({"city": ["Oslo", "Rome"] * 10}, [0, 1] * 10)
    >>> with warnings.catch_warnings(record=True, action="always", category=UnseenCategoriesWarning) as notes:
    ...     labels = forest.predict({"city": ["Lima"]})
    >>> notes[0].message.cells
    Counter({'city': 1})
    """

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
