"""A model's sets on labelled rows, beside what it promised."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from hedgerow.conformal.pvalues import Alpha
from hedgerow.core.errors import note
from hedgerow.core.rows import Sample, members
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.estimators.conformal import as_model
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.set_model import SetModel, as_classifier
from hedgerow.metrics.rates import ErrorRate, Judge, Judged, counted_rows
from hedgerow.metrics.regression import IntervalEvaluation
from hedgerow.metrics.sets import (
    class_aucs,
    class_averaged_set_size,
    class_means,
    false_alarms,
    mean_set_size,
    misses,
    observed_fuzziness,
    set_shares,
)
from hedgerow.metrics.verdicts import Verdict


@dataclass(frozen=True)
class ClassResult(ErrorRate):
    """One class's ``ErrorRate``, and what its sets cost.

    Attributes
    ----------
    false_alarms : float
        The share of other classes' rows whose set holds this class.
    mean_set_size : float
        The mean number of labels in its own rows' sets.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, evaluate, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> evaluate(model, X[400:], y[400:]).classes[0].alpha
    0.05
    """

    false_alarms: float
    mean_set_size: float


@dataclass(frozen=True)
class Evaluation(Judged):
    """A model's sets on labelled rows, beside what it promised: the result of ``evaluate``.

    Attributes
    ----------
    classes : dict of label to ClassResult
        Each class's error and verdict.
    overall : ErrorRate
        The same for all rows. It is judged only for a marginal model.
    segments, clusters : dict
        The same by name, within each segment and for each cluster of classes.
    rare_label : label
        The model's rarest class.
    false_alarms : float
        The share of other classes' rows whose set holds it.
    single, empty, multiple : float
        The shares of sets with one label, none and several.
    mean_set_size, class_averaged_set_size, observed_fuzziness : float
        See the functions of those names.
    weight : str or None
        The column of whose total the errors are shares.
    grouped : bool
        Whether the errors are means over groups.
    auc : dict of label to float
        For each class, the chance that the model's score ranks one of its rows ahead of another class's row.
    estimate : bool
        Whether the model only aims at alpha, for some class. Its misses are then never "broken".

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, evaluate, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> evaluate(model, X[400:], y[400:]).to_dict()["overall"]["rows"]
    200
    """

    classes: dict[Any, ClassResult]
    overall: ErrorRate
    rare_label: Any
    false_alarms: float
    single: float
    empty: float
    multiple: float
    mean_set_size: float
    class_averaged_set_size: float
    observed_fuzziness: float
    segments: dict[str, dict[Any, ClassResult]] = field(default_factory=dict)
    clusters: dict[str, ErrorRate] = field(default_factory=dict)
    weight: str | None = None
    grouped: bool = False
    estimate: bool = False
    auc: dict[Any, float] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any, prediction: Prediction, codes: Ints, groups: Any = None, review_chance: Any = None) -> Self:
        """Evaluate a prediction that ``model`` has already made. ``codes`` has each true class number, or -1."""
        model, codes = as_classifier(model), np.asarray(codes)
        known = codes != -1
        units, weights = counted_rows(len(prediction.p), known, groups, review_chance)
        if not known.all():
            prediction, codes = prediction.take(known), codes[known]
        judged, sets, rare = _ClassJudge(model, prediction, codes, units, weights), prediction.sets, rarest_class(model)
        if weights is None and (picking := model.fitted_.picking_shown(prediction, codes)):
            note(picking)
        classes = judged.classes(np.arange(len(codes)))
        return cls(
            classes,
            judged.overall(),
            list(classes)[rare],
            list(classes.values())[rare].false_alarms,
            *set_shares(sets, weights),
            mean_set_size(sets, weights),
            class_averaged_set_size(codes, sets, weights),
            observed_fuzziness(codes, prediction.p, weights),
            {name: judged.classes(rows, at) for at, (name, rows) in enumerate(judged.segments.items())},
            judged.clusters(),
            model.fitted_.weight,
            groups is not None,
            any(promise.estimate for promise in judged.promises),
            dict(zip(classes, class_aucs(codes, prediction.scores, weights).tolist(), strict=True)),
        )

    @property
    def verdicts(self) -> set[Verdict]:
        """Every verdict that was given, on a class, a segment, a cluster or all rows."""
        in_segments = (own for classes in self.segments.values() for own in classes.values())
        return {own.verdict for own in (self.overall, *self.classes.values(), *self.clusters.values(), *in_segments)}

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"rare_label": str(self.rare_label)}


class _ClassJudge(Judge):
    """Judges each class, each cluster of classes and all rows."""

    def __init__(
        self,
        model: SetModel,
        prediction: Prediction,
        codes: Ints,
        groups: Ints | None,
        weights: Floats | None,
    ) -> None:
        self.sets, self.labels = prediction.sets, prediction.classes.tolist()
        promises = list(model.guarantees(dict(zip(self.labels, prediction.alphas.tolist(), strict=True))).values())
        # Equal rows share their smoothing draw, so chance cannot average out over them. Verdicts do without the draws.
        plain = prediction.p if prediction.unsmoothed_p is None else prediction.unsmoothed_p
        missed = misses(codes, self.sets), misses(codes, plain > prediction.alphas)
        super().__init__(
            model.fitted_, promises, codes, *missed, prediction.segments, prediction.amounts, groups, weights
        )

    def classes(self, rows: Ints, segment: int | None = None) -> dict[Any, ClassResult]:
        codes, sets, weights = self.codes[rows], self.sets[rows], self.weights[rows]
        alarms, sizes = (
            false_alarms(codes, sets, weights),
            class_means(codes, sets.sum(axis=1), len(self.labels), weights),
        )
        results = {}
        for code, own in enumerate(members(codes, len(self.labels))):
            rate = self.rate(rows[own], [code], self.promises[code].for_class, segment)
            results[self.labels[code]] = ClassResult(
                **vars(rate), false_alarms=float(alarms[code]), mean_set_size=float(sizes[code])
            )
        return results

    def overall(self) -> ErrorRate:
        """With class pools the promises are the classes' own, and none is judged again over all rows."""
        everyone = list(range(len(self.labels)))
        return self.rate(np.arange(len(self.codes)), everyone, self.promises[0].conditional == "marginal")

    def clusters(self) -> dict[str, ErrorRate]:
        shared = {own.cluster: self.pools == self.pools[code] for code, own in enumerate(self.promises)}
        return {
            ", ".join(map(str, labels)): self.rate(
                np.flatnonzero(inside[self.codes]), np.flatnonzero(inside).tolist(), True
            )
            for labels, inside in shared.items()
            if len(labels) > 1
        }


def evaluate(
    model: Any, X: Any, y: Any, alpha: Alpha | None = None, *, groups: Any = None, review_chance: Any = None
) -> Any:
    """Check a model's promises on labelled rows that it has not seen.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
        A fitted model, or a pipeline or search that ends in one.
    X : table
        A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
    y : array-like of shape (rows,)
        Each row's true label or value. Rows with a blank one are left out.
    alpha : float or mapping, optional
        The share that may be missed or, for classes, ``{label: share}``. By default, the model's own.
    groups : array-like of shape (rows,), optional
        Rows that share a value, such as those of one customer, count as one.
    review_chance : float or array-like of shape (rows,), optional
        Each row's chance of getting a label, if only some rows got one. ``triage`` records it.

    Returns
    -------
    Evaluation or IntervalEvaluation
        Each class's error, false alarms and verdict; or a regressor's error, verdict and widths.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, evaluate, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> evaluate(model, X[400:], y[400:]).failed
    False
    """
    model = as_model(model)
    sample = model.fitted_.whole_sample(X, y, groups)
    model.fitted_.note_if_seen(sample.labelled())
    kind: Any = Evaluation if sample.targets is None else IntervalEvaluation
    answers = model.with_novelty(model.assess_rows(sample.rows, alpha), sample.rows)
    return kind.of(model, answers, truth_of(sample), sample.groups, review_chance)


def truth_of(sample: Sample) -> Array:
    """What an evaluation compares answers with: class numbers, or values."""
    return sample.labels if sample.targets is None else sample.targets


def rarest_class(model: SetModel) -> int:
    """The column of the class with the fewest training rows, whose false alarms are the headline."""
    return int(model.class_ratio_.argmin())
