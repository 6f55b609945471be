"""What ``--scheduler`` does for the command: use a cluster by its address, and turn its failures into one line."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import dask
import polars as pl
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

from hedgerow.analysis.results import Request
from hedgerow.conformal.pvalues import Alpha
from hedgerow.core.errors import HedgerowError, HedgerowWarning, first_line, note, require, rows_from
from hedgerow.core.progress import track
from hedgerow.core.settings import MAX_MODEL_BYTES
from hedgerow.distributed.fitting import fit_partitioned
from hedgerow.distributed.parquet import ParquetTable
from hedgerow.distributed.partitions import Scorer
from hedgerow.encoding.conventions import Evidence
from hedgerow.encoding.frames import frame_like
from hedgerow.encoding.names import find_column
from hedgerow.encoding.options import ReadState
from hedgerow.encoding.schema import Schema

_TASKS_PER_THREAD = 2


def fit_files(model: Any, table: ParquetTable, *, target: str, drop: Iterable[str], scheduler: str) -> Any:
    """Fit ``model`` on a table that the workers of ``scheduler`` read, and return it.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
        The model to fit.
    table : ParquetTable
        A file or folder that the workers reach by the same path.
    target : str
        The column of labels or values.
    drop : iterable of str
        Columns to leave out.
    scheduler : str
        The address of a Dask scheduler.

    Returns
    -------
    estimator
        ``model``, fitted.

    Examples
    --------
    >>> from hedgerow import ReadOptions, distributed
    >>> from hedgerow.distributed.parquet import ParquetTable
    >>> table = ParquetTable("claims.parquet", ReadOptions())  # doctest: +SKIP
    >>> distributed.fit_files(model, table, target="label", drop=(), scheduler=address)  # doctest: +SKIP
    """
    require(table.rows, f"There are no rows in {table.source}.")
    with _connected(scheduler) as client, dask.config.set(scheduler=client):
        fit_partitioned(model, table, target, drop)
    model.metadata = {"target": find_column(table.empty.native.columns, target)}
    return model


def predict_files(
    model: Any,
    table: ParquetTable,
    *,
    alpha: Alpha | None,
    keep: Iterable[str],
    scheduler: str,
    side: str = "both",
    quantiles: Sequence[float] = (),
    above: Sequence[float] = (),
    reasons: int | None = None,
) -> Iterator[pl.DataFrame]:
    """The kept columns and the results, in batches in the order of the input. No rows give one empty batch.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
        A fitted model.
    table : ParquetTable
        A file or folder that the workers reach by the same path.
    alpha : float or mapping, optional
        The share that may be missed or, for classes, ``{label: share}``. By default, the model's own.
    keep : iterable of str
        Columns to copy into the result.
    scheduler : str
        The address of a Dask scheduler.
    side : "both", "lower" or "upper", default="both"
        For a regressor: the bounds to give.
    quantiles, above : sequence of float
        For a regressor: levels whose quantiles to add, and limits whose chance of being exceeded to add.
    reasons : int, optional
        Add this many of each row's ``reasons``.

    Yields
    ------
    polars.DataFrame

    Examples
    --------
    >>> from hedgerow import ReadOptions, distributed
    >>> from hedgerow.distributed.parquet import ParquetTable
    >>> table = ParquetTable("claims.parquet", ReadOptions())  # doctest: +SKIP
    >>> batches = distributed.predict_files(model, table, alpha=None, keep=(), scheduler=address)  # doctest: +SKIP
    """
    scorer = Scorer(model, Request(alpha, side, quantiles, above, reasons), table.empty, keep, for_file=True)
    partitions, so_far = table.partitions(scorer.needed), ReadState(table.empty.state.options)
    totals: dict[Hashable, HedgerowWarning] = {}
    with _connected(scheduler) as client:
        # The user can do nothing about a model's size.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": MAX_MODEL_BYTES}):
            shipped = client.compute(scorer.as_task())
        results = _in_order(client, (partition.apply(_score, shipped) for partition in partitions))
        for part, (batch, notes, state) in track(zip(partitions, results, strict=True), len(partitions), "Scoring"):
            with rows_from(part.rows_before):
                _refuse_misreading(model.fitted_.schema, so_far, state)
            totals |= {new.topic: totals[new.topic].merged(new) if new.topic in totals else new for new in notes}
            yield batch
    if not partitions:
        yield _score(table.empty.native, scorer)[0]
    for warning in totals.values():
        note(warning)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A client that is not Dask's default: a generator that holds it must not redirect its caller's own work."""
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HedgerowError(f"Cannot reach a Dask scheduler at {address}: {first_line(error)}.") from error
    try:
        if not client.nthreads():
            note(f"The scheduler at {address} has no workers yet; waiting for one.")
        yield client
    except KilledWorker as error:
        cause = "they may have too little memory for one row group"
        raise HedgerowError(f"Workers of {address} died again and again on the same rows; {cause}.") from error
    except (CancelledError, CommClosedError) as error:
        raise HedgerowError(f"Lost the Dask scheduler at {address}: {first_line(error)}.") from error
    finally:
        client.close()


def _in_order(client: Any, tasks: Iterable[Any]) -> Iterator[Any]:
    """The results of ``tasks``. Only a few are started ahead, so that a slow reader does not fill the workers."""
    running: deque[Any] = deque()
    for task in tasks:
        running.append(client.compute(task))
        # Asked each time, because workers come and go.
        while len(running) > _TASKS_PER_THREAD * max(1, sum(client.nthreads().values())):
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _refuse_misreading(schema: Schema, so_far: ReadState, latest: ReadState) -> None:
    """A worker sees one partition, so another may show that its ambiguous dates or numbers were misread."""
    for position, shown in latest.shown.items():
        so_far.shown.setdefault(position, set()).update(shown)
    Evidence(so_far, schema.columns).refuse_misreading([*so_far.assumed.items(), *latest.assumed.items()], schema.title)
    so_far.assumed.update(latest.assumed)


def _score(frame: pl.DataFrame, scorer: Scorer) -> tuple[pl.DataFrame, list[HedgerowWarning], ReadState]:
    columns, notes, state = scorer.assess(frame)
    results = frame_like(frame, columns).to_dict()
    return pl.DataFrame({written: frame[name] for name, written in scorer.kept.items()} | results), notes, state
