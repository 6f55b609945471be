"""Why one row got its answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.analysis.influence import influences
from hedgerow.analysis.proximity import proximities_to
from hedgerow.classifier.estimator import ConformalForestClassifier
from hedgerow.classifier.prediction import Prediction
from hedgerow.classifier.preparing import labelled_sample
from hedgerow.core.errors import require
from hedgerow.core.pvalues import best_labels
from hedgerow.core.rows import members
from hedgerow.core.settings import whole_number
from hedgerow.forests.estimator import table_rows
from hedgerow.tables.frames import column_text
from hedgerow.tables.labels import label_codes
from hedgerow.tables.names import listed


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


def explain(
    model: ConformalForestClassifier, row: Any, X: Any, y: Any, *, neighbours: int = 3, columns: int = 5
) -> Explanation:
    """Explain the answer for ``row``, a table of one row, with the help of the labelled table ``X``, ``y``.

    The result has up to ``neighbours`` similar rows of each class, and the ``columns`` that moved the score most.
    Both describe the forest. They carry no guarantee, and say nothing about causes.
    """
    neighbours, columns = whole_number("neighbours", neighbours), whole_number("columns", columns)
    model.alphas()  # Refuses a model that is not fitted.
    schema, classes = model.schema_, model.classes_.tolist()
    one = table_rows(schema, row)
    require(len(one) == 1, f"explain takes one row at a time, not {len(one):,}")
    known = labelled_sample(schema, X, label_codes(model.classes_, y), len(classes), None)
    require(len(known), "there are no labelled rows to compare with")
    near, prediction = proximities_to(model, one, known.rows), model.assess_rows(one)
    order = np.lexsort((prediction.scores[0], -prediction.p[0])).tolist()
    by_class = members(known.labels, len(classes))
    similar = [
        Neighbour(int(position), classes[label], float(near[position]))
        for label in order
        for position in by_class[label][np.argsort(-near[by_class[label]], kind="stable")[:neighbours]]
        if near[position] > 0
    ]
    best = int(best_labels(prediction.p, prediction.scores)[0])
    effects, cells = influences(model, one, known.rows, best), schema.select(row)
    moved = [
        Influence(
            schema.names[column] if schema.names else f"x{column}",
            f"{one.column(column)[0]:g}" if one.is_sparse else column_text(cells, column, [0])[0],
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
    marginal = model.calibration_.scoring.marginal
    pool = "calibration rows fit their class" if marginal else f"known {label!r} rows fit that class"
    sizes = model.calibration_.class_sizes()
    at_floor = len(sizes) == 1 and p <= 1 / ((sizes.sum() if marginal else sizes[0, place]) + 1) < 1
    comparison = f"none of the {pool}" if at_floor else f"about {100 * p:.3g}% of the {pool}"
    verdict = "stays in the set" if p > alpha else "is ruled out"
    return f"{label!r} {verdict} (p = {p:.3g}, alpha = {alpha:g}): {comparison} as badly as this row does, or worse."
