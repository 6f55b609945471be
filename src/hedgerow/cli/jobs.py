"""Read the tables of a command, pass them through a model, and write the results. Not imported for ``--help``."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.analysis.reasons import reason_columns
from hedgerow.cli.kinds import kind_of
from hedgerow.cli.model_options import CLASSIFICATION, REGRESSION, ModelOptions
from hedgerow.cli.options import Inputs, Roles
from hedgerow.cli.tasks import settle_task
from hedgerow.conformal.pvalues import Alpha
from hedgerow.core.errors import HedgerowError, collected_notes, require, rows_from
from hedgerow.core.progress import track
from hedgerow.core.rows import Rows
from hedgerow.core.threads import Result, count_threads, overlapped
from hedgerow.core.types import Array, Ints
from hedgerow.encoding.containers import Table, view
from hedgerow.encoding.names import find_column, kept_names, split_columns
from hedgerow.encoding.options import ReadOptions, ReadState
from hedgerow.encoding.row_numbers import PICKED
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.set_model import as_classifier
from hedgerow.metrics.evaluation import truth_of
from hedgerow.modelfile import load_with_version
from hedgerow.tables.labels import file_labels, known_labels
from hedgerow.tables.reading import BATCH_ROWS, read_batches, source_name
from hedgerow.tables.writing import check_destination, write_batches

# The columns that 'triage' and 'track' add.
_CHANCE = "review_chance"
REVIEW_COLUMNS = ("decision", "p_wanted", "p_other", "prediction_set", _CHANCE)
_OF_REASONS = re.compile(r"score|baseline|(reason|value|effect)_\d+|effect_rest")
# Results have a column for each class, so a batch has fewer rows where classes are many.
_BATCH_RESULTS = 2_000_000
_PROGRESS_STEPS = 100


@dataclass(frozen=True)
class Labelled:
    """A whole table split by the roles of its columns. Each series keeps its column's name."""

    X: Table
    y: pl.Series
    groups: pl.Series | None = None
    clusters: pl.Series | None = None
    review_chance: pl.Series | None = None
    task: str = CLASSIFICATION

    @property
    def truth(self) -> Any:
        """``y`` as the model takes it."""
        return as_truth(self.y, self.X.state, self.task)


class Scored(NamedTuple):
    """A whole table's prediction, the columns that were kept of it, and any reasons."""

    prediction: Prediction
    kept: pl.DataFrame
    reasons: pl.DataFrame


class Tested(NamedTuple):
    """A labelled table's answers at each level, its class numbers or values, and how its rows count."""

    answers: list[Any]
    truth: Array
    groups: pl.Series | None
    review_chance: pl.Series | None
    seen_rows: int


class Job:
    """A saved model, the table to use it on, and the destination of the results."""

    def __init__(self, inputs: Inputs, output: str | None, protected: Sequence[str]) -> None:
        check_destination(output, protected)
        self.model, self.data, self.output = load_with_version(inputs.model_path)[0], inputs.data, output
        self.model.n_jobs = inputs.threads or -1  # This machine's cores, whatever the model was fitted with.
        self.kind, self.options = kind_of(self.model), inputs.read_options()
        self.saved_check_feed = self.model.check_feed
        self.model.check_feed = self.saved_check_feed and not inputs.no_feed_check
        self._state, self._feed = ReadState(self.options), self.model.fitted_.feed_check()

    def batches(self) -> Iterator[tuple[pl.DataFrame, Rows]]:
        """Each batch as read and as encoded."""
        for batch in self._frames():
            yield batch, self.model.fitted_.rows(view(batch, self._state), self._feed)

    def truth(self, column: pl.Series, state: ReadState | None = None) -> Any:
        """A target column as the model takes it: one of the job's own table, or of one that was read with ``state``."""
        return as_truth(column, state or self._state, self.kind.task)

    def stream(self, results: Callable[[Table, Rows], Mapping[str, Any]], keep: Sequence[str] | None) -> None:
        """Write the kept columns and the ``results`` of each batch, in order."""
        frames = self._each(lambda batch, rows: _beside_kept(batch, keep or (), results(view(batch), rows)))
        write_batches(frames, self.output)

    def score(
        self, keep: Sequence[str] | None, reasons: int | None = None, wanted: Any = None, with_novelty: bool = False
    ) -> Scored:
        """Score the whole table. Only the results and the columns in ``keep`` are held in memory; None holds all."""
        as_classifier(self.model)

        def score_batch(batch: pl.DataFrame, rows: Rows) -> Scored:
            require(batch.height, f"There are no rows in {source_name(self.data)}.")
            kept, prediction = batch if keep is None else _beside_kept(batch, keep, {}), self.model.assess_rows(rows)
            why = _as_frame(reason_columns(self.model, batch, rows, reasons, wanted) if reasons else {})
            return Scored(self.model.with_novelty(prediction, rows) if with_novelty else prediction, kept, why)

        parts, kept, why = zip(*self._each(score_batch), strict=True)
        return Scored(Prediction.joined(parts), pl.concat(kept), pl.concat(why))

    def test(self, target: str | None, alphas: Sequence[Alpha | None]) -> Tested:
        """Score the whole of a labelled table, of which only the results are held in memory."""
        fitted, name, parts, codes, roles = self.model.fitted_, self.target(target), [], [], []
        seen = 0
        for batch in self._frames():
            require(batch.height, f"There are no rows in {source_name(self.data)}.")
            labels, groups = batch[find_column(batch.columns, name)], self._groups(batch)
            sample = fitted.whole_sample(view(batch, self._state), self.truth(labels), groups, feed=self._feed)
            seen += fitted.note_if_seen(sample.labelled())
            parts.append([self.model.with_novelty(self.model.assess_rows(sample.rows, alphas[0]), sample.rows)])
            with collected_notes():  # They would be about levels that nobody asked for.
                parts[-1] += [self.model.assess_rows(sample.rows, alpha) for alpha in alphas[1:]]
            codes.append(truth_of(sample))
            held = [labels.name, *REVIEW_COLUMNS, *([] if groups is None else [groups.name])]
            roles.append(batch.select(column for column in batch.columns if column in held))
        frame = pl.concat(roles)
        return Tested(
            [level[0].joined(level) for level in zip(*parts, strict=True)],
            np.concatenate(codes),
            self._groups(frame),
            review_chances(frame, frame[labels.name]),
            seen,
        )

    def write(self, kept: pl.DataFrame, results: Mapping[str, Any], positions: Ints | None = None) -> None:
        """Write the kept columns and the results: of all rows, or of those at ``positions`` with their numbers."""
        if positions is not None:
            kept, results = kept[positions] if kept.width else kept, {"row": positions + 1, **results}
        write_batches([_beside_kept(kept, kept.columns, results)], self.output)

    def save(self, model: Any, path: str) -> None:
        """Write a changed model. The file must not depend on the options of the run that wrote it."""
        model.n_jobs, model.check_feed = -1, self.saved_check_feed
        model.save(path)

    def labelled(self, data: str, target: str | None, calibrates: bool = False) -> Labelled:
        """A whole labelled table. The model finds its own columns among all of them."""
        frame, state = read_whole(data, self.options)
        labels, chances = frame[find_column(frame.columns, self.target(target))], None
        if calibrates:
            _refuse_picked(frame)
            chances = review_chances(frame, labels)
        return Labelled(view(frame, state), labels, self._groups(frame), review_chance=chances, task=self.kind.task)

    def row(self, number: int) -> Table:
        """One row of the table, counted from 1."""
        state = ReadState(self.options)
        for batch in read_batches(self.data, state):
            if number <= (passed := state.rows_before + batch.height):
                return view(batch.slice(number - state.rows_before - 1, 1), replace(state, rows_before=number - 1))
        raise HedgerowError(f"There is no row {number:,}: {source_name(self.data)} has {passed:,}.")

    def labels_if_any(self, frame: pl.DataFrame, named: str | None) -> pl.Series | None:
        """For rows drawn at random: the column that was named, or else the model's own target if it holds labels."""
        _refuse_picked(frame)
        if named is not None:
            return frame[find_column(frame.columns, named)]
        name = self.model.metadata.get("target", "").casefold()
        columns = [frame[each] for each in frame.columns if name and each.casefold() == name]
        return columns[0] if columns and columns[0].null_count() < frame.height else None

    def target(self, named: str | None) -> str:
        """The column of true labels: the one named, or else the one that the model was fitted on."""
        name = named or self.model.metadata.get("target", "")
        require(name, "The model does not record its target column: name it with --target.")
        return name

    def _each(self, work: Callable[[pl.DataFrame, Rows], Result]) -> Iterator[Result]:
        """``work`` on each batch, while the next is read and the last is written."""
        return overlapped(lambda both: work(*both), self.batches(), count_threads(self.model.n_jobs))

    def _frames(self) -> Iterator[pl.DataFrame]:
        """The table's batches. The feed is judged after the last, which is before any output is let out."""
        size = min(BATCH_ROWS, _BATCH_RESULTS // len(self.model.fitted_.classes))
        yield from _tracked(self.data, self._state, "Scoring", size)
        if self._feed is not None:
            self._feed.finish()

    def _groups(self, frame: pl.DataFrame) -> pl.Series | None:
        name = self.model.metadata.get("group", self.model.fitted_.roles.groups)
        with suppress(HedgerowError):
            return frame[find_column(frame.columns, name)] if isinstance(name, str) else None
        return None


def read_training(
    data: str, options: ReadOptions, roles: Roles, task: str | None, cluster_column: str | None, blanks: bool = False
) -> Labelled:
    """A whole training table. Columns that have a role are not among the features. Labels may be ``blanks``."""
    frame, state = read_whole(data, options)
    cluster = cluster_column and find_column(frame.columns, cluster_column)
    dropped = [*(roles.drop or ()), *([cluster] if cluster else [])]
    dropped += sorted(_added_columns(frame) & set(frame.columns) - {roles.target})
    features, target, group = split_columns(frame.columns, roles.target, dropped, roles.group)
    groups, clusters = (frame[name] if name else None for name in (group, cluster))
    task = settle_task(frame[target]) if task is None else task.lower()
    return Labelled(
        view(frame[features], state),
        frame[target] if task == REGRESSION else file_labels(frame[target], blanks),
        groups,
        clusters,
        review_chances(frame, frame[target]),
        task,
    )


def as_truth(column: pl.Series, state: ReadState, task: str) -> Any:
    """A file's target column as a model takes it. Numbers come as a table, which says how the file writes them."""
    return view(column.to_frame(), state) if task == REGRESSION else column


def fit_on_cluster(data: str, reading: ReadOptions, roles: Roles, options: ModelOptions, scheduler: str) -> Any:
    """Fit on a training table that Dask's workers read."""
    require(options.cluster_column is None, "--cluster-column cannot be combined with --scheduler.")
    require(roles.group is None, "--group cannot be combined with --scheduler.")

    from hedgerow.distributed import fit_files
    from hedgerow.distributed.parquet import ParquetTable

    table = ParquetTable(data, reading)
    features, target, _ = split_columns(table.empty.native.columns, roles.target, roles.drop or ())
    labels: set[str] = set()
    quantity = (options.task or settle_task(table.sample_of(target))).lower() == REGRESSION
    # A pass over the table is worth making only for options that name labels.
    named = any("=" in text for text in (*(options.alpha or ()), *(options.theta or ()))) or options.scores
    if named and not quantity:
        for batch in read_batches(data, state := ReadState(reading)):
            with rows_from(state.rows_before):
                labels.update(file_labels(batch[target]).unique())
    model = options.build_for(features, None if quantity else sorted(labels))
    return fit_files(model, table, target=target, drop=roles.drop or (), scheduler=scheduler)


def write_table(columns: Mapping[str, Any], output: str | None) -> None:
    write_batches([_as_frame(columns)], output)


def file_name(data: str) -> str:
    """What a record says of a table: its name, without the folders of this machine."""
    return source_name(data) if data == "-" else PurePath(data).name


def review_chances(frame: pl.DataFrame, labels: pl.Series) -> pl.Series | None:
    """Each row's chance of being labelled, if it is given. Labels for only the rows that triage picked are refused."""
    if _from_triage(frame):
        decisions, known = frame["decision"].cast(pl.String), known_labels(labels)
        accepted = (decisions == "accept").fill_null(False).to_numpy()
        if accepted.any() and known.all():
            return None
        audited = (
            _CHANCE in frame.columns
            and (frame[_CHANCE].filter(known).cast(pl.String).str.contains(r"^0[.,]|%|[eE]-")).any()
        )
        require(
            audited,
            "Only the rows that 'triage' sent for review have labels, so the cases that it accepted would go unseen. "
            "Run 'triage --audit 0.05', and label that random sample too.",
        )
    return frame[_CHANCE] if _CHANCE in frame.columns else None


def _added_columns(frame: pl.DataFrame) -> set[str]:
    """The columns that an earlier model wrote, and that a new one must not learn from."""
    reasons = filter(_OF_REASONS.fullmatch, frame.columns) if "effect_rest" in frame.columns else ()
    return {*REVIEW_COLUMNS, "novelty", *reasons} if _from_triage(frame) else {_CHANCE}


def _from_triage(frame: pl.DataFrame) -> bool:
    return {"decision", "p_wanted"} <= set(frame.columns)


def _refuse_picked(table: pl.DataFrame) -> None:
    require(
        PICKED not in table.columns,
        f"Column {PICKED!r} shows that 'suggest' picked these rows, so they are not a random sample and would void the "
        "bound. Add them to the training table, fit again, and run 'update --replace' on rows drawn at random.",
    )


def read_whole(data: str, options: ReadOptions, may_be_empty: bool = False) -> tuple[pl.DataFrame, ReadState]:
    state = ReadState(options)
    frame = pl.concat(_tracked(data, state, "Reading"))
    require(frame.height or may_be_empty, f"There are no rows in {source_name(data)}.")
    return frame, state


def _tracked(data: str, state: ReadState, task: str, batch_rows: int = BATCH_ROWS) -> Iterator[pl.DataFrame]:
    """Yield a file's batches, and show how much of it has been dealt with.

    A file of one batch gets no bar here, which leaves room for the finer one of the work on that batch.
    """
    batches = read_batches(data, state, batch_rows=batch_rows)
    first = next(batches)
    if state.share_read is None or state.share_read > 1 - 1 / _PROGRESS_STEPS:
        yield first
        yield from track(batches, None, task)
        return
    steps: Any = track(range(_PROGRESS_STEPS), _PROGRESS_STEPS, task)
    with closing(steps):
        done = next(steps)
        for batch in chain([first], batches):
            yield batch
            while done < min(int(state.share_read * _PROGRESS_STEPS), _PROGRESS_STEPS - 1):
                done = next(steps)


def _beside_kept(batch: pl.DataFrame, keep: Sequence[str], results: Mapping[str, Any]) -> pl.DataFrame:
    kept = {written: batch[name] for name, written in kept_names(batch.columns, keep, results).items()}
    return pl.DataFrame(kept | {name: _series(values) for name, values in results.items()})


def _as_frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    return _beside_kept(pl.DataFrame(), (), columns)


def _series(values: Any) -> pl.Series:
    # Left to itself, polars keeps Python objects as they are, and cannot tell the type of an empty column of them.
    if isinstance(values, np.ndarray) and values.dtype == object:
        return pl.Series(values=[None if value is None else str(value) for value in values], dtype=pl.String)
    return pl.Series(values=values)
