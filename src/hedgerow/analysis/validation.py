"""Judge a kind of model without a test set: each row is answered by a model that was fitted without it."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv

from hedgerow.conformal.schemes.choosing import block_numbers, fold_numbers
from hedgerow.conformal.units.copies import copy_keys
from hedgerow.core.errors import RowsWarning, collected_notes, note, require
from hedgerow.core.progress import track
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.settings import check_level, choice, whole_number
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.frames import frame_like, take_rows
from hedgerow.estimators.conformal import ConformalModel, as_model
from hedgerow.estimators.ordering import table_times, times_of
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.samples import identifying
from hedgerow.metrics.evaluation import Evaluation, truth_of
from hedgerow.metrics.regression import IntervalEvaluation
from hedgerow.tables.atomic import FilePath
from hedgerow.tables.labels import label_codes

FOLDS = RANDOM, GROUPED, ORDERED = ("random", "grouped", "ordered")
LEVELS = (0.01, 0.05, 0.1, 0.2)
# A row that occurs more often than this is a common kind of row, and no set of copies.
_MOST_COPIES = 30


@dataclass(frozen=True)
class Validation:
    """Out-of-fold answers, and how they fared: the result of ``validate``.

    Attributes
    ----------
    model : estimator
        The model, fitted on all rows.
    by : str
        "random", "grouped" or "ordered"; or "given", for a splitter.
    folds : int
    positions : ndarray of int
        The rows that were tested, in order. Ordered folds cannot test the first period.
    answers : Prediction or Intervals
        Those rows' answers at the model's own alpha. For classes, ``answers.p`` has the p-values.
    evaluation : Evaluation or IntervalEvaluation
        How those fared.
    levels : dict of float to Evaluation or IntervalEvaluation
        The same at each of the other alphas.
    """

    model: Any
    by: str
    folds: int
    positions: Ints
    answers: Any
    evaluation: Any
    levels: dict[float, Any]

    @property
    def method(self) -> str:
        """How the rows were divided, in words."""
        how = {
            RANDOM: "random folds, each answered by a model of the others",
            GROUPED: "folds of whole groups, each answered by a model of the others",
            ORDERED: "periods, each answered by a model of all earlier rows",
        }.get(self.by, "given folds, each answered by a model of its training rows")
        return f"{len(self.positions):,} rows in {self.folds} {how}"

    def figures(self) -> dict[str, list[Any]]:
        """The columns of ``to_frame``."""
        if isinstance(self.evaluation, Evaluation):
            names = ("rows", "error", "false_alarms", "mean_set_size", "verdict")
            lines = [
                ({"alpha": a, "class": c}, own) for a, each in self.levels.items() for c, own in each.classes.items()
            ]
        else:
            names = ("rows", "error", "mean_width", "interval_score", "verdict")
            lines = [({"alpha": alpha}, each.overall) for alpha, each in self.levels.items()]
        records = [
            keys | {name: getattr(own, name) for name in names} | {"verdict": str(own.verdict)} for keys, own in lines
        ]
        return {name: [record[name] for record in records] for name in records[0]}

    def to_frame(self) -> Any:
        """Each class's error and false alarms, or a regressor's error and width, at each alpha."""
        return frame_like(None, {name: np.array(own) for name, own in self.figures().items()})


def validate(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    by: str | None = None,
    groups: Any = None,
    alphas: Sequence[float] = LEVELS,
    review_chance: Any = None,
    report: FilePath | None = None,
    facts: Iterable[tuple[str, str]] = (),
) -> Validation:
    """Answer every row by a model that was fitted without it, and check the promises on those answers.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
        A model, or a pipeline that ends in one. Copies of it are fitted.
    X : table
    y : array-like of shape (rows,)
        Each row's true label or value.
    cv : int, splitter or iterable of (training, test) positions, default=5
        The number of folds, or one of scikit-learn's splitters. A row that is tested twice counts the first time.
    by : "random", "grouped" or "ordered", optional
        The kind of folds. By default, ordered if the rows depend on time, grouped if there are groups, and else random.
        Random folds keep copies of a row together.
    groups : array-like of shape (rows,), optional
        As for ``fit``.
    alphas : sequence of float, default=(0.01, 0.05, 0.1, 0.2)
        The levels to report besides the model's own.
    review_chance : array-like of shape (rows,), optional
        As for ``fit``.
    report : str or path, optional
        Also write the HTML report to this file.
    facts : iterable of (str, str)
        As for ``write_report``.

    Returns
    -------
    Validation

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform, validate
    >>> X, y = make_waveform(600, random_state=0)
    >>> result = validate(ConformalForestClassifier(random_state=0), X, y)
    >>> result.answers.p.shape, result.evaluation.failed
    ((600, 3), False)
    """
    levels = sorted({check_level(alpha) for alpha in np.atleast_1d(alphas).tolist()})
    require(levels, "alphas is empty: give at least one level")
    by_row = {name: own for name, own in (("groups", groups), ("review_chance", review_chance)) if own is not None}
    fitted = clone(model).fit(X, y, **by_row)
    final = _unchecked(fitted)
    with collected_notes():
        sample = final.fitted_.whole_sample(X, y, None if isinstance(groups, str) else groups)
    by, folds = _folds(final, sample, X, cv, by)

    tested, parts, seen = np.zeros(len(sample), bool), [], 0
    for training, test in track(folds, len(folds), "Validating"):
        if sample.targets is None and not np.ptp(sample.labels[training]):
            note(RowsWarning(len(test), "were not tested, because the rows that train for them are all of one class."))
        elif len(test := test[~tested[test]]):
            tested[test] = True
            own = {name: cells if np.isscalar(cells) else take_rows(cells, training) for name, cells in by_row.items()}
            with collected_notes():  # The fit on all rows has given them.
                one = _unchecked(clone(model).fit(take_rows(X, training), take_rows(y, training), **own))
                rows = one.fitted_.rows(take_rows(X, test))
                seen += one.fitted_.rows_seen(sample.take(test))
                parts.append((test, _answers(one, rows, final, sample.rows.take(test), levels)))
    require(parts, "the folds test no rows")
    if seen:
        note(RowsWarning(seen, "have a copy or their group in another fold, so the figures are too good."))

    positions = np.concatenate([test for test, _ in parts])
    order = np.argsort(positions)
    answers = [level[0].joined(level).take(order) for level in zip(*(own for _, own in parts), strict=True)]
    known = sample.take(positions := positions[order])
    chances = (
        review_chance if review_chance is None or np.isscalar(review_chance) else take_rows(review_chance, positions)
    )
    kind: Any = Evaluation if sample.targets is None else IntervalEvaluation
    own, *others = (kind.of(final, each, truth_of(known), known.groups, chances) for each in answers)
    result = Validation(fitted, by, len(parts), positions, answers[0], own, dict(zip(levels, others, strict=True)))
    if report is not None:
        from hedgerow.report.page import write_report

        write_report(
            final, answers[0], truth_of(known), report, title="Validation report", groups=known.groups,
            review_chance=chances, other_levels=answers[1:] * (kind is IntervalEvaluation), positions=positions,
            facts=[*facts, ("Tested on", result.method)], seen_rows=seen,
        )  # fmt: skip
    return result


def _unchecked(estimator: Any) -> ConformalModel[Any]:
    """A fitted model that answers whatever its feed looks like: a period that differs is part of the test."""
    model = copy(as_model(estimator))
    model.check_feed = False
    return model


def _folds(
    model: ConformalModel[Any], sample: Sample, X: Any, cv: Any, by: str | None
) -> tuple[str, list[tuple[Ints, Ints]]]:
    fitted = model.fitted_
    named = model.time is not None and model.time is not False
    times = times_of(fitted.transformed(X), model.time) if named else table_times(sample, fitted.schema)
    if isinstance(cv, int | np.integer):
        usual = ORDERED if fitted.ordered else RANDOM if sample.groups is None else GROUPED
        by = choice("by", by or usual, FOLDS)
        folds = list(_own_folds(model, replace(sample, times=times), whole_number("cv", cv, 2, 100), by))
    else:
        require(by is None, "by chooses the kind of folds, and a splitter has its own")
        splits = check_cv(cv).split(np.zeros((len(sample), 1)), truth_of(sample), sample.groups)
        by, folds = (
            "given",
            [(np.arange(len(sample))[training], np.arange(len(sample))[test]) for training, test in splits],
        )
    require(all(len(training) for training, _ in folds), "a fold has no rows to train on: give more rows or groups")
    if fitted.ordered and by != ORDERED and any(times[a].max() > times[b].min(initial=np.inf) for a, b in folds):
        note("The rows are ordered in time, and these folds train on later rows, so the figures are too good.")
    return by, folds


def _own_folds(model: ConformalModel[Any], sample: Sample, count: int, by: str) -> Iterator[tuple[Ints, Ints]]:
    require(by != GROUPED or sample.groups is not None, "grouped folds need groups (--group)")
    if by == ORDERED:
        numbers = block_numbers(sample, count + 1)
        return ((np.flatnonzero(numbers < at), np.flatnonzero(numbers == at)) for at in range(1, numbers.max() + 1))
    if by == RANDOM:
        keys = copy_keys(replace(sample, rows=identifying(model.schema_, sample.rows)))[0]
        _, sets, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        sample = replace(sample, groups=np.where(sizes[sets] > _MOST_COPIES, len(sizes) + np.arange(len(sets)), sets))
    numbers = fold_numbers(sample, count, False, np.random.default_rng([model.fitted_.seed, 13]))
    return ((np.flatnonzero(numbers != at), np.flatnonzero(numbers == at)) for at in range(numbers.max() + 1))


def _answers(model: Any, rows: Rows, final: Any, as_final: Rows, levels: list[float]) -> list[Any]:
    """A fold's answers at the model's own alpha and at the others, in the ``final`` one's classes and segments."""
    own = model.assess_rows(rows)
    novelty = model.with_novelty(own, rows).novelty
    shared: dict[str, Any] = {
        "segments": as_final.segments if final.fitted_.segments.features else None,
        "novelty": np.ones(len(rows)) if novelty is None and final.fitted_.novelty is not None else novelty,
        "days": as_final.days,
    }
    if not isinstance(own, Prediction):
        return [replace(each, **shared) for each in (own, *(model.assess_rows(rows, alpha) for alpha in levels))]

    def widened(values: Floats | None, absent: float) -> Array | None:
        """A class that the fold's training rows lack cannot be ruled out."""
        if values is None:
            return None
        full = np.full((len(rows), len(final.classes_)), absent, np.float64)
        full[:, label_codes(final.classes_, own.classes)] = values
        return full

    shared |= {
        "p": widened(own.p, 1),
        "scores": widened(own.scores, np.inf),
        "unsmoothed_p": widened(own.unsmoothed_p, 1),
    }
    return [replace(own, classes=final.classes_, alphas=final.alphas(alpha), **shared) for alpha in (None, *levels)]
