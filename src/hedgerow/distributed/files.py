"""What ``--scheduler`` does for the command. An enclosing ``reading_with`` block applies on the workers too."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import dask
import polars as pl

from hedgerow.conformal.pvalues import Alpha
from hedgerow.core.errors import HedgerowError, HedgerowWarning, collected_notes, note, require
from hedgerow.core.progress import track
from hedgerow.distributed.cluster import connected, in_order, start
from hedgerow.distributed.fitting import fit_partitioned
from hedgerow.distributed.parquet import ParquetTable
from hedgerow.distributed.partitions import Place
from hedgerow.distributed.scoring import Scorer
from hedgerow.encoding.cells import quoted
from hedgerow.encoding.column_parsing import DATE
from hedgerow.encoding.conventions import Evidence
from hedgerow.encoding.frames import frame_like
from hedgerow.encoding.names import find_column
from hedgerow.encoding.options import Reading, current_reading
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.classifier import ConformalForestClassifier
from hedgerow.estimators.prediction import Prediction
from hedgerow.tables.atomic import FilePath
from hedgerow.tables.roles import kept_names


class _Scored(NamedTuple):
    batch: pl.DataFrame
    notes: list[HedgerowWarning]
    # By column: the conventions that the partition's text proved, and the one taken for ambiguous cells.
    shown: dict[int, set[str]]
    assumed: dict[int, str]


def fit_files(
    model: ConformalForestClassifier, source: FilePath, *, target: str, drop: Iterable[str] | None, scheduler: str
) -> ConformalForestClassifier:
    """Fit ``model`` on a Parquet file or folder that the workers of ``scheduler`` read, and return it."""
    table = ParquetTable(source)
    require(table.rows, f"There are no rows in {source}.")
    with connected(scheduler) as client, dask.config.set(scheduler=client), Place(from_file=True).entered():
        fit_partitioned(model, table, target, drop or ())
    model.metadata = {"target": find_column(table.names, target)}
    return model


def predict_files(
    model: ConformalForestClassifier,
    source: FilePath,
    *,
    alpha: Alpha | None,
    keep: Iterable[str] | None,
    scheduler: str,
) -> Iterator[pl.DataFrame]:
    """The kept columns and the results, in batches in the order of the input. No rows give one empty batch."""
    table = ParquetTable(source)
    scorer = Scorer(model, alpha, table.empty)
    kept = kept_names(table.names, keep or (), scorer.blank.columns())
    partitions = table.partitions(list(dict.fromkeys([*scorer.needed, *kept])))
    notes: list[HedgerowWarning] = []
    so_far = Reading(current_reading().options)
    with connected(scheduler) as client:
        shipped = start(client, scorer.as_task())
        tasks = (partition.apply(partial(_score, kept), shipped) for partition in partitions)
        for scored in track(in_order(client, tasks), len(partitions), "Scoring"):
            _refuse_misreading(model.schema_, so_far, scored)
            notes += scored.notes
            yield scored.batch
    if not partitions:
        yield _results(table.empty, kept, scorer.blank)
    with collected_notes() as totals:
        for warning in notes:
            note(warning)
    for warning in totals.values():
        note(warning)


def _refuse_misreading(schema: Schema, so_far: Reading, scored: _Scored) -> None:
    """A worker sees one partition, so another may show that its ambiguous dates or numbers were misread."""
    for position, shown in scored.shown.items():
        so_far.shown.setdefault(position, set()).update(shown)
    earlier = list(so_far.assumed.items())
    so_far.assumed.update(scored.assumed)
    for position, assumed in [*earlier, *scored.assumed.items()]:
        if Evidence(so_far, schema.columns).proven(position) - {assumed}:
            kind, name = schema.columns[position].kind, schema.names[position] if schema.names else position
            raise HedgerowError(
                f"In column {quoted(name)}, ambiguous {kind}s were read as {assumed!r}, but other rows show otherwise; "
                f"pass {'--dates' if kind == DATE else '--decimal'}."
            )


def _score(kept: dict[str, str], frame: pl.DataFrame, scorer: Scorer) -> _Scored:
    prediction, notes = scorer.assess(frame)
    reading = current_reading()
    return _Scored(_results(frame, kept, prediction), notes, reading.shown, reading.assumed)


def _results(frame: pl.DataFrame, kept: dict[str, str], prediction: Prediction) -> pl.DataFrame:
    results = frame_like(frame, prediction.columns(sets_as_text=True))
    return pl.DataFrame({written: frame[name] for name, written in kept.items()} | results.to_dict())
