"""Whether a table's rows depend on their order, and which features only tell the period."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import scipy

from hedgerow.conformal.units.copies import largest_classes
from hedgerow.core.errors import RowError, require
from hedgerow.core.rows import Rows, Sample, members
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.encoding.column import DATE, DATE_PARTS, NUMBER
from hedgerow.encoding.containers import Table, view
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.roles import column_alone, named_columns
from hedgerow.kernels.columns import order_signs

_FEWEST_ROWS, _MOST_PAIRS, _MOST_COLUMNS, _FAR = 30, 1_000, 64, 20
# Words in a column's name that say that it runs on with time, or that it goes round with the calendar.
_RUNNING = {"year", "date", "time", "datetime", "timestamp", "step", "epoch"}
_CALENDAR = {"quarter", "month", "week", "day"}
# The days after which each part of a date has come round three times. Before that, it tells only the period.
_DAYS_TO_RECUR = {"time": np.inf, "month": 3 * 365, "day": np.inf, "weekday": 21, "hour": 3}


class Order(NamedTuple):
    """Whether rows depend on their order, and the features that tell only the period."""

    ordered: bool
    period_features: tuple[int, ...] = ()


def times_of(table: Any, column: str | int) -> Floats:
    """Each row's time, from a column of dates, which become days, or of numbers."""
    schema, own = _time_column(view(table), column)
    times = schema.rows(own).column(0)
    if len(gaps := np.flatnonzero(~np.isfinite(times))):
        raise RowError(
            f"In column {column!r}, the time of ", int(gaps[0]), " is missing; fill it in or remove the row."
        )
    return times


def is_dated(table: Table, column: str | int) -> bool:
    return _time_column(table, column)[0].every_column[0].kind == DATE


def _time_column(table: Table, column: str | int) -> tuple[Schema, Table]:
    (column,) = named_columns("time", column, table, most=1)
    schema, own = column_alone(table, column)
    kind = schema.every_column[0].kind
    require(
        kind in (NUMBER, DATE),
        f"Column {column!r} orders the rows, so it must hold dates or numbers, not {kind} values.",
    )
    return schema, own


def table_times(sample: Sample, schema: Schema) -> Floats:
    """Each row's place in the table or, where one class follows another, in its class. Dates say which end is first."""
    places = np.arange(len(sample)) / len(sample)
    for rows in members(sample.labels, sample.n_classes) if _sorted_by_class(sample) else ():
        places[rows] = np.arange(len(rows)) / max(1, len(rows))
    steps = np.diff(sample.rows.columns(np.array(date_features(schema), np.int64)), axis=0)
    return -places if (steps < 0).sum() > 10 * (steps > 0).sum() else places


def _sorted_by_class(sample: Sample) -> bool:
    """Whether one class follows another or, for a quantity, the targets only rise or only fall."""
    steps = np.diff(sample.outcomes)
    if sample.targets is not None:
        return not ((steps > 0).any() and (steps < 0).any())
    return bool(np.count_nonzero(steps) < sample.n_classes)


def find_order(sample: Sample, schema: Schema, timed: bool) -> Order:
    """Examine a sample that stands in the table's order or, if ``timed``, is known to stand in time order.

    Rows depend on their order if they resemble their neighbours more than the rest of their class. Sorting by class or
    by a feature does that too, without making a row any less a random draw. So in a sorted table only a strong and
    widespread likeness counts, unless it is sorted by time.
    """
    features = _searched_features(sample.rows)
    spaced = sample.take(slice(None, None, 1 + len(sample) // 1024))
    values = np.fmax(spaced.rows.columns(features), -np.inf)
    # A quantity is searched as one more column: a table may be sorted by it, and it may be all that follows time.
    own = np.empty((len(spaced), 0)) if spaced.targets is None else spaced.targets[:, None]
    categorical = np.append(sample.rows.categorical[features], np.zeros(own.shape[1], bool))
    is_key, by_target = np.split(_sort_keys(np.hstack([values, own]), categorical, spaced.labels), [len(features)])
    running, calendar, dated = (kind[features] for kind in _time_features(schema, features))
    by_time = (is_key & (running | dated)).any() or (is_key & calendar).sum() > 1
    strict = _sorted_by_class(sample) or ((is_key.any() or by_target.any()) and not by_time)
    dependent = np.zeros(len(features), bool)
    for rows in largest_classes(sample):
        if len(rows) >= _FEWEST_ROWS:
            dependent |= _dependent(sample.rows.take(rows), features, bool(strict) and not timed)
    # A date's own parts follow the order of any table that is sorted by it.
    evidence = np.count_nonzero(dependent & ~dated & ~is_key)
    if sample.targets is not None and len(sample) >= _FEWEST_ROWS and not by_target.any():
        targets = Rows(sample.targets[:, None], np.zeros(1, bool))
        evidence += _dependent(targets, np.zeros(1, np.int64), bool(strict) and not timed)[0]
    ordered = timed or evidence >= (max(2, len(features) // 5) if strict else 1) or (is_key & calendar).sum() > 1
    if not (ordered or by_time):
        return Order(False)
    hidden = features[~dated & ((is_key & (timed or not strict)) | ((running | calendar) & dependent))].tolist()
    return Order(bool(ordered), tuple(sorted(hidden + _period_parts(sample.rows, schema))))


def _searched_features(rows: Rows) -> Ints:
    """All features or, of a wide table, some spread evenly over it, its first ones, and any that it is sorted by."""
    count = len(rows.categorical)
    if rows.is_sparse:
        return np.sort(np.argsort(-np.bincount(rows.matrix.indices, minlength=count))[:_MOST_COLUMNS])
    if count <= _MOST_COLUMNS:
        return np.arange(count)
    some = rows.spaced(128).values()
    one_way = np.flatnonzero((some[1:] > some[:-1]).any(axis=0) != (some[1:] < some[:-1]).any(axis=0))
    return np.unique([*range(16), *np.linspace(0, count - 1, _MOST_COLUMNS).astype(np.int64), *one_way[:16]])


def _time_features(schema: Schema, features: Ints) -> Bools:
    """Three marks for each feature: named as a running time, named as a part of the calendar, and part of a date."""
    marks = np.zeros((3, len(schema.categorical)), bool)
    for feature in features if schema.columns else ():
        position = schema.source_column[feature]
        words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", schema.name(position))}
        weekday, dated = {"day", "week"} <= words, schema.columns[position].kind == DATE
        marks[:, feature] = (
            bool(words & _RUNNING) and not dated,
            bool(words & _CALENDAR) and not (weekday or dated),
            dated,
        )
    return marks


def _sort_keys(values: Floats, categorical: Bools, labels: Ints) -> Bools:
    """The columns by which rows are sorted: outright, or within the ties of the labels and of other such columns."""
    before, after = values[:-1], values[1:]
    rises, falls, keys = after > before, after < before, np.zeros(values.shape[1], bool)
    tied = labels[1:] == labels[:-1]
    tied |= np.count_nonzero(~tied) > labels.max()  # The labels count only if the rows are sorted by them.
    while True:
        # Gaps may stand at either end.
        gaps = np.isinf(before) != np.isinf(after)
        ups, downs = ((moves & ~gaps)[tied].sum(axis=0) for moves in (rises, falls))
        # One step is no evidence, unless both sides of it are long.
        steps = np.where(keys.any(), 4, 1)
        found = ~keys & ~categorical & (np.minimum(ups, downs) == 0) & (ups + downs >= steps)
        for column in np.flatnonzero(categorical & ~keys & (ups + downs >= steps) & (ups + downs < tied.sum() / 4)):
            runs = np.column_stack([np.append(0, np.cumsum(~tied)), values[:, column]])
            found[column] = len(np.unique(runs, axis=0)) == (runs[1:] != runs[:-1]).any(axis=1).sum() + 1
        own = values[:, found]
        found[found] = (own != own[0]).sum(axis=0).clip(max=(own != own[-1]).sum(axis=0)) >= 10
        if not found.any():
            return keys
        keys |= found
        tied &= ~(rises | falls)[:, found].any(axis=1)


def _dependent(rows: Rows, features: Ints, strict: bool) -> Bools:
    """For each feature, whether one class's rows show order in it. Chance passes a limit about once in a million."""
    lag = min(_FAR, len(rows) // 4)
    firsts = np.linspace(0, len(rows) - 1 - lag, min(len(rows) - lag, _MOST_PAIRS)).astype(np.int64)
    cells = rows.take(np.add.outer([0, 1, lag if strict else 0], firsts)[: 2 + strict].ravel()).by_column(features)
    # A cell's place among its column's quartiles serves as well as its rank, at a tenth of the cost.
    some, signs = np.sort(cells[:, :: 1 + cells.shape[1] // 128]), np.empty((4, len(features)))
    quartiles = some.take(np.arange(1, 4) * some.shape[1] // 4, axis=1)
    order_signs(cells, quartiles, len(firsts), np.empty(cells.shape[1], np.int8), signs)
    (fourth_moment, likeness, beyond_trend, between_periods), noise = signs, 1 / math.sqrt(len(firsts))
    # A column whose values are nearly all alike would pass any limit by luck.
    usable = fourth_moment < max(len(firsts) / 25, 3)
    if strict:  # Rows some way apart show how much of the likeness is only the trend that sorting makes.
        return np.asarray(usable & (beyond_trend > 0.25 + 5 * noise))
    return np.asarray(usable & ((between_periods > scipy.special.chdtri(3, 1e-6)) | (likeness > 5.5 * noise)))


def _period_parts(rows: Rows, schema: Schema) -> list[int]:
    """Of each date that moves on with the rows, the parts that have not yet come round often enough to teach."""
    hidden, some = [], rows.spaced(4096)
    for feature in date_features(schema):
        days = some.column(feature)
        places = np.flatnonzero(np.isfinite(days))
        if (
            len(places) > 2
            and np.ptp(days[places])
            and abs(np.corrcoef(places, np.sort(days[places]).searchsorted(days[places]))[0, 1]) > 0.5
        ):
            hidden += [
                feature + at for at, part in enumerate(DATE_PARTS) if np.ptp(days[places]) < _DAYS_TO_RECUR[part]
            ]
    return hidden


def date_features(schema: Schema) -> list[int]:
    """For each column of dates, the feature that holds its days since 1970."""
    return [schema.feature_of(position) for position, column in enumerate(schema.columns) if column.kind == DATE]


def last_dates(schema: Schema, rows: Rows) -> Floats:
    """The latest value of each column of dates."""
    return np.array([np.fmax.reduce(rows.column(feature), initial=-1e300) for feature in date_features(schema)])
