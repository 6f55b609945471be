"""Print an evaluation for people."""

from typing import TYPE_CHECKING

from hedgerow.cli.printing import level, percent, print_table, print_text

if TYPE_CHECKING:
    from hedgerow.metrics.evaluation import ErrorRate, Evaluation


def print_errors(evaluation: "Evaluation") -> None:
    """A table with a line for each class, and one for all rows if the promise is about them."""
    rows = [(label, *_cells(own), percent(own.false_alarms), own.verdict) for label, own in evaluation.classes.items()]
    if evaluation.overall.bound is not None:
        rows.append(("(all rows)", *_cells(evaluation.overall), "-", evaluation.overall.verdict))
    print_table(("class", "rows", "missed", "error", "95% interval", "alpha", "false alarms", "promise"), rows)


def print_summary(evaluation: "Evaluation") -> None:
    """The verdicts in words, and how much the sets say."""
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


def _cells(rate: "ErrorRate") -> tuple[str, ...]:
    interval = " to ".join(map(percent, rate.interval)) if rate.rows else "-"
    return f"{rate.rows:,}", f"{rate.missed:,}", percent(rate.error), interval, level(rate.alpha)


def _verdict_sentences(evaluation: "Evaluation") -> list[str]:
    from hedgerow.encoding.names import listed
    from hedgerow.metrics.verdicts import Verdict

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
