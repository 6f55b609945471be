"""Why one row got its answer."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hedgerow.analysis.proximity import proximities_to
from hedgerow.analysis.reasons import column_effects
from hedgerow.conformal.pvalues import best_labels
from hedgerow.core.errors import require
from hedgerow.core.rows import Rows, members
from hedgerow.core.settings import whole_number
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Floats
from hedgerow.encoding.frames import column_text, gathered
from hedgerow.encoding.names import listed
from hedgerow.estimators.importance import swap_effects
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.set_model import SetModel, as_classifier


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
            schema.name(schema.used[place]),
            f"{one.column(place)[0]:g}"
            if one.is_sparse
            else column_text(cells, schema.used[place] if schema.strict else place, [0])[0],
            float(effects[place]),
        )
        for place in np.argsort(-np.abs(effects), kind="stable")[:columns].tolist()
        if effects[place]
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


def _in_words(model: SetModel, prediction: Prediction, place: int) -> str:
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


def influences(model: SetModel, row: Rows, others: Rows, label: int) -> Floats:
    """How far each used column moved the forest's support for ``label``.

    Our own trees give the numbers of ``reasons``. Another model is asked again, with other rows' cells in the column.
    """
    fitted, wanted = model.fitted_, 1.0 * (np.arange(len(model.classes_)) == label)
    if fitted.calibration.explains:
        return np.asarray(column_effects(fitted, row, wanted)[0][0])
    donors = gathered(others.take(np.random.default_rng([fitted.seed, 6]).permutation(len(others))[:_DONORS]))
    support = partial(fitted.answers, wanted=wanted, threads=count_threads(model.n_jobs))
    copies = gathered(row.take(np.zeros(len(donors), np.int64)))
    return np.asarray(swap_effects(support, fitted.schema, copies, donors).mean(axis=0))
