"""Which columns matter, judged on rows that the model has not seen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hedgerow.conformal.schemes.base import Unseen
from hedgerow.conformal.schemes.choosing import at_most
from hedgerow.core.errors import collected_notes
from hedgerow.core.parts import Deferred
from hedgerow.core.rows import Rows
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.encoding.containers import is_sparse, view
from hedgerow.encoding.frames import gathered, with_column
from hedgerow.encoding.schema import Schema
from hedgerow.models.base import Predictor

_MOST_ROWS, _MOST_CELLS, _MOST_CLASSES = 2_000, 2**21, 50
# Another library's model is asked again for each column.
_MOST_SWAPPED = 500


class _Trial(NamedTuple):
    predictor: Predictor
    rows: Rows
    outcomes: Array
    out_of_bag: Bools | None


def importances(unseen: Sequence[Unseen], schema: Schema, seed: int) -> Deferred[Floats] | None:
    """Each column's share of what the model knows, or None if no rows can tell. Only a sample of them is kept."""
    parts, random = [part for part in unseen if len(part.sample)], np.random.default_rng([seed, 9])
    if not parts or (not parts[0].predictor.explains and len(schema.used) > _MOST_SWAPPED):
        return None
    sample, models = parts[0].sample, len({id(part.predictor) for part in parts})
    rows = _MOST_ROWS if sample.rows.is_sparse else min(_MOST_ROWS, _MOST_CELLS // len(schema.categorical))
    trials = []
    for predictor, own, masks in parts:
        kept = at_most(own.labels, max(10, rows // (sample.n_classes * models)), own.n_classes, random)
        masks = None if masks is None else masks[:, kept]
        trials.append(_Trial(predictor, gathered(own.rows.take(kept)), own.outcomes[kept], masks))
    return Deferred(partial(_measure, trials, schema, sample.n_classes, seed))


def _measure(trials: list[_Trial], schema: Schema, n_classes: int, seed: int) -> Floats:
    """How far each column moves the answers toward the truth, with every class counting alike (Li and others, 2019).

    On unseen rows, a column that the model has only memorised moves them away as often. One whose mean is within two
    standard errors of 0 gets nothing.
    """
    counts, sums, squares = np.zeros((n_classes, 1)), *np.zeros((2, min(n_classes, _MOST_CLASSES), len(schema.used)))
    for label, moves in _moves(trials, schema, n_classes, np.random.default_rng([seed, 10])):
        counts[label] += len(moves)
        sums[label] += moves.sum(axis=0)
        squares[label] += np.square(moves).sum(axis=0)
    counts = np.maximum(counts[: len(sums)], 1)
    means = sums / counts
    total, error = means.sum(axis=0), np.sqrt((np.maximum(squares / counts - means**2, 0) / counts).sum(axis=0))
    shares = np.zeros(schema.n_columns)
    shares[schema.used] = np.where(total > 2 * error + 1e-12, total, 0)
    return np.asarray(shares / (shares.sum() or 1))


def _moves(
    trials: list[_Trial], schema: Schema, classes: int, random: np.random.Generator
) -> Iterator[tuple[int, Floats]]:
    """For blocks of rows of one class: its place among the largest, and the columns' effects toward the truth."""
    outcomes = np.concatenate([trial.outcomes for trial in trials])
    unit = float(np.abs(outcomes).max()) or 1.0
    centre = (outcomes / unit).mean()
    largest = (
        np.argsort(-np.bincount(outcomes, minlength=classes), kind="stable")[:_MOST_CLASSES] if classes > 1 else [0]
    )
    for predictor, rows, own, masks in trials:
        labels = own if classes > 1 else np.zeros(len(own), np.int64)
        if not predictor.explains:
            answers = partial(_answers, predictor, labels if classes > 1 else None)
            swapped = swap_effects(answers, schema, rows, gathered(rows.take(random.permutation(len(rows)))))
        for place, label in enumerate(largest):
            wanted, inside = 1.0 * (np.arange(classes) == label), np.flatnonzero(labels == label)
            for block in cut_evenly(len(inside), _MOST_CELLS // len(schema.categorical)) if len(inside) else ():
                at = inside[block]
                if predictor.explains:
                    counted = None if masks is None else masks[:, at]
                    found = predictor.effects(rows.take(at), wanted, counted, direct=True)
                    effects = schema.by_column(found.by_feature)
                else:
                    effects = swapped[at]
                yield place, effects if classes > 1 else effects / unit * (own[at, None] / unit - centre)


def _answers(predictor: Predictor, labels: Ints | None, rows: Rows) -> Floats:
    with collected_notes():
        return (
            predictor.estimates(rows)[:, 0]
            if labels is None
            else predictor.shares(rows, False)[np.arange(len(rows)), labels]
        )


def swap_effects(
    answers: Callable[[Rows], Floats], schema: Schema, rows: Rows, donors: Rows, most: int = 1000
) -> Floats:
    """For each row and used column, its answer less that with the donor's cell. Both are whole, ``gathered`` tables.

    Each column costs a pass through the model, so only the ``most`` that differ most often are tried.
    """
    own, effects = answers(rows), np.zeros((len(rows), len(schema.used)))
    differing = schema.by_column(np.asarray((donors.matrix != rows.matrix).sum(axis=0), np.float64).ravel())
    for place in np.argsort(-differing, kind="stable")[: min(most, np.count_nonzero(differing))].tolist():
        matrix = _mixed(rows.matrix, donors.matrix, schema.source_column == schema.used[place])
        original = None if rows.original is None else _with_column(rows.original, donors.original, place)
        effects[:, place] = own - answers(replace(rows, matrix=matrix, original=original))
    return effects


def _mixed(matrix: Any, donor: Any, swapped: Bools) -> Any:
    if is_sparse(matrix):
        return (matrix.multiply(~swapped) + donor.multiply(swapped)).tocsr()
    return np.where(swapped, donor, matrix)


def _with_column(table: Any, donor: Any, column: int) -> Any:
    """The same for a model that reads the user's own table."""
    if is_sparse(table):
        return _mixed(table, donor, np.arange(table.shape[1]) == column)
    cells = view(donor, allow_one_column=True)
    return donor if cells.n_columns == 1 else with_column(table, column, cells.column(column))
