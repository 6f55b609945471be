"""What ``--scheduler`` does for the command. An enclosing ``reading_with`` block applies on the workers too."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import dask
import polars as pl

from hedgerow.classifier.estimator import ConformalForestClassifier
from hedgerow.classifier.prediction import Prediction
from hedgerow.core.errors import HedgerowError, note, require
from hedgerow.core.progress import track
from hedgerow.core.pvalues import Alpha
from hedgerow.distributed.cluster import connected, in_order, start
from hedgerow.distributed.fitting import fit_partitioned
from hedgerow.distributed.parquet import ParquetTable
from hedgerow.distributed.partitions import Place
from hedgerow.distributed.scoring import Novelties, Scorer
from hedgerow.tables.atomic import FilePath
from hedgerow.tables.cells import quoted
from hedgerow.tables.conventions import Evidence
from hedgerow.tables.frames import frame_like
from hedgerow.tables.names import find_column
from hedgerow.tables.options import Reading, current_reading
from hedgerow.tables.readings import DATE
from hedgerow.tables.roles import kept_names
from hedgerow.tables.schema import Schema


class _Scored(NamedTuple):
    batch: pl.DataFrame
    novelties: Novelties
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
    novelties, so_far = Novelties(), Reading(current_reading().options)
    with connected(scheduler) as client:
        shipped = start(client, scorer.as_task())
        tasks = (partition.apply(partial(_score, kept), shipped) for partition in partitions)
        for scored in track(in_order(client, tasks), len(partitions), "Scoring"):
            _refuse_misreading(model.schema_, so_far, scored)
            novelties.add(scored.novelties)
            yield scored.batch
    if not partitions:
        yield _results(table.empty, kept, scorer.blank)
    for sentence in novelties.sentences():
        note(sentence)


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
    prediction, novelties = scorer.assess(frame)
    reading = current_reading()
    return _Scored(_results(frame, kept, prediction), novelties, reading.shown, reading.assumed)


def _results(frame: pl.DataFrame, kept: dict[str, str], prediction: Prediction) -> pl.DataFrame:
    results = frame_like(frame, prediction.columns(sets_as_text=True))
    return pl.DataFrame({written: frame[name] for name, written in kept.items()} | results.to_dict())
