"""Say in plain words what a regressor promises, and how it did. Not imported for ``--help``."""

from hedgerow.analysis.tracking.results import IntervalBacktest
from hedgerow.cli.printing import level, percent, print_table, print_text
from hedgerow.cli.statements import (
    calibrated,
    conditions,
    in_time,
    print_units,
    promised,
    proven_bound,
    rate_cells,
    rate_header,
    verdict_meanings,
)
from hedgerow.core.wording import quantity
from hedgerow.encoding.names import listed
from hedgerow.estimators.interval_model import IntervalModel
from hedgerow.metrics.regression import IntervalEvaluation, IntervalResult
from hedgerow.metrics.verdicts import Verdict


def print_promises(model: IntervalModel) -> None:
    """A line on the calibration, then the promises."""
    promise, target = model.guarantee_, model.metadata.get("target", "value")
    counts = f"{model.fitted_.class_counts[0]:,}", f"{promise.calibration_rows:,}"
    print_table(
        (
            "quantity",
            "rows",
            f"calibration {promise.unit}",
            "calibrated",
            "alpha",
            "bound" if promise.estimate else "proven bound",
        ),
        [(target, *counts, calibrated(promise), level(promise.alpha), proven_bound(promise))],
    )
    print_text()
    for sentence in promise_sentences(model):
        print_text(sentence)


def promise_sentences(model: IntervalModel) -> list[str]:
    """What is promised, on which conditions, and what is not."""
    promise, own = model.guarantee_, promised(model.guarantee_)
    short = [
        name for name, pool in (promise.segments or {"": promise}).items() if pool.calibration_rows < pool.rows_needed
    ]
    few = f"too few calibration {promise.unit} (alpha {level(promise.alpha)} needs {promise.rows_needed:,})"
    sentences = ["Each row gets an interval, and is missed when its true value lies outside."]
    if short and not promise.segments:
        return [*sentences, f"There are {few}, so every interval is infinite. Add {promise.unit}, or raise alpha."]
    sentences.append(own[0].upper() + own[1:])
    if short:
        sentences.append(f"In segment(s) {listed(short)} there are {few}, so the intervals there are infinite.")
    sentences += in_time(model, "true values") if promise.ordered else []
    sentences += conditions(model, promise, "an infinite interval")
    sentences.append("Nothing is promised for rows that you pick out later, such as those with the largest values.")
    return [*sentences, *_limits(model)]


def _limits(model: IntervalModel) -> list[str]:
    limits = model.fitted_.limits
    never = [
        f"{side} {end:,.15g}"
        for side, end in (("below", limits.low), ("above", limits.high))
        if abs(end) < float("inf")
    ]
    if model.delta is not None or not never:
        return []
    return [f"No value so far was {' or '.join(never)}, so finite intervals stop there."]


def print_evaluation(evaluation: IntervalEvaluation) -> None:
    """A line for all rows and for each segment, and one for each fifth by width; then the verdicts and the costs."""
    overall, segments = evaluation.overall, {name: own for name, own in evaluation.segments.items() if own.rows}
    header = (*rate_header(evaluation.weight), "below", "above")

    def cells(own: IntervalResult) -> tuple[str, ...]:
        return *rate_cells(own), percent(own.below), percent(own.above)

    def width(value: float) -> str:
        return quantity(value, overall.median_width)

    print_table(
        ("segment" if segments else "", *header, "alpha", "median width", "promise"),
        [
            (name, *cells(own), level(own.alpha), width(own.median_width), own.verdict)
            for name, own in (*segments.items(), ("(all rows)", overall))
        ],
    )
    if len(parts := evaluation.by_width) > 1:
        names = ["narrowest", *map(str, range(2, len(parts))), "widest"]
        print_text()
        print_table(
            ("by width", *header, "median width"),
            [(name, *cells(own), width(own.median_width)) for name, own in zip(names, parts, strict=True)],
        )
    print_text()
    print_units(evaluation.weight, evaluation.grouped, "the")
    for verdict, meaning in verdict_meanings(evaluation.estimate).items():
        if overall.verdict == verdict:
            print_text(meaning.format("all rows together"))
        failed = [name for name, own in segments.items() if own.verdict == verdict != Verdict.KEPT]
        if failed:
            print_text(meaning.format(f"segment(s) {listed(failed)}"))
    if len(parts) > 1:
        print_text(
            "Nothing is promised by width. Equal errors there mean that the widths tell hard rows from easy ones."
        )
    if overall.infinite:
        print_text(f"{percent(overall.infinite)} of the intervals are infinite, so they say nothing.")
    if overall.infinite < 1:
        print_text(
            f"{'The others' if overall.infinite else 'Intervals'}: mean width {quantity(overall.mean_width)}, interval "
            f"score {quantity(overall.interval_score)} (the width plus a penalty for each miss)."
        )
    explained = f", R-squared {evaluation.r2:z.3f}" if evaluation.r2 <= 1 else ""
    print_text(
        f"Predictions: mean absolute error {quantity(evaluation.mean_absolute_error)}, root mean squared error "
        f"{quantity(evaluation.root_mean_squared_error)}{explained}."
    )


def print_backtest(result: IntervalBacktest) -> None:
    """Each period, and then the whole replay."""
    totals = {method: result.figures(method) for method in result.methods}
    scale = totals["tracked"].mean_width
    print_text("By period, as missed / mean width:")
    print_text()
    periods = []
    for period, (start, _) in enumerate(result.spans):
        figures = [result.figures(method, period) for method in totals]
        cells = [f"{percent(own.miss_rate):>6} / {quantity(own.mean_width, scale, 3)}" for own in figures]
        periods.append((start, f"{figures[0].rows:,}", *cells))
    print_table(("from", "rows", *totals), periods)
    print_text()
    print_text(f"All {len(result.values):,} replayed rows:")
    print_text()
    print_table(
        ("method", "missed", "below", "above", "alpha", "bound", "mean width", "interval score", "infinite"),
        [
            (
                *(method, percent(own.miss_rate), percent(own.below), percent(own.above), level(result.standing.alpha)),
                percent(result.standing.bound if method == "tracked" else None),
                *(quantity(own.mean_width, scale), quantity(own.interval_score, scale), percent(own.infinite)),
            )
            for method, own in totals.items()
        ],
    )
    print_text()
    share = "rows" if result.weight is None else f"the total {result.weight!r}"
    print_text(
        f"Missed is the share of {share} whose value is outside the interval. Widths and scores leave out infinite "
        "intervals. Only tracking has a bound for any data."
    )
