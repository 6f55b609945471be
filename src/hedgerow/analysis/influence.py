"""How far each input column moves a row's score: its value is swapped for those of other rows."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from hedgerow.analysis.evidence import class_shares
from hedgerow.classifier.estimator import ConformalForestClassifier
from hedgerow.core.rows import Rows
from hedgerow.core.types import Floats
from hedgerow.tables.frames import take_rows

_DONORS = 128
# Each column costs a pass through the forest, so of a very wide table only those are tried that differ most often.
_MOST_COLUMNS = 1000


def influences(model: ConformalForestClassifier, row: Rows, others: Rows, label: int) -> Floats:
    """For each input column, the forest's support for ``label`` in the row, less its mean with the column swapped."""
    random, sources = np.random.default_rng([model.seed_, 6]), model.schema_.source_column
    donors = _gathered(others.take(random.permutation(len(others))[:_DONORS]))
    copies = _gathered(row.take(np.zeros(len(donors), np.int64)))
    differing = np.bincount(sources, np.asarray((donors.matrix != copies.matrix).sum(axis=0)).ravel())
    own, effects = class_shares(model, row)[0, label], np.zeros(len(differing))
    for column in np.argsort(-differing, kind="stable")[: min(_MOST_COLUMNS, np.count_nonzero(differing))]:
        matrix = _mixed(copies.matrix, donors.matrix, sources == column)
        original = None if row.original is None else _with_column(copies.original, donors.original, int(column))
        effects[column] = (
            own - class_shares(model, replace(copies, matrix=matrix, original=original))[:, label]
        ).mean()
    return effects


def _gathered(rows: Rows) -> Rows:
    return Rows(
        rows.values(), rows.categorical, None if rows.original is None else take_rows(rows.original, rows.places())
    )


def _mixed(matrix: Any, donor: Any, swapped: Any) -> Any:
    if hasattr(matrix, "multiply"):
        return (matrix.multiply(~swapped) + donor.multiply(swapped)).tocsr()
    return np.where(swapped, donor, matrix)


def _with_column(table: Any, donor: Any, column: int) -> Any:
    """The same for a model that reads the user's own table."""
    frame, other = (nw.from_native(each, eager_only=True, pass_through=True) for each in (table, donor))
    if isinstance(frame, nw.DataFrame) and isinstance(other, nw.DataFrame):
        values = nw.maybe_reset_index(other).get_column(other.columns[column])
        return nw.maybe_reset_index(frame).with_columns(values).to_native()
    return _mixed(table, donor, np.arange(np.shape(table)[1]) == column)
