"""Read a whole column as numbers or dates, under both conventions at once."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hedgerow.core.types import Array, Bools, Floats
from hedgerow.encoding.column import CONVENTIONS, DATE, NUMBER
from hedgerow.encoding.parsing import MISSING, read_date, read_number
from hedgerow.encoding.values import Cells, Distinct, Text, distinct

if TYPE_CHECKING:
    import polars as pl

READERS = {NUMBER: read_number, DATE: read_date}

# Below this many rows, calling polars costs more than reading the cells in Python.
_BULK_ROWS = 200
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")


@dataclass(frozen=True)
class ParsedColumn:
    """Each row's value under the first and the second convention, and the rows that fit neither."""

    first: Floats
    second: Floats
    unreadable: Bools

    def shown(self, kind: str) -> set[str]:
        """The conventions that some cell can only be read by."""
        first_fits, second_fits = ~np.isnan(self.first), ~np.isnan(self.second)
        proofs = (first_fits > second_fits).any(), (second_fits > first_fits).any()
        return {convention for convention, proved in zip(CONVENTIONS[kind], proofs, strict=True) if proved}

    def doubtful(self) -> Array:
        """The rows that fit both conventions, with different values."""
        return np.flatnonzero((self.first < self.second) | (self.first > self.second))

    def values(self) -> Floats:
        """Each row's value by the first convention that fits it."""
        return np.where(np.isnan(self.first), self.second, self.first)


def typed_values(cells: Cells, kind: str) -> Array | None:
    """The column's numbers, or seconds since 1970, if its dtype is already of this kind."""
    if not isinstance(cells, np.ndarray) or (cells.dtype.kind == "M") != (kind == DATE):
        return None
    return (cells.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s") if kind == DATE else cells


def read_column(cells: Cells, kind: str) -> ParsedColumn:
    """Read every cell as a number or as a date."""
    if not isinstance(cells, Text) or len(cells) < _BULK_ROWS:
        return _read_distinct(distinct(cells), kind)
    series = cells.series
    first, second = _plain_numbers(series) if kind == NUMBER else _iso_dates(series)
    unreadable = np.zeros(len(series), dtype=bool)
    rest = np.flatnonzero(np.isnan(first) & np.isnan(second) & series.is_not_null().to_numpy())
    if len(rest):
        others = _read_distinct(distinct(Text(series.gather(rest))), kind)
        first[rest], second[rest], unreadable[rest] = others.first, others.second, others.unreadable
    return ParsedColumn(first, second, unreadable)


def _read_distinct(cells: Distinct, kind: str) -> ParsedColumn:
    pairs = list(map(READERS[kind], cells.values))
    first, second = np.array([pair or MISSING for pair in pairs], dtype=np.float64).reshape(-1, 2).T
    unreadable = np.array([pair is None for pair in pairs], dtype=bool)
    return ParsedColumn(first[cells.index], second[cells.index], unreadable[cells.index])


def _floats(series: "pl.Series") -> Floats:
    return series.cast(float, strict=False).to_numpy(writable=True)


def _plain_numbers(series: "pl.Series") -> tuple[Floats, Floats]:
    """The readings of cells such as 12, 1.5 and 1,5, which are nearly all, without a Python call for each."""
    point = _floats(series)
    comma = point.copy()
    if np.isnan(point).sum() > series.null_count():
        series = series.str.strip_chars()
        point, comma = _floats(series), _floats(series.str.replace(",", ".", literal=True))
        _read_as_thousands(series, ",", comma, point)
    _read_as_thousands(series, ".", point, comma)
    return point, comma


def _read_as_thousands(series: "pl.Series", mark: str, as_decimal: Floats, as_thousands: Floats) -> None:
    import polars as pl

    marked = series.cast(pl.Binary).bin.contains(mark.encode()).fill_null(False).to_numpy()
    np.putmask(as_thousands, marked, np.nan)
    # Arithmetic rules out most cells, and is far quicker than the pattern.
    sizes = np.fmin(np.abs(as_decimal), 1000) * 1000
    candidates = np.flatnonzero(marked & (sizes >= 1000) & (sizes < 1e6) & (np.abs(np.rint(sizes) - sizes) < 1e-6))
    if len(candidates):
        grouped = series.gather(candidates).str.contains(rf"^[-+]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$")
        rows = candidates[grouped.to_numpy()]
        as_thousands[rows] = np.round(as_decimal[rows] * 1000)


def _iso_dates(series: "pl.Series") -> tuple[Floats, Floats]:
    # polars would also take 01-02-03 for the year 1, and second 60.
    iso = series.str.extract(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9:]{6}[0-5][0-9.]+)?)$")
    seconds = np.full(len(series), np.nan)
    for layout in _ISO_FORMATS:
        moments = iso.str.to_datetime(layout, time_unit="us", strict=False)
        seconds = np.fmax(seconds, _floats(moments.to_physical()) / 1e6)
    return seconds, seconds.copy()
