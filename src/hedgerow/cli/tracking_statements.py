"""Say in plain words where a tracker stands, and what a backtest found. Not imported for ``--help``."""

from typing import Any

from hedgerow.analysis.tracking.results import Backtest
from hedgerow.analysis.tracking.standing import Standing
from hedgerow.cli.printing import level, percent, print_table, print_text


def print_standing(standing: dict[Any, Standing], counts: dict[str, int], weight: str | None, heading: str) -> None:
    """A line for each class or quantity, as the ``heading`` says, and for each segment; and what the figures mean."""
    lines: dict[str, Standing] = {}
    for label, whole in standing.items():
        lines |= {str(label): whole} | {f"{label}, in {name}": own for name, own in whole.segments.items()}
    sampled = any(own.sampling_error for own in lines.values())
    table = [
        [name, f"{own.labelled:,}", percent(own.miss_rate), level(own.alpha), percent(own.bound), percent(own.level)]
        + [percent(own.sampling_error if own.labelled else None)] * sampled
        for name, own in lines.items()
    ]
    print_table([heading, "labelled", "missed", "alpha", "bound", "level now"] + ["sampling error"] * sampled, table)
    print_text()
    forgotten = f", and the first {counts['forgotten']:,} are out of memory" if counts["forgotten"] else ""
    print_text(f"Of {counts['scored']:,} rows scored, {counts['awaiting']:,} await a label{forgotten}.")
    if any(own.bound is not None for own in standing.values()):
        share = "rows" if weight is None else f"total {weight!r}"
        print_text(
            f"Whatever the data, the share missed of the {heading}'s labelled {share} is within the bound, which tends "
            "to alpha as labels come."
        )
        if sampled:
            print_text("Audited rows stand for all accepted ones, so for all rows the share is an estimate.")
    for label, own in standing.items():
        if own.no_bound:
            print_text(f"No bound for {label!r}: {own.no_bound}.")


def print_backtest(result: Backtest) -> None:
    """The rarest class by period, and then every class over the whole replay."""
    methods, rare = list(result.sets), result.rare_label
    print_text(f"Class {rare!r} by period, as missed / false alarms / review load:")
    print_text()
    periods = []
    for period, (start, _) in enumerate(result.spans):
        figures = [result.figures(method, period)[rare] for method in methods]
        cells = [" / ".join(f"{percent(share):>6}" for share in own[2:]) for own in figures]
        periods.append((start, f"{figures[0].rows:,}", *cells))
    print_table(("from", "rows", *methods), periods)
    print_text()
    print_text(f"All {len(result.codes):,} replayed rows:")
    print_text()
    totals = {method: result.figures(method) for method in methods}
    print_table(
        ("class", "method", "rows", "missed", "alpha", "bound", "false alarms", "review load"),
        [
            (
                *(label, method, f"{own.rows:,}", percent(own.miss_rate), level(result.standing[label].alpha)),
                percent(result.standing[label].bound if method == "tracked" else None),
                *(percent(own.false_alarms), percent(own.review_load)),
            )
            for label in result.classes.tolist()
            for method, own in ((method, totals[method][label]) for method in methods)
        ],
    )
    print_text()
    share = "rows" if result.weight is None else f"total {result.weight!r}"
    print_text(
        f"Missed is the share of a class's {share} whose set lacks it. False alarms are the share of other rows whose "
        "set holds it, and review load is the share of all rows. Only tracking has a bound for any data."
    )
