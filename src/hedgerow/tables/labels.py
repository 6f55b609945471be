"""Turn labels and groups of any type into codes."""

import math
import re
import unicodedata
import warnings
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from hedgerow.core.errors import HedgerowError, RowError, require
from hedgerow.core.settings import MAX_CLASSES
from hedgerow.core.types import Array, Bools, Ints
from hedgerow.encoding.cells import SCALAR_TYPES, cell_text, is_null, plain_text, quoted
from hedgerow.encoding.containers import is_sparse, view
from hedgerow.encoding.names import listed
from hedgerow.encoding.parsing import read_number
from hedgerow.encoding.values import Cells, Distinct, Text, cells_of, distinct, is_from

if TYPE_CHECKING:
    import polars as pl

_CONTINUOUS = "Unknown label type: continuous. The target looks like a quantity, not a class"
_FIX = "use ConformalForestRegressor, choose another target, or group its values into classes."
# Three zeros may be a thousand.
_WHOLE = re.compile(r"\+?(-?\d+)(?:[.,](?:0{1,2}|0{4,}))?")
_BLOCK_ROWS = 1_000_000


def learn_labels(y: Any) -> tuple[Array, Ints]:
    """The sorted classes of ``y``, and each row's position among them."""
    require(y is not None, "ConformalForestClassifier requires y to be passed, but the target y is None.")
    cells = _single_column(y, "y")
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "f":
        _refuse_fractions(cells[:1000].tolist())  # Before sorting millions of different values.
    found = _complete(cells, "label")
    if not found.declared:
        _refuse_fractions(found.values)
    _refuse_too_many(found.values, len(found))
    require(found.values, "There are no labels: y is empty.")
    require(len(found.values) > 1, f"The labels hold only 1 class, {listed(found.values)}; at least two are needed.")
    classes = np.array(found.values, dtype=cells.dtype) if isinstance(cells, np.ndarray) else _as_array(found.values)
    try:
        order = np.argsort(classes, kind="stable")
    except TypeError:  # Labels of mixed types have no order of their own.
        order = np.argsort([cell_text(label) for label in classes], kind="stable")
    if len({str(label) for label in classes}) < len(classes):
        raise HedgerowError(f"Some labels differ only in type, such as 1 and '1': {listed(list(classes[order]))}.")
    if mixed := _respelt_wholes([label for label in classes.tolist() if isinstance(label, str)]):
        raise HedgerowError(f"The labels {listed(next(iter(mixed.items())))} are the same number; use one spelling.")
    return classes[order], _recode(found, np.argsort(order))


def label_codes(classes: Array, y: Any) -> Ints:
    """Each label's position in ``classes``: by value, else by text, so that "1" from a file matches the class 1.

    Parameters
    ----------
    classes : ndarray
        A model's ``classes_``.
    y : array-like of shape (rows,)
        Labels, all of which are among them.

    Returns
    -------
    ndarray of int, of shape (rows,)

    Examples
    --------
    >>> import numpy as np
    >>> from hedgerow import label_codes
    >>> label_codes(np.array(["fraud", "ok"]), ["ok", "ok", "fraud"]).tolist()
    [1, 1, 0]
    """
    found = _complete(_single_column(y, "y"), "label")
    by_value = {label: code for code, label in enumerate(classes)}
    by_text: dict[str, list[int]] = {}
    for code, label in enumerate(classes):
        by_text.setdefault(plain_text(label), []).append(code)
    codes = []
    for position, label in enumerate(found.values):
        matches = [by_value[label]] if label in by_value else by_text.get(plain_text(label), [])
        if len(matches) != 1:
            after = f" is not one of the model's classes: {listed(list(classes))}."
            raise RowError(f"The label {quoted(label)} in ", _first_row(found, [position]), after)
        codes += matches
    return _recode(found, np.array(codes))


def known_labels(y: Any) -> Bools:
    """Which rows have a label that is not blank."""
    cells = _single_column(y, "y")
    found = distinct(cells)
    return ~np.isin(found.index, _blanks(cells, found, False))


def group_codes(groups: Any) -> Ints:
    """Number the groups from 0 in order of first appearance, so that their type and spelling do not matter."""
    found = _complete(_single_column(groups, "groups"), "group")
    first_rows = np.full(len(found.values), len(found))
    np.minimum.at(first_rows, found.index, np.arange(len(found)))
    return _recode(found, np.argsort(np.argsort(first_rows)))


def file_labels(column: "pl.Series", blanks: bool = False) -> "pl.Series":
    """A file's target column as text: as written, but for stray spaces, and ``1.0`` beside ``1``."""
    import polars as pl

    found = distinct(cells_of(column)) if blanks else _complete(cells_of(column), "label")
    texts = [cell_text(label) for label in found.values]
    respelt = _respelt_wholes(texts)
    texts = [respelt.get(text, text) for text in texts]
    spellings: dict[str, list[str]] = {}
    for text in filter(None, dict.fromkeys(texts)):
        spellings.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), []).append(text)
    _refuse_too_many(list(spellings), len(found))
    if (numbers := _as_numbers(list(spellings))) and len(numbers) > 20:
        _refuse_fractions(numbers)
    for alike in spellings.values():
        if len(alike) > 1:
            where = _first_row(found, [texts.index(alike[1])])
            raise RowError(
                f"The labels {listed(alike)} look like spellings of one class (see ", where, "); use one spelling."
            )
    return pl.Series(column.name, [text or None for text in texts], dtype=pl.String).gather(found.index)


def _respelt_wholes(texts: list[str]) -> dict[str, str]:
    """Where a whole number is written in several ways, such as 1 and 1.0: the shortest way, for each of the others."""
    shortest: dict[str, str] = {}
    wholes = filter(None, map(_WHOLE.fullmatch, sorted(texts, key=len)))
    return {whole[0]: first for whole in wholes if (first := shortest.setdefault(whole[1], whole[0])) != whole[0]}


def _single_column(values: Any, name: str) -> Cells:
    values = one_column(values, name)
    kind = getattr(values, "dtype", None)
    # As features these become plain numbers and times, but a label must come back as it was given.
    as_given = getattr(kind, "tz", None) is not None or getattr(kind, "kind", None) == "m"
    return cells_of(list(values) if as_given else values)


def one_column(values: Any, name: str) -> Any:
    """``values`` as a series or a flat array."""
    require(not is_sparse(values), f"{name} should be a 1d array, not a sparse matrix.")
    if is_from("polars", values, "Series") or is_from("pyarrow", values, "Array", "ChunkedArray"):
        return values
    if not hasattr(values, "shape"):
        values = np.asarray(values) if hasattr(values, "__array__") else np.array(values, dtype=object)
    shape = tuple(values.shape)
    if len(shape) == 1:
        return values
    require(shape[1:] == (1,), f"{name} should be a 1d array, got an array of shape {shape} instead.")
    from sklearn.exceptions import DataConversionWarning

    message = f"A column-vector {name} was passed when a 1d array was expected. Change its shape to (n_samples,)."
    warnings.warn(message, DataConversionWarning, stacklevel=5)
    return view(values).column(0)


def _complete(cells: Cells, what: str) -> Distinct:
    """The different values, none of which may be missing."""
    found = distinct(cells)
    if blank := _blanks(cells, found, what == "group"):
        raise RowError(f"The {what} in ", _first_row(found, blank), " is missing; fill it in or remove the row.")
    if not isinstance(cells, np.ndarray | Text):
        for value in found.values:
            if isinstance(value, list | dict | set | np.ndarray):
                raise HedgerowError(f"Unknown label type: a {what} must be a single value, not {quoted(value)}.")
    return found


def _blanks(cells: Cells, found: Distinct, only_nulls: bool) -> list[int]:
    """The positions of the missing ones among a column's different values."""
    if isinstance(cells, np.ndarray):
        return np.flatnonzero(np.isnan(np.array(found.values, dtype=cells.dtype))).tolist()
    return [at for at, value in enumerate(found.values) if (is_null(value) if only_nulls else not cell_text(value))]


def _first_row(found: Distinct, positions: list[int]) -> int:
    return int(np.isin(found.index, positions).argmax())


def _as_array(labels: list[Any]) -> Array:
    if all(isinstance(label, SCALAR_TYPES) for label in labels):
        array = np.array(labels)
        # NumPy makes text of numbers that stand beside text.
        if array.dtype.kind not in "US" or all(isinstance(label, str) for label in labels):
            return array
    return np.fromiter(labels, dtype=object, count=len(labels))


def _recode(found: Distinct, codes: Array) -> Ints:
    recoded = np.empty(len(found), dtype=np.int64)
    for start in range(0, len(found), _BLOCK_ROWS):
        recoded[start : start + _BLOCK_ROWS] = codes[found.index[start : start + _BLOCK_ROWS]]
    return recoded


def _as_numbers(labels: list[Any]) -> list[float]:
    """The labels' values if all of them read as numbers, else nothing."""
    numbers = []
    for label in labels:
        if (pair := read_number(label)) is None:
            return []
        numbers.append(pair[math.isnan(pair[0])])
    return numbers


def _refuse_fractions(labels: list[Any]) -> None:
    for label in labels:
        if isinstance(label, float | np.floating | Decimal) and not math.isnan(label) and not float(label).is_integer():
            raise HedgerowError(f"{_CONTINUOUS} (it holds {label}); {_FIX}")


def _refuse_too_many(labels: list[Any], n_rows: int) -> None:
    # Whole-number quantities, such as prices, give themselves away by hardly repeating.
    many = len(labels) > MAX_CLASSES or len(labels) > max(100, n_rows // 2)
    if many and _as_numbers(labels[:MAX_CLASSES]):
        raise HedgerowError(f"{_CONTINUOUS} ({len(labels):,} different numbers in {n_rows:,} rows); {_FIX}")
    require(len(labels) <= MAX_CLASSES, f"There are {len(labels):,} classes, and the limit is {MAX_CLASSES:,}; {_FIX}")
