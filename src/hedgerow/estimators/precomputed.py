"""Which column of a table holds which class's score, or which part of a prediction."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import scipy

from hedgerow.conformal.schemes.choosing import at_most
from hedgerow.core.errors import note, require
from hedgerow.core.rows import Sample
from hedgerow.core.settings import Parameters, class_position
from hedgerow.core.types import Array
from hedgerow.encoding.containers import Table
from hedgerow.encoding.names import listed
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.roles import column_alone, number_feature
from hedgerow.models.precomputed import GivenEstimates, GivenScores
from hedgerow.tables.labels import learn_labels


class Precomputed(Parameters):
    """Scores that your own model has given, in place of a forest. ``forest="precomputed"`` means ``Precomputed()``.

    A score is any number that rises with its class. The model must not have trained on the rows that are given to
    ``fit``.

    Parameters
    ----------
    columns : mapping of label to column, optional
        The column of each class's score, or of one of two. By default, ``X`` has a column for each class in sorted
        order, or one for the second of two. For a regressor the keys are "prediction", perhaps with "spread"; or two
        quantiles, "lower" and "upper", perhaps with "prediction". By default, ``X`` is one column of predictions, or
        has columns with those names.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Precomputed
    >>> table, labels = {"risk": [*range(30), *range(100, 130)]}, ["ok"] * 30 + ["fraud"] * 30
    >>> model = ConformalForestClassifier(Precomputed({"fraud": "risk"})).fit(table, labels)
    >>> model.predict({"risk": [5, 120]}).tolist()
    ['ok', 'fraud']
    """

    def __init__(self, columns: Mapping[Any, str | int] | None = None) -> None:
        self.columns = columns

    def predictor(self, schema: Schema, classes: Array, others: Collection[int]) -> GivenScores:
        """These settings, checked against a table in which the columns at ``others`` have another role."""
        named = self._by_order(schema, classes, others) if self.columns is None else self.columns
        require(isinstance(named, Mapping), f"columns={self.columns!r} is not allowed: give {{label: column}}")
        features = {class_position(label, classes): number_feature(schema, column) for label, column in named.items()}
        whole = len(features) == len(classes) or (len(features), len(classes)) == (1, 2)
        require(whole, _mismatch(len(features), classes))
        places = [features.get(label, min(features.values())) for label in range(len(classes))]
        return GivenScores(np.array(places), np.where(np.isin(range(len(classes)), list(features)), 1, -1))

    def estimator(self, schema: Schema, others: Collection[int]) -> GivenEstimates:
        """The same for a regressor."""
        named: Any = self.columns
        if named is None:
            columns = sorted(set(schema.source_column.tolist()) - set(others))
            by_name = label_columns([schema.name(column) for column in columns], GivenEstimates.PARTS)
            named = dict(zip(["prediction"] if len(columns) == 1 else by_name or (), columns, strict=False))
        require(
            isinstance(named, Mapping) and set(named) in GivenEstimates.FORMS,
            "Precomputed predictions are one column, or columns named 'prediction' and 'spread', or 'lower' and "
            "'upper' with or without 'prediction'. Say which is which with Precomputed({'prediction': column, ...}).",
        )
        return GivenEstimates(np.array([number_feature(schema, column) for column in named.values()]), tuple(named))

    def _by_order(self, schema: Schema, classes: Array, others: Collection[int]) -> dict[Any, int]:
        """Columns in the order of the classes, unless each one's name holds a label, as in ``p_fraud``."""
        columns, labels = sorted(set(schema.source_column.tolist()) - set(others)), classes.tolist()
        require(len(columns) == len(labels) or (len(columns), len(labels)) == (1, 2), _mismatch(len(columns), classes))
        by_name = label_columns([schema.names[column] for column in columns], labels) if schema.names else None
        return dict(zip(by_name or labels[-len(columns) :], columns, strict=True))


def label_columns(names: Sequence[str], labels: Sequence[Any]) -> list[Any] | None:
    """The label that each column's name holds, if every name holds a different one."""

    def words(text: Any) -> str:
        return " " + " ".join(re.findall(r"-?\d+(?:\.\d+)?|[^\W\d_]+", str(text).casefold())) + " "

    # The longest match wins, so that p_not_fraud is not taken for fraud.
    longest_first = sorted(labels, key=lambda label: -len(words(label)))
    found = [next((label for label in longest_first if words(label) in words(name)), None) for name in names]
    # A lone number in a lone name, as in x0 or model_1, need not be a label.
    doubtful = len(names) == 1 and not re.search(r"[^\W\d_]", str(found[0]))
    return None if doubtful or None in found or len(set(found)) < len(found) else found


def note_if_reversed(predictor: GivenScores, sample: Sample, classes: Array) -> None:
    """Scores that fall with their class keep the bound, but leave that class in nearly every set."""
    some = sample.take(at_most(sample.labels, 500, len(classes), np.random.default_rng(0)))
    scores = predictor.shares(some.rows, False)
    for label in np.argsort(-predictor.signs, kind="stable")[:10]:
        own = some.labels == label
        if (
            scipy.stats.mannwhitneyu(
                scores[own, label], scores[~own, label], alternative="less", method="asymptotic"
            ).pvalue
            < 1e-6
        ):
            name = classes.tolist()[label]
            note(
                f"The scores taken for class {name!r} are lower in its own rows than in others, so they seem to belong "
                "to another class. Say which is whose: Precomputed({label: column}), or --scores LABEL=COLUMN."
            )
            return


def _mismatch(columns: int, classes: Array) -> str:
    return (
        f"There are {columns} column(s) of scores for the {len(classes)} classes {listed(classes.tolist())}: give one "
        "for each class in sorted order, or one for the second of two."
    )


def rising_label(table: Table, column: str, y: Any) -> Any:
    """Of two labels, the one whose rows have the higher values in a column of numbers."""
    (schema, own), (classes, labels) = column_alone(table, column), learn_labels(y)
    scores = schema.rows(own).column(number_feature(schema, 0))
    ranks = np.sort(scores).searchsorted(scores)
    return classes.tolist()[int(ranks[labels == 1].mean() >= ranks[labels == 0].mean())]
