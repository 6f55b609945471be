"""Say in plain words what a model promises, and how it did. Not imported for ``--help``."""

from typing import Any

from hedgerow.cli.printing import level, percent, print_table, print_text
from hedgerow.conformal.guarantees import Guarantee
from hedgerow.encoding.names import listed
from hedgerow.estimators.classifier import ConformalForestClassifier
from hedgerow.metrics.evaluation import ErrorRate, Evaluation
from hedgerow.metrics.verdicts import Verdict

_SCHEMES = {"split": "held out", "oob": "out of bag", "cross": "in folds"}


def print_promises(model: ConformalForestClassifier) -> None:
    """A table of the classes, then the promises."""
    rows = [
        (
            label,
            f"{count:,}",
            f"{promise.calibration_rows:,}",
            _SCHEMES.get(promise.scheme, promise.scheme),
            level(promise.alpha),
            "-" if promise.bound is None or promise.conditional == "marginal" else level(promise.bound),
        )
        for (label, promise), count in zip(model.guarantees_.items(), model.class_counts_, strict=True)
    ]
    print_table(("class", "rows", "calibration rows", "calibrated", "alpha", "proven bound"), rows)
    print_text()
    for sentence in promise_sentences(model):
        print_text(sentence)


def promise_sentences(model: ConformalForestClassifier) -> list[str]:
    """What is promised, on which conditions, and what is not."""
    promises = model.guarantees_
    loosest = max(promises.values(), key=lambda promise: promise.alpha)
    sentences = ["A row is missed when its prediction set lacks its true label."]
    if loosest.conditional == "marginal":
        sentences += [
            f"All rows together: {_promise(loosest)}",
            "Nothing is promised for any one class: a rare class may be missed most of the time.",
        ]
    alike: dict[str, list[Any]] = {}
    for label, promise in promises.items():
        own = [] if promise.conditional == "marginal" else [_promise(promise)]
        if words := _with_shortfall(promise, model.smoothing, own):
            alike.setdefault(words, []).append(label)
    for words, labels in alike.items():
        sentences.append(f"{'Class' if len(labels) == 1 else 'Each of the classes'} {listed(labels)}: {words}")
    if loosest.bound is not None:
        sentences += _conditions(model, loosest)
    if model.calibration_.keeps_rows:
        sentences.append(
            "The model file holds the training rows, which this calibration needs: guard it as you do them."
        )
    return sentences


def _promise(promise: Guarantee) -> str:
    alpha = level(promise.alpha)
    if promise.bound is None:
        return f"no bound. The aim is to miss {alpha} of rows, but this calibration may miss far more."
    if promise.delta is not None:
        chance = level(1 - promise.delta)
        return f"with probability {chance}, this very model misses at most {alpha} of rows. This is proven."
    if promise.bound <= promise.alpha:
        return f"on average, at most {alpha} of rows are missed. This is proven."
    return f"in practice, about {alpha} of rows or fewer are missed. What is proven is at most {level(promise.bound)}."


def _with_shortfall(promise: Guarantee, smoothing: bool, own: list[str]) -> str:
    """A class's ``own`` promise, amended if it has too few calibration rows anywhere."""
    pools = promise.segments or {"": promise}
    short = [name for name, pool in pools.items() if pool.calibration_rows < pool.rows_needed]
    if not short:
        return " ".join(own)
    need = f"alpha {level(promise.alpha)} needs {promise.rows_needed:,}"
    result = "it is left out of a set only at random" if smoothing else "it is in every set, which says nothing"
    if promise.segments:
        return " ".join([*own, f"In segment(s) {listed(short)} it has too few calibration rows ({need}), so {result}."])
    if own and smoothing:
        return f"{own[0]} It has too few calibration rows ({need}), so {result}."
    # A label that is in every set is never missed, whatever the scheme.
    return f"too few calibration rows ({need}), so {result}."


def _conditions(model: ConformalForestClassifier, promise: Guarantee) -> list[str]:
    drawn = "This holds for new rows drawn like the training rows"
    sentences = [f"{drawn}." if promise.conditional == "marginal" else f"{drawn}, even if the classes' shares change."]
    if promise.segments:
        sentences.append(
            f"It also holds within each of the {len(promise.segments):,} values of column {model.segments!r}. "
            "A row with a new value there gets every label."
        )
    if model.fitted_.grouped:
        column = f" (column {model.metadata['group']!r})" if "group" in model.metadata else ""
        sentences.append(f"It is for rows of new groups{column}, with each group counting once.")
    return sentences


def print_evaluation(evaluation: Evaluation) -> None:
    """A table with a line for each class, and for all rows if the promise is about them; then the verdicts."""
    rows = [(label, *_cells(own), percent(own.false_alarms), own.verdict) for label, own in evaluation.classes.items()]
    if evaluation.overall.bound is not None:
        rows.append(("(all rows)", *_cells(evaluation.overall), "-", evaluation.overall.verdict))
    print_table(("class", "rows", "missed", "error", "95% interval", "alpha", "false alarms", "promise"), rows)
    print_text()
    for sentence in _verdict_sentences(evaluation):
        print_text(sentence)
    if evaluation.classes[evaluation.rare_label].rows < evaluation.overall.rows:
        print_text(
            f"False alarms: {percent(evaluation.false_alarms)} of the other classes' rows have the rarest label, "
            f"{str(evaluation.rare_label)!r}, in their set."
        )
    print_text(
        f"Sets: {percent(evaluation.single)} hold one label, {percent(evaluation.multiple)} several "
        f"and {percent(evaluation.empty)} none."
    )


def _cells(rate: ErrorRate) -> tuple[str, ...]:
    interval = " to ".join(map(percent, rate.interval)) if rate.rows else "-"
    return f"{rate.rows:,}", f"{rate.missed:,}", percent(rate.error), interval, level(rate.alpha)


def _verdict_sentences(evaluation: Evaluation) -> list[str]:
    meanings = {
        Verdict.BROKEN: "The promise is broken for {}: chance cannot explain so many misses. "
        "These rows are probably not drawn like the training rows.",
        Verdict.ABOVE_ALPHA: "The error for {} is above alpha by more than chance explains, though not clearly above "
        "the proven bound. These rows may differ from the training rows.",
        Verdict.KEPT: "The promise is kept for {}, allowing for chance in the test and calibration rows.",
        Verdict.NO_PROMISE: "The model promises nothing for {}.",
        Verdict.NO_ROWS: "There are no rows of {} to judge.",
    }
    sentences = []
    for verdict, meaning in meanings.items():
        if evaluation.overall.bound is not None and evaluation.overall.verdict == verdict:
            sentences.append(meaning.format("all rows together"))
        if labels := [label for label, own in evaluation.classes.items() if own.verdict == verdict]:
            sentences.append(meaning.format(f"{'class' if len(labels) == 1 else 'classes'} {listed(labels)}"))
    return sentences
