"""Say in plain words what a model promises, and how it did. Not imported for ``--help``."""

from typing import Any

import numpy as np

from hedgerow.cli.printing import level, percent, print_table, print_text
from hedgerow.conformal.guarantees import Guarantee
from hedgerow.encoding.names import listed
from hedgerow.estimators.conformal import ConformalModel
from hedgerow.estimators.set_model import SetModel
from hedgerow.metrics.evaluation import Evaluation
from hedgerow.metrics.rates import ErrorRate
from hedgerow.metrics.verdicts import Verdict

_MOST_IMPORTANT = 5
_SCHEMES = {
    "split": "held out",
    "oob": "out of bag",
    "proven": "out of bag",
    "cross": "in folds",
    "blocks": "in blocks",
}


def print_promises(model: SetModel) -> None:
    """A table of the classes, then the promises."""
    promises = model.guarantees_
    units = {promise.unit for promise in promises.values()}
    rows = [
        (
            label,
            f"{count:,}",
            f"{promise.calibration_rows:,}" + (f" {promise.unit}" if len(units) > 1 else ""),
            calibrated(promise),
            level(promise.alpha),
            proven_bound(promise) if promise.for_class else "-",
        )
        for (label, promise), count in zip(promises.items(), model.class_counts_, strict=True)
    ]
    counted = f"calibration {units.pop()}" if len(units) == 1 else "calibrated on"
    bound = "bound" if all(promise.estimate for promise in promises.values()) else "proven bound"
    print_table(("class", "rows", counted, "calibrated", "alpha", bound), rows)
    print_text()
    for sentence in promise_sentences(model):
        print_text(sentence)


def print_importances(model: ConformalModel[Any]) -> None:
    shares, schema = getattr(model, "feature_importances_", None), model.schema_
    if shares is None or len(schema.used) < 2:
        return
    least = max(0.005, shares.max() / 20)
    top = [at for at in np.argsort(-shares, kind="stable")[:_MOST_IMPORTANT].tolist() if shares[at] >= least]
    named = ", ".join(f"{schema.name(at)!r} {shares[at]:.0%}" for at in top)
    print_text(f"Columns that matter most: {named}." if top else "No column could be told from noise on unseen rows.")


def policy_sentences(model: SetModel) -> list[str]:
    if (policy := model.fitted_.policy) is None:
        return []
    budget = "" if policy.budget is None else f", which reviews about {level(policy.budget)} of rows"
    wanted = listed(model.classes_[policy.wanted].tolist())
    return [f"Its triage policy accepts a row whose p-value for {wanted} is at most {policy.level:.4g}{budget}."]


def proven_bound(promise: Guarantee) -> str:
    return level(promise.bound) if promise.bound is not None and promise.proven else "-"


def calibrated(promise: Guarantee) -> str:
    """How the calibration rows were scored."""
    return (
        "out of time"
        if promise.ordered and promise.scheme == "blocks"
        else _SCHEMES.get(promise.scheme, promise.scheme)
    )


def promise_sentences(model: SetModel) -> list[str]:
    """What is promised, on which conditions, and what is not."""
    promises = model.guarantees_
    loosest = max(promises.values(), key=lambda promise: promise.alpha)
    sentences = ["A row is missed when its prediction set lacks its true label."]
    if loosest.conditional == "marginal":
        sentences += [
            f"All rows together: {promised(loosest)}",
            "Nothing is promised for any one class: a rare class may be missed most of the time.",
        ]
    alike: dict[str, list[Any]] = {}
    for label, promise in promises.items():
        shared = promise.conditional == "marginal" or len(promise.cluster) > 1
        if words := _with_shortfall(promise, model.smoothing, [] if shared else [promised(promise)]):
            alike.setdefault(words, []).append(label)
    sentences += [
        f"{'Class' if len(each) == 1 else 'Each of the classes'} {listed(each)}: {words}"
        for words, each in alike.items()
    ]
    if clusters := [each for each in dict.fromkeys(promise.cluster for promise in promises.values()) if len(each) > 1]:
        for cluster in clusters:
            widest = max((promises[label] for label in cluster), key=lambda promise: promise.alpha)
            sentences.append(f"The classes {listed(cluster)} together: {promised(widest)}")
        sentences.append("Nothing is promised for any one class in a cluster: it may be missed far more often.")
    sentences += in_time(model, "labels") if loosest.ordered else []
    if loosest.scheme != "local":
        sentences += conditions(model, loosest, "every label")
    if model.calibration_.keeps_rows:
        sentences.append(
            "The model file holds the training rows, which this calibration needs: guard it as you do them."
        )
    return sentences + policy_sentences(model)


def promised(promise: Guarantee) -> str:
    share = f"{level(promise.alpha)} of " + ("rows" if promise.weight is None else f"the total {promise.weight!r}")
    missed = f"{'are' if promise.weight is None else 'is'} missed"
    if promise.estimate:
        few = (
            ""
            if promise.few_groups is None
            else (
                f" Its {promise.few_groups} groups are too few for a bound (label over {1.25 / promise.alpha:.0f}), "
                "and any one new group may fare much worse."
            )
        )
        return f"the aim is to miss {share}. That is an estimate, not a bound.{few}"
    if promise.bound is None:
        return f"no bound. The aim is to miss {share}, but this calibration may miss far more."
    if promise.delta is not None:
        return f"with probability {level(1 - promise.delta)}, this very model misses at most {share}. This is proven."
    if promise.bound <= promise.alpha:
        return f"on average, at most {share} {missed}. This is proven."
    fewer = "or fewer" if promise.weight is None else "or less"
    proof = f"What is proven is at most {level(promise.bound)}." if promise.proven else "No proof covers this model."
    return f"in practice, about {share} {fewer} {missed}. {proof}"


def _with_shortfall(promise: Guarantee, smoothing: bool, own: list[str]) -> str:
    """A class's ``own`` promise, amended if it has too few calibration rows anywhere."""
    pools = promise.segments or {"": promise}
    short = [name for name, pool in pools.items() if pool.calibration_rows < pool.rows_needed]
    if not short:
        return " ".join(own)
    few = f"too few calibration {promise.unit} (alpha {level(promise.alpha)} needs {promise.rows_needed:,})"
    result = "it is left out of a set only at random" if smoothing else "it is in every set, which says nothing"
    advice = " Label rows from more groups, or raise its alpha." if promise.unit == "groups" else ""
    if promise.segments:
        return " ".join([*own, f"In segment(s) {listed(short)} it has {few}, so {result}.{advice}"])
    if own and smoothing:
        return f"{own[0]} It has {few}, so {result}.{advice}"
    # A label that is in every set is never missed, whatever the scheme.
    return f"{few}, so {result}.{advice}"


def in_time(model: ConformalModel[Any], outcomes: str) -> list[str]:
    sentences = ["The rows are ordered in time, and the future may differ from them in ways that no model can foresee."]
    tried = [(label, *own.last_period) for label, own in model.guarantees().items() if own.last_period]
    if tried:
        worst = sorted(tried, key=lambda each: -each[2])[:5]
        named = len(model.fitted_.classes) > 1
        misses = ", ".join(
            f"{percent(share)} of " + (f"{str(label)!r} ({rows:,} rows)" if named else f"{rows:,} rows")
            for label, rows, share in worst
        )
        sentences.append(f"Calibrated on the earlier periods, it missed in the last one: {misses}.")
    if hidden := [model.schema_.feature_names[feature] for feature in model.fitted_.roles.hidden]:
        sentences.append(f"It does not learn from {listed(hidden)}, which tell only the period.")
    return [
        *sentences,
        f"For a bound, feed it the {outcomes} as they arrive ('hedgerow track'); 'hedgerow backtest' shows the cost.",
    ]


def conditions(model: ConformalModel[Any], promise: Guarantee, unknown: str) -> list[str]:
    sentences = []
    if any(
        own.bound is not None and own.bound > own.alpha for own in model.guarantees().values() if own.scheme != "split"
    ):
        sentences.append("For a proof of alpha itself, fit with --calibration proven.")
    if not promise.ordered:
        drawn = f"This {'is' if promise.estimate else 'holds'} for new rows drawn like the training rows"
        sentences.append(
            f"{drawn}, even if the classes' shares change." if promise.conditional == "class" else f"{drawn}."
        )
    if promise.segments:
        schema = model.schema_
        names = [schema.name(int(schema.source_column[feature])) for feature in model.fitted_.segments.features]
        kinds = f"values of column {names[0]!r}" if len(names) == 1 else f"combinations of columns {listed(names)}"
        sentences.append(
            f"{'Each' if promise.estimate else 'It also holds within each'} of the {len(promise.segments):,} {kinds}"
            f"{' is calibrated by itself' if promise.estimate else ''}. A row with a new value there gets {unknown}."
        )
    if promise.grouped:
        column = f" (column {model.metadata['group']!r})" if "group" in model.metadata else ""
        sentences.append(f"It is for rows of new groups{column}, with each group counting once.")
    return sentences


def print_evaluation(evaluation: Evaluation) -> None:
    """A table with a line for each class, and for each pool of several that has a promise; then the verdicts."""
    header = (*rate_header(evaluation.weight), "alpha", "in others' sets", "promise")
    pooled = {f"({name})": own for name, own in evaluation.clusters.items()}
    if evaluation.overall.verdict != Verdict.NO_PROMISE:
        pooled["(all rows)"] = evaluation.overall
    print_table(
        ("class", *header), [(label, *_cells(own)) for label, own in (*evaluation.classes.items(), *pooled.items())]
    )
    cells = [
        (name, label, own) for name, each in evaluation.segments.items() for label, own in each.items() if own.rows
    ]
    if cells:
        print_text()
        print_table(("segment", "class", *header), [(name, label, *_cells(own)) for name, label, own in cells])
    print_text()
    print_units(evaluation.weight, evaluation.grouped, "each class's")
    for sentence in _verdict_sentences(evaluation):
        print_text(sentence)
    if evaluation.classes[evaluation.rare_label].rows < evaluation.overall.rows:
        auc = evaluation.auc[evaluation.rare_label]
        print_text(
            f"False alarms: {percent(evaluation.false_alarms)} of the other classes' rows have the rarest label, "
            f"{str(evaluation.rare_label)!r}, in their set." + (f" Its AUC is {auc:.3f}." if auc >= 0 else "")
        )
    print_text(
        f"Sets: {percent(evaluation.single)} hold one label, {percent(evaluation.multiple)} several "
        f"and {percent(evaluation.empty)} none."
    )


def print_units(weight: str | None, grouped: bool, whose: str) -> None:
    if weight is not None:
        print_text(f"Errors are shares of {whose} total {weight!r}, as the promise is.")
    if grouped:
        print_text("Errors are means over the groups, each counting once, as the promise is.")


def rate_header(weight: str | None) -> tuple[str, ...]:
    return "rows", "missed", "error" if weight is None else f"{weight} missed", "95% interval"


def rate_cells(rate: ErrorRate) -> tuple[str, ...]:
    interval = " to ".join(map(percent, rate.interval)) if rate.rows else "-"
    return f"{rate.rows:,}", f"{rate.missed:,}", percent(rate.error), interval


def _cells(rate: ErrorRate) -> tuple[str, ...]:
    return *rate_cells(rate), level(rate.alpha), percent(getattr(rate, "false_alarms", None)), rate.verdict


def verdict_meanings(estimate: bool) -> dict[Verdict, str]:
    """A sentence for each verdict, the worst first, with a place for what it is about."""
    meanings = {
        Verdict.BROKEN: "The promise is broken for {}: chance cannot explain so many misses. "
        "These rows are probably not drawn like the training rows.",
        Verdict.ABOVE_ALPHA: "The error for {} is above alpha by more than chance explains, though not clearly above "
        "the scheme's bound. These rows may differ from the training rows.",
        Verdict.KEPT: "The promise is kept for {}, allowing for chance in the test and calibration rows.",
        Verdict.NO_PROMISE: "The model promises nothing for {}.",
        Verdict.NO_ROWS: "There are no rows of {} to judge.",
    }
    if estimate:
        meanings[Verdict.ABOVE_ALPHA] = (
            "The error for {} is above alpha by more than chance explains. The model gave an estimate and no bound, "
            "and on these rows the estimate failed."
        )
        meanings[Verdict.KEPT] = "The estimate held for {}, allowing for chance in the test and calibration rows."
    return meanings


def _verdict_sentences(evaluation: Evaluation) -> list[str]:
    sentences = []
    for verdict, meaning in verdict_meanings(evaluation.estimate).items():
        if evaluation.overall.verdict == verdict != Verdict.NO_PROMISE:
            sentences.append(meaning.format("all rows together"))
        if count := sum(own.verdict == verdict for own in evaluation.clusters.values()):
            sentences.append(meaning.format(f"{count} of the {len(evaluation.clusters)} clusters of classes"))
        if labels := [label for label, own in evaluation.classes.items() if own.verdict == verdict]:
            sentences.append(meaning.format(f"{'class' if len(labels) == 1 else 'classes'} {listed(labels)}"))
        failed = [
            name for name, each in evaluation.segments.items() if any(own.verdict == verdict for own in each.values())
        ]
        if failed and verdict in (Verdict.BROKEN, Verdict.ABOVE_ALPHA):
            sentences.append(meaning.format(f"segment(s) {listed(failed)}"))
    return sentences
