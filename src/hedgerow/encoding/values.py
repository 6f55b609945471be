"""One column's cells, in the three forms that the rest of the layer works on.

A column is a NumPy array (numbers, booleans or datetimes), ``Text`` (polars strings, left where they are), or
``Distinct`` (anything else, so that each different value is looked at once).
"""

import json
import re
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.types import Array

if TYPE_CHECKING:
    import polars as pl

# For each of pandas' frequencies: the start of period 0, and a unit of time with the number that make a period.
_PERIODS: dict[str | None, tuple[str, Any, int]] = {
    **{name: ("1970", unit, 1) for name, unit in (("Y-DEC", "Y"), ("M", "M"), ("D", "D"), ("h", "h"), ("min", "m"))},
    "Q-DEC": ("1970", "M", 3),
    "W-SUN": ("1969-12-22", "D", 7),
}


@dataclass(frozen=True)
class Distinct:
    """Row ``i`` holds ``values[index[i]]``. ``declared`` is true for a categorical dtype."""

    values: list[Any]
    index: Array
    declared: bool = False

    def __len__(self) -> int:
        return len(self.index)

    def counts(self) -> Array:
        """How many rows hold each value."""
        return np.bincount(self.index, minlength=len(self.values))


@dataclass(frozen=True)
class Text:
    """A polars column of strings."""

    series: "pl.Series"

    def __len__(self) -> int:
        return len(self.series)


Cells: TypeAlias = Array | Text | Distinct


def is_from(library: str, value: Any, *classes: str) -> bool:
    """``isinstance`` without importing the library: if it is not loaded, the value cannot be one of its own."""
    module = sys.modules.get(library)
    return any(isinstance(value, getattr(module, name, ())) for name in classes)


def cells_of(column: Any) -> Cells:
    """The cells of a list, a one-dimensional array, or a pandas, polars or pyarrow column."""
    if is_from("pandas", column, "Series", "Index", "Categorical"):
        return _pandas_cells(column)
    if is_from("pyarrow", column, "Array", "ChunkedArray"):
        column = _arrow_as_polars(column)
    if is_from("polars", column, "Series"):
        return _polars_cells(column)
    return _array_cells(np.asarray(column)) if hasattr(column, "__array__") else _object_cells(list(column))


def _arrow_as_polars(column: Any) -> "pl.Series":
    import polars as pl
    import pyarrow as pa

    # polars has neither zones such as +05:30 nor decimals of over 38 digits.
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit))
    elif pa.types.is_decimal256(column.type):
        column = column.cast(pa.string()).cast(pa.float64())
    return pl.Series(column)


def _exceeds_floats(floats: Array) -> bool:
    """Whether whole numbers, such as long ids, may have been rounded on their way to these floats."""
    return bool((np.abs(floats) >= 2**53).any())


def _array_cells(array: Array) -> Cells:
    require(array.dtype.kind != "c", "Complex data not supported.")
    if array.dtype.kind == "m":
        return np.asarray(array.astype("timedelta64[us]") / np.timedelta64(1, "s"))
    if array.dtype.kind in "US":
        return distinct(array)
    return array if array.dtype.kind in "biufM" else _object_cells(array.tolist())


def _object_cells(cells: list[Any]) -> Cells:
    types = set(map(type, cells))
    require(not any(issubclass(kind, complex | np.complexfloating) for kind in types), "Complex data not supported.")
    if types in ({float}, {int}, {bool}, {float, int}):
        array = np.array(cells)
        if array.dtype != object and not (int in types and array.dtype.kind == "f" and _exceeds_floats(array)):
            return array
    positions: dict[Any, int] = {}
    try:
        index = [positions.setdefault(cell, len(positions)) for cell in cells]
    except TypeError:  # Cells such as lists cannot be hashed.
        return Distinct(cells, np.arange(len(cells)))
    return Distinct(list(positions), np.array(index, dtype=np.intp))


def _pandas_cells(column: Any) -> Cells:
    import pandas as pd

    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _array_cells(column.to_numpy())
    if dtype.kind in "iuf":
        array = np.asarray(column.to_numpy(np.float64, na_value=np.nan) if column.hasnans else column.to_numpy())
        return _object_cells(column.tolist()) if dtype.kind != array.dtype.kind and _exceeds_floats(array) else array
    if isinstance(dtype, pd.DatetimeTZDtype):
        return np.asarray(column.to_numpy("datetime64[us]"))
    if isinstance(dtype, pd.ArrowDtype):
        return cells_of(column.array.__arrow_array__())
    index, values = pd.factorize(column, use_na_sentinel=False)
    return Distinct(values.tolist(), index, isinstance(dtype, pd.CategoricalDtype))


def _polars_cells(series: "pl.Series") -> Cells:
    import polars as pl

    dtype = series.dtype
    if dtype == pl.String:
        return Text(series)
    if dtype in (pl.Categorical, pl.Enum):
        return _distinct_text(series.cast(pl.String), declared=True)
    if isinstance(dtype, pl.BaseExtension):
        return _polars_cells(without_extension(series))
    if dtype.is_decimal() or dtype == pl.Int128 or (dtype.is_integer() and series.has_nulls()):
        # Decimals go through text, which rounds as Python's Decimal does.
        floats = (series.cast(pl.String) if dtype.is_decimal() else series).cast(pl.Float64).to_numpy()
        return _object_cells(series.to_list()) if _exceeds_floats(floats) else floats
    return _object_cells(series.to_list()) if dtype.is_nested() else _array_cells(series.to_numpy())


def without_extension(series: "pl.Series") -> "pl.Series":
    """The values that an extension type stores. A pandas period, which is a count since 1970, becomes its start."""
    import polars as pl

    dtype, stored = cast(pl.BaseExtension, series.dtype), series.ext.storage()
    frequency = json.loads(dtype.ext_metadata() or "")["freq"] if dtype.ext_name() == "pandas.period" else None
    if frequency not in _PERIODS:
        return stored
    first, unit, length = _PERIODS[frequency]
    starts = np.datetime64(first, unit) + stored.fill_null(0).to_numpy() * length
    return pl.Series(series.name, starts.astype("datetime64[us]")).set(stored.is_null(), None)


def _distinct_text(series: "pl.Series", declared: bool = False) -> Distinct:
    import polars as pl

    values = series.drop_nulls().unique(maintain_order=True)
    index = series.cast(pl.Enum(values)).to_physical().cast(pl.UInt32).fill_null(len(values)).to_numpy()
    return Distinct(values.to_list() + [None] * series.has_nulls(), index, declared)


def distinct(cells: Cells) -> Distinct:
    """The different values of a column, and which one each row holds."""
    if isinstance(cells, Distinct):
        return cells
    if isinstance(cells, Text):
        return _distinct_text(cells.series)
    values = np.unique(cells)
    return Distinct(list(values) if values.dtype.kind == "M" else values.tolist(), np.searchsorted(values, cells))


def some_cells(cells: Cells, positions: Any) -> Cells:
    """The cells of some rows."""
    if isinstance(cells, Distinct):
        kept, index = np.unique(cells.index[positions], return_inverse=True)
        return Distinct([cells.values[place] for place in kept], index, cells.declared)
    return Text(cells.series.gather(positions)) if isinstance(cells, Text) else np.asarray(cells[positions])


def cells_at(cells: Cells, positions: Any) -> list[Any]:
    """The values in some rows."""
    if isinstance(cells := some_cells(cells, positions), Distinct):
        return [cells.values[place] for place in cells.index]
    return cells.series.to_list() if isinstance(cells, Text) else list(cells)


def any_text_matches(cells: Text | Distinct, pattern: str) -> bool:
    """Whether a regular expression is found in any text cell."""
    if isinstance(cells, Text):
        return bool(cells.series.str.contains(pattern).any())
    search = re.compile(pattern).search
    return any(search(value) for value in cells.values if isinstance(value, str))
