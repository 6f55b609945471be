"""Find the columns that tell where a row stood in some table, and nothing about the row.

In a table that was sorted by its label, such a column gives the label away, and new rows are numbered afresh.
"""

import re
from collections.abc import Sequence

import numpy as np

from hedgerow.core.types import Array

# The column in which ``hedgerow suggest`` marks its rows, and the others that it adds.
PICKED = "picked_by"
_SUGGESTED = (PICKED, "row", "credibility")

# What pandas, polars, R and our own reader call an index that had no name.
_UNNAMED = re.compile(r"|column 1|unnamed: \d+(\.\d+)*|__index_level_\d+__|\.\.\.1|row\.?names")
_INDEX = re.compile(r"index|idx|level_0|row([ _.]?(n[or]|num|number|id|index))?")
_IDENTIFIER = re.compile(r"(?i:(\b|_)(id|no|nr|key|seq)|num(ber)?)$|[a-z](Id|ID|No)$|^X(\.\d+)?$")
# With fewer rows, being different in every row says little.
ID_ROWS = 50
# More different values in a row than ages or years have.
_LONG_RUN = 200
# Independent values avoid as many expected repeats with a chance of under one in a million.
_EXPECTED_REPEATS = 14


def suggested_columns(names: Sequence[str]) -> list[int]:
    """The positions of the columns that ``hedgerow suggest`` added to a table."""
    return [position for position, name in enumerate(names) if name in _SUGGESTED] if PICKED in names else []


def numbering_columns(numbers: Array) -> set[int]:
    """The columns of an array that number its rows. Nearly all are ruled out at once, by their first values."""
    head = np.sort(numbers[:ID_ROWS], axis=0)
    candidates = np.flatnonzero((head[1:] != head[:-1]).all(axis=0) & (head == np.floor(head + 0.0)).all(axis=0))
    return {at for at in candidates.tolist() if numbers_rows(numbers[:, at], None)}


def numbers_rows(values: Array, name: str | None) -> bool:
    """Whether a column numbers the rows of this table, or of one that it was drawn from, in any order."""
    head, spelt = values[:ID_ROWS], None if name is None else name.strip().lower()
    if values.dtype.kind not in "iuf" or not _are_counts(head):
        return False
    if spelt is not None and _UNNAMED.fullmatch(spelt):
        return _are_counts(values[~np.isnan(values)])
    if spelt is not None and _INDEX.fullmatch(spelt):
        # Joined and oversampled frames repeat their numbers, but far less than a real index, such as UV, does.
        different = len(np.unique(values))
        return _are_counts(values) and (different == len(values) or different >= max(_LONG_RUN, len(values) / 20))
    if len(set(head.tolist())) < ID_ROWS or not _are_counts(values):
        return False
    ordered = np.sort(values).astype(np.float64)
    steps, rows, span = np.diff(ordered), len(values), ordered[-1] - ordered[0] + 1
    if steps.min() != 1:
        return False
    from_start, named_so = ordered[0] <= 10 * span / rows, name is not None and bool(_IDENTIFIER.search(name))
    if span <= 2 * rows:
        return bool(from_start or named_so or rows >= _LONG_RUN)
    # A thin sample of row numbers differs from amounts in that it never repeats a value, though chance would.
    return bool(rows**2 / (2 * span) >= _EXPECTED_REPEATS and (named_so or (name is None and from_start)))


def _are_counts(values: Array) -> bool:
    """Whether the values are whole, and neither negative, infinite nor missing."""
    return bool(len(values) and values.min() >= 0 and values.max() < np.inf and (np.floor(values) == values).all())
