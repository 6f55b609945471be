"""The report's opening: whether the promise was kept, in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from hedgerow.conformal.guarantees import Guarantee
from hedgerow.metrics.evaluation import Evaluation
from hedgerow.metrics.regression import IntervalEvaluation
from hedgerow.metrics.verdicts import Verdict

_MOST_NAMED = 6
# A model is of little use beyond this share of false alarms, or of the width that needs no model.
_POOR, _POOR_WIDTH = 0.5, 0.9

# For each verdict, the worst first: its tone, its headline, and what it means.
_WORDS = {
    Verdict.BROKEN: (
        "bad",
        "The promise was broken for {}",
        "It missed more than chance can explain. These rows are probably unlike those it learnt from: "
        "calibrate it on recent rows before relying on it.",
    ),
    Verdict.ABOVE_ALPHA: (
        "doubtful",
        "More was missed than aimed for in {}",
        "Chance does not explain the excess, though it is not clearly over the model's looser limit. "
        "These rows may be unlike those it learnt from.",
    ),
    Verdict.KEPT: (
        "good",
        "The promise was kept for {}",
        "On these rows it stayed under that, or was over it by no more than chance explains.",
    ),
    Verdict.NO_PROMISE: (
        "doubtful",
        "This model makes no promise for {}",
        "Its calibration has no error bound. The figures below describe these rows only.",
    ),
}
_ESTIMATE_WORDS = {
    Verdict.ABOVE_ALPHA: (
        "bad",
        "More was missed than aimed for in {}",
        "Chance does not explain the excess. These rows are unlike those it learnt from.",
    ),
    Verdict.KEPT: ("good", "The estimate held for {}", _WORDS[Verdict.KEPT][2]),
}


def named(labels: Sequence[Any]) -> str:
    """Some labels as typed, in quotation marks."""
    names = [f"“{label}”" for label in labels[:_MOST_NAMED]]
    if len(labels) > _MOST_NAMED:
        names.append(f"{len(labels) - _MOST_NAMED:,} more")
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


@dataclass(frozen=True)
class Answer:
    """``always_in`` has the labels with too few calibration rows ever to be ruled out."""

    tone: str
    headline: str
    meaning: str
    cautions: list[str]
    always_in: list[Any]

    @classmethod
    def of(cls, evaluation: Evaluation, promises: dict[Any, Guarantee], smoothing: bool, wanted: Any) -> Self:
        given: dict[Verdict, list[Any]] = {}
        for label, result in evaluation.classes.items():
            given.setdefault(result.verdict, []).append(label)
        cautions = []
        if evaluation.overall.verdict != "no promise":
            verdict, subject = evaluation.overall.verdict, "all rows together"
            cautions.append("Nothing is promised for any one class, so a rare class may be missed most of the time.")
        else:
            verdict = next(
                verdict
                for verdict in _WORDS
                if verdict in (evaluation.verdicts - {Verdict.NO_PROMISE, Verdict.NO_ROWS} or given)
            )
            subject = _subject(evaluation, verdict, given.get(verdict, []))
            if evaluation.clusters:
                cautions.append("Classes in a cluster share one promise, so any one of them may be missed more often.")
            if verdict == Verdict.BROKEN and Verdict.ABOVE_ALPHA in given:
                cautions.append(_WORDS[Verdict.ABOVE_ALPHA][1].format(named(given[Verdict.ABOVE_ALPHA])) + ", too.")
        if Verdict.NO_ROWS in given:
            cautions.append(f"There were no rows of {named(given[Verdict.NO_ROWS])} to check.")
        short = always_in(promises, smoothing)
        if short:
            cautions.append(
                f"The model has too few examples of {named(short)} ever to rule {'it' if len(short) == 1 else 'them'} "
                f"out, which adds to the review work. It needs {max(promises[label].rows_needed for label in short):,} "
                f"calibration {promises[short[0]].unit} in a class."
            )
        cost = _cost_of_sets(evaluation, wanted)
        return cls(*_opening(evaluation, verdict, subject, _allowance(evaluation), cost), cautions, short)

    @classmethod
    def of_intervals(cls, evaluation: IntervalEvaluation, promise: Guarantee, baseline: float) -> Self:
        overall, verdict = evaluation.overall, next(verdict for verdict in _WORDS if verdict in evaluation.verdicts)
        names = [name for name, own in evaluation.segments.items() if own.verdict == verdict]
        subject = "these rows" if overall.verdict == verdict else _segments(names)
        cautions = []
        if overall.infinite:
            cautions.append(
                f"{overall.infinite:.1%} of the intervals are infinite, so they say nothing. A finite one needs "
                f"{promise.rows_needed:,} calibration {promise.unit}{' in its segment' if promise.segments else ''}"
                f"{', and more for a large amount' if promise.weight else ''}."
            )
        for name, own in zip(
            ("narrowest", "widest"), evaluation.by_width[:: len(evaluation.by_width) - 1 or 1], strict=False
        ):
            if verdict == Verdict.KEPT and own.rows < overall.rows and own.interval[0] > 1.25 * overall.alpha:
                cautions.append(f"The promise is for all rows together: the {name} intervals missed {own.error:.1%}.")
        allowance = f"{overall.alpha * 100:.4g}% of {_unit(evaluation)}all rows"
        cost = _cost_of_intervals(overall.median_width, overall.infinite, baseline)
        return cls(*_opening(evaluation, verdict, subject, allowance, cost), cautions, [])


def always_in(promises: dict[Any, Guarantee], smoothing: bool) -> list[Any]:
    return [label for label, own in promises.items() if own.calibration_rows < own.rows_needed and not smoothing]


def _cost_of_sets(evaluation: Evaluation, wanted: Any) -> tuple[str, bool]:
    """What the promise costs, worded to end the headline, and whether that leaves the model of little use."""
    classes, alarms = len(evaluation.classes), evaluation.classes[wanted].false_alarms
    if not evaluation.single:
        return "but no row got a clear answer", True
    if classes > 2 or not alarms >= 0:
        poor = evaluation.mean_set_size > 1 + _POOR * (classes - 1)
        return f"{'but' if poor else 'and'} a row keeps {evaluation.mean_set_size:.1f} labels on average", poor
    share = f"{alarms:.0%}" if alarms >= 0.1 else f"{alarms:.1%}"
    return (
        (f"but {share} of the other rows were false alarms", True)
        if alarms > _POOR
        else (f"with {share} false alarms", False)
    )


def _cost_of_intervals(width: float, infinite: float, baseline: float) -> tuple[str, bool]:
    """The same, beside the ``baseline`` width that needs no model."""
    if infinite >= 0.5:
        return f"but {'every interval is' if infinite == 1 else 'most intervals are'} infinite", True
    if width > _POOR_WIDTH * baseline:
        return "but a typical interval is about as wide as without a model, or wider", True
    return f"with intervals {width / (baseline or 1):.0%} as wide as without a model", False


def _opening(
    evaluation: Evaluation | IntervalEvaluation, verdict: Verdict, subject: str, allowance: str, cost: tuple[str, bool]
) -> tuple[str, str, str]:
    """The tone, the headline and the meaning. A kept promise is good news only at a fair ``cost``."""
    tone, headline, meaning = (_WORDS | (_ESTIMATE_WORDS if evaluation.estimate else {}))[verdict]
    headline = headline.format(subject)
    if verdict == Verdict.KEPT:
        tone, headline = "doubtful" if cost[1] else tone, f"{headline}, {cost[0]}"
    if verdict != Verdict.NO_PROMISE:
        aim = "has no bound, and aims to miss" if evaluation.estimate else "should miss at most"
        once = ", with each group counting once" if evaluation.grouped else ""
        meaning = f"The model {aim} {allowance}{once}. {meaning}"
    return tone, headline, meaning


def _unit(evaluation: Evaluation | IntervalEvaluation) -> str:
    return "" if evaluation.weight is None else f"the total “{evaluation.weight}” of "


def _segments(names: list[str]) -> str:
    return f"{'segment' if len(names) == 1 else 'segments'} {named(names)}"


def _allowance(evaluation: Evaluation) -> str:
    unit = _unit(evaluation)
    if evaluation.overall.verdict != Verdict.NO_PROMISE:
        return f"{evaluation.overall.alpha * 100:.4g}% of {unit}all rows"
    levels = {result.alpha for result in evaluation.classes.values()}
    share = f"{levels.pop() * 100:.4g}%" if len(levels) == 1 else "a chosen share"
    return f"{share} of {unit}each {'cluster of classes' if evaluation.clusters else 'class'}"


def _subject(evaluation: Evaluation, verdict: Verdict, labels: list[Any]) -> str:
    """What got the ``verdict``: the classes in ``labels``, or else clusters or segments."""
    classes, kept = len(evaluation.classes), verdict == Verdict.KEPT
    if clusters := [name for name, own in evaluation.clusters.items() if own.verdict == verdict]:
        return "every cluster of classes" if kept else f"the cluster {named(clusters[:1])}"
    if not labels:
        names = [
            name for name, each in evaluation.segments.items() if any(own.verdict == verdict for own in each.values())
        ]
        return _segments(names)
    if len(labels) == classes:
        return "both classes" if classes == 2 else f"all {classes:,} classes"
    return f"all {len(labels):,} classes checked" if kept and len(labels) > 2 else named(labels)
