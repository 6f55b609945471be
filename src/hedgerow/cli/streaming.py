"""Pass a table through a model in batches, inside ``with reading.applied():``."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from hedgerow.cli.inputs import source_name, target_of
from hedgerow.cli.progress import track_file
from hedgerow.core.errors import require

if TYPE_CHECKING:
    import polars as pl

    from hedgerow import ConformalForestClassifier
    from hedgerow.conformal.pvalues import Alpha
    from hedgerow.core.rows import Rows
    from hedgerow.core.types import Ints
    from hedgerow.estimators.prediction import Prediction

# Results have a column for each class, so a batch has fewer rows where classes are many.
_BATCH_RESULTS = 2_000_000


class Assessed(NamedTuple):
    """A labelled table's prediction, its true class numbers, and its groups if it has the model's group column."""

    prediction: "Prediction"
    codes: "Ints"
    groups: "pl.Series | None"


def encoded_batches(model: "ConformalForestClassifier", data: str) -> Iterator[tuple["pl.DataFrame", "Rows"]]:
    """Each batch as read and as encoded."""
    from hedgerow.tables.reading import BATCH_ROWS, read_batches

    batches = read_batches(data, batch_rows=min(BATCH_ROWS, _BATCH_RESULTS // len(model.classes_)))
    return ((batch, model.fitted_.rows(batch)) for batch in track_file(batches, "Scoring"))


def stream_table(
    model: "ConformalForestClassifier",
    data: str,
    results: Callable[["Rows"], Mapping[str, Any]],
    output: str | None,
    *,
    keep: Sequence[str] | None = None,
    inputs: Iterable[str] = (),
) -> None:
    """Write the kept columns and the ``results`` of each batch, in order. ``inputs`` are protected, as ``data`` is."""
    from hedgerow.tables.writing import write_batches

    frames = (beside_kept(batch, keep, results(rows)) for batch, rows in encoded_batches(model, data))
    write_batches(frames, output, inputs=[data, *inputs])


def beside_kept(batch: "pl.DataFrame", keep: Sequence[str] | None, results: Mapping[str, Any]) -> "pl.DataFrame":
    """The kept columns of ``batch``, then the ``results``. A kept name that a result has gets ``input_`` in front."""
    import polars as pl

    from hedgerow.tables.roles import kept_names

    kept = {written: batch[name] for name, written in kept_names(batch.columns, keep or (), results).items()}
    return pl.DataFrame(kept | {name: _series(values) for name, values in results.items()})


def assess_labelled(
    model: "ConformalForestClassifier", data: str, target: str | None, alpha: "Alpha | None" = None
) -> Assessed:
    """Score a labelled table. Only the results are held in memory."""
    import numpy as np
    import polars as pl

    from hedgerow.encoding.names import find_column
    from hedgerow.estimators.prediction import Prediction
    from hedgerow.tables.labels import label_codes

    target, group = target_of(model, target), model.metadata.get("group")
    parts, codes, groups = [], [], []
    for batch, rows in encoded_batches(model, data):
        labels = batch[find_column(batch.columns, target)]
        require(batch.height, f"There are no rows in {source_name(data)}.")
        codes.append(label_codes(model.classes_, labels))
        parts.append(model.assess_rows(rows, alpha))
        if group in batch.columns:
            groups.append(batch[group])
    p, scores = np.concatenate([part.p for part in parts]), np.concatenate([part.scores for part in parts])
    prediction = Prediction(model.classes_, p, scores, parts[0].alphas)
    return Assessed(prediction, np.concatenate(codes), pl.concat(groups) if groups else None)


def _series(values: Any) -> "pl.Series":
    import numpy as np
    import polars as pl

    # Left to itself, polars keeps Python objects as they are, and cannot tell the type of an empty column of them.
    if isinstance(values, np.ndarray) and values.dtype == object:
        return pl.Series(values=[None if value is None else str(value) for value in values], dtype=pl.String)
    return pl.Series(values=values)
