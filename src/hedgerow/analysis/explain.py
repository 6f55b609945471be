"""Why one row got its answer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hedgerow.analysis.proximity import proximities_to
from hedgerow.conformal.pvalues import best_labels
from hedgerow.core.errors import require
from hedgerow.core.rows import Rows, members
from hedgerow.core.settings import whole_number
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Floats
from hedgerow.encoding.containers import is_sparse, view
from hedgerow.encoding.frames import column_text, take_rows, with_column
from hedgerow.encoding.names import listed
from hedgerow.estimators.classifier import ConformalForestClassifier, as_classifier
from hedgerow.estimators.prediction import Prediction


@dataclass(frozen=True)
class Neighbour:
    """A labelled row, by its position in its table, and the share of trees in which it shares the row's leaf."""

    position: int
    label: Any
    proximity: float


@dataclass(frozen=True)
class Influence:
    """A column, the row's value in it, and how much of the forest's support for the prediction is due to that."""

    column: str
    value: str
    effect: float


@dataclass(frozen=True)
class Explanation:
    """``sentences`` has the answer and then each class's p-value in words. Classes come in order of p-value."""

    prediction: Any
    p: dict[Any, float]
    sentences: list[str]
    neighbours: list[Neighbour]
    influences: list[Influence]


def explain(model: Any, row: Any, X: Any, y: Any, *, neighbours: int = 3, columns: int = 5) -> Explanation:
    """Say why one row got its answer, and find the labelled rows most like it.

    Both describe the forest. They carry no guarantee, and say nothing about causes.

    Parameters
    ----------
    model : ConformalForestClassifier
        A fitted model, or a pipeline or search that ends in one.
    row : table
        A table of one row.
    X : table
        Labelled rows to compare it with, such as the training table.
    y : array-like of shape (rows,)
        Each row's true label.
    neighbours : int, default=3
        The most similar rows to list for each class.
    columns : int, default=5
        How many of the columns that moved the score most to list.

    Returns
    -------
    Explanation
        With ``sentences``, ``neighbours`` and ``influences``.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, explain, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> len(explain(model, X[400:401], X[:400], y[:400], columns=2).influences)
    2
    """
    neighbours, columns = whole_number("neighbours", neighbours), whole_number("columns", columns)
    model = as_classifier(model)
    schema, classes = model.fitted_.schema, model.classes_.tolist()
    one = model.fitted_.rows(row)
    require(len(one) == 1, f"explain takes one row at a time, not {len(one):,}")
    known = model.fitted_.sample(X, y)
    require(len(known), "there are no labelled rows to compare with")
    near, prediction = proximities_to(model, one, known.rows), model.assess_rows(one)
    order = np.lexsort((prediction.scores[0], -prediction.p[0])).tolist()
    by_class = members(known.labels, len(classes))
    similar = [
        Neighbour(int(known.rows.places()[position]), classes[label], float(near[position]))
        for label in order
        for position in by_class[label][np.argsort(-near[by_class[label]], kind="stable")[:neighbours]]
        if near[position] > 0
    ]
    best = int(best_labels(prediction.p, prediction.scores)[0])
    effects, cells = influences(model, one, known.rows, best), schema.select(model.fitted_.transformed(row))
    moved = [
        Influence(
            schema.name(column),
            f"{one.column(schema.feature_of(column))[0]:g}"
            if one.is_sparse
            else column_text(cells, column if schema.strict else schema.used.index(column), [0])[0],
            float(effects[column]),
        )
        for column in np.argsort(-np.abs(effects), kind="stable")[:columns].tolist()
        if effects[column]
    ]
    sentences = [_answer(prediction, order), *(_in_words(model, prediction, label) for label in order)]
    return Explanation(
        classes[best], {classes[label]: float(prediction.p[0, label]) for label in order}, sentences, similar, moved
    )


def _answer(prediction: Prediction, order: list[int]) -> str:
    classes = prediction.classes.tolist()
    kept = [classes[label] for label in order if prediction.sets[0, label]]
    if not kept:
        return f"The row fits no class, so it needs review. It is least unlike {classes[order[0]]!r}."
    if len(kept) == 1:
        return f"The row is {kept[0]!r}: every other class is ruled out."
    return f"The row could be any of {listed(kept)}, so it needs review. It fits {kept[0]!r} best."


def _in_words(model: ConformalForestClassifier, prediction: Prediction, place: int) -> str:
    label, p, alpha = prediction.classes.tolist()[place], prediction.p[0, place], prediction.alphas[place]
    scoring = model.calibration_.scoring
    pool = "calibration rows fit their class" if scoring.mixes_classes else f"known {label!r} rows fit that class"
    sizes = model.calibration_.class_sizes()
    if (weight := model.fitted_.weight) is not None:
        pool = f"total {weight!r} is in rows that fit their class"
    at_floor = (
        len(sizes) == 1
        and not weight
        and p <= 1 / (sizes[0, scoring.pool_numbers == scoring.pool_numbers[place]].sum() + 1) < 1
    )
    comparison = f"none of the {pool}" if at_floor else f"about {100 * p:.3g}% of the {pool}"
    verdict = "stays in the set" if p > alpha else "is ruled out"
    return f"{label!r} {verdict} (p = {p:.3g}, alpha = {alpha:g}): {comparison} as badly as this row does, or worse."


_DONORS = 128
# Each column costs a pass through the forest, so of a very wide table only those are tried that differ most often.
_MOST_COLUMNS = 1000


def influences(model: ConformalForestClassifier, row: Rows, others: Rows, label: int) -> Floats:
    """For each input column, the forest's support for ``label`` in the row, less its mean with the column swapped."""
    random, sources = np.random.default_rng([model.fitted_.seed, 6]), model.schema_.source_column
    donors = _gathered(others.take(random.permutation(len(others))[:_DONORS]))
    copies = _gathered(row.take(np.zeros(len(donors), np.int64)))
    differing = np.bincount(sources, np.asarray((donors.matrix != copies.matrix).sum(axis=0)).ravel())
    own, effects = model.calibration_.shares(row, count_threads(model.n_jobs))[0, label], np.zeros(len(differing))
    for column in np.argsort(-differing, kind="stable")[: min(_MOST_COLUMNS, np.count_nonzero(differing))]:
        matrix = _mixed(copies.matrix, donors.matrix, sources == column)
        place = model.schema_.used.index(column)
        original = None if row.original is None else _with_column(copies.original, donors.original, place)
        texts = {at: (donors if sources[at] == column else copies).all_texts[at] for at in copies.all_texts}
        swapped = replace(copies, matrix=matrix, original=original, all_texts=texts)
        effects[column] = (own - model.calibration_.shares(swapped, count_threads(model.n_jobs))[:, label]).mean()
    return effects


def _gathered(rows: Rows) -> Rows:
    original = None if rows.original is None else take_rows(rows.original, rows.places())
    texts = {feature: cells[rows.places()] for feature, cells in rows.all_texts.items()}
    return Rows(rows.values(), rows.categorical, original, all_texts=texts)


def _mixed(matrix: Any, donor: Any, swapped: Any) -> Any:
    if hasattr(matrix, "multiply"):
        return (matrix.multiply(~swapped) + donor.multiply(swapped)).tocsr()
    return np.where(swapped, donor, matrix)


def _with_column(table: Any, donor: Any, column: int) -> Any:
    """The same for a model that reads the user's own table."""
    if is_sparse(table):
        return _mixed(table, donor, np.arange(table.shape[1]) == column)
    return with_column(table, column, view(donor, allow_one_column=True).column(column))
