"""The columns and values that moved each row's answer."""

from typing import Any

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.rows import Rows, members
from hedgerow.core.settings import whole_number
from hedgerow.core.threads import count_threads, cut_evenly, run_each
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.cells import cell_text
from hedgerow.encoding.frames import frame_like
from hedgerow.encoding.schema import Schema
from hedgerow.encoding.values import distinct, some_cells
from hedgerow.estimators.classes import wanted_columns
from hedgerow.estimators.conformal import ConformalModel, as_model
from hedgerow.estimators.fitted import Fitted
from hedgerow.estimators.set_model import SetModel

MOST_REASONS = 1_000
_BLOCK_ROWS, _BLOCK_CELLS = 1024, 2**21
_LONGEST_VALUE = 200


def reasons(model: Any, X: Any, count: int = 3, *, wanted: Any = None) -> Any:
    """For each row, the columns and values that point most toward the wanted classes.

    For a regressor, they are those that moved the prediction furthest, either way. Reasons describe the forest: they
    carry no guarantee, and say nothing about causes.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
        A fitted model with hedgerow's own trees, or a pipeline or search that ends in one.
    X : table
        A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
    count : int, default=3
        The number of reasons for each row.
    wanted : label or list of labels, optional
        The classes to point to. By default, the model's ``wanted_``.

    Returns
    -------
    frame
        Of the kind of ``X``. ``score`` is the forest's support for the wanted classes, from 0 to 1, or the prediction.
        It is the sum of ``baseline``, of ``effect_1``, ``effect_2`` and so on, and of ``effect_rest``. ``reason_1`` and
        ``value_1`` have the column and the row's cell; they are empty if no more columns point that way.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform, reasons
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> list(reasons(model, X[400:], count=1, wanted=0).columns)
    ['score', 'baseline', 'reason_1', 'value_1', 'effect_1', 'effect_rest']
    """
    model = as_model(model)
    return frame_like(X, reason_columns(model, model.fitted_.transformed(X), model.fitted_.rows(X), count, wanted))


def reason_columns(
    model: ConformalModel[Any], table: Any, rows: Rows, count: int, wanted: Any = None
) -> dict[str, Array]:
    """The columns of ``reasons``, for the ``rows`` that a table has been encoded as."""
    fitted, schema, direction = model.fitted_, model.fitted_.schema, _direction(model, wanted)
    count = min(whole_number("count", count, 1, MOST_REASONS), len(schema.used))
    places, effects = np.empty((len(rows), count), np.int64), np.empty((len(rows), count))
    scores, baselines = np.empty((2, len(rows)))

    def fill(block: slice) -> None:
        own, baselines[block], scores[block] = column_effects(fitted, rows.take(block), direction)
        ranked = -own if len(direction) > 1 else -np.abs(own)
        best = np.sort(np.argpartition(ranked, count - 1, axis=1)[:, :count], axis=1)
        best = np.take_along_axis(best, np.argsort(np.take_along_axis(ranked, best, 1), axis=1, kind="stable"), 1)
        pointing = np.take_along_axis(ranked, best, 1) < 0
        places[block], effects[block] = (
            np.where(pointing, best, -1),
            np.where(pointing, np.take_along_axis(own, best, 1), 0),
        )

    threads, most = count_threads(model.n_jobs), min(_BLOCK_ROWS, _BLOCK_CELLS // len(schema.categorical))
    run_each(fill, cut_evenly(len(rows), most, threads) if len(rows) else [], threads, "Finding reasons")
    names, values = _names_and_values(schema, table, rows, places)
    columns = {"score": scores, "baseline": baselines}
    for at in range(count):
        columns |= {
            f"reason_{at + 1}": names[:, at],
            f"value_{at + 1}": values[:, at],
            f"effect_{at + 1}": effects[:, at],
        }
    return columns | {"effect_rest": scores - baselines - effects.sum(axis=1)}


def column_effects(fitted: Fitted, rows: Rows, direction: Floats) -> tuple[Floats, Floats, Floats]:
    """Each used column's effect on each row, the baseline, and the answer that they add up to."""
    (by_feature, baseline), answers = fitted.calibration.effects(rows, direction), fitted.answers(rows, direction, 1)
    effects = np.ascontiguousarray(fitted.schema.by_column(by_feature))
    # Rounding, and a regressor's last corrections, belong to no column. They are shared out by the effects' sizes.
    sizes = np.abs(effects)
    total, left = sizes.sum(axis=1), answers - baseline - effects.sum(axis=1)
    return effects + sizes * (left / np.where(total > 0, total, 1))[:, None], baseline + left * (total == 0), answers


def _direction(model: ConformalModel[Any], wanted: Any) -> Floats:
    if not isinstance(model, SetModel):
        require(wanted is None, "wanted is for classes, and the model is a regressor: it predicts a quantity.")
        return np.ones(1)
    policy = model.fitted_.policy
    if wanted is None and policy is not None:
        return policy.wanted.astype(np.float64)
    wanted = model.wanted if wanted is None else wanted
    return wanted_columns(model.classes_, model.class_ratio_, wanted).astype(np.float64)


def _names_and_values(schema: Schema, table: Any, rows: Rows, places: Ints) -> tuple[Array, Array]:
    """For places among the used columns, where -1 is none: the column's name, and the text of the row's cell."""
    names, values = np.full((2, places.size), None)
    given = np.flatnonzero(places.ravel() >= 0)
    named, numbers = np.unique(places.ravel()[given], return_inverse=True)
    positions = [schema.used[place] for place in named.tolist()]
    columns = (rows.column(place) for place in named) if rows.is_sparse else schema.cells(table, positions)
    for position, cells, own in zip(positions, columns, members(numbers, len(named)), strict=False):
        at = given[own]
        names[at] = schema.name(position)
        shown = distinct(some_cells(cells, at // places.shape[1]))
        values[at] = np.array([cell_text(cell)[:_LONGEST_VALUE] for cell in shown.values], object)[shown.index]
    return names.reshape(places.shape), values.reshape(places.shape)
