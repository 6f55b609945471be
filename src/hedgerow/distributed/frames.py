"""The library's functions. They take Dask DataFrames, and run on whichever scheduler Dask is set to use."""

import os
import threading
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import dask.dataframe as dd
import distributed
from dask.dataframe.dispatch import concat

from hedgerow.analysis.results import Request
from hedgerow.conformal.pvalues import Alpha
from hedgerow.core.errors import HedgerowWarning, UnseenCategoriesWarning, require
from hedgerow.core.types import Array
from hedgerow.distributed.fitting import fit_partitioned
from hedgerow.distributed.parquet import files_of
from hedgerow.distributed.partitions import Partition, Scorer, work_at
from hedgerow.encoding.containers import view
from hedgerow.encoding.frames import frame_like

_reporting = threading.Lock()


def fit(
    model: Any,
    table: Any,
    target: str,
    *,
    drop: Iterable[str] = (),
    groups: str | None = None,
    rows_per_class: int | None = None,
) -> Any:
    """Fit ``model`` on all rows of the small classes and a uniform random sample of each large one, and return it.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
        The model to fit.
    table : dask DataFrame, str or path
        The rows, or a Parquet file or folder of them.
    target : str
        The column of labels or values.
    drop : iterable of str
        Columns to leave out.
    groups : str, optional
        A column whose rows stay together, as in the estimator's ``fit``. Refused if rows have to be sampled.
    rows_per_class : int, optional
        The most rows of a class to bring to this process; by default, all that the default forest uses. A marginal
        model gets this many times the number of classes, drawn without regard to class. A regressor's rows are all of
        one class.

    Returns
    -------
    estimator
        ``model``, fitted.

    Examples
    --------
    >>> import polars as pl
    >>> from hedgerow import ConformalForestClassifier, distributed, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> pl.DataFrame(X).with_columns(label=y).write_parquet("waves.parquet")
    >>> model = distributed.fit(ConformalForestClassifier(), "waves.parquet", "label")
    >>> model.classes_.tolist()
    [0, 1, 2]
    """
    return fit_partitioned(model, _FrameTable(_as_frame(table)), target, _as_names(drop), groups, rows_per_class)


def predict_frame(
    model: Any,
    table: Any,
    alpha: Alpha | None = None,
    keep: Iterable[str] = (),
    *,
    side: str = "both",
    quantiles: Sequence[float] = (),
    above: Sequence[float] = (),
    reasons: int | None = None,
) -> Any:
    """Score a table partition by partition.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
        A fitted model.
    table : dask DataFrame, str or path
        The rows, or a Parquet file or folder of them.
    alpha : float or mapping, optional
        The share that may be missed or, for classes, ``{label: share}``. By default, the model's own.
    keep : iterable of str
        Columns to copy into the result.
    side : "both", "lower" or "upper", default="both"
        For a regressor: the bounds to give.
    quantiles, above : sequence of float
        For a regressor: levels whose quantiles to add, and limits whose chance of being exceeded to add.
    reasons : int, optional
        Add this many of each row's ``reasons``.

    Returns
    -------
    dask DataFrame
        Lazy, with the table's index, its ``keep`` columns, and those of ``model.predict_frame``.

    Examples
    --------
    >>> import polars as pl
    >>> from hedgerow import ConformalForestClassifier, distributed, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> pl.DataFrame(X).with_columns(label=y).write_parquet("waves.parquet")
    >>> model = distributed.fit(ConformalForestClassifier(), "waves.parquet", "label")
    >>> len(distributed.predict_frame(model, "waves.parquet").compute())
    600
    """
    frame = _as_frame(table)
    empty = dd.utils.make_meta(frame)
    scorer = Scorer(
        model, Request(alpha, side, quantiles, above, reasons), view(empty), _as_names(keep), for_file=False
    )
    # Chosen in the graph, so that Dask reads no other column.
    used = frame[scorer.needed]
    return used.map_partitions(_score, scorer.as_task(), meta=_results(empty, scorer.kept, scorer.blank))


class _FrameTable:
    def __init__(self, frame: Any) -> None:
        self.empty = view(dd.utils.make_meta(frame))
        # All columns in every pass: asked for fewer, Dask may cut the table at other rows.
        self._frames = frame.to_delayed()

    def partitions(self, columns: Sequence[str]) -> list[Partition]:
        return [Partition(frame, number=number) for number, frame in enumerate(self._frames)]

    def concat(self, parts: list[Any]) -> Any:
        return concat(parts)  # Unlike pandas', this keeps a categorical column whose partitions differ in categories.

    def labels(self, column: Any) -> Any:
        return column


def _as_frame(table: Any) -> Any:
    if isinstance(table, str | os.PathLike):
        table = dd.read_parquet([str(file) for file in files_of(table)])
    require(
        isinstance(table, dd.DataFrame),
        f"The table is a {type(table).__name__} from {type(table).__module__.partition('.')[0]}: "
        "give a Dask DataFrame, or the path of a Parquet file or folder.",
    )
    return table


def _as_names(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names


def _score(frame: Any, scorer: Scorer, partition_info: Any = None) -> Any:
    number = partition_info["number"]
    scored = work_at(0, number, scorer.assess, frame)
    _report(scored.notes, scorer.reported, number)
    return _results(frame, scorer.kept, scored.columns)


def _results(frame: Any, kept: dict[str, str], columns: dict[str, Array]) -> Any:
    results = frame_like(frame, columns)
    for position, (name, written) in enumerate(kept.items()):
        results.insert(position, written, frame[name].array)
    return results


def _report(notes: list[HedgerowWarning], reported: set[Hashable], number: int) -> None:
    """Warn the caller. A lazy result has no end at which to give totals, so a worker speaks once for each column."""
    for warning in notes:
        topics: set[Any] = set(warning.cells) if isinstance(warning, UnseenCategoriesWarning) else {warning.topic}
        with _reporting:
            fresh = topics - reported
            reported |= fresh
        if fresh and isinstance(warning, UnseenCategoriesWarning):
            warning = UnseenCategoriesWarning(Counter({name: warning.cells[name] for name in fresh}))
        if fresh:
            distributed.warn(f"Partition {number}: {warning} Other partitions may have more.", HedgerowWarning)
